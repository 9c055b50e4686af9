"""A list of classes with no header, as people type, paste or publish it."""

import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from zslbench.data.checks import some
from zslbench.data.classes import ListedClass
from zslbench.data.formats import literals
from zslbench.data.formats.literals import all_matching, are_texts, unwrapped
from zslbench.data.formats.tables import read_lines
from zslbench.data.labels import as_text, folded, loose
from zslbench.errors import InputError

log = logging.getLogger("zslbench")

Lines = dict[int, str]
"""By their numbers in the file. A sheet's cells are joined by tabs."""

TEXT_SUFFIXES = (".txt", "", ".names", ".md", ".json")
SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
KIND = r"(labels?|class(es)?|names?|categor(y|ies)|topics?|intents?|species|types?|kinds?)"
HEADING = re.compile(rf"(\S+\t)?(?!label$){KIND}( ?{KIND})?|.*:")
ITEM = re.compile(r"[-*•]\s|\d+([.):]\s|\t)")
UNDERLINE = re.compile(r"[-=]{3,}")
REMARK = re.compile(r"#+\s.*|```\w*|sep=.?")
ENDS_IN_NUMBERS = re.compile(r"(?:^|[\s,;])[-+]?\d[\d.eE+-]*[\s,;]+[-+]?\d[\d.eE+-]*$")
NUMBER_FIRST = re.compile(r'"?\s*(?P<number>\d{1,9})"?(?:[.:)]?\s+|[,;])(?P<rest>.+)')
NUMBER_LAST = re.compile(r"(?P<rest>.+?)(?:\s+|[,;])(?P<number>\d{1,9})")
CODE = re.compile(r"[A-Za-z]{1,3}\d{5,}|/[mg]/\d\w+")
"""An id that is no word, such as WordNet's n01440764 or Open Images' /m/011k07."""
CODE_FIRST = re.compile(rf"({CODE.pattern})[\s,;:]+(?:\d+\s+(?=\S+$))?(.+)")
"""ImageNet's development kit has a number between the code and the name."""
TITLE_SIGNS: tuple[Callable[[str], object], ...] = (
    re.compile(rf".* ({KIND}|list)$|({KIND}|list) of ", re.IGNORECASE).match,
    lambda line: line[0].isupper() and "_" not in line,
    lambda line: line.isupper() and len(line) > 4,
    lambda line: not re.match(rf"\d|/|{CODE.pattern}", line),
)
"""Any of them may show a title, if no other line has it."""
MOST_WORDS_IN_A_NAME = 4
NOT_A_LIST = "is not a list of names, nor a dictionary of the classes' numbers, names or sentences."


def read_list(path: Path) -> list[ListedClass] | None:
    """None for a table."""
    suffix = literals.file_and_key(path)[0].suffix.casefold()
    if suffix in SHEET_SUFFIXES:
        return _from_lines(path, read_lines(path, "\t", "classes"))
    if suffix not in TEXT_SUFFIXES:
        return None
    content = literals.read_text_or_literal(path)
    if isinstance(content, str):
        return _from_lines(path, dict(enumerate(content.split("\n"), 1)))
    if split := literals.split_in(content):
        pairs = {(number, name) for part in split.values() for _, number, name in part}
        content = dict(pairs)
        if clashes := pairs - content.items():
            number, name = min(clashes)
            raise InputError(f"{path} calls class {number} {content[number]!r} and {name!r}.")
    if isinstance(content, dict) and content:
        return _from_dictionary(path, content)
    if not are_texts(content) or not any(content):
        raise InputError(f"{path} {NOT_A_LIST}")
    return _from_names(*_without_numbers(path, list(filter(None, map(as_text, content)))))


def _from_dictionary(path: Path, content: dict[Any, Any]) -> list[ListedClass]:
    if len(content) > 1 and all(type(value) is int for value in content.values()):
        numbered = sorted((number, as_text(name)) for name, number in content.items())
        return [ListedClass(name, number=str(number)) for number, name in numbered]
    entries = {
        as_text(key): [value] if isinstance(value, str) else value for key, value in content.items()
    }
    if not all(map(are_texts, entries.values())):
        raise InputError(f"{path} {NOT_A_LIST}")
    texts = {key: tuple(filter(None, map(as_text, own))) for key, own in entries.items()}
    for key, own in texts.items():
        if not own:
            raise InputError(f"{path} has no text for the class {key!r}.")
    if all(map(str.isdecimal, texts)) and not all(own[0].endswith(".") for own in texts.values()):
        keys = sorted(texts, key=int)
        return _from_names([", ".join(texts[key]) for key in keys], list(map(folded, keys)))
    if _are_sentences([text for own in texts.values() for text in own]):
        return [ListedClass(key, descriptions=own) for key, own in texts.items()]
    # Names of one class, or the classes of one data set? Only the first resemble their key.
    strangers = [key for key, own in texts.items() if len(own) > 1 and not _is_name_of(key, own)]
    if len(strangers) <= len(texts) / 2:
        return [ListedClass(key, names=own) for key, own in texts.items()]
    if len(texts) == 1:
        return _from_names(texts[strangers[0]])
    raise InputError(
        f"{path} is ambiguous: its keys ({some(strangers)}) may be lists of classes, or classes. "
        f"Choose a list, as in {path}:{strangers[0]}, or add each class's own name to its texts."
    )


