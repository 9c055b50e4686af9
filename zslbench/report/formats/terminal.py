"""Tables for a terminal. Labels wrap and wide tables are split, so no figure is ever cut."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import StringIO
from math import ceil

from rich import table as rich_table
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.text import Text

from zslbench.report.tables.table import Cell, Column, Table, one_line

NARROWEST = 40
GAP = 2
LONGEST_WORD = 18
BOLD_MARK = "*"  # bold alone would be lost in a pipe or a file
SECOND_MARK = "°"


def to_terminal(tables: Sequence[Table], width: int = 80, styled: bool = False) -> str:
    width = max(width, NARROWEST)
    screen = StringIO()
    console = Console(file=screen, width=width, height=25, force_terminal=styled)
    for table in tables:
        console.print(_text(table.title, "bold"))
        if table.caption:
            console.print(_text(table.caption))
        for part in _parts(_with_room_for_headings(table), width):
            console.print()
            for line in _lines(part, width):
                console.print(line)
        for note in table.footnotes(BOLD_MARK, SECOND_MARK):
            console.print(_text(note, "dim"))
        console.print()
    return "\n".join(line.rstrip() for line in screen.getvalue().splitlines())


def _with_room_for_headings(table: Table) -> Table:
    """Narrow columns are padded, so that the heading above them breaks only between words."""
    columns = []
    for name, span in table.spans():
        word = min(LONGEST_WORD, max(map(cell_len, name.split()), default=0))
        each = ceil((word + GAP) / len(span)) - GAP - 1  # a mark takes one more
        columns += [Column(table.columns[at].name.rjust(each), name) for at in span]
    return replace(table, columns=columns)


def _parts(table: Table, width: int) -> list[Table]:
    """Each of at most `width` characters. Labels wrap before a group of columns is broken up."""
    labels = sum(size + GAP for size in _label_widths(table, width * 2 // 5))
    room = width + GAP - labels
    squeezed_room = width + GAP - min(labels, width * 3 // 10)
    sizes = [size + GAP for size in _figure_widths(table)]
    parts: list[list[int]] = [[]]
    for _, span in table.spans():
        whole = sum(sizes[at] for at in span) <= squeezed_room
        for block in [list(span)] if whole else [[at] for at in span]:
            if parts[-1] and sum(sizes[at] for at in parts[-1] + block) > room:
                parts.append([])
            parts[-1] += block
    return [table.with_columns(part) for part in parts]


def _label_widths(table: Table, room: int) -> list[int]:
    """The widest gives way until all fit `room`."""
    lengths = [[cell_len(one_line(text)) for text in column] for column in table.label_columns()]
    widths = [min(room, max(column)) for column in lengths]
    while sum(widths) + GAP * len(widths) > room and max(widths, default=0) > 4:
        widths[widths.index(max(widths))] -= 1
    return widths


def _figure_widths(table: Table) -> list[int]:
    return [max(map(cell_len, column)) for column in _figure_columns(table)]


def _figure_columns(table: Table) -> Iterator[list[str]]:
    """Each column's texts from its heading down. The marks have room of their own."""
    for at, column in enumerate(table.columns):
        cells = [Cell(column.name), *(row.cells[at] for row in table.rows)]
        room = max(1, *(len(_marks(cell)) for cell in cells))
        yield [one_line(cell.text) + _marks(cell).ljust(room) for cell in cells]


def _marks(cell: Cell) -> str:
    rank = BOLD_MARK if cell.bold else SECOND_MARK if cell.second else ""
    return rank + cell.mark


def _lines(table: Table, width: int) -> Iterator[RenderableType]:
    figures = _figure_widths(table)
    labels = _label_widths(table, width - sum(figures) - GAP * (len(figures) - 1))
    widths = labels + figures
    rule = _text("─" * _spanned(widths), "dim")
    if any(name for name, _ in table.spans()):
        spans = [_spanned([figures[at] for at in span]) for _, span in table.spans()]
        names = [Text(one_line(name), "bold", justify="center") for name, _ in table.spans()]
        yield _grid(labels + spans, [[Text()] * len(labels) + names])
    texts = zip(*_figure_columns(table), strict=True)
    yield _grid(widths, [[*map(_text, table.labels), *map(_figure, next(texts, ()), figures)]])
    for section, rows in table.sections():
        yield rule
        if section:
            yield _text(section, "italic")
        lines = []
        for row in rows:
            bold = [cell.bold for cell in row.cells]
            lines.append([*map(_text, row.labels), *map(_figure, next(texts, ()), figures, bold)])
        yield _grid(widths, lines)
    yield rule


def _spanned(widths: list[int]) -> int:
    return sum(widths) + GAP * (len(widths) - 1)


def _grid(widths: list[int], rows: list[list[Text]]) -> rich_table.Table:
    grid = rich_table.Table.grid()
    for at, width in enumerate(widths):
        grid.add_column(width=width, overflow="fold")
        if at < len(widths) - 1:
            grid.add_column(width=GAP)
    for row in rows:
        grid.add_row(*[piece for text in row for piece in (text, "")][:-1])
    return grid


def _text(text: str, style: str = "") -> Text:
    return Text(one_line(text), style)


def _figure(text: str, width: int, bold: bool = False) -> Text:
    return Text(" " * (width - cell_len(text)) + text, "bold" if bold else "")
