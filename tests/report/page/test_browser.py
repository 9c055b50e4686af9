"""The page as a reader meets it."""

import json
import re
from base64 import b64decode
from itertools import combinations, permutations
from pathlib import Path
from random import Random
from urllib.parse import parse_qs, urlparse
from urllib.request import url2pathname

import pytest

from zslbench.records import Scores, read_records
from zslbench.report.compare.groups import boards
from zslbench.report.compare.published import cited_figures
from zslbench.report.page import comparisons
from zslbench.report.page.command import repeat_command
from zslbench.report.page.html import to_html
from zslbench.report.results import Results
from zslbench.report.tables.differences import difference_row

NAME = '=a_b&</script><img src=x>|[%], "#$&"'
RECORDS = Path(__file__).parents[3] / "leaderboards/records"
DATA_NAME = "@b_{x}, <i>"
SHOWN = "section:not([hidden])"
FIRST, SECOND = f"{SHOWN} .listing:first-child", f"{SHOWN} .listing:last-child"
NEVER_SHOWN = re.compile(r"NaN|undefined|Infinity|\[object|null")
SERIES = "all => all.map(node => node.dataset.series)"


def results_of(records, select="last", cited=()):
    return Results(boards(records), cited, select, bool(cited))


def written(results, folder):
    (folder / "page.html").write_text(to_html(results), "utf-8")
    return (folder / "page.html").as_uri()


@pytest.fixture(scope="module")
def records(run):
    other = {"name": DATA_NAME}
    losses = [{"epoch": e, "seconds": e, "losses": {"kl": 1 / e, "cycle": -e}} for e in (1, 2, 3)]
    losses[1]["scores"], losses[2]["scores"] = {"t1": 50}, {"t1": 60}
    return [
        run("anchormix", (95, 96, 97), seen=(10, 11)),
        run("anchormix", (85, 86, 90), data=other, spread=0.01),
        run("ivaegan", (70, 81, 75)),
        run("ivaegan", (71, 80, 77), seed=1),
        run("ivaegan", (50, 60, 70), prior="anchor", history=losses),
        run("ivaegan", (80, 80, 80), prior="gt"),
        run("ivaegan", (40, 50, 60), skew=10, history=losses[-1:]),
        run("eszsl", (69, 83, 71), prior="none"),
        run("theirs", (20, 22, 21), external=True),
        run(NAME, (10, 11, 12)),
        run(NAME, (9, 11, 12), data=other),
    ]


@pytest.fixture(scope="module")
def address(records, tmp_path_factory):
    cited = [line for line in cited_figures() if line.dataset == "CUB"]
    return written(results_of(records, cited=cited), tmp_path_factory.mktemp("page"))


@pytest.fixture(scope="module")
def leaderboards(tmp_path_factory):
    found, _ = read_records(RECORDS)
    return written(results_of(found), tmp_path_factory.mktemp("leaderboards"))


@pytest.fixture(scope="module")
def task(address):
    """The address of the first task."""
    text = Path(url2pathname(urlparse(address).path)).read_text("utf-8")
    return f"{address}#at={re.search('<section id=.(.+?).>', text)[1]}"


@pytest.fixture
def page(visit, task):
    return visit(task)


def shown(page, selector):
    return page.locator(selector).filter(visible=True)


def texts(page, selector):
    return [text.strip() for text in shown(page, selector).all_text_contents()]


def click(page, selector, text=""):
    shown(page, selector).filter(has_text=re.compile(f"^{re.escape(text)}")).first.click()


def labels(page, table=FIRST):
    methods = texts(page, f"{table} tbody :is(button, .method:not(:has(button)))")
    return list(zip(methods, texts(page, f"{table} tbody .prior"), strict=True))


def tick(page, field, value):
    click(page, f"[data-field={field}] summary")
    click(page, f"[data-field={field}] input[value={json.dumps(value)}]")
    page.keyboard.press("Escape")


