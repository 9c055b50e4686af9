"""Which row of a sheet names its columns, if any does. No library finds one under a title."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from zslbench.data.formats.tables.table import Wanted
from zslbench.data.labels import as_text, folded, is_counting

Row = Sequence[object]

HEADER_WITHIN = 50
"""Rows, so that a title and notes may stand above the header."""
NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?|nan|-?inf", re.IGNORECASE)


class Candidate(NamedTuple):
    """A row that may be the header. Of two, the greater is the likelier."""

    known_names: int
    width: int


def likeliest_header(head: Iterable[Row], wanted: Wanted) -> tuple[Candidate, int]:
    """With the number of rows above it."""
    candidates: list[Candidate] = []
    numbers = set(filter(str.isdecimal, wanted.known_names))
    for cells in head:
        filled = {i: folded(text) for i, text in enumerate(map(as_text, cells), 1) if text}
        known = wanted.known_names.intersection(filled.values())
        above = candidates[-1].known_names if candidates else 0
        if filled and not wanted.numbers and above >= max(len(known), 1):
            break  # free text, which may have a column's name between its commas
        if not numbers <= known:  # any row of data may hold a few of them
            known -= numbers
        candidates.append(Candidate(len(known), max(filled, default=0)))
    best = max(candidates, default=Candidate(0, 0))
    return best, candidates.index(best) if candidates else 0


def header_of(rows: Sequence[Row], wanted: Wanted) -> list[str] | None:
    """From the likeliest row and a few below it. None if that row is already data."""
    names, *below = [list(map(as_text, row)) for row in rows[:6]] or [[]]
    if _is_data(list(filter(None, names)), wanted.known_names):
        return None
    below = list(filter(any, below))
    # R, and pandas when it prints, put no header above the row numbers.
    is_longer = all(len(row) == len(names) + 1 and row[-1] for row in below)
    return ["", *names] if is_longer and is_counting([row[0] for row in below]) else names


def is_word(cell: str) -> bool:
    return bool(cell) and not NUMBER.fullmatch(cell)


def _is_data(cells: list[str], known_names: frozenset[str]) -> bool:
    """Whether they are numbers, perhaps after a label, that could not be the columns' names."""
    has_label = bool(cells) and is_word(cells[0])
    numbers = cells[1:] if has_label else cells
    if not numbers or is_counting(numbers) or (has_label and folded(cells[0]) in known_names):
        return False
    if any(map(is_word, numbers)):  # a faulty cell does not make a row of fractions a header
        fractions = [cell for cell in numbers if not is_word(cell) and not cell.isdecimal()]
        return len(fractions) > len(numbers) / 2 and known_names.isdisjoint(map(folded, cells))
    if len(set(numbers)) < len(numbers):
        return True
    if has_label:
        return len(numbers) == 1 or not all(map(str.isdecimal, numbers))  # which may be years
    return not known_names.issuperset(map(folded, numbers))
