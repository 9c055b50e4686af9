import csv
import re
import shutil
import subprocess
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from zslbench.report.formats.latex import to_latex
from zslbench.report.formats.markdown import to_markdown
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


def test_csv_defuses_formulas_but_not_numbers():
    text = to_csv([{"name": "=1+1", "gap": -1.5}, {"name": 'a,"b"'}])
    assert list(csv.reader(text.splitlines())) == [
        ["name", "gap"],
        ["'=1+1", "-1.5"],
        ['a,"b"', ""],
    ]


def test_latex_escapes():
    text = to_latex([table_of(["[a]_b&c<50%"])])
    assert r"{[}a{]}\_b\&c\textless{}50\% & \textbf{1.0} \\" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    marked = Table("–", ["†"], [Column("H")], [Row(["é " * 60], [Cell("−1 ± 2", mark="≈")])])
    body = to_latex([table_of(NAMES), marked])
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "t.tex").write_text(f"{start}\n{body}\\end{{document}}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "t.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    if "booktabs.sty' not found" in done.stdout:
        pytest.skip("needs LaTeX's booktabs")
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(60, 130), st.integers(1, 5), st.integers(1, 7), st.integers(1, 90))
def test_the_terminal_never_cuts_a_figure(width, datasets, metrics, length):
    columns = [Column(f"M{m}", f"{d}" * length) for d in range(datasets) for m in range(metrics)]
    cells = [Cell(f"{at + 100}.0 ± 10.0") for at in range(len(columns))]
    table = Table("Title", ["Method", "Prior"], columns, [Row(["語" * length, "cpe"], cells)])
    text = to_terminal([table], width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert all(text.count(cell.text) == 1 for cell in cells)
    assert "…" not in text
