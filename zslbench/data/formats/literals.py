"""Lists and dictionaries that are written in JSON or Python, and the texts of other files."""

import ast
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from zslbench.data.formats.opening import reading
from zslbench.errors import InputError, unknown

Split = dict[str, list[tuple[str, int, str]]]
"""CoOp's parts train, val and test, with each photo's path and its class's number and name."""

START = re.compile(r"""\s*(?:\w+\s*=\s*)?(?=[\[(]\s*['"]|\{\s*['"\d]+[^}]*:)""")
"""What comes before a literal, such as `classes = `."""
WRAPPINGS = (r"[-*•]\s+(.+)", r"(.+?)\s*[,;]", r'"([^"]+)",?', r"'(.+)',?")


def file_and_key(path: Path) -> tuple[Path, str | None]:
    """`templates.json:flowers` means one entry of that file's dictionary."""
    name, _, key = path.name.partition(":")
    if name and key and not path.exists():
        return path.with_name(name), key
    return path, None


def read_text_or_literal(path: Path) -> Any:
    """A literal's value, or else the file's text."""
    file, key = file_and_key(path)
    with reading(file):
        content: Any = file.read_text("utf-8-sig")
    start = START.match(content)
    if start or file.suffix.casefold() == ".json":
        content = _parsed(file, content[start.end() :] if start else content)
    if key is None:
        return content
    if not isinstance(content, dict) or key not in content:
        keys = map(str, content) if isinstance(content, dict) else ()
        raise unknown(f"entry of {file}", key, keys)
    return content[key]


def _parsed(file: Path, text: str) -> Any:
    try:
        try:
            content = json.loads(text)  # first, since Python gives its escapes another meaning
        except json.JSONDecodeError as error:
            try:
                content = ast.literal_eval(text.strip())
            except SyntaxError:
                raise error from None
        json.dumps(content, ensure_ascii=False).encode()  # half an escaped emoji is not text
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise InputError(f"{file} is not valid JSON or Python: {error}.") from None
    return content


def are_texts(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)


def unwrapped(lines: list[str]) -> list[str]:
    """Without the bullets, quotes or closing commas of a list that was pasted."""
    for pattern in WRAPPINGS:
        lines = [match[1] for match in all_matching(pattern, lines)] or lines
    return lines


def all_matching(pattern: str | re.Pattern, lines: Sequence[str]) -> list[re.Match]:
    """No match at all unless every line has the form, since it is otherwise part of a name."""
    matches = [match for line in lines if (match := re.fullmatch(pattern, line))]
    return matches if len(matches) == len(lines) else []


def split_in(content: Any) -> Split | None:
    try:
        split = TypeAdapter(Split).validate_python(content)
    except ValidationError:
        return None
    return split if split.get("test") else None
