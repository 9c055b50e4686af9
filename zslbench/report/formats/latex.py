"""Tables as LaTeX floats that need only the booktabs package, fitted to a page.

TeX is not at hand to measure with, so widths are estimated, in ems of Computer Modern at 8 points.
Most papers use Times, which is narrower.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from math import inf
from typing import NamedTuple

from pylatexenc import latexencode

from zslbench.report.tables.notes import LABELS, joined_labels
from zslbench.report.tables.table import Cell, Table, one_line

# 7.7 and 16 cm are the narrowest among the usual two-column styles, and 40 ems is the text of the
# class article.
COLUMN, ARTICLE, PAGE = 25.5, 40.0, 53.0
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
LONGEST_WORD = 15  # ems, in a caption or a note
FLOAT = r"""\begin{%(kind)s}[%(places)s]\centering
\sloppy\caption{%(caption)s}%(label)s\medskip
\fontsize{8}{10}\selectfont%(spread)s
\providecommand{\resizebox}[3]{#3}%% With graphicx, it shrinks to a narrower page.
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
\setlength{\tabcolsep}{%(padding).2fem}%%
\begin{tabular}{@{}%(columns)s@{}}
\toprule
%(lines)s
\bottomrule
\end{tabular}}
\par\smallskip\parbox{\linewidth}{\fontsize{7}{8.5}\selectfont\raggedright
%(notes)s}
\end{%(kind)s}
"""
SPREAD_BESIDE = r"\def\spread#1#2{#1{\fontsize{6}{7}\selectfont$\pm$#2}}"
SPREAD_BELOW = (
    r"\def\spread#1#2{\vtop{\baselineskip8pt\lineskip1pt\halign{\hfil##\hfil\cr"
    r"#1\cr\fontsize{6}{7}\selectfont$\pm$#2\vrule width0pt depth3pt\cr}}}"
)
# Where pylatexenc would need another package or font, or would change the text.
OWN_ESCAPES = [
    (r"[][*]", r"{\g<0>}"),  # at the start of a row, an option of the \\ before it
    (r"-(?=-)", "-{}"),
    (r"[\u0400-\u04ff]", r"\g<0>"),  # Cyrillic, which a Unicode engine takes as it is
    (r"\|", r"\\textbar{}"),
    ("`", r"\\textasciigrave{}"),
    ('"', r"\\texttt{\\char34}"),
    ("◊", r"$\\diamond$"),
    ("✓", r"$\\surd$"),
]
OWN_RULE = latexencode.UnicodeToLatexConversionRule(
    latexencode.RULE_REGEX, [(re.compile(text), latex) for text, latex in OWN_ESCAPES]
)
ENCODER = latexencode.UnicodeToLatexEncoder(
    conversion_rules=[OWN_RULE, "defaults"], unknown_char_warning=False
)


class Shape(NamedTuple):
    """One way to set a table."""

    width: float
    narrowest_label: float = WIDEST_LABEL
    squeezed: bool = False
    """Spreads stand below their means, labels are joined, and headings break within words."""


LEADERBOARD = [Shape(ARTICLE, 9)]
PAPER = [Shape(COLUMN), Shape(PAGE), Shape(PAGE, 7, squeezed=True)]


class Float(NamedTuple):
    """What one float holds, with the widths of its columns."""

    table: Table
    shape: Shape
    wraps: list[float]
    """For each text column, the width that it wraps at. It is infinite if it need not wrap."""
    figures: list[float]
    gap: float


def to_latex(tables: Sequence[Table], raw: Collection[str] = (), paper: str | None = None) -> str:
    """The names in `raw` are LaTeX already, wherever they stand.

    `paper` asks for a paper's shapes, and names the label: \\label{tab:`paper`}, and later tables
    get a number too.
    """
    texts = ["% Needs \\usepackage{booktabs}"]
    label = re.sub(r"[^A-Za-z0-9]+", "-", paper or "").strip("-") or "results"
    for number, table in enumerate(tables, 1):
        tag = label if number == 1 else f"{label}-{number}"
        parts = list(_fitted(table, PAPER if paper else LEADERBOARD))
        for part in parts:
            is_first, is_wide = part is parts[0], part.shape.width == PAGE
            caption = f"{table.title}. {table.caption if is_first else 'Continued.'}".strip()
            notes = " ".join(table.footnotes()) if part is parts[-1] else ""
            labels = "".join(f"p{{{wrap:g}em}}" if wrap < inf else "l" for wrap in part.wraps)
            blanks = {
                "kind": "table*" if is_wide else "table",
                "places": "tp" if is_wide else "htbp",
                "caption": escape(caption, raw, LONGEST_WORD),
                "label": rf"\label{{tab:{tag}}}" if paper and is_first else "",
                "spread": SPREAD_BELOW if part.shape.squeezed else SPREAD_BESIDE,
                "padding": max(part.gap, 0) / 2,
                "columns": labels + "c" * len(part.figures),
                "lines": "\n".join(_lines(part, raw)),
                "notes": escape(notes, raw, LONGEST_WORD),
            }
            texts.append(FLOAT % blanks)
    return "\n".join(texts)


def escape(text: str, raw: Collection[str] = (), room: float = inf) -> str:
    """All but the names in `raw`. A word that is wider than `room` gets places to break."""
    names = sorted((name for name in raw if escape(name) != name), key=len, reverse=True)
    parts = re.split(f"({'|'.join([*map(re.escape, names), ' '])})", one_line(text))
    return "".join(f"{{{part}}}" if part in names else _word(part, room) for part in parts)


@cache
def _word(word: str, room: float) -> str:
    if len(word) < 2 or round(width(word) - room, 6) <= 0:
        return str(ENCODER.unicode_to_latex(word))
    parts = BREAKS.split(word)
    if len(parts) == 1:
        parts = [word[: len(word) // 2], word[len(word) // 2 :]]
    return r"\allowbreak{}".join(_word(part, room) for part in parts)


def _lines(part: Float, raw: Collection[str]) -> Iterator[str]:
    table, first = part.table, len(part.table.labels)
    named = [span for name, span in table.spans() if name]
    if named:
        yield _line([""] * first + [_group(name, span, part, raw) for name, span in table.spans()])
        yield "".join(rf"\cmidrule(lr){{{first + s.start + 1}-{first + s.stop}}}" for s in named)
    yield _line([*map(escape, table.labels), *(escape(column.name) for column in table.columns)])
    for section, rows in table.sections():
        yield r"\midrule"
        if section:
            count = first + len(table.columns)
            yield rf"\multicolumn{{{count}}}{{@{{}}l}}{{\emph{{{escape(section, raw)}}}}} \\"
        for row in rows:
            labels = zip(row.labels, part.wraps, strict=True)
            yield _line([*(_label(*label, raw) for label in labels), *map(_cell, row.cells)])


def _group(name: str, span: range, part: Float, raw: Collection[str]) -> str:
    room = sum(part.figures[at] + part.gap for at in span) - part.gap
    text = escape(name, raw, room)
    if round(width(name) - room, 6) > 0:
        text = rf"\parbox[b]{{{room:.1f}em}}{{\centering {text}}}"
    return rf"\multicolumn{{{len(span)}}}{{c}}{{{text}}}"


def _label(text: str, wrap: float, raw: Collection[str]) -> str:
    return rf"\raggedright {escape(text, raw, wrap)}\strut" if wrap < inf else escape(text, raw)


def _cell(cell: Cell) -> str:
    mean, _, spread = cell.text.partition(" ± ")
    text = escape(mean)
    if cell.bold:
        text = rf"\textbf{{{text}}}"
    if cell.second:
        text = rf"\underline{{{text}}}"
    if spread:
        text = rf"\spread{{{text}}}{{{spread}}}"
    return rf"{text}\rlap{{\textsuperscript{{{escape(cell.mark)}}}}}" if cell.mark else text


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _fitted(table: Table, shapes: Sequence[Shape]) -> Iterator[Float]:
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
    if shape.squeezed and tuple(table.labels) == LABELS:
        rows = [replace(row, labels=[joined_labels(row.labels)]) for row in table.rows]
        table = replace(table, labels=[joined_labels(LABELS)], rows=rows)
    labels = [max(map(width, column)) for column in table.label_columns()]
    figures = [
        max([width(column.name), *(_cell_width(row.cells[at], shape) for row in table.rows)])
        for at, column in enumerate(table.columns)
    ]
    for name, span in table.spans():
        words = (" ".join(BREAKS.split(name)) if shape.squeezed else name).split()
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
    return max(parts) if shape.squeezed else sum(parts)


def _pages(part: Float) -> Iterator[Float]:
    """A float cannot break across pages, so a long table is several."""
    table, start, lines = part.table, 0, 0.0
    note_lines = len(" ".join(table.notes)) / (2.5 * part.shape.width)
    for at, row in enumerate(table.rows):
        labels = zip(row.labels, part.wraps, strict=True)
        height = 1 + 1.3 * max((width(text) // wrap for text, wrap in labels), default=0)
        if part.shape.squeezed and any(" ± " in cell.text for cell in row.cells):
            height = max(height, 1.8)
        if at == start or table.rows[at - 1].section != row.section:
            height += 1.5
        if at > start and lines + height > max(MOST_LINES / 3, MOST_LINES - note_lines):
            yield part._replace(table=replace(table, rows=table.rows[start:at]))
            start, lines = at, 0
        lines += height
    yield part._replace(table=replace(table, rows=table.rows[start:]))
