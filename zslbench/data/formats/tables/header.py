"""Which row of a sheet names its columns, if any does."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from zslbench.data.formats.tables.table import Wanted
from zslbench.data.labels import as_text, folded

Row = Sequence[object]

HEADER_WITHIN = 50
"""Rows, so that a title and notes may stand above the header."""
NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?|nan|-?inf", re.IGNORECASE)


class Candidate(NamedTuple):
    """A row that may be the header. The likeliest is the largest."""

    known_names: int
    width: int
    earliness: int

    @property
    def rows_above(self) -> int:
        return -self.earliness


class Header(NamedTuple):
    names: list[str]
    is_given: bool
    """If not, the names are the columns' numbers, and a first column of text is "label"."""


def likeliest_header(head: Iterable[Row], landmarks: frozenset[str]) -> Candidate:
    best = Candidate(0, 0, 0)
    for index, cells in enumerate(head):
        filled = {i: text for i, cell in enumerate(cells, 1) if (text := as_text(cell))}
        known = landmarks.intersection(map(folded, filled.values()))
        best = max(best, Candidate(len(known), max(filled, default=0), -index))
    return best


def header_of(rows: Sequence[Row], wanted: Wanted) -> Header:
    """From the likeliest row and the few below it."""
    names, *below = [list(map(as_text, row)) for row in rows] or [[]]
    if _is_data(filled := list(filter(None, names)), wanted.landmarks):
        numbered = [str(i) if name else "" for i, name in enumerate(names, 1)]
        if not NUMBER.fullmatch(filled[0]):
            numbered[names.index(filled[0])] = "label"
        return Header(numbered, False)
    below = [row for row in below if any(row)]
    # R, and pandas when it prints, put no header above the row numbers.
    is_longer = [len(row) == len(names) + 1 and row[-1] for row in below]
    if all(is_longer) and _counts([row[0] for row in below]):
        names.insert(0, "")
    is_index = names[:1] == [""] and all(row[0] and not NUMBER.fullmatch(row[0]) for row in below)
    if wanted.has_row_names and is_index and "label" not in map(folded, names):
        names[0] = "label"
    return Header(names, True)


def _is_data(cells: list[str], landmarks: frozenset[str]) -> bool:
    """Whether they are numbers, perhaps after a label, that could not be the columns' names."""
    has_label = bool(cells) and not NUMBER.fullmatch(cells[0])
    numbers = cells[has_label:]
    if not numbers or not all(map(NUMBER.fullmatch, numbers)) or _counts(numbers):
        return False
    are_distinct = len(set(numbers)) == len(numbers)
    if not has_label:
        return not (are_distinct and landmarks.issuperset(map(folded, numbers)))
    like_years = len(numbers) > 1 and are_distinct and all(map(str.isdecimal, numbers))
    return folded(cells[0]) not in landmarks and not like_years


def _counts(cells: list[str]) -> bool:
    counting = ([str(start + i) for i in range(len(cells))] for start in (0, 1))
    return len(cells) > 1 and cells in counting
