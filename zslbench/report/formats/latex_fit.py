"""Fitting a table to a page of LaTeX: which labels wrap, and where the table is split.

TeX is not at hand to measure with, so widths are estimated, in ems of Computer Modern at 8 points.
Most papers use Times, which is narrower.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

from zslbench.records import NO_PRIOR
from zslbench.report.tables.table import Cell, Table

PAGE = 53.0
MOST_LINES = 48
GAP = 0.5
WIDEST_LABEL = 18.0
WIDEST_HEADING = 8.0
# A word may break after punctuation, or as in Euro|SAT, FGVC|Aircraft and SUN|397.
BREAKS = re.compile(r"(?<=[-_/=+,])(?=.)|(?<=[a-z])(?=[A-Z])|\B(?=[A-Z][a-z])|(?<=[^\W\d])(?=\d)")
SMALL = 0.87  # a spread's width at 6 points
LETTERS = {
    **dict.fromkeys("ijlft,:;!'|()[]- ", 0.36),
    **dict.fromkeys("0123456789acegorszvxy_†‡§/$*", 0.51),
    **dict.fromkeys("bdhknpqu", 0.56),
    **dict.fromkeys("mw%", 0.85),
    **dict.fromkeys("MW", 1.03),
    ".": 0.28,
}


class Shape(NamedTuple):
    """One way to set a table."""

    width: float
    stacked: bool = False
    """Whether the spreads stand below their means."""
    one_label: bool = False
    """Whether the labels are joined, as `method + prior`."""
    narrowest_label: float = WIDEST_LABEL


class Float(NamedTuple):
    """What one float holds, with the widths of its columns."""

    table: Table
    shape: Shape
    wraps: list[float]
    """For each text column, the width that it wraps at. It is infinite if it need not wrap."""
    figures: list[float]
    gap: float


def fitted(table: Table, shapes: Sequence[Shape]) -> Iterator[Float]:
    """The table, or else each of its parts, in the first shape that it fits."""

    def shaped(part: Table) -> Float:
        tries = [_in_shape(part, shape) for shape in shapes]
        return next((each for each in tries if each.gap >= GAP), tries[-1])

    for part in table.parts(lambda part: shaped(part).gap >= GAP):
        yield from _pages(shaped(part))


def width(text: str) -> float:
    return sum(LETTERS.get(letter, 0.79) for letter in text)


def _in_shape(table: Table, shape: Shape) -> Float:
    """The widest labels give way, as far as the shape lets them, until the columns have a gap."""
    if shape.one_label and list(table.labels) == ["Method", "Prior"]:
        joined = (" + ".join(row.labels).removesuffix(f" + {NO_PRIOR}") for row in table.rows)
        rows = [replace(row, labels=[text]) for row, text in zip(table.rows, joined, strict=True)]
        table = replace(table, labels=[" + ".join(table.labels)], rows=rows)
    labels = [max(map(width, column)) for column in table.label_columns()]
    figures = [
        max([width(column.name), *(_cell_width(row.cells[at], shape) for row in table.rows)])
        for at, column in enumerate(table.columns)
    ]
    for name, span in table.spans():
        words = (" ".join(BREAKS.split(name)) if shape.one_label else name).split()
        needed = min(WIDEST_HEADING, max(map(width, words), default=0))
        lacking = needed - sum(figures[at] for at in span) - GAP * (len(span) - 1)
        for at in span:
            figures[at] += max(0, lacking) / len(span)

    def gap(limit: float) -> float:
        used = sum(min(label, limit) for label in labels) + sum(figures)
        return (shape.width - used) / (len(labels) + len(figures))

    limit = WIDEST_LABEL
    while gap(limit) < GAP and limit > shape.narrowest_label:
        limit -= 0.25
    wraps = [limit if label > limit else inf for label in labels]
    return Float(table, shape, wraps, figures, min(1.4, gap(limit)))


def _cell_width(cell: Cell, shape: Shape) -> float:
    mean, sign, spread = cell.text.partition(" ± ")
    parts = (1.15 if cell.bold else 1) * width(mean), SMALL * width(sign.strip() + spread)
    return max(parts) if shape.stacked else sum(parts)


def _pages(part: Float) -> Iterator[Float]:
    """A float cannot break across pages, so a long table is several."""
    table, start, lines = part.table, 0, 0.0
    note_lines = len(" ".join(table.notes)) / (2.5 * part.shape.width)
    for at, row in enumerate(table.rows):
        labels = zip(row.labels, part.wraps, strict=True)
        height = 1 + 1.3 * max((width(text) // wrap for text, wrap in labels), default=0)
        if part.shape.stacked and any(" ± " in cell.text for cell in row.cells):
            height = max(height, 1.8)
        if at == start or table.rows[at - 1].section != row.section:
            height += 1.5
        if at > start and lines + height > max(MOST_LINES / 3, MOST_LINES - note_lines):
            yield part._replace(table=replace(table, rows=table.rows[start:at]))
            start, lines = at, 0
        lines += height
    yield part._replace(table=replace(table, rows=table.rows[start:]))
