"""The page as a reader meets it."""

import csv
import json
import shutil
import subprocess
from itertools import permutations
from random import Random
from urllib.parse import unquote

import pytest
from scipy.special import stdtr, stdtrit

from zslbench.records import Scores
from zslbench.report.compare.groups import boards
from zslbench.report.compare.published import cited_figures
from zslbench.report.compare.sentence import sentence
from zslbench.report.compare.ties import difference
from zslbench.report.formats.latex import to_latex
from zslbench.report.page.command import repeat_command
from zslbench.report.page.html import to_html
from zslbench.report.results import Results

NAME = '=a_b&</script><img src=x>|[%], "#$&"'
DATA_NAME = "@b_{x}, <i>"
FIRST = "#board-1 .listing:first-child"
NEVER_SHOWN = r"/NaN|undefined|Infinity|\[object|null/.test(one('%s').innerHTML)"


def results_of(records, select="last", cited=()):
    return Results(boards(records), cited, select, bool(cited))


def written(results, folder):
    (folder / "page.html").write_text(to_html(results), "utf-8")
    return (folder / "page.html").as_uri()


@pytest.fixture(scope="module")
def records(run):
    other = {"name": DATA_NAME}
    return [
        run("anchormix", (95, 96, 97), seen=(10, 11)),
        run("anchormix", (85, 86, 90), data=other, spread=0.01),
        run("ivaegan", (70, 81, 75)),
        run("ivaegan", (71, 80, 77), seed=1),
        run("ivaegan", (50, 60, 70), prior="anchor"),
        run("ivaegan", (80, 80, 80), prior="gt"),
        run("ivaegan", (40, 50, 60), skew=10),
        run("eszsl", (69, 83, 71), prior="none"),
        run("theirs", (20, 22, 21), external=True),
        run(NAME, (10, 11, 12)),
        run(NAME, (9, 11, 12), data=other),
    ]


@pytest.fixture(scope="module")
def address(records, tmp_path_factory):
    cited = [line for line in cited_figures() if line.dataset == "CUB"]
    return written(results_of(records, cited=cited), tmp_path_factory.mktemp("page"))


@pytest.fixture
def page(browser, address):
    browser.visit(address)
    return browser


def labels(page, table=FIRST):
    return [*zip(*(page.texts(f"{table} tbody .{n}") for n in ("method", "prior")), strict=True)]


def tick(page, field, value):
    page.click(f"[data-field={field}] summary")
    page.click(f"[data-field={field}] input[value={json.dumps(value)}]")
    page.click("h1")


def exported(page, label, table=FIRST):
    page.click(f"{table} button", label)
    [text] = page("all('#export pre').map(node => node.textContent)")
    assert unquote(page("one('#export a').href").partition(",")[2]) == text
    page.click("#export button", "Close")
    return text


def test_choices_are_exact(browser, address):
    def view(fragment):
        browser.visit(f"{address}#{fragment}")
        return browser.texts("h2")

    assert view("skew=1") == [f"{DATA_NAME}, CUB (res50, att)", "Cited figures"]
    assert browser("all('img, main i').length") == 0 and not browser(NEVER_SHOWN % "main")
    assert any("collapsed" in text for text in browser.texts(".warning"))
    tick(browser, "dataset", "CUB")
    assert browser.texts(f"{FIRST} h3, {FIRST} .groups th") == ["TZSL on CUB (res50, att)", "CUB"]
    assert not any("collapsed" in text for text in browser.texts(".warning, .notes li"))
    tick(browser, "prior", "anchor")
    assert labels(browser, ".listing") == [("ivaegan", "anchor")] * 2
    assert browser.texts(".legend span") == ["ivaegan + anchor"]
    tick(browser, "setting", "inductive")
    assert browser.texts("h2") == [] and browser.texts("#nothing")
    assert view("skew=10") == ["CUB (res50, att), skew 10"]
    view("method=ivaegan&setting=oracle+prior")
    assert labels(browser) == [("ivaegan", "gt†")]
    assert set(labels(browser, "#cited")) == {("I-VAEGAN", "gt†")}


def test_one_order_holds_everywhere_and_can_be_undone(page):
    first, colours = labels(page), "all('#board-1 .legend [color]').map(g => g.outerHTML).sort()"
    looks = page(colours)
    page.click("#board-1 .headings button", "H")
    page.click(f"{FIRST} th[data-dataset=CUB] button", "T1")
    names = ["anchormix", "ivaegan", "ivaegan", "eszsl", "ivaegan", "theirs‡", NAME]
    assert [method for method, _ in labels(page)] == names
    assert labels(page, "#board-1 .listing:last-child") == labels(page)
    assert page.texts("#board-1 .legend span")[-7:] == list(map(" + ".join, labels(page)))
    assert page(colours) == looks
    page.click(f"{FIRST} th[data-dataset=CUB] button", "T1")
    assert [method for method, _ in labels(page)] == names[::-1]
    page.click(f"{FIRST} th[data-dataset=CUB] button", "T1")
    assert labels(page) == first and "Oracle prior" in page.texts(f"{FIRST} .section")


