"""Tables as LaTeX floats that need only the booktabs package, in one of two layouts."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from math import inf

from pylatexenc import latexencode

from zslbench.report.formats.latex_fit import BREAKS, PAGE, Float, Shape, fitted, width
from zslbench.report.tables.table import Cell, Table, one_line

# A layout is the shapes to try, in order. 7.7 and 16 cm are the narrowest among the usual
# two-column styles, and 40 ems is the text of the class article.
LEADERBOARD = [Shape(40, narrowest_label=9)]
PAPER = [
    Shape(25.5),
    Shape(PAGE),
    Shape(PAGE, stacked=True),
    Shape(PAGE, stacked=True, one_label=True, narrowest_label=7),
]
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


def to_latex(
    tables: Sequence[Table],
    layout: Sequence[Shape] = LEADERBOARD,
    label: str = "",
    raw: Collection[str] = (),
) -> str:
    """With a `label`, the first table gets \\label{tab:`label`}, and later ones a number too.

    The names in `raw` are LaTeX already, wherever they stand.
    """
    texts = ["% Needs \\usepackage{booktabs}"]
    for number, table in enumerate(tables, 1):
        tag = label if number == 1 else f"{label}-{number}"
        parts = list(fitted(table, layout))
        for part in parts:
            is_first, is_wide = part is parts[0], part.shape.width == PAGE
            caption = f"{table.title}. {table.caption if is_first else 'Continued.'}".strip()
            notes = " ".join(table.footnotes()) if part is parts[-1] else ""
            labels = "".join(f"p{{{wrap:g}em}}" if wrap < inf else "l" for wrap in part.wraps)
            blanks = {
                "kind": "table*" if is_wide else "table",
                "places": "tp" if is_wide else "htbp",
                "caption": escape(caption, raw, LONGEST_WORD),
                "label": rf"\label{{tab:{tag}}}" if label and is_first else "",
                "spread": SPREAD_BELOW if part.shape.stacked else SPREAD_BESIDE,
                "padding": max(part.gap, 0) / 2,
                "columns": labels + "c" * len(part.figures),
                "lines": "\n".join(_lines(part, raw)),
                "notes": escape(notes, raw, LONGEST_WORD),
            }
            texts.append(FLOAT % blanks)
    return "\n".join(texts)


def to_paper_latex(tables: Sequence[Table], name: str = "", raw: Collection[str] = ()) -> str:
    label = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-") or "results"
    return to_latex(tables, PAPER, label, raw)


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