def copied(page, selector, label):
    click(page, selector, label)
    page.locator(selector, has_text="Copied").first.wait_for()
    return page.evaluate("navigator.clipboard.readText()")


def close(page):
    """The address follows a moment after the dialog."""
    click(page, "dialog button", "Close")
    page.wait_for_url(lambda url: "run=" not in url)


def exported(page, label):
    click(page, "[data-export]", label)
    text = page.text_content("#export pre")
    close(page)
    return text


def on_screen(locator):
    box = locator.first.bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= locator.page.viewport_size["height"]


def test_the_summary_says_who_leads_among_the_kept_rows(visit, address, records):
    page = visit(address)
    ties = sum(
        cell.mark == "≈" for row in results_of(records).tables()[1].rows for cell in row.cells[4:]
    )
    assert texts(page, "h2") == ["Who leads where"]
    assert texts(page, ".task:first-of-type p:last-child > *") == [
        "CUB",
        "T1 96.0 anchormix + cpe best of 6",
        f"H 52.4 ivaegan + cpe best of 6, ≈ {ties} others",
    ]
    tick(page, "method", "ivaegan")
    assert texts(page, "#summary a")[:2] == ["CUB (res50, att)", "CUB (res50, att), skew 10"]
    assert texts(page, ".leaders span")[0] == "T1 75.7 ivaegan + cpe best of 2, ≈ 1 other"
    assert texts(page, ".leaders span")[2] == "T1 50.0 ivaegan + cpe the only ranked row"
    tick(page, "skew", "10")
    assert texts(page, "h2") == ["Who leads where", "CUB (res50, att), skew 10"]


@pytest.mark.parametrize(("width", "height"), [(1300, 800), (390, 844)])
def test_real_results_start_on_the_first_screen(visit, leaderboards, width, height):
    page = visit(leaderboards, width, height)
    assert on_screen(shown(page, ".leaders span"))
    for _ in ("the summary", "a task"):
        size = page.evaluate("[document.body.scrollWidth, document.body.scrollHeight]")
        assert size[0] == width and size[1] < 10_000
        if shown(page, "#summary").count():
            click(page, "#summary a", "banking77")
    assert shown(page, "section").count() == 1


def test_names_only_is_one_filter_and_has_the_average(visit, leaderboards, cli, pdflatex):
    page = visit(leaderboards)
    assert page.locator("input:is([value=test_f], [value=images], [value=texts])").count() == 0
    tick(page, "kind", "names only")
    assert all("names only" in title for title in texts(page, "#summary a"))
    assert "Average" in texts(page, ".task:not([hidden]) p > b")
    click(page, "#summary a")
    flags = ["--features", "images,test_f", "--shots", 0, "--skew", 1, "--present", "all"]
    latex = exported(page, "LaTeX")
    best = texts(page, f"{FIRST} td.best:nth-last-child(2)")[0]
    assert rf"\textbf{{{best}}}" in latex.rpartition("Average}")[2]
    assert latex.count(r"\begin{table}") > 1
    pdflatex(latex)  # it fits, although nothing can shrink it
    text = exported(page, "CSV")
    assert text == cli("table", RECORDS, *flags, "--format", "csv").out
    assert "tuned_here" in text and "◊" not in text


def test_each_task_link_works_by_keyboard_and_leads_back(visit, address):
    page = visit(address)
    for link in shown(page, "#summary a").all():
        title = link.text_content()
        link.press("Enter")
        assert texts(page, "h2") == [title.strip()]
        page.keyboard.press("Tab")
        assert shown(page, "section :focus").count() == 1
        shown(page, ".back").press("Enter")
        assert page.text_content("#summary :focus") == title
    assert texts(visit(link.evaluate("link => link.href")), "h2") == ["CUB (cited figures)"]


def test_a_copied_link_opens_the_task_that_was_shown(visit, address):
    page = visit(address)
    click(page, "#summary a", "CUB (res50, att), skew 10")
    alone = visit(f"{address}#skew=10", height=400)
    for tab in (page, alone):
        tab.bring_to_front()
        other = visit(copied(tab, "#share", "Copy"), height=400)
        assert texts(other, "section h2") == ["CUB (res50, att), skew 10"]
        assert on_screen(shown(other, "section h2"))


