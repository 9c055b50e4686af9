"""A table as people read it, in no particular format. All its text is plain."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from statistics import fmean, stdev

from rich.cells import cell_len

GAP = 2


@dataclass(frozen=True)
class Cell:
    text: str = "–"
    value: float | None = None
    """What the cell sorts by, if not its text."""
    bold: bool = False
    mark: str = ""
    """One character that a note explains."""
    second: bool = False
    spread: float | None = field(default=None, compare=False)
    """The standard deviation in its text."""


@dataclass(frozen=True)
class Column:
    name: str
    group: str = ""
    """A heading that spans neighbouring columns, such as a data set."""


@dataclass(frozen=True)
class Row:
    labels: Sequence[str]
    cells: Sequence[Cell]
    section: str = ""
    """A heading over neighbouring rows."""


@dataclass(frozen=True)
class Table:
    title: str
    labels: Sequence[str]
    """The headings of the text columns, which come before the figures."""
    columns: Sequence[Column]
    rows: Sequence[Row]
    caption: str = ""
    notes: Sequence[str] = ()
    bold: str = ""
    """What a bold cell means."""
    second: str = ""
    """What an underlined cell means."""

    def sections(self) -> list[tuple[str, list[Row]]]:
        return [(name, list(rows)) for name, rows in groupby(self.rows, lambda row: row.section)]

    def spans(self) -> list[tuple[str, range]]:
        """Each group's heading and the positions of its columns."""
        runs = groupby(range(len(self.columns)), lambda at: self.columns[at].group)
        return [(name, range(at[0], at[-1] + 1)) for name, run in runs if (at := list(run))]

    def footnotes(self, bold_looks: str = "Bold", second_looks: str = "Underlined") -> list[str]:
        marks = {bold_looks: self.bold, second_looks: self.second}
        return [f"{looks}: {meaning}." for looks, meaning in marks.items() if meaning] + [
            *self.notes
        ]

    def label_widths(self, room: int) -> list[int]:
        """The text columns' widths in characters, the widest giving way until all fit `room`."""
        columns = zip(self.labels, *(row.labels for row in self.rows), strict=True)
        widths = [min(room, _widest(column)) for column in columns]
        while sum(widths) + GAP * len(widths) > room and max(widths, default=0) > 4:
            widths[widths.index(max(widths))] -= 1
        return widths

    def figure_widths(self) -> list[int]:
        """The figure columns' widths in characters, with one more for a mark."""
        return [
            1 + _widest([column.name, *(row.cells[at].text for row in self.rows)])
            for at, column in enumerate(self.columns)
        ]

    def split(self, width: int) -> list["Table"]:
        """Parts of at most `width` characters. Labels wrap before a group is broken up."""
        labels = sum(size + GAP for size in self.label_widths(width * 2 // 5))
        room = width + GAP - labels
        squeezed_room = width + GAP - min(labels, width * 3 // 10)
        sizes = [size + GAP for size in self.figure_widths()]
        parts: list[list[int]] = [[]]
        for _, span in self.spans():
            whole = sum(sizes[at] for at in span) <= squeezed_room
            for block in [list(span)] if whole else [[at] for at in span]:
                if parts[-1] and sum(sizes[at] for at in parts[-1] + block) > room:
                    parts.append([])
                parts[-1] += block
        return [self.with_columns(part) for part in parts]

    def with_columns(self, kept: list[int]) -> "Table":
        rows = [replace(row, cells=[row.cells[at] for at in kept]) for row in self.rows]
        rows = [row for row in rows if not kept or any(cell != Cell() for cell in row.cells)]
        return replace(self, columns=[self.columns[at] for at in kept], rows=rows)


def figure(values: Iterable[float | None], digits: int = 1) -> Cell:
    """The mean ± sample standard deviation of the values that exist."""
    known = [value for value in values if value is not None]
    if not known:
        return Cell()
    spread = stdev(known) if len(known) > 1 else None
    text = " ± ".join(f"{part:.{digits}f}" for part in (fmean(known), spread) if part is not None)
    return Cell(text, fmean(known), spread=spread)


def _widest(texts: Iterable[str]) -> int:
    return max(cell_len(one_line(text)) for text in texts)


def one_line(text: str) -> str:
    """Line breaks would end a row, and control codes would drive the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
