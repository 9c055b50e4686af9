"""A list of class names with no header, as people type, paste or publish it."""

import ast
import json
import logging
import re
from pathlib import Path

from zslbench.data.formats.opening import check_file, reading
from zslbench.data.formats.tables import InputTable, read_filled_rows
from zslbench.data.labels import as_text, folded
from zslbench.data.limits import MAX_CLASSES, check_limit
from zslbench.errors import InputError

log = logging.getLogger("zslbench")

Lines = dict[int, str]
"""By their numbers in the file. A sheet's cells are joined by tabs."""

TEXT_SUFFIXES = (".txt", "", ".names", ".md", ".json")
SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
HEADING = re.compile(r"(\S+\t)?(labels|class(es)?|(class ?)?names?|categor(y|ies))|.*:")
REMARK = re.compile(r"#+\s.*|```\w*|sep=.?")
NUMBERED = re.compile(r'"?\s*(\d{1,9})"?(?:[.:)]?\s+|[,;])(.+)')
ENDS_IN_NUMBERS = re.compile(r"(?:^|[\s,;])[-+]?\d[\d.eE+-]*[\s,;]+[-+]?\d[\d.eE+-]*$")
# Each is taken off only if every line has it.
WRAPPINGS = (r"[-*•]\s+(.+)", r"(.+?)\s*[,;]", r'"([^"]+)",?', r"'(.+)',?")


def read_list(path: Path) -> InputTable | None:
    """The names under "label", and any numbers of the lines under "number". None for a table."""
    if path.suffix.casefold() not in (*TEXT_SUFFIXES, *SHEET_SUFFIXES):
        return None
    lines = {n: line for n, line in _lines(path).items() if not REMARK.fullmatch(line)}
    if _has_header(lines):
        return None
    if len(lines) > 1 and HEADING.fullmatch(_folded_cells(lines[min(lines)])):
        heading = lines.pop(min(lines))
        log.warning("%s: %r is taken for a heading, and is left out.", path, heading)
    if not lines:
        raise InputError(f"{path} is empty; expected a class name on each line.")
    check_limit(str(path), "classes", len(lines), MAX_CLASSES)
    if len(lines) == 1:
        [(number, line)] = lines.items()
        names = list(filter(None, map(str.strip, re.split("[\t,;]", line))))
        return InputTable(path, {"label": names}, lines=[number] * len(names))
    texts = _without_numbers(path, _unwrapped(list(lines.values())))
    names = texts["label"]
    if any("\t" in name for name in names) or all(map(ENDS_IN_NUMBERS.search, names[1:])):
        return None
    at = list(lines)
    others_are_one_block = at[-1] - at[1] == len(at) - 2
    if len(at) > 3 and at[1] > at[0] + 1 and others_are_one_block:
        log.warning("%s: %r is read as a class. If it is a title, delete it.", path, lines[at[0]])
    return InputTable(path, texts, lines=at)


def _lines(path: Path) -> Lines:
    if path.suffix.casefold() in SHEET_SUFFIXES:
        lines = {n: "\t".join(cells) for n, cells in read_filled_rows(path, "classes").items()}
    else:
        check_file(path)
        with reading(path):
            text = path.read_text("utf-8-sig")
        is_literal = path.suffix.casefold() == ".json" or re.match(r"""\s*(\[\s*['"]|\{)""", text)
        lines = dict(enumerate(_literal(path, text) if is_literal else text.split("\n"), 1))
    return {n: as_text(line) for n, line in lines.items() if line.strip()}


def _literal(path: Path, text: str) -> list[str]:
    """A list of names in JSON or Python, or a dictionary from numbers to names."""
    try:
        items = _parsed(text)
        json.dumps(items, ensure_ascii=False).encode()  # half an escaped emoji is not text
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        items = None
    if isinstance(items, list) and all(isinstance(item, str) for item in items):
        return items
    if isinstance(items, dict) and all(
        str(key).isdecimal() and isinstance(name, str) for key, name in items.items()
    ):
        return [f"{key}\t{items[key]}" for key in sorted(items, key=int)]
    raise InputError(f'{path} is not a list of names, such as ["owl", "gull"] or one on each line.')


def _parsed(text: str) -> object:
    try:
        return json.loads(text)  # first, since Python gives its escapes another meaning
    except json.JSONDecodeError:
        return ast.literal_eval(text.strip())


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


def _unwrapped(names: list[str]) -> list[str]:
    for pattern in WRAPPINGS:
        matches = [re.fullmatch(pattern, name) for name in names]
        if all(matches):
            names = [match[1] for match in matches if match]
    return names


def _without_numbers(path: Path, lines: list[str]) -> dict[str, list[str]]:
    matches = list(filter(None, map(NUMBERED.fullmatch, lines)))
    numbers, names = [int(match[1]) for match in matches], [match[2].strip() for match in matches]
    # In "1 star", "2 stars" and "3 stars", the numbers are part of the names.
    if len(matches) < len(lines) or len(set(names)) <= 0.9 * len(lines):
        return {"label": lines}
    counts_lines = sorted(numbers) in ([*range(len(lines))], [*range(1, len(lines) + 1)])
    is_column = all("\t" in line for line in lines) and len(set(numbers)) == len(lines)
    if not counts_lines and not is_column:
        return {"label": lines}
    if counts_lines and numbers != sorted(numbers):
        raise InputError(
            f"{path} numbers its classes in another order than its lines, so their order is "
            "ambiguous. Sort the lines by number, or take the numbers out."
        )
    log.warning("%s numbers its lines; the numbers are left out of the names.", path)
    return {"label": _unwrapped(names), "number": list(map(str, numbers))}