def test_choices_are_exact(visit, task):
    page = visit(f"{task}&skew=1")
    assert texts(page, "h2") == [f"{DATA_NAME}, CUB (res50, att)"]
    assert page.locator("img, main i").count() == 0
    assert not NEVER_SHOWN.search(page.inner_html("main"))
    assert any("collapsed" in text for text in texts(page, ".notes li"))
    tick(page, "dataset", "CUB")
    assert texts(page, f"{FIRST} h3, {FIRST} .groups th") == ["TZSL on CUB (res50, att)", "CUB"]
    tick(page, "prior", "anchor")
    assert labels(page, ".listing") == [("ivaegan", "anchor")] * 2
    assert texts(page, ".legend span") == ["ivaegan + anchor"]
    tick(page, "setting", "inductive")
    assert texts(page, "h2") == [] and texts(page, "#nothing")
    click(page, "#reset")
    assert len(labels(page)) == 7 and not texts(page, "#reset")
    page = visit(f"{task}&method=ivaegan&setting=true+prior")
    assert labels(page) == [("ivaegan", "gt†")]
    click(page, ".back")
    click(page, "#summary a[href$=cited]")
    assert set(labels(page, "#cited")) == {("I-VAEGAN", "gt†")}


def test_every_menu_opens_filters_and_closes(page):
    click(page, ".terms summary")
    assert "Zero-shot learning" in texts(page, ".terms dt")
    for menu in page.locator("[data-field]").all():
        before = page.inner_text("main")
        menu.locator("summary").click()
        box = menu.locator("input").last
        box.check()
        assert page.inner_text("main") != before
        box.uncheck()
        click(page, "h1")
        assert page.inner_text("main") == before and not box.is_visible()


def test_one_order_holds_everywhere_and_can_be_undone(page):
    def looks():
        return sorted(page.locator(".legend [color]").evaluate_all("g => g.map(g => g.outerHTML)"))

    first, first_looks = labels(page), looks()
    click(page, ".headings button", "H")
    click(page, f"{FIRST} th[data-dataset=CUB] button", "T1")
    names = ["anchormix", "ivaegan", "ivaegan", "eszsl", "ivaegan", "theirs‡", NAME]
    assert [method for method, _ in labels(page)] == names
    assert labels(page, SECOND) == labels(page)
    assert texts(page, ".legend span")[-7:] == list(map(" + ".join, labels(page)))
    assert looks() == first_looks
    click(page, f"{FIRST} th[data-dataset=CUB] button", "T1")
    assert [method for method, _ in labels(page)] == names[::-1]
    click(page, f"{FIRST} th[data-dataset=CUB] button", "T1")
    assert labels(page) == first and "True prior" in texts(page, f"{FIRST} .section")
    for heading in shown(page, f"{FIRST} .headings th").all():
        heading.locator("button").press("Enter")
        assert heading.get_attribute("aria-sort")
    click(page, "#unsort")
    assert labels(page) == first


def test_a_name_in_the_legend_singles_out_its_row(page):
    shown(page, ".legend span").first.hover()
    assert set(page.locator(".charts [data-series]:not(.faded)").evaluate_all(SERIES)) == {
        texts(page, ".legend span")[0]
    }
    page.mouse.move(0, 0)
    assert page.locator(".faded").count() == 0