def test_the_address_holds_the_view_and_back_retraces_it(page, address):
    def view():
        controls = "all('input, select').map(node => node.checked ?? node.value)"
        return page(f"[document.body.innerText, {controls}, one('#runs').open]")

    steps = [
        lambda: tick(page, "method", NAME),
        lambda: tick(page, "method", "ivaegan"),
        lambda: page.click("#board-1 .headings button", "H"),
        lambda: page.choose("[name=plot]", "h"),
        lambda: page.choose("[name=a]", f"{NAME} + cpe"),
        lambda: page.choose("[name=b]", "ivaegan + gt†"),
        lambda: page.click(f"{FIRST} tbody button", "ivaegan"),
    ]
    views = [view()]
    for step in steps:
        step()
        assert view() not in views
        views.append(view())
    link = page("location.href")
    page.loading("Page.navigate", url="about:blank")
    history = page.call("Page.getNavigationHistory")
    entry = history["entries"][history["currentIndex"] - 1]
    page.loading("Page.navigateToHistoryEntry", entryId=entry["id"])
    for earlier in reversed(views[1:]):
        assert view() == earlier
        page.back()
    assert view() == views[0]
    page.visit(link)
    assert view() == views[-1]
    page.visit(f"{address}#method=gone&run=gone&a=gone&plot=gone&at=gone&sort=gone&%=%")
    assert page.texts("#reset, #unsort") == ["Reset the view"]
    assert view()[1:] == views[0][1:] and len(labels(page)) == 7


def test_a_row_opens_its_runs(page, records):
    page.click(f"{FIRST} tbody td", "75.7")
    page.click("#runs tbody button", "CUB, seed 1")
    [text] = page.texts("#runs")
    record = records[3]
    assert all(part in text for part in (record.id, record.data.features_hash, "76.0", "78.0"))
    assert page("all('#runs .charts svg').map(plot => all('.marker', plot).length)") == [1, 3]
    page("navigator.clipboard.writeText = async text => (window.copied = text); 0")
    page.click("#runs button", "Copy the command")
    assert page("copied") == page.texts(".command")[0] == " ".join(repeat_command(record))
    page.click("#runs button", "Close")
    page.click(f"{FIRST} tbody button", "theirs")
    assert "Other code" in page.texts("#runs")[0] and not page.texts(".command, #runs .charts")
    assert not page(NEVER_SHOWN % "#runs")


