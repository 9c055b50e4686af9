"""The paper layout as LaTeX, fitted to one column of a two-column page or to its whole width.

TeX is not at hand to measure with, so widths are estimated, in ems of Computer Modern at 8 points.
Most papers use Times, which is narrower.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from zslbench.records import NO_PRIOR
from zslbench.report.formats.latex import PREAMBLE, body, cell_text, escape
from zslbench.report.tables.table import Cell, Row, Table, one_line

COLUMN, PAGE = 25.5, 53.0  # 7.7 and 16 cm, the narrowest among the usual two-column styles
MOST_LINES = 48
GAP = 0.5
NARROWEST_LABEL, WIDEST_LABEL = 7.0, 18.0
SMALL = 0.87  # a spread's width at 6 points
INLINE = r"\def\spread#1#2{#1{\fontsize{6}{7}\selectfont$\pm$#2}}"
STACKED = (
    r"\def\spread#1#2{\vtop{\baselineskip8pt\lineskip1pt\halign{\hfil##\hfil\cr"
    r"#1\cr\fontsize{6}{7}\selectfont$\pm$#2\vrule width0pt depth3pt\cr}}}"
)
LETTERS = {
    **dict.fromkeys("ijlft.,:;!'|()[] ", 0.36),
    **dict.fromkeys("0123456789acegorszvxy_†‡§/$*", 0.51),
    **dict.fromkeys("bdhknpqu", 0.56),
    **dict.fromkeys("mw%", 0.85),
    **dict.fromkeys("MW", 1.03),
    ".": 0.28,
    "-": 0.34,
}


class Fit(NamedTuple):
    width: float
    """Of the column or the page."""
    stacked: bool
    """Whether each spread stands below its mean."""
    labels: list[float]


def to_paper_latex(tables: Sequence[Table], label: str = "") -> str:
    """The first float gets \\label{tab:`label`}, and each later table a number after it."""
    name, floats = re.sub(r"[^A-Za-z0-9]+", "-", label).strip("-") or "results", []
    for number, table in enumerate(tables, 1):
        parts = [(page, fit) for part, fit in _across(table) for page in _down(part, fit)]
        for at, (part, fit) in enumerate(parts):
            caption = _breakable(f"{table.title}. {'Continued.' if at else table.caption}")
            tag = rf"\label{{tab:{name}{f'-{number}' * (number > 1)}}}" * (at == 0)
            notes = table.footnotes() if at == len(parts) - 1 else []
            floats.append("\n".join(_float(part, fit, rf"\caption{{{caption}}}{tag}", notes)))
    return PREAMBLE + "\n\n".join(floats) + "\n"


def _float(table: Table, fit: Fit, caption: str, notes: list[str]) -> Iterator[str]:
    kind, places = ("table", "htbp") if fit.width == COLUMN else ("table*", "tp")
    yield rf"\begin{{{kind}}}[{places}]\centering"
    yield rf"\sloppy{caption}\medskip"
    yield r"\fontsize{8}{10}\selectfont"
    yield STACKED if fit.stacked else INLINE
    yield r"\providecommand{\resizebox}[3]{#3}% With graphicx, it shrinks to a narrower page."
    yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield from _tabular(table, fit)
    if notes:
        yield r"\par\smallskip\parbox{\linewidth}{\fontsize{7}{8.5}\selectfont\raggedright"
        yield _breakable(" ".join(notes)) + "}"
    yield rf"\end{{{kind}}}"


def _tabular(table: Table, fit: Fit) -> Iterator[str]:
    figures = _figure_widths(table, fit.stacked)
    count = len(fit.labels) + len(figures)
    gap = min(1.4, (fit.width - sum(fit.labels) - sum(figures)) / count)
    wraps = [own * (own < full) for own, full in zip(fit.labels, _label_widths(table), strict=True)]
    labels = "".join(f"p{{{wrap:.1f}em}}" if wrap else "l" for wrap in wraps)

    def heading(name: str, span: range) -> str:
        room = sum(figures[at] + gap for at in span) - gap
        if _width(name) <= room:
            return escape(name)
        return rf"\parbox[b]{{{room:.1f}em}}{{\centering {_breakable(name, room)}}}"

    def cells(row: Row) -> list[str]:
        texts = [
            rf"\raggedright {_breakable(text, wrap)}\strut" if wrap else escape(text)
            for text, wrap in zip(row.labels, wraps, strict=True)
        ]
        return [*texts, *map(_cell, row.cells)]

    yield rf"\setlength{{\tabcolsep}}{{{gap / 2:.2f}em}}%"
    yield rf"\begin{{tabular}}{{@{{}}{labels}{'c' * len(figures)}@{{}}}}"
    yield from body(table, heading, cells, "@{}l")
    yield r"\end{tabular}}"


def _cell(cell: Cell) -> str:
    mean, _, spread = cell.text.partition(" ± ")
    text = cell_text(replace(cell, text=mean))
    return rf"\spread{{{text}}}{{{spread}}}" if spread else text


def _across(table: Table) -> list[tuple[Table, Fit]]:
    """The table whole if it fits, or else with its data sets shared out evenly among parts."""
    spans = [list(span) for _, span in table.spans()]
    if len(spans) == 1:
        spans = [[at] for at in spans[0]]
    if fit := _fit(table, WIDEST_LABEL):
        return [(table, fit)]
    joined = _with_one_label(table)
    if (fit := _fit(joined, NARROWEST_LABEL)) or len(spans) == 1:
        return [(joined, fit or Fit(PAGE, True, [NARROWEST_LABEL]))]
    halves = spans[: (len(spans) + 1) // 2], spans[(len(spans) + 1) // 2 :]
    parts = [table.with_columns([at for span in half for at in span]) for half in halves]
    return [fitted for part in parts for fitted in _across(part)]


def _fit(table: Table, least: float) -> Fit | None:
    """The first shape that leaves the method's name `least` ems, or all that it needs."""
    first, *others = _label_widths(table)
    for width, stacked in [(COLUMN, False), (PAGE, False), (PAGE, True)]:
        gaps = GAP * (len(table.labels) + len(table.columns))
        room = min(WIDEST_LABEL, width - sum(_figure_widths(table, stacked) + others) - gaps)
        if room >= min(first, least if stacked else WIDEST_LABEL):
            return Fit(width, stacked, [min(first, room), *others])
    return None