def test_the_address_holds_the_view_and_back_retraces_it(visit, address):
    def view(page):
        controls = shown(page, "select").evaluate_all("all => all.map(node => node.value)")
        ticks = page.locator("input:checked").count()
        return page.inner_text("body"), controls, ticks, page.is_visible("#runs")

    page = visit(address)
    steps = [
        lambda: click(page, "#summary a"),
        lambda: tick(page, "method", NAME),
        lambda: tick(page, "method", "ivaegan"),
        lambda: click(page, ".headings button", "H"),
        lambda: shown(page, "[name=plot]").select_option("h"),
        lambda: shown(page, "[name=a]").select_option(f"{NAME} + cpe"),
        lambda: shown(page, "[name=b]").select_option("ivaegan + gt†"),
        lambda: click(page, f"{FIRST} tbody button", "ivaegan"),
    ]
    views = [view(page)]
    for step in steps:
        step()
        assert view(page) not in views
        views.append(view(page))
    assert view(visit(page.url)) == views[-1]
    page.goto("about:blank")
    for earlier in reversed(views):
        page.go_back()
        assert view(page) == earlier
    page = visit(f"{address}#method=gone&run=gone&a=gone&plot=gone&at=gone&sort=gone&%=%")
    assert texts(page, "#reset, #unsort") == ["Reset the view"]
    assert "method gone or run gone or task" in page.inner_text("#stale")
    assert view(page)[1:] == views[0][1:] and len(texts(page, "#summary a")) == 3


def test_every_control_of_a_run_works(page, records):
    click(page, f"{FIRST} tbody td", "75.7")
    click(page, "#runs tbody button", "CUB, seed 1")
    record, text = records[3], page.inner_text("#runs")
    assert all(part in text for part in (record.id, "76.0", "78.0"))
    figures = page.locator("#runs figure").all()
    assert [plot.locator(".marker").count() for plot in figures] == [1, 3]
    assert page.locator("#runs table").last.inner_text().splitlines()[2:] == [
        "Where T1 was best on test data\t78.0\t–\t–\t–\t1.50",
        "Where H was best on test data\t–\t40.0\t87.0\t54.5\t–",
    ]
    command = copied(page, "#runs button", "Copy the command")
    assert command == texts(page, ".command")[0] == " ".join(repeat_command(record))
    click(page, "#runs summary", "Settings")
    assert texts(page, "#runs details :is(dt, dd)") == ["epochs", "2"]
    click(page, "#runs button", "Plot PB")
    assert "PB (%)" in texts(page, "#runs figure text")
    close(page)
    click(page, f"{FIRST} tbody button", "theirs")
    assert "Other code" in page.inner_text("#runs") and not texts(page, ".command, #runs .charts")
    assert not NEVER_SHOWN.search(page.inner_html("#runs"))


@pytest.mark.parametrize("how", ["Escape", "a click beside it"])
def test_a_dialog_closes(page, how):
    click(page, f"{FIRST} tbody button")
    page.hover("#runs h3")
    page.mouse.down()
    page.mouse.move(5, 5)
    page.mouse.up()
    assert page.is_visible("#runs")  # that only selected text
    if how == "Escape":
        page.keyboard.press("Escape")
    else:
        page.mouse.click(5, 5)
    page.wait_for_url(lambda url: "run=" not in url)
    assert not page.is_visible("#runs")


def test_a_run_shows_its_losses_beside_its_curve_or_the_reason(visit, address, records):
    page = visit(f"{address}#run={records[4].id}")
    assert page.locator("#runs figure").first.locator("polyline").count() == 1
    lines = page.locator(".losses polyline").all()
    assert [len(line.get_attribute("points").split()) for line in lines] == [3, 3]
    assert {"kl", "cycle"} < set(texts(page, ".losses text"))
    page = visit(f"{address}#skew=10&run={records[6].id}")
    assert page.inner_text("body").count("measured only once") == 2
    assert page.locator(".charts polyline, .losses").count() == 0


def test_selected_text_does_not_keep_a_row_shut(page):
    cell = shown(page, f"{FIRST} tbody td").filter(has_text="75.7")
    box = cell.bounding_box()
    page.mouse.move(box["x"] + 2, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 2, box["y"] + 10)
    page.mouse.up()
    assert "75.7" in page.evaluate("getSelection().toString()") and not page.is_visible("#runs")
    click(page, f"{FIRST} tbody button", "eszsl")
    assert texts(page, "#runs h3")[0] == "eszsl + none"


