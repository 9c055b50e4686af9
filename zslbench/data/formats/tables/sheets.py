"""A sheet's header, and the columns below it. No library finds a header under a title."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zslbench.data.checks import check_matrix
from zslbench.data.formats.tables.cells import is_word, numbers_in
from zslbench.data.labels import as_text, folded, is_counting

Row = Sequence[object]

HEADER_WITHIN = 50
"""Rows, so that a title and notes may stand above the header."""
BLOCK_ROWS = 500


class Wanted(NamedTuple):
    texts: Sequence[str]
    known_names: frozenset[str]
    """Those by which the header is found."""
    numbers: bool
    sheet: str | None

    def text_columns(self, header: list[str] | None) -> set[int]:
        """The first may be an index or, with no header, the labels."""
        return {0} | {i for i, name in enumerate(header or ()) if folded(name) in self.texts}


class Sheet(NamedTuple):
    header: list[str] | None
    columns: list[NDArray]
    lines: Sequence[int]
    decimal_mark: str = "."
    matrix: NDArray | None = None
    """The numbers, where the format keeps them in one piece."""

    def texts(self, column: int) -> list[str]:
        return list(map(as_text, self.columns[column]))


class Candidate(NamedTuple):
    """A row that may be the header."""

    known_names: int
    width: int
    rows_above: int


def likeliest_header(head: Iterable[Row], wanted: Wanted) -> Candidate:
    """The first of the widest among the rows with the most known names."""
    candidates = [Candidate(0, 0, 0)]
    numbers = set(filter(str.isdecimal, wanted.known_names))
    for above, cells in enumerate(head):
        filled = {i: folded(text) for i, text in enumerate(map(as_text, cells), 1) if text}
        known = wanted.known_names.intersection(filled.values())
        if filled and not wanted.numbers and candidates[-1].known_names >= max(len(known), 1):
            break  # free text, which may have a column's name between its commas
        if not numbers <= known:  # any row of data may hold a few of them
            known -= numbers
        candidates.append(Candidate(len(known), max(filled, default=0), above))
    return max(candidates, key=lambda each: (each.known_names, each.width))


def header_of(rows: Sequence[Row], wanted: Wanted) -> list[str] | None:
    """From the likeliest row and a few below it. None if that row is already data."""
    names, *below = [list(map(as_text, row)) for row in rows[:6]] or [[]]
    if _is_data(list(filter(None, names)), wanted.known_names):
        return None
    below = list(filter(any, below))
    # R, and pandas when it prints, put no header above the row numbers.
    is_longer = all(len(row) == len(names) + 1 and row[-1] for row in below)
    return ["", *names] if is_longer and is_counting([row[0] for row in below]) else names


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


def with_rows(
    path: Path, sheet: Sheet, rows: Iterable[tuple[int, Row]], width: int, wanted: Wanted
) -> Sheet:
    """Adds the numbered rows that are not empty, nor the fence of a table pasted from Markdown."""
    filled = ((n, row) for n, row in rows if any(as_text(cell).strip("`") for cell in row))
    texts, lines = wanted.text_columns(sheet.header), list[int]()
    columns: list[list[NDArray]] = [[] for _ in range(width + 1)]
    while block := dict(islice(filled, BLOCK_ROWS)):
        lines += block
        check_matrix(str(path), len(lines), width - len(texts))
        cells = np.full((len(block), width + 1), "", object)
        for padded, row in zip(cells, block.values(), strict=True):
            padded[: min(len(row), width)] = row[:width]
            padded[-1] = "".join(map(as_text, row[width:]))  # a spare column shows cells too many
        for i, own in enumerate(cells.T):
            columns[i].append(own.copy() if i in texts else _packed(own, sheet.decimal_mark))
    return sheet._replace(columns=[np.concatenate(c) for c in columns if lines], lines=lines)


def _packed(cells: NDArray, mark: str) -> NDArray:
    """Numbers take far less memory than their cells, which only a message needs."""
    numbers = numbers_in(cells, mark).astype(np.float32)
    return numbers if np.isfinite(numbers).all() else cells.copy()
