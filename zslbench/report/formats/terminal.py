"""Tables for a terminal. Labels wrap and wide tables are split, so no figure is ever cut."""

from collections.abc import Iterator, Sequence
from io import StringIO

from rich import table as rich_table
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.text import Text

from zslbench.report.tables.table import Cell, Table, one_line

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
        for part in table.parts(lambda part: _fits(part, width)):
            console.print()
            for line in _lines(part, width):
                console.print(line)
        for note in table.footnotes(BOLD_MARK, SECOND_MARK):
            console.print(_text(note, "dim"))
        console.print()
    return "\n".join(line.rstrip() for line in screen.getvalue().splitlines())


def _fits(table: Table, width: int) -> bool:
    """The labels may wrap into a third of the width."""
    figures = [lines[0].cell_len for lines in _groups(table)]
    return _spanned(_label_widths(table, width // 3) + figures) <= width


def _label_widths(table: Table, room: int) -> list[int]:
    """The widest gives way until all fit `room`."""
    lengths = [[cell_len(one_line(text)) for text in column] for column in table.label_columns()]
    widths = [min(room, max(column)) for column in lengths]
    while sum(widths) + GAP * len(widths) > room and max(widths, default=0) > 4:
        widths[widths.index(max(widths))] -= 1
    return widths


def _groups(table: Table) -> Iterator[list[Text]]:
    """Each group of columns as lines of one width, so that its heading breaks between words."""
    for name, span in table.spans():
        columns = [_column(table, at) for at in span]
        lines = [Text(" " * GAP).join(cells) for cells in zip(*columns, strict=True)]
        word = min(LONGEST_WORD, max(map(cell_len, name.split()), default=0))
        yield _to_the_right(lines, word)


def _column(table: Table, at: int) -> list[Text]:
    """From its heading down. The marks have room of their own."""
    cells = [Cell(table.columns[at].name), *(row.cells[at] for row in table.rows)]
    room = max(len(_marks(cell)) for cell in cells)
    return _to_the_right(
        [_text(cell.text + _marks(cell).ljust(room), "bold" if cell.bold else "") for cell in cells]
    )


def _to_the_right(lines: list[Text], least_width: int = 0) -> list[Text]:
    width = max(least_width, *(line.cell_len for line in lines))
    return [Text.assemble(" " * (width - line.cell_len), line) for line in lines]


def _marks(cell: Cell) -> str:
    rank = BOLD_MARK if cell.bold else SECOND_MARK if cell.second else ""
    return rank + cell.mark


def _lines(table: Table, width: int) -> Iterator[RenderableType]:
    groups = list(_groups(table))
    figures = [lines[0].cell_len for lines in groups]
    widths = _label_widths(table, width - _spanned(figures)) + figures
    rule = _text("─" * _spanned(widths), "dim")
    if any(name for name, _ in table.spans()):
        names = [Text(one_line(name), "bold", justify="center") for name, _ in table.spans()]
        yield _grid(widths, [[Text()] * len(table.labels) + names])
    lines = zip(*groups, strict=True)
    yield _grid(widths, [[*map(_text, table.labels), *next(lines, ())]])
    for section, rows in table.sections():
        yield rule
        if section:
            yield _text(section, "italic")
        yield _grid(widths, [[*map(_text, row.labels), *next(lines, ())] for row in rows])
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