@pytest.mark.parametrize("methods", [[], ["ivaegan", "eszsl", NAME]])
def test_latex_has_the_rows_and_marks_of_the_table_command(page, records, methods):
    def body(text):
        lines = text.partition(r"\toprule")[2].partition(r"\bottomrule")[0]
        return lines.replace(r"\raggedright\hangindent=1em ", "").splitlines()

    tick(page, "dataset", "CUB")
    for method in methods:
        tick(page, "method", method)
    kept = [r for r in records if r.data.name == "CUB" and r.method in (methods or [r.method])]
    tables = results_of(kept).tables()
    for table, selector in zip(tables, [FIRST, "#board-1 .listing:last-child"], strict=False):
        text = exported(page, "LaTeX", selector)
        assert body(text) == body(to_latex([table]))
        assert ("Cannot be told apart" in text) == any("≈" in note for note in table.notes)
        assert ("External: other code" in text) == (not methods)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_and_fits(page, tmp_path):
    tables = [exported(page, "LaTeX"), exported(page, "LaTeX", "#cited")]
    page.click("#board-1 .headings button", "H")
    tables.append(exported(page, "LaTeX", "#board-1 .listing:last-child"))
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "t.tex").write_text("\n".join([start, *tables, r"\end{document}"]), "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "t.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and r"Overfull \hbox" not in done.stdout, done.stdout


def test_csv_has_numbers_for_figures_and_text_for_names(page):
    for method in ("ivaegan", NAME):
        tick(page, "method", method)
    tick(page, "prior", "cpe")
    page.click(f"{FIRST} th[data-dataset=CUB] button", "T1")
    heading, *rows = csv.reader(exported(page, "CSV").splitlines())
    odd = [f"'{DATA_NAME} {name}" for name in ("T1", "PB", "n")]
    cub = [f"CUB {name}" for name in ("T1", "T1 std", "PB", "PB std", "n")]
    assert heading == ["Setting", "Method", "Prior", *odd, *cub]
    assert rows == [
        ["Transductive", "ivaegan", "cpe", "", "", "", "75.7", "0.5", "1.50", "0.00", "2"],
        ["Transductive", f"'{NAME}", "cpe", "10.7", "1.50", "1", "11.0", "", "1.50", "", "1"],
    ]


def test_labels_stay_in_view_on_a_phone(browser, address):
    browser.visit(address, width=360)
    assert browser("document.documentElement.scrollWidth") == 360
    covered = browser("""{
        const line = one("#board-1 .listing:last-child [data-row]");
        line.scrollIntoView({ block: "center" });
        line.closest(".scroll").scrollLeft = 1000;
        const cells = [line.cells[0], line.cells[1], [...line.cells].at(-2)];
        [line.closest(".scroll").scrollLeft > 0, ...cells.map(cell => {
            const box = cell.getBoundingClientRect();
            return cell.contains(document.elementFromPoint(box.x + 3, box.y + 3));
        })];
    }""")
    assert covered == [True] * 4


def varied_records(run):
    """Rows with one seed or several, on each kind of task."""
    random = Random(0)

    def noisy(method, seed, shift, classes=8, **fields):
        t1, seen = ([shift + random.uniform(0, 25) for _ in range(n)] for n in (classes, 4))
        pools = [{m: shift + random.uniform(0, 25) for m in ("t1", "acc", "h")} for _ in range(3)]
        by_draw = [Scores(**pool) for pool in pools] if "draws" in fields else []
        record = run(method, t1, seen=seen, seed=seed, also={"acc": max(t1)}, **fields)
        rows = [3 + at**2 for at in range(len(record.classes.labels))]
        # Drawn pools may never hold a class.
        zsl = [*record.classes.zsl[:-1], None] if method == "c" else record.classes.zsl
        classes = record.classes.model_copy(update={"test_rows": rows, "zsl": zsl})
        return record.model_copy(update={"classes": classes, "by_draw": by_draw})

    tasks = [
        {"offset": 0.5},
        {"present": (1, 4), "draws": 3},
        {"data": {"names_only": True}},
        {"skew": 2, "classes": 1},
    ]
    rows = [
        ("a", 3, 70, {"refine": True}),
        ("b", 3, 62, {"prior": "gt"}),
        ("c", 2, 60, {}),
        ("d", 1, 20, {"external": True}),
    ]
    exact = [
        run(name, t1, skew=3) for name, t1 in (("x", (1, 3.5)), ("y", (1, 3.5)), ("z", (3, 5.5)))
    ]
    return exact + [
        noisy(method, seed, shift, **task, **fields)
        for task in tasks
        for method, seeds, shift, fields in rows
        for seed in range(seeds)
    ]


def test_any_two_rows_compare_as_in_python(browser, run, tmp_path):
    results = results_of(varied_records(run), "both")
    browser.visit(written(results, tmp_path))
    assert not browser(NEVER_SHOWN % "main")
    found = browser("""DATA.sections.map(({ rows, tested, datasets: [dataset] }) =>
        rows.flatMap(a => rows.filter(b => b !== a).flatMap(b => tested.map(metric => {
            const pair = [a.groups[0], b.groups[0], metric, dataset];
            return [metric, difference(...pair), one("p", comparison(...pair)).textContent];
        }))))""")
    for board, shown in zip(results.boards, found, strict=True):
        pairs = list(permutations(board.groups, 2))
        for at, (metric, figures, text) in enumerate(shown):
            a, b = pairs[at * len(pairs) // len(shown)]
            assert figures == pytest.approx(difference(a, b, metric)._asdict(), abs=1e-5)
            assert text == sentence(a, b, metric)
    assert sum(map(len, found)) == 120 and "9 drawn pools" in str(found)
    browser.choose("[name=a]", "a (refined) + cpe")
    browser.choose("[name=b]", "d‡ + none")
    assert "A is significantly better than B" in browser.texts(".verdict b")[0]


def test_students_distribution_is_scipys(page):
    for freedom in (1, 1.3, 2, 7.5, 59, 61, 30_000):
        ts = [0, 1e-4, 0.7, 1.999, 2.001, 5, 40, 1e6]
        assert page(f"{ts}.map(t => twoSided(-t, {freedom}))") == pytest.approx(
            [2 * stdtr(freedom, -t) for t in ts], rel=1e-6
        )
        assert page(f"criticalValue({freedom})") == pytest.approx(stdtrit(freedom, 0.975))
