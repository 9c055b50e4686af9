"""Text and plain tables that fit the terminal.

The width is COLUMNS if that is set, and otherwise the terminal's. A pipe or a file has none, so
there each row and each message stays on one line, for grep.
"""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

GAP = 2
UNLIMITED = sys.maxsize


def width_of(stream: TextIO) -> int:
    columns = os.environ.get("COLUMNS", "")
    if columns.isdecimal() and int(columns) > 0:
        return int(columns)
    try:
        return os.get_terminal_size(stream.fileno()).columns or UNLIMITED
    except (OSError, ValueError):  # it is no terminal
        return UNLIMITED


def say(text: object, file: TextIO | None = None) -> None:
    file = file or sys.stdout
    print(wrap(str(text), width_of(file)), file=file, flush=True)


def wrap(text: str, width: int) -> str:
    return _rendered(Text(text), width)


def figure(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def plain_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Cells wrap between words. Columns that still do not fit go into a table below."""
    width = width_of(sys.stdout)
    first, *others = ([str(cell) for cell in cells] for cells in zip(header, *rows, strict=True))
    parts = [[first]]
    for cells in others:
        if len(parts[-1]) > 1 and sum(map(_least_width, [*parts[-1], cells])) - GAP > width:
            parts.append([first])
        parts[-1].append(cells)
    return "\n\n".join(_rendered(_table(columns), width) for columns in parts)


def _least_width(cells: list[str]) -> int:
    """With no word broken, and about four lines to a cell."""
    return GAP + max(max(map(cell_len, cells)) // 4, *map(cell_len, " ".join(cells).split()))


def _table(columns: list[list[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
    for heading, *cells in columns:
        are_figures = all(re.fullmatch(r"[-\d.]+", cell) for cell in cells)
        table.add_column(
            Text(heading),
            justify="right" if are_figures else "left",
            overflow="fold",
            no_wrap=not any(" " in cell for cell in cells),
        )
    for row in list(zip(*columns, strict=True))[1:]:
        table.add_row(*map(Text, row))
    return table


def _rendered(content: Text | Table, width: int) -> str:
    lines = Console(width=width, height=1).render_lines(content, pad=False)
    return "\n".join("".join(part.text for part in line).rstrip() for line in lines)
