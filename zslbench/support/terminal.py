"""Text and plain tables that fit the terminal.

The width is COLUMNS if that is set, and otherwise the terminal's. A pipe or a file has none, so
there each row and each message stays on one line, for grep.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import TextIO

from rich.cells import cell_len, chop_cells

GAP = "  "
UNLIMITED = sys.maxsize


def width_of(stream: TextIO) -> int:
    columns = os.environ.get("COLUMNS", "")
    if columns.isdecimal() and int(columns) > 0:
        return int(columns)
    try:
        return os.get_terminal_size(stream.fileno()).columns or UNLIMITED
    except (OSError, ValueError):  # it is no terminal
        return UNLIMITED


def say(text: object, file: TextIO | None = None, indent: int = 0) -> None:
    """Print prose. Where a line is broken, its rest is indented by `indent` more spaces."""
    file = file or sys.stdout
    print(wrap(str(text), width_of(file), indent), file=file, flush=True)


def wrap(text: str, width: int, indent: int = 0) -> str:
    return "\n".join(part for line in text.split("\n") for part in _broken(line, width, indent))


def _broken(line: str, width: int, indent: int) -> Iterator[str]:
    """Unlike textwrap, this knows that some characters take two columns."""
    margin = " " * min(len(line) - len(line.lstrip()) + indent, width // 2 - 1)
    while cell_len(line) > width:
        fitting = chop_cells(line[: 2 * width], width)[0]
        start = max(len(margin), len(fitting) - len(fitting.lstrip())) + 1
        space = line.rfind(" ", start, len(fitting) + 1)
        slash = fitting.rfind("/", start)
        if space > 0:
            end = space
        elif slash > 0:  # a long path keeps its last name whole
            end = slash + 1
        else:
            end = max(len(fitting), 1)
        yield line[:end].rstrip()
        line = margin + line[end:].lstrip()
    yield line


def figure(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def plain_table(header: Sequence[str], rows: Iterable[Sequence[object]], rule: bool = True) -> str:
    """Cells wrap between words. Any last columns that still do not fit go below their row."""
    width = width_of(sys.stdout)
    body = [[str(cell) for cell in row] for row in rows]
    columns = list(zip(header, *body, strict=True))
    widths = _column_widths(columns, width)
    are_figures = [all(re.fullmatch(r"[-\d.]+", cell) for cell in cells) for _, *cells in columns]

    def lines_of(row: Sequence[str]) -> Iterator[str]:
        cells = [wrap(cell, room).split("\n") for cell, room in zip(row, widths, strict=False)]
        for parts in zip_longest(*cells, fillvalue=""):
            yield GAP.join(map(_padded, parts, widths, are_figures)).rstrip()

    lines = list(lines_of(header))
    if rule:
        lines.append(GAP.join("-" * room for room in widths))
    for row in body:
        lines += lines_of(row)
        for name, cell in zip(header[len(widths) :], row[len(widths) :], strict=True):
            if cell:
                lines.append(wrap(f"{GAP}{name}: {cell}", width, indent=2))
    return "\n".join(lines)


def _column_widths(columns: Sequence[Sequence[str]], width: int) -> list[int]:
    """For as many of the first columns as fit, with no word broken and about four lines a cell."""
    widths = [max(map(cell_len, cells)) for cells in columns]
    least = [
        max(widest // 4, *map(cell_len, " ".join(cells).split()))
        for cells, widest in zip(columns, widths, strict=True)
    ]
    while len(least) > 1 and _span(least) > width:
        del least[-1], widths[-1]
    while _span(widths) > width:
        roomiest = max(range(len(widths)), key=lambda at: widths[at] - least[at])
        widths[roomiest] -= 1
    return widths


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + len(GAP) * (len(widths) - 1)


def _padded(text: str, width: int, to_the_right: bool) -> str:
    spaces = " " * (width - cell_len(text))
    return spaces + text if to_the_right else text + spaces