@pytest.mark.parametrize(("label", "suffix"), [("LaTeX", "tex"), ("CSV", "csv")])
def test_an_export_is_what_the_table_command_writes(
    visit, saved, cli, records, tmp_path, label, suffix
):
    folder = saved(*(record for record in records if record.skew == 1))
    cli("report", folder, "--out", tmp_path / "page.html")
    page, file = visit((tmp_path / "page.html").as_uri()), tmp_path / f"table.{suffix}"
    cli("table", folder, "--out", file)
    assert exported(page, label) == file.read_text("utf-8")
    click(page, "[data-export]", label)
    with page.expect_download() as download:
        click(page, "#export a")
    assert download.value.suggested_filename == f"table.{suffix}"
    assert download.value.path().read_bytes() == file.read_bytes()
    assert copied(page, "#export button", "Copy") == file.read_text("utf-8")


def test_a_link_opens_its_task_in_a_later_page_or_says_that_it_is_gone(visit, run, tmp_path):
    page = visit(written(results_of([run(), run(skew=10)]), tmp_path))
    click(page, "#summary a", "CUB (res50, att), skew 10")
    link = copied(page, "#share", "Copy")
    written(results_of([run(), run(skew=3), run(skew=10), run("b", skew=10)]), tmp_path)
    page = visit(link)
    assert texts(page, "h2, #stale") == ["CUB (res50, att), skew 10"]
    written(results_of([run(), run(skew=3)]), tmp_path)
    page = visit(link)
    assert texts(page, "h2") == ["Who leads where"] and "link's task" in page.inner_text("#stale")


def test_the_focus_stays_in_sight(visit, task):
    def focused():
        return page.evaluate("""() => {
            const node = document.activeElement, box = node.getBoundingClientRect();
            const above = document.elementFromPoint(box.x + box.width / 2, box.y + 2);
            return node !== document.body && node.contains(above) && node.textContent;
        }""")

    page = visit(f"{task}&sort=T1", height=400)
    tick(page, "method", "ivaegan")
    assert focused() == "Methodivaegan"
    for button in ("#unsort", "#reset"):
        page.press(button, "Enter")
        assert focused()
    click(page, f"{FIRST} tbody td", "75.7")
    page.keyboard.press("Escape")
    assert focused() == "ivaegan"
    shown(page, "[name=plot]").focus()
    for _ in range(30):
        page.keyboard.press("Shift+Tab")
        assert focused()


def test_a_double_click_does_what_one_click_does(visit, address):
    page = visit(address)
    shown(page, "#summary a").first.dblclick()
    assert list(parse_qs(urlparse(page.url).fragment)) == ["at"]
    shown(page, f"{FIRST} tbody button").first.dblclick()
    assert page.is_visible("#runs")


