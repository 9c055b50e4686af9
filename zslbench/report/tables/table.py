"""A table as people read it, in no particular format. All its text is plain."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, field, replace
from itertools import groupby
from math import dist, sqrt
from statistics import fmean

from zslbench.report.compare.groups import Entry, Group, known
from zslbench.report.compare.published import Cited


@dataclass
class Cell:
    text: str = "–"
    value: float | None = None
    """What the cell sorts by, if not its text."""
    bold: bool = False
    mark: str = ""
    """Characters that the notes explain."""
    second: bool = False
    spread: float | None = field(default=None, compare=False)
    """The standard deviation in its text."""
    samples: Sequence[float] = field(default=(), compare=False)
    """What its value is the mean of."""
    groups: Sequence[Group] = field(default=(), compare=False)
    """The runs behind it."""

    @property
    def competes(self) -> bool:
        return bool(self.samples) and not any(group.failed_seeds for group in self.groups)


@dataclass(frozen=True)
class Column:
    name: str
    group: str = ""
    """A heading that spans neighbouring columns, such as a data set."""
    metric: str = ""
    select: str = "last"


@dataclass
class Row:
    labels: Sequence[str]
    cells: Sequence[Cell]
    section: str = ""
    """A heading over neighbouring rows."""
    key: Entry | Cited | None = None

    @property
    def is_oracle(self) -> bool:
        return bool(self.key and self.key.oracle_prior)


@dataclass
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
        spans, start = [], 0
        for name, columns in groupby(self.columns, lambda column: column.group):
            stop = start + len(list(columns))
            spans.append((name, range(start, stop)))
            start = stop
        return spans

    def footnotes(self, bold_looks: str = "Bold", second_looks: str = "Underlined") -> list[str]:
        marks = {bold_looks: self.bold, second_looks: self.second}
        explained = [f"{looks}: {meaning}." for looks, meaning in marks.items() if meaning]
        return [*explained, *self.notes]

    def label_columns(self) -> list[tuple[str, ...]]:
        """Each text column, from its heading down."""
        return list(zip(self.labels, *(row.labels for row in self.rows), strict=True))

    def parts(self, fits: Callable[["Table"], bool]) -> Iterator["Table"]:
        """It is halved until each part fits: between groups of columns, and then within one."""
        starts = [span.start for _, span in self.spans()]
        if len(starts) == 1:
            starts = list(range(len(self.columns)))
        if fits(self) or len(starts) < 2:
            yield self
            return
        middle = starts[(len(starts) + 1) // 2]
        for half in (slice(middle), slice(middle, None)):
            rows = [replace(row, cells=row.cells[half]) for row in self.rows]
            rows = [row for row in rows if any(cell != Cell() for cell in row.cells)]
            yield from replace(self, columns=self.columns[half], rows=rows).parts(fits)


def figure(values: Iterable[float | None], digits: int = 1) -> Cell:
    """The mean ± sample standard deviation of the values that exist."""
    figures = known(values)
    if not figures:
        return Cell()
    mean, count = fmean(figures), len(figures)
    # The exact fractions of statistics.stdev would take a tenth of a page's time.
    spread = dist(figures, [mean] * count) / sqrt(count - 1) if count > 1 else None
    text = " ± ".join(f"{part:.{digits}f}" for part in known([mean, spread]))
    return Cell(text, mean, spread=spread, samples=figures)


def run_count(samples: Iterable[Sized]) -> Cell:
    """How many runs are behind some figures, given each one's values. A run may lack a figure."""
    counts = sorted({len(sample) for sample in samples if sample}) or [0]
    return Cell(" or ".join(map(str, counts)), counts[-1])


def signed(points: float) -> str:
    return f"{points:+z.1f}".replace("-", "−")


def one_line(text: str) -> str:
    """Line breaks would end a row, and control codes would drive the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
