"""Tables as LaTeX floats that need only the booktabs package, in one of two layouts."""

import re
from collections.abc import Collection, Iterator, Sequence
from math import inf
from string import Template
from typing import Any

from zslbench.report.formats.latex_fit import (
    ARTICLE,
    BREAKS,
    COLUMN,
    PAGE,
    FloatPart,
    Shape,
    fitted,
    width,
)
from zslbench.report.tables.table import Cell, Table, one_line

# A layout is the shapes to try, in order.
LEADERBOARD = [Shape(ARTICLE, "full", narrowest_label=9)]
PAPER = [
    Shape(COLUMN, "small"),
    Shape(PAGE, "small"),
    Shape(PAGE, "stacked"),
    Shape(COLUMN, "small", one_label=True),
    Shape(PAGE, "small", one_label=True),
    Shape(PAGE, "stacked", one_label=True, narrowest_label=7),
    Shape(PAGE, "stacked", one_label=True, narrowest_label=7, breaks_headings=True),
]

ROUNDING = 1e-6
LONGEST_WORD = 15  # ems, in a caption or a note
PREAMBLE = "% Needs \\usepackage{booktabs}\n"
# All that a float is made of. The report page fills in the same pieces for the rows that it shows.
PIECES = {
    "float": r"""\begin{$kind}[$places]\centering
\sloppy\caption{$caption}$label\medskip
\fontsize{8}{10}\selectfont$definitions
\providecommand{\resizebox}[3]{#3}% With graphicx, it shrinks to a narrower page.
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%
\setlength{\tabcolsep}{${padding}em}%
\begin{tabular}{@{}$columns@{}}
\toprule
$lines\bottomrule
\end{tabular}}
$notes\end{$kind}
""",
    "notes": r"""\par\smallskip\parbox{\linewidth}{\fontsize{7}{8.5}\selectfont\raggedright
$text}
""",
    "line": "$text \\\\\n",
    "between": " & ",
    "group": r"\multicolumn{$count}{c}{$text}",
    "underGroup": r"\cmidrule(lr){$first-$last}",
    "rule": "\\midrule\n",
    "section": r"\multicolumn{$count}{@{}l}{\emph{$text}}",
    "bold": r"\textbf{$text}",
    "second": r"\underline{$text}",
    "mark": r"\rlap{\textsuperscript{$text}}",
}
ONE_COLUMN = {"kind": "table", "places": "htbp"}
TWO_COLUMNS = {"kind": "table*", "places": "tp"}
SPREADS = {
    "full": "",
    "small": r"\def\spread#1#2{#1{\fontsize{6}{7}\selectfont$\pm$#2}}",
    "stacked": r"\def\spread#1#2{\vtop{\baselineskip8pt\lineskip1pt\halign{\hfil##\hfil\cr"
    r"#1\cr\fontsize{6}{7}\selectfont$\pm$#2\vrule width0pt depth3pt\cr}}}",
}
GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
GREEK_LETTERS = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", GREEK.split(), strict=True))
ESCAPES = str.maketrans(
    {
        **{letter: "\\" + letter for letter in "&%$#_{}"},
        # At the start of a row, these would be read as an option of the \\ before it.
        **{letter: "{" + letter + "}" for letter in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
        "≈": r"$\approx$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "§": r"\S{}",
        "¶": r"\P{}",
        "◊": r"$\diamond$",
        "–": r"\textendash{}",
        "−": "$-$",
        "×": r"$\times$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "→": r"$\to$",
        **{letter: rf"$\{name}$" for letter, name in GREEK_LETTERS.items()},
    }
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
    floats = []
    for number, table in enumerate(tables, 1):
        tag = label if number == 1 else f"{label}-{number}"
        parts = list(fitted(table, layout))
        for part in parts:
            is_first = part is parts[0]
            caption = f"{table.title}. {table.caption if is_first else 'Continued.'}".strip()
            labelling = rf"\label{{tab:{tag}}}" if label and is_first else ""
            notes = table.footnotes() if part is parts[-1] else []
            floats.append(_float(part, caption, labelling, notes, raw))
    return PREAMBLE + "\n".join(floats)


def to_paper_latex(tables: Sequence[Table], name: str = "", raw: Collection[str] = ()) -> str:
    label = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-") or "results"
    return to_latex(tables, PAPER, label, raw)


def page_pieces() -> dict[str, str]:
    """The page's float is never split or wrapped, but shrinks to the text's width."""
    blanks = {**ONE_COLUMN, "label": "", "definitions": "", "padding": "0.5"}
    whole = Template(PIECES["float"]).safe_substitute(blanks)
    return {**PIECES, "float": PREAMBLE.replace("booktabs", "booktabs,graphicx") + whole}


def escape(text: str, raw: Collection[str] = (), room: float = inf) -> str:
    """All but the names in `raw`. A word that is wider than `room` gets places to break."""
    names = sorted((name for name in raw if escape(name) != name), key=len, reverse=True)
    parts = re.split(f"({'|'.join(map(re.escape, names))})", text) if names else [text]
    pieces = []
    for part in parts:
        if part in names:
            pieces.append(f"{{{part}}}")
        else:
            pieces.append(" ".join(_word(word, room) for word in one_line(part).split(" ")))
    return "".join(pieces)


def _word(word: str, room: float) -> str:
    if len(word) == 1 or width(word) <= room + ROUNDING:
        return word.translate(ESCAPES).replace("--", "-{}-")
    parts = BREAKS.split(word)
    if len(parts) == 1:
        parts = [word[: len(word) // 2], word[len(word) // 2 :]]
    return r"\allowbreak{}".join(_word(part, room) for part in parts)


def _float(
    part: FloatPart, caption: str, label: str, notes: list[str], raw: Collection[str]
) -> str:
    labels = "".join(f"p{{{wrap:g}em}}" if wrap else "l" for wrap in part.wraps)
    alignment = "r" if part.shape.spreads == "full" else "c"
    return _filled(
        "float",
        **(TWO_COLUMNS if part.shape.width == PAGE else ONE_COLUMN),
        caption=escape(caption, raw, LONGEST_WORD),
        label=label,
        definitions=SPREADS[part.shape.spreads],
        padding=f"{max(part.gap, 0) / 2:.2f}",
        columns=labels + alignment * len(part.figures),
        lines="".join(_lines(part, raw)),
        notes=_filled("notes", text=escape(" ".join(notes), raw, LONGEST_WORD)) if notes else "",
    )


def _lines(part: FloatPart, raw: Collection[str]) -> Iterator[str]:
    table, first = part.table, len(part.table.labels)
    named = [span for name, span in table.spans() if name]
    if named:
        yield _line([""] * first + [_group(name, span, part, raw) for name, span in table.spans()])
        for span in named:
            yield _filled("underGroup", first=first + span.start + 1, last=first + span.stop)
        yield "\n"
    yield _line([*map(escape, table.labels), *(escape(column.name) for column in table.columns)])
    for section, rows in table.sections():
        yield PIECES["rule"]
        if section:
            count = first + len(table.columns)
            yield _line([_filled("section", count=count, text=escape(section))])
        for row in rows:
            figures = [_cell(cell, part.shape) for cell in row.cells]
            labels = zip(row.labels, part.wraps, strict=True)
            yield _line([*(_label(text, wrap, raw) for text, wrap in labels), *figures])


def _group(name: str, span: range, part: FloatPart, raw: Collection[str]) -> str:
    room = sum(part.figures[at] + part.gap for at in span) - part.gap
    text = escape(name, raw)
    if width(name) > room + ROUNDING:
        text = rf"\parbox[b]{{{room:.1f}em}}{{\centering {escape(name, raw, room)}}}"
    return _filled("group", count=len(span), text=text)


def _label(text: str, wrap: float | None, raw: Collection[str]) -> str:
    return rf"\raggedright {escape(text, raw, wrap)}\strut" if wrap else escape(text, raw)


def _cell(cell: Cell, shape: Shape) -> str:
    shown, spread = cell.text, ""
    if shape.spreads != "full":
        shown, _, spread = cell.text.partition(" ± ")
    text = escape(shown)
    if cell.bold:
        text = _filled("bold", text=text)
    if cell.second:
        text = _filled("second", text=text)
    if cell.mark:
        text += _filled("mark", text=escape(cell.mark))
    return rf"\spread{{{text}}}{{{spread}}}" if spread else text


def _line(cells: list[str]) -> str:
    return _filled("line", text=PIECES["between"].join(cells))


def _filled(piece: str, **blanks: Any) -> str:
    return Template(PIECES[piece]).substitute(blanks)