def _with_one_label(table: Table) -> Table:
    """As `method + prior`, which can wrap."""
    rows = [
        replace(row, labels=[" + ".join(row.labels).removesuffix(f" + {NO_PRIOR}")])
        for row in table.rows
    ]
    return replace(table, labels=[" + ".join(table.labels)], rows=rows)


def _down(table: Table, fit: Fit) -> Iterator[Table]:
    """A float cannot break across pages, so a long table is several."""
    rows: list[Row] = []
    lines = 0.0
    room = max(MOST_LINES / 3, MOST_LINES - len(" ".join(table.notes)) / (2.5 * fit.width))
    for row in table.rows:
        wrapped = [
            _width(text) // (w + 0.01) for text, w in zip(row.labels, fit.labels, strict=True)
        ]
        is_tall = fit.stacked and any(cell.spread is not None for cell in row.cells)
        height = max(1 + 1.3 * max(wrapped), 1.8 * is_tall)
        height += 1.5 * (not rows or rows[-1].section != row.section)
        if rows and lines + height > room:
            yield replace(table, rows=rows)
            rows, lines = [], 0
        rows.append(row)
        lines += height
    yield replace(table, rows=rows)


def _label_widths(table: Table) -> list[float]:
    columns = zip(table.labels, *(row.labels for row in table.rows), strict=True)
    return [max(map(_width, column)) for column in columns]


def _figure_widths(table: Table, stacked: bool) -> list[float]:
    def width(cell: Cell) -> float:
        mean, sign, spread = cell.text.partition(" ± ")
        parts = _width(mean) * (1.15 if cell.bold else 1), SMALL * _width(sign.strip() + spread)
        return max(parts) if stacked else sum(parts)

    return [
        max([_width(column.name), *(width(row.cells[at]) for row in table.rows)])
        for at, column in enumerate(table.columns)
    ]


def _width(text: str) -> float:
    return sum(LETTERS.get(letter, 0.79) for letter in one_line(text))


def _breakable(text: str, room: float = 15) -> str:
    """Escaped, with places to break a word wider than `room`: after punctuation, if it has any."""

    def cut(word: str) -> str:
        if _width(word) <= room or len(word) == 1:
            return escape(word)
        parts = re.split(r"(?<=[_/=+,])(?=.)", word)
        if len(parts) == 1:
            parts = [word[: len(word) // 2], word[len(word) // 2 :]]
        return r"\allowbreak{}".join(map(cut, parts))

    return " ".join(map(cut, one_line(text).split(" ")))
