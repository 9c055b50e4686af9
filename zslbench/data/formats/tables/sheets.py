"""A sheet's header, and the columns below it. No library finds a header under a title."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zslbench.data.checks import check_matrix
from zslbench.data.formats.tables.cells import decimal_mark, is_word, plain_numbers
from zslbench.data.labels import as_text, folded, is_counting

Row = Sequence[object]

HEADER_WITHIN = 50
"""Rows, so that a title and notes may stand above the header."""


class Wanted(NamedTuple):
    """As `read_table` was asked."""

    texts: Sequence[str]
    numbers: bool
    expected: Sequence[str]
    sheet: str | None

    def names(self) -> set[str]:
        """Those by which the header is found."""
        return set(map(folded, [*self.texts, *self.expected]))


class Sheet(NamedTuple):
    header: list[str] | None
    columns: list[NDArray]
    lines: Sequence[int]
    """Each row's number as a spreadsheet shows it."""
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
    candidates, names = [Candidate(0, 0, 0)], wanted.names()
    numbers = set(filter(str.isdecimal, names))
    for above, cells in enumerate(head):
        filled = {i: folded(text) for i, text in enumerate(map(as_text, cells), 1) if text}
        known = names.intersection(filled.values())
        if filled and not wanted.numbers and candidates[-1].known_names >= max(len(known), 1):
            break  # free text, which may have a column's name between its commas
        if not numbers <= known:  # any row of data may hold a few of them
            known -= numbers
        candidates.append(Candidate(len(known), max(filled, default=0), above))
    return max(candidates, key=lambda each: (each.known_names, each.width))


def sheet_of(
    path: Path, rows: Iterable[Row], above: int, wanted: Wanted, usual_mark: str = "."
) -> Sheet:
    """`rows` start at the likeliest header. Empty ones and Markdown's fences are passed over."""
    numbered = enumerate(rows, above + 1)
    filled = ((n, row) for n, row in numbered if any(as_text(cell).strip("`") for cell in row))
    top = dict(islice(filled, HEADER_WITHIN))
    header = _header_of(list(top.values()), wanted.names())
    # The first column may be an index or, with no header, the labels.
    texts = {0} | {i for i, name in enumerate(header or ()) if folded(name) in wanted.texts}
    others = (x for row in top.values() for i, x in enumerate(row) if i not in texts or not header)
    mark = decimal_mark(others, usual_mark)
    below = islice(chain(top.items(), filled), bool(header), None)
    columns, lines = _columns(path, below, max(map(len, top.values()), default=1), texts, mark)
    return Sheet(header, columns, lines, mark)


def _header_of(rows: Sequence[Row], known_names: set[str]) -> list[str] | None:
    """From the likeliest row and a few below it. None if that row is already data."""
    names, *below = [list(map(as_text, row)) for row in rows[:6]] or [[]]
    if _is_data(list(filter(None, names)), known_names):
        return None
    # R, and pandas when it prints, put no header above the row numbers.
    is_longer = all(len(row) == len(names) + 1 and row[-1] for row in below)
    return ["", *names] if is_longer and is_counting([row[0] for row in below]) else names


def _is_data(cells: list[str], known_names: set[str]) -> bool:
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


def _columns(
    path: Path, rows: Iterable[tuple[int, Row]], width: int, texts: set[int], mark: str
) -> tuple[list[NDArray], list[int]]:
    """Also a spare column, which shows any cells too many, and each row's number.

    Numbers take far less memory than their cells, so only `texts` and the columns in which
    something else has been met keep those.
    """
    kept: dict[int, list[object]] = {i: [] for i in (*texts, width)}
    numbers, lines = array("f"), list[int]()
    for line, row in rows:
        check_matrix(str(path), len(lines) + 1, width - len(texts))
        cells = [*row[:width], *[""] * (width - len(row)), "".join(map(as_text, row[width:]))]
        for i, column in kept.items():
            column.append(cells[i])
            cells[i] = "0"
        while (values := plain_numbers(cells, mark)) is None:
            for i in [i for i, cell in enumerate(cells) if plain_numbers([cell], mark) is None]:
                kept[i] = [*numbers[i :: width + 1], cells[i]]
                cells[i] = "0"
        numbers.frombytes(values.tobytes())
        lines.append(line)
    packed = np.frombuffer(numbers, np.float32).reshape(-1, width + 1).T
    return [np.array(kept[i], object) if i in kept else x for i, x in enumerate(packed)], lines