def _are_sentences(texts: Sequence[str]) -> bool:
    lengths = [len(text.partition(",")[0].split()) for text in texts]  # synonyms follow a comma
    long = sum(length > MOST_WORDS_IN_A_NAME for length in lengths)
    return max(long, sum(text.endswith(".") for text in texts)) > len(texts) / 2


def _is_name_of(key: str, texts: Sequence[str]) -> bool:
    return bool(CODE.fullmatch(key)) or any(loose(key) in loose(text) for text in texts)


def _from_lines(path: Path, lines: Lines) -> list[ListedClass] | None:
    lines = {n: as_text(line) for n, line in lines.items()}
    lines = {n: line for n, line in lines.items() if line and not REMARK.fullmatch(line)}
    if _has_header(lines):
        return None
    below = _below_heading(path, lines)
    has_heading, lines = below != lines, below
    if not lines:
        raise InputError(f"{path} is empty; expected a class name on each line.")
    at, texts = list(lines), unwrapped(list(lines.values()))
    if len(lines) == 1 and not CODE_FIRST.fullmatch(texts[0]):
        names = [name.strip() for name in re.split("[\t,;]", lines[at[0]])]
        return [ListedClass(name) for name in names if name]
    names, numbers = _without_numbers(path, texts)
    if all(map(ENDS_IN_NUMBERS.search, names[1:] or names)):
        return None
    classes = _from_names(names, numbers)
    if any("\t" in each.id for each in classes):
        return None
    if not has_heading and _may_be_title(path, at, texts):
        raise InputError(
            f"{path}: {texts[0]!r} may be a heading or a class. Delete it if it is a heading. "
            "If it is a class, write the heading `label` above it."
        )
    return classes


def _below_heading(path: Path, lines: Lines) -> Lines:
    at, texts = list(lines), list(map(_folded_cells, lines.values()))
    if len(at) < 2:
        return lines
    is_set_apart = at[1] > at[0] + 1
    is_unlike_items = len(at) > 2 and [n for n in at if not ITEM.match(lines[n])] == at[:1]
    if UNDERLINE.fullmatch(texts[1]) or (is_set_apart and HEADING.fullmatch(texts[1])):
        above = at[:2]
    elif is_unlike_items or HEADING.fullmatch(texts[0]):
        above = at[:1]
    else:
        return lines
    log.warning("%s: %r is taken for a heading, and is left out.", path, lines[at[0]])
    return {n: line for n, line in lines.items() if n not in above}


def _may_be_title(path: Path, at: list[int], texts: list[str]) -> bool:
    """A title that is written like the classes, and has no telling word, cannot be told."""
    first, *rest = texts
    is_set_apart = len(at) > 3 and at[1] > at[0] + 1 and at[-1] - at[1] == len(at) - 2
    if is_set_apart or folded(path.stem) in (folded(first), f"{folded(first)}s"):
        return True
    if len(rest) < 2:
        return False
    are_joined = not any(" " in line for line in rest) and any("_" in line for line in rest)
    stands_out = any(sign(first) and not any(map(sign, rest)) for sign in TITLE_SIGNS)
    return stands_out or (are_joined and " " in first) or bool(HEADING.fullmatch(folded(rest[0])))


def _from_names(names: Sequence[str], numbers: Sequence[str] = ()) -> list[ListedClass]:
    """If each starts with a code, that is its id. ImageNet then lists synonyms after commas."""
    classes = list(map(ListedClass, names))
    if matches := all_matching(CODE_FIRST, names):
        classes = [ListedClass(x[1], (re.split("[,\t]", x[2])[0].strip(' "'),)) for x in matches]
    return [each._replace(number=numbers[i] if numbers else "") for i, each in enumerate(classes)]


def _folded_cells(line: str) -> str:
    return "\t".join(folded(cell.strip(' "')) for cell in re.split(r"[\t;,|]", line) if cell)


def _has_header(lines: Lines) -> bool:
    """A class may be called "label" or "label maker", so a header must look like one."""
    for n in list(lines)[:50]:
        cells, words = _folded_cells(lines[n]).split("\t"), folded(lines[n]).split()
        starts_block = n - 1 not in lines
        if "label" in cells and (starts_block or len(cells) > 1):
            return True
        later_columns = cells[1:] + words[1:] if "label" in words else cells[1:]
        if starts_block and {"split", "description"}.intersection(later_columns):
            return True
    return False


def _without_numbers(path: Path, lines: list[str]) -> tuple[list[str], list[str]]:
    """The names, and the numbers that stand before them or, as in Places365, after them."""
    for pattern in (NUMBER_FIRST, NUMBER_LAST):
        matches = all_matching(pattern, lines)
        numbers = [int(match["number"]) for match in matches]
        names = [match["rest"].strip() for match in matches]
        # In "1 star", "2 stars" and "3 stars", the numbers are part of the names.
        if len(set(names)) <= 0.9 * len(lines):
            continue
        if pattern is NUMBER_LAST and (len(lines) < 3 or numbers != sorted(numbers)):
            continue
        counts_lines = sorted(numbers) in ([*range(len(lines))], [*range(1, len(lines) + 1)])
        is_column = all("\t" in line for line in lines) and len(set(numbers)) == len(lines)
        if counts_lines and numbers != sorted(numbers):
            raise InputError(
                f"{path} numbers its classes in another order than its lines, so their order is "
                "ambiguous. Sort the lines by number, or take the numbers out."
            )
        if counts_lines or (is_column and pattern is NUMBER_FIRST):
            return unwrapped(names), list(map(str, numbers))
    return lines, []
