"""The texts that stand for each class: its names in words, put into some prompts."""

import re
from collections.abc import Sequence
from pathlib import Path

from zslbench.data.checks import some
from zslbench.data.classes import ClassList
from zslbench.data.formats.literals import are_texts, file_and_key, read_text_or_literal, unwrapped
from zslbench.data.labels import SORTING_PREFIX, valid_text
from zslbench.errors import InputError

PHOTO_PROMPT = "a photo of a {}."
NAMED_PLACEHOLDER = re.compile(r"\{\w+\}")
NEXT_WORD = re.compile(r"(?<=[A-Za-z][a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
"""In "AnnualCrop" and "UKFlag", but not in "iPhone"."""


def read_prompts(given: Sequence[str], file: Path | None) -> list[str]:
    """Each has {} for the name."""
    prompts = [_with_placeholder(prompt, "The prompt") for prompt in given]
    return prompts + _prompts_in(file) if file else prompts


def _prompts_in(path: Path) -> list[str]:
    content = read_text_or_literal(path)
    if isinstance(content, dict) and len(content) > 1:
        keys = list(content)
        raise InputError(
            f"{path} has several sets of prompts: {some(keys, 40)}. "
            f"Choose one, as in --prompts {file_and_key(path)[0]}:{keys[0]}"
        )
    if isinstance(content, dict) and content:
        [content] = content.values()
    content = content.split("\n") if isinstance(content, str) else content
    lines = [line.strip() for line in content] if are_texts(content) else []
    prompts = unwrapped([line for line in lines if line and not line.startswith("# ")])
    if not prompts:
        raise InputError(f"{path} is not a list of prompts, with one on each line or in JSON.")
    return [_with_placeholder(prompt, f"In {path}, the prompt") for prompt in prompts]


def _with_placeholder(prompt: str, what: str) -> str:
    if valid_text(prompt) != prompt:
        raise InputError(f"{what} {valid_text(prompt)!r} is not UTF-8 text.")
    if "{}" in prompt:
        return prompt
    if len(set(NAMED_PLACEHOLDER.findall(prompt))) != 1:
        raise InputError(f"{what} {prompt!r} needs {{}} where the class's name goes.")
    return NAMED_PLACEHOLDER.sub("{}", prompt)


def wordings(listed: ClassList) -> list[Sequence[str]]:
    """Each class's descriptions, or else its names as a sentence has them."""
    for each in listed.classes:
        if "" in each.descriptions:
            raise InputError(f"{listed.where}: the description of {each.id!r} is empty.")
    names = [list(map(_spaced, each.names or [each.id])) for each in listed.classes]
    # Among names with spaces, one such as "YouTube" is meant as it is written.
    spaced = sum(" " in own[0] for own in names)
    if sum(bool(NEXT_WORD.search(own[0])) and " " not in own[0] for own in names) > spaced:
        names = [[NEXT_WORD.sub(" ", name) for name in own] for own in names]
    return [each.descriptions or own for each, own in zip(listed.classes, names, strict=True)]


def _spaced(name: str) -> str:
    """CUB's "005.Crested_Auklet", AwA's "killer+whale" and SUN's "/a/arena/hockey", in words."""
    if name.startswith("/"):
        name = SORTING_PREFIX.sub("", name).replace("/", " ").strip() or name
    elif "/" not in name:
        name = SORTING_PREFIX.sub("", name)
    return re.sub(r"_|(?<=[a-z])\+(?=[a-z])", " ", name)
