import csv
import re
from html import unescape

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from zslbench.report.formats.latex import to_latex
from zslbench.report.formats.markdown import to_markdown, to_plain_html
from zslbench.report.formats.output import to_csv
from zslbench.report.formats.terminal import to_terminal
from zslbench.report.tables.table import Cell, Column, Row, Table, figure

NAMES = [
    "[bold]a[/]",
    "a_b&c",
    "_a_",
    "<i>x</i>",
    "a|b",
    "=1+1",
    "*a*",
    "$5%#{x}\\",
    ":smile:",
    "&lt;",
]


def table_of(names):
    rows = [Row([name], [Cell("1.0", bold=True)], "Section") for name in names]
    return Table(f"On {names[0]}", ["Method"], [Column("T1", names[0])], rows, bold="the best")


def test_figure():
    assert figure([70, None, 72, 74]) == Cell("72.0 ± 2.0", 72)
    assert figure([0.126], 2).text == "0.13"
    assert figure([None]) == Cell()


def test_names_stay_text_in_the_terminal():
    text = to_terminal([table_of([*NAMES, "a\x1b[2J\nb"])])
    assert all(name in text for name in NAMES)
    assert "\x1b" not in text


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("ab_*`[]()<>|~$&#\\;!é", min_size=1) | st.sampled_from(NAMES))
def test_names_stay_text_in_markdown(name):
    html = MarkdownIt().enable(["table", "strikethrough"]).render(to_markdown([table_of([name])]))
    label, number = re.findall(r"<td[^>]*>(.*?)</td>", html)[-2:]
    assert "<" not in label
    assert (unescape(label), number) == (name, "<strong>1.0</strong>")


def test_names_stay_text_in_html():
    page = to_plain_html([table_of(NAMES)])
    assert list(map(unescape, re.findall('left">([^<]*)</td>', page))) == NAMES
    assert "<script>" not in to_plain_html([table_of(["<script>"])])


def test_csv_defuses_formulas_but_not_numbers():
    text = to_csv([{"name": "=1+1", "gap": -1.5}, {"name": 'a,"b"'}])
    assert list(csv.reader(text.splitlines())) == [
        ["name", "gap"],
        ["'=1+1", "-1.5"],
        ['a,"b"', ""],
    ]


def test_latex_escapes():
    text = to_latex([table_of(["[a]_b&c<50%"])])
    assert r"{[}a{]}\_b\&c\ensuremath{<}50\% & \textbf{1.0} \\" in text


def test_latex_compiles(pdflatex):
    marked = Table("–", ["†"], [Column("H")], [Row(["é " * 60], [Cell("−1 ± 2", mark="≈")])])
    pdflatex(to_latex([table_of([*NAMES, '†‡§¶◊✓ λΩ ≤×→ "a" `b` c--d ~^ Žß']), marked]))


def test_latex_leaves_other_scripts_to_a_unicode_engine():
    assert "Сова 語 &" in to_latex([table_of(["Сова 語"])])


def test_a_wide_and_long_leaderboard_is_split_to_fit(pdflatex):
    columns = [Column(name, f"set {n}") for n in range(4) for name in ("U", "S", "H", "AUSUC")]
    cells = [Cell("100.0 ± 10.0", bold=True)] * len(columns)
    rows = [Row([f"method {n}", "uniform", "a_long_setting=0.001, " * 2], cells) for n in range(30)]
    text = to_latex([Table("Title", ["Arm", "Prior", "Setting"], columns, rows, notes=["Note."])])
    assert text.count(r"\spread{\textbf{100.0}}{10.0}") == 30 * 16 and text.count("Note.") == 1
    pdflatex(text.replace(r"\end{table}", r"\end{table}\clearpage"))


def test_the_terminal_splits_a_table_before_it_breaks_a_label():
    columns = [Column(name, f"set {n}") for n in range(2) for name in ("T1", "H")]
    row = Row(["mahalanobis", "projection", "branches", "fusion"], [Cell("100.0 ± 10.0")] * 4)
    text = to_terminal([Table("Title", ["Method", "A", "B", "C"], columns, [row])])
    assert all(text.count(label) == 2 for label in row.labels)


def test_the_terminal_numbers_the_parts_of_a_wide_ablation():
    parts = [f"attribute_regressor_{n}" for n in range(6)]
    row = Row(["ours", *"✓×✓×✓×"], [Cell("70.0 ± 1.0")] * 2)
    text = to_terminal([Table("Title", ["Method", *parts], [Column("T1"), Column("H")], [row])])
    assert text.count("ours") == 1
    assert all(f"({n}) {part}." in text for n, part in enumerate(parts, 1))


def test_only_the_best_figure_is_bold_on_a_screen():
    row = Row(["a"], [Cell("7.0"), Cell("70.0 ± 1.0", bold=True)])
    text = to_terminal([Table("Title", ["Method"], [Column("U"), Column("H")], [row])], styled=True)
    assert " 7.0  \x1b[1m70.0 ± 1.0*\x1b[0m" in text


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(40, 130), st.integers(1, 5), st.integers(1, 7), st.integers(1, 90))
def test_the_terminal_never_cuts_a_figure(width, datasets, metrics, length):
    columns = [Column(f"M{m}", f"{d}" * length) for d in range(datasets) for m in range(metrics)]
    cells = [Cell(f"{at + 100}.0 ± 10.0") for at in range(len(columns))]
    table = Table("Title", ["Method", "Prior"], columns, [Row(["語" * length, "cpe"], cells)])
    text = to_terminal([table], width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert all(text.count(cell.text) == 1 for cell in cells)
    assert "…" not in text
