"""Tables for a terminal. Labels wrap and wide tables are split, so no figure is ever cut."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console, Group
from rich.text import Text

from zslbench.report.tables.paper import CROSS, TICK
from zslbench.report.tables.table import Cell, Table, one_line

NARROWEST = 40
GAP = 2
LONGEST_WORD = 18
BOLD_MARK, SECOND_MARK = "*", "°"  # bold alone would be lost in a pipe or a file


def to_terminal(tables: Sequence[Table], width: int = 80, styled: bool = False) -> str:
    console = Console(width=max(width, NARROWEST), height=25, force_terminal=styled)
    with console.capture() as screen:
        for table in tables:
            if _least_width(table) > console.width // 2:
                table = _numbered(table)
            console.print(_text(table.title, "bold"), _text(table.caption), sep="\n")
            for part in table.parts(lambda part: _fits(part, console.width)):
                console.print(_drawn(part))
            notes = [_text(note, "dim") for note in table.footnotes(BOLD_MARK, SECOND_MARK)]
            console.print(*notes, "", sep="\n")
    return "\n".join(line.rstrip() for line in screen.get().splitlines())


def _fits(table: Table, width: int) -> bool:
    """The labels may wrap between their words, into a third of the width."""
    labels = sum(max(map(cell_len, column)) + GAP for column in table.label_columns())
    figures = sum(room + GAP for _, _, room in _groups(table))
    return max(_least_width(table), min(labels, width // 3)) + figures <= width


def _least_width(table: Table) -> int:
    """Of its labels, if no word is broken."""
    return sum(_longest_word(" ".join(column)) + GAP for column in table.label_columns())


def _numbered(table: Table) -> Table:
    """A column of ticks is headed by a number, which a note explains."""
    labels, keys = [], list[str]()
    for heading, *cells in table.label_columns():
        if set(cells) <= {TICK, CROSS}:
            keys.append(f"({len(keys) + 1}) {heading}.")
            heading = f"({len(keys)})"
        labels.append(heading)
    return replace(table, labels=labels, notes=[*keys, *table.notes])


def _longest_word(text: str) -> int:
    return min(LONGEST_WORD, max(map(cell_len, text.split()), default=0))


def _drawn(table: Table) -> rich.table.Table:
    drawn = rich.table.Table(box=box.HORIZONTALS, pad_edge=False, collapse_padding=True)
    for label in table.labels:
        drawn.add_column(_text(label), overflow="fold")
    figures = []
    for name, (headings, *lines), room in _groups(table):
        above = [Text(one_line(name), justify="center")] if name else []
        drawn.add_column(Group(*above, _text(headings)), width=room, overflow="fold")
        figures.append(map(_with_bold, lines))
    for section, rows in table.sections():
        drawn.add_section()
        if section:
            drawn.add_row(_text(section, "italic"))
        for row in rows:
            drawn.add_row(*map(_text, row.labels), *map(next, figures))
    return drawn


def _groups(table: Table) -> Iterator[tuple[str, list[str], int]]:
    """Rich has no heading that spans columns, so each group is one: its name, lines and width."""
    for name, span in table.spans():
        columns = [_column(table, at) for at in span]
        lines = [(" " * GAP).join(cells) for cells in zip(*columns, strict=True)]
        yield name, lines, max(len(lines[0]), _longest_word(name))


def _column(table: Table, at: int) -> list[str]:
    """From its heading down, flush right. The marks have room of their own."""
    cells = [Cell(table.columns[at].name), *(row.cells[at] for row in table.rows)]
    marks = [BOLD_MARK * cell.bold + SECOND_MARK * cell.second + cell.mark for cell in cells]
    width, room = max(len(cell.text) for cell in cells), max(map(len, marks))
    return [c.text.rjust(width) + mark.ljust(room) for c, mark in zip(cells, marks, strict=True)]


def _with_bold(figures: str) -> Text:
    text = _text(figures)
    text.highlight_regex(rf"\S+( ± \S+)?\{BOLD_MARK}", "bold")
    return text


def _text(text: str, style: str = "") -> Text:
    return Text(one_line(text), style)
