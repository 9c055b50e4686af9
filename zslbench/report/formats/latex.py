"""Tables as LaTeX floats that need only the booktabs package."""

from collections.abc import Callable, Iterator, Sequence

from zslbench.report.tables.table import GAP, Cell, Row, Table, one_line

PREAMBLE = "% Needs \\usepackage{booktabs}\n"
LINE = 84  # characters of a \footnotesize table that fit the article class's text width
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
        "–": r"\textendash{}",
        "−": "$-$",
        "λ": r"$\lambda$",
    }
)


def to_latex(tables: Sequence[Table]) -> str:
    floats = ["\n".join(_float(table)) for table in tables]
    return PREAMBLE + "\n\n".join(floats) + "\n"


def _float(table: Table) -> Iterator[str]:
    # A float cannot break across pages, so each part of a wide table is a float of its own.
    parts = table.split(LINE)
    for part in parts:
        caption = table.caption if part is parts[0] else "Continued."
        yield r"\begin{table}[htbp]"
        yield r"\centering\footnotesize\setlength{\tabcolsep}{4pt}"
        yield rf"\caption{{{escape(f'{table.title}. {caption}'.strip())}}}\smallskip"
        yield from _tabular(part)
        if part is parts[-1] and (notes := table.footnotes()):
            yield r"\par\smallskip\parbox{\linewidth}{\scriptsize"
            yield escape(" ".join(notes)) + "}"
        yield r"\end{table}"


def _tabular(table: Table) -> Iterator[str]:
    room = min(LINE // 2, LINE - sum(size + GAP for size in table.figure_widths()))
    widths = zip(table.label_widths(room), table.label_widths(10 * LINE), strict=True)
    wraps = [fit if fit < full else 0 for fit, full in widths]
    labels = "".join(f"p{{{wrap / 2}em}}" if wrap else "l" for wrap in wraps)

    def cells(row: Row) -> list[str]:
        return [*map(_label, row.labels, wraps), *map(cell_text, row.cells)]

    yield rf"\begin{{tabular}}{{{labels}{'r' * len(table.columns)}}}"
    yield from body(table, lambda name, _: escape(name), cells)
    yield r"\end{tabular}"


def body(
    table: Table,
    heading: Callable[[str, range], str],
    cells: Callable[[Row], list[str]],
    edge: str = "l",
) -> Iterator[str]:
    """A tabular's lines, given the LaTeX of a group's heading and of a row's cells.

    `edge` aligns a section's heading.
    """
    first = len(table.labels)
    yield r"\toprule"
    if named := [span for name, span in table.spans() if name]:
        groups = [_span(len(span), "c", heading(name, span)) for name, span in table.spans()]
        yield _line([""] * first + groups)
        yield "".join(rf"\cmidrule(lr){{{first + s.start + 1}-{first + s.stop}}}" for s in named)
    yield _line([*map(escape, table.labels), *(escape(c.name) for c in table.columns)])
    for section, rows in table.sections():
        yield r"\midrule"
        if section:
            yield _line([_span(first + len(table.columns), edge, rf"\emph{{{escape(section)}}}")])
        yield from (_line(cells(row)) for row in rows)
    yield r"\bottomrule"


def _span(columns: int, align: str, content: str) -> str:
    return rf"\multicolumn{{{columns}}}{{{align}}}{{{content}}}"


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _label(text: str, wrap: int) -> str:
    return r"\raggedright\hangindent=1em " * bool(wrap) + escape(text)


def cell_text(cell: Cell) -> str:
    text = rf"\textbf{{{escape(cell.text)}}}" if cell.bold else escape(cell.text)
    text = rf"\underline{{{text}}}" if cell.second else text
    return text + (rf"\rlap{{\textsuperscript{{{escape(cell.mark)}}}}}" if cell.mark else "")


def escape(text: str) -> str:
    return one_line(text).translate(ESCAPES).replace("--", "-{}-")