def test_labels_and_buttons_stay_in_view_on_a_phone(visit, task):
    page = visit(f"{task}&sort=T1&on=CUB", width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for button in ("#unsort", "#reset", "#share"):
        box = page.locator(button).bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= 360
    covered = page.locator(f"{SECOND} [data-row]").first.evaluate("""line => {
        line.scrollIntoView({ block: "center" });
        line.closest(".scroll").scrollLeft = 1000;
        const cells = [line.cells[0], line.cells[1], [...line.cells].at(-2)];
        return [line.closest(".scroll").scrollLeft > 0, ...cells.map(cell => {
            const box = cell.getBoundingClientRect();
            return cell.contains(document.elementFromPoint(box.x + 3, box.y + 3));
        })];
    }""")
    assert covered == [True] * 4


def test_without_a_script_every_table_can_be_reached(browser, address):
    page = browser.new_page(java_script_enabled=False, offline=True)
    page.goto(address)
    click(page, "#summary a[href$=cited]")
    assert shown(page, "section").count() == 3 and on_screen(page.locator("#cited h2"))
    page.close()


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
        {"data": {"names_only": True}, "shots": 1, "tuned_on": {"CUB": ""}},
        {"skew": 2, "classes": 1},
    ]
    rows = [
        ("a", 3, 70, {"refine": True}),
        ("b$a", 3, 62, {"prior": "gt"}),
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


HEADLINE = r"(\w+) on CUB: (\S+)(?: \(\S+ to \S+\))?\. A ([a-z ]+) B\."
# In one call, as hundreds of clicks would be slow.
EVERY_PAIR = """(card, pairs) => pairs.map(pair => {
    card.querySelectorAll("select").forEach((select, side) => {
        select.selectedIndex = pair[side] + 1;
        select.dispatchEvent(new Event("change"));
    });
    const verdicts = [...card.querySelectorAll(".verdict")];
    return verdicts.map(node => [node.firstChild.textContent, node.lastChild.textContent]);
})"""


def compare(page, a, b):
    """The rows at these positions."""
    for name, at in (("a", a), ("b", b)):
        shown(page, f"[name={name}]").select_option(index=at + 1)


def test_any_two_rows_compare_as_in_python(visit, run, tmp_path):
    results = results_of(varied_records(run), "both")
    page, sentences = visit(written(results, tmp_path)), []
    for number, board in enumerate(results.boards):
        page.locator("#summary a").nth(number).click()
        places = list(permutations(range(len(board.groups)), 2))
        found = shown(page, ".compare").evaluate(EVERY_PAIR, [list(pair) for pair in places])
        for (a, b), verdicts in zip(places, found, strict=True):
            for headline, text in verdicts:
                metric, figure, verdict = re.fullmatch(HEADLINE, headline).groups()
                pair, name = (board.groups[a], board.groups[b]), metric.lower()
                assert text == difference_row([pair], name)["sentence"]
                assert f" {verdict} " in text and f"of {figure} points" in text
                sentences.append(text)
        assert not NEVER_SHOWN.search(page.inner_html("main"))
        click(page, ".back")
    assert len(sentences) == 114 and "9 drawn pools" in str(sentences)
    page.go_back()
    assert copied(page, ".verdict button", "Copy") == texts(page, ".verdict p")[0]


def test_the_ties_among_any_kept_rows_are_those_of_the_table_command(visit, run, tmp_path):
    # Against a, the p of b is 0.035, of c 0.020 and of d 0.74: so the correction decides.
    figures = {"a": (60, 70, 80), "b": (56, 64, 72), "c": (54, 62, 70), "d": (70, 50, 80)}
    address = written(results_of([run(name, t1) for name, t1 in figures.items()]), tmp_path)
    page, seen = visit(address), set()
    for kept in (kept for count in (2, 3, 4) for kept in combinations(figures, count)):
        page.goto(f"{address}#{'&'.join(f'method={name}' for name in kept)}")
        table, _ = results_of([run(name, figures[name]) for name in kept]).tables()
        cells = shown(page, f"{FIRST} td:nth-child(3).n")
        marks = cells.evaluate_all("all => all.map(cell => cell.dataset.mark ?? '')")
        assert marks == [row.cells[0].mark for row in table.rows]
        seen.add((kept, *marks))
    assert {(("a", "b", "c"), "", "", ""), (("a", "b", "c", "d"), "", "≈", "≈", "≈")} < seen


def test_marks_of_shots_and_tuning_outlast_filters(visit, run, tmp_path):
    tuned = {"name": "Ours", "tuned_on": {"CUB": ""}, "uses_shots": True}
    records = [run("a", (60, 70, 80), shots=4, **tuned), run("b", (70, 60, 90), shots=4), run("a")]
    page = visit(written(results_of(records), tmp_path))
    tick(page, "shots", "4")
    assert labels(page) == [("Ours", "cpe"), ("b¶", "cpe")]
    cell = page.locator(f"{FIRST} td.n").first
    assert cell.get_attribute("data-mark") == "≈◊" and "¶ Does" in page.inner_text(FIRST)
    tick(page, "method", "a")
    assert cell.get_attribute("data-mark") == "◊" and "¶" not in page.inner_text(FIRST)
    assert texts(page, "#summary .caveat") == ["tuned on this data"] * 2


def test_a_huge_table_keeps_the_tests_of_its_best_rows(visit, run, tmp_path, monkeypatch):
    monkeypatch.setattr(comparisons, "MOST_PAIRS", 4)
    records = [run(f"m{n}", (90 - n, 80 - 9 * n, 70)) for n in range(4)]
    page = visit(written(results_of(records), tmp_path))
    compare(page, 3, 0)
    assert len(texts(page, ".verdict")) == 2 and not texts(page, ".unpaired")
    compare(page, 3, 1)
    assert "zslbench compare" in page.inner_text(".compare")
    tick(page, "method", "m2")
    tick(page, "method", "m3")
    assert len(texts(page, ".unpaired")) == 2 and not texts(page, "[data-mark]")


def test_a_run_with_diagnostics_shows_why_it_fails(visit, cli, toy_command, tmp_path, monkeypatch):
    monkeypatch.setattr("zslbench.runner.diagnostics.TSNE_ROWS", 3)
    command = [*toy_command, "--method", "closed", "--diagnostics", "tsne,confusion"]
    assert cli(*command).code == 0
    [record], _ = read_records(tmp_path / "out")
    folder = tmp_path / "out" / record.id
    (folder / "tsne.png").unlink()
    assert "Skipping 1" in cli(*command).err  # the record has all that a picture needs
    for task, accuracies in (("zsl", record.classes.zsl), ("gzsl", record.classes.gzsl)):
        right = {
            true: rows
            for true, answer, rows in record.diagnostics["confusion"][task]
            if true == answer
        }
        for label, (accuracy, size) in enumerate(
            zip(accuracies, record.classes.test_rows, strict=True)
        ):
            assert 100 * right.get(label, 0) / size == pytest.approx(accuracy or 0)

    cli("report", folder, "--out", tmp_path / "page.html")
    page = visit(f"{(tmp_path / 'page.html').as_uri()}#run={record.id}")
    images = page.locator("#runs img")
    assert all(images.evaluate_all("all => all.map(image => image.naturalWidth)"))
    embedded = [b64decode(image.get_attribute("src").split(",")[1]) for image in images.all()]
    assert embedded == [(folder / name).read_bytes() for name in ("tsne.png", "confusion.png")]


def test_the_commonest_confusions_take_the_largest_shares_of_a_class(visit, run, tmp_path):
    counts = [[2, 2, 90], [2, 3, 10], [3, 4, 5], [4, 4, 100]]
    record = run(diagnostics={"confusion": {"zsl": counts}})
    classes = record.classes.model_copy(update={"test_rows": [9, 9, 100, 5, 100]})
    old = {"classes": [0, 2], "points": [[1, 2, 3], [4, 5, 6]]}  # as release 0.3 stored a t-SNE
    records = [record.model_copy(update={"classes": classes}), run("b", diagnostics={"tsne": old})]
    page = visit(f"{written(results_of(records), tmp_path)}#run={record.id}")
    assert texts(page, "#runs li") == [
        "class 4 → class 5: 5 of 5 rows",
        "class 3 → class 4: 10 of 100 rows",
    ]


def test_a_failed_seed_shows_its_reason_and_losses_and_its_row_does_not_lead(visit, run, tmp_path):
    history = [{"epoch": e, "seconds": e, "losses": {"critic": 10**e}} for e in (1, 2)]
    failed = run("a", seed=1, failure="critic is not finite.", last={}, oracle={}, history=history)
    page = visit(written(results_of([run("a"), failed, run("b", (1, 2, 3))]), tmp_path))
    assert texts(page, ".leaders span")[0] == "T1 2.0 b + cpe the only ranked row"
    click(page, f"{FIRST} tbody button", "a")
    click(page, "#runs tbody button", "CUB, seed 1 (failed)")
    assert texts(page, "#runs .warning") == ["critic is not finite."]
    assert "critic" in texts(page, ".losses text")
    assert not NEVER_SHOWN.search(page.inner_html("#runs"))
