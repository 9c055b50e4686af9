"""Which row of a sheet names its columns, if any does."""

import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from zslbench.data.formats.tables.table import MissingColumn, Positions, Wanted, find_columns
from zslbench.data.labels import as_text, folded, is_counting

log = logging.getLogger("zslbench")

Row = Sequence[object]

HEADER_WITHIN = 50
"""Rows, so that a title and notes may stand above the header."""
NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?|nan|-?inf", re.IGNORECASE)


class Candidate(NamedTuple):
    """A row that may be the header."""

    known_names: int
    width: int
    rows_above: int

    def likelihood(self) -> tuple[int, int, int]:
        return self.known_names, self.width, -self.rows_above


class Header(NamedTuple):
    names: list[str]
    is_given: bool
    """If not, the names are the columns' numbers, and a first column of text is "label"."""
    at: Positions


def likeliest_header(head: Iterable[Row], wanted: Wanted) -> Candidate:
    candidates, known_names = [Candidate(0, 0, 0)], wanted.known_names
    numbers = set(filter(str.isdecimal, known_names))
    for rows_above, cells in enumerate(head):
        filled = {i: folded(text) for i, text in enumerate(map(as_text, cells), 1) if text}
        known = known_names.intersection(filled.values())
        if filled and not wanted.numbers and candidates[-1].known_names >= max(len(known), 1):
            break  # free text, which may have a column's name between its commas
        if not numbers <= known:  # any row of data may hold a few of them
            known -= numbers
        candidates.append(Candidate(len(known), max(filled, default=0), rows_above))
    return max(candidates, key=Candidate.likelihood)


def header_of(path: Path, rows: Sequence[Row], wanted: Wanted) -> Header:
    """From the likeliest row and the few below it."""
    names, *below = [list(map(as_text, row)) for row in rows] or [[]]
    if _is_data([name for name in names if name], wanted.known_names):
        return _numbered_header(path, names, wanted)
    below = [row for row in below if any(row)]
    first_cells = [row[0] for row in below]
    # R, and pandas when it prints, put no header above the row numbers.
    if is_counting(first_cells) and all(len(row) == len(names) + 1 and row[-1] for row in below):
        names.insert(0, "")
    is_index = names[:1] == [""] and all(map(_is_word, first_cells))
    if wanted.has_row_names and is_index and "label" not in map(folded, names):
        names[0] = "label"
    return Header(names, True, find_columns(path, names, wanted))


def _numbered_header(path: Path, first_row: list[str], wanted: Wanted) -> Header:
    names = []
    for number, cell in enumerate(first_row, 1):
        if _is_word(cell):
            names.append("label")
        else:
            names.append(str(number) if cell else "")
    for name in wanted.required:
        if name not in names:
            raise MissingColumn(
                f"{path} has no header: its first row is already data. "
                f"Add a row that names the columns, one of them {name!r}."
            )
    if "label" in names:
        log.warning("%s has no header, so its first column is read as `label`.", path)
    return Header(names, False, find_columns(path, names, wanted._replace(choose=None)))


def _is_word(cell: str) -> bool:
    return bool(cell) and not NUMBER.fullmatch(cell)


def _is_data(cells: list[str], known_names: frozenset[str]) -> bool:
    """Whether they are numbers, perhaps after a label, that could not be the columns' names."""
    has_label = bool(cells) and _is_word(cells[0])
    numbers = cells[1:] if has_label else cells
    if not numbers or any(map(_is_word, numbers)) or is_counting(numbers):
        return False
    are_distinct = len(set(numbers)) == len(numbers)
    if not has_label:
        return not (are_distinct and known_names.issuperset(map(folded, numbers)))
    like_years = len(numbers) > 1 and are_distinct and all(map(str.isdecimal, numbers))
    return folded(cells[0]) not in known_names and not like_years
