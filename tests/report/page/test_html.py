import json
import re

from zslbench.report.page.series import thin

NAME = "=a_b&</script><!--<img src=x>|[bold]"


def sections_of(page):
    return [json.loads(line) for line in re.findall('^({"id".*),$', page, re.M)]


def test_the_page_is_self_contained_and_stays_small(run, saved, cli):
    history = [{"epoch": e + 1, "seconds": e, "losses": {}, "pb": e / 7} for e in range(100)]
    big = {"t1": list(range(1, 73)), "history": history, "data": {"name": NAME}}
    records = [run(f"m{n // 2:02}", seed=n % 2, **big) for n in range(60)]
    pages = [cli("table", saved(*records[:n]), "--format", "html").out for n in (20, 40, 60)]
    few, more, most = (len(page.encode()) for page in pages)
    # Each ten rows bring 20 runs, and 100 more pairs in each of two metrics than the ten before.
    assert more - few < 20 * 5000
    assert (most - more) - (more - few) < 200 * 25
    assert "<img" not in pages[0] and pages[0].count("</script>") == 1
    assert not re.search(r"""(src|href)=["'](?!#)|url\(|@import""", pages[0])


def test_each_task_has_its_own_figures_and_explanations(run, saved, cli):
    drawn = run(present=(1, 4), draws=5, offset=0, skew=10, pool="mixed", also={"ausuc": 41.5})
    page = cli("table", saved(drawn), "--format", "html").out
    assert ">41.5<" in page and "Cluster prior estimation" in page
    terms = ["Pool: mixed", "Skew: 10", "Classes present: 1-4", "Draws: 5", "Calibrated: yes"]
    assert re.findall(r"<p><b>([^<]+)\.</b>", page) == terms
    page = cli("table", saved(run(data={"names_only": True})), "--format", "html").out
    assert sections_of(page)[0]["metrics"] == ["t1", "acc", "pb"]
    assert ">ACC<" in page and ">H<" not in page


def test_a_row_has_a_look_of_its_own_on_every_board(run, saved, cli):
    records = [run(f"m{n}", prior=prior) for n in range(14) for prior in ("cpe", "gt")]
    page = cli("table", saved(*records, run("m13", skew=10)), "--format", "html").out
    whole, skewed = ({r["name"]: r["look"] for r in s["rows"]} for s in sections_of(page))
    assert len({str(look) for look in whole.values()}) == 28
    assert skewed == {"m13 + cpe": whole["m13 + cpe"]}


def test_rows_with_the_same_labels_stay_apart(run, saved, cli):
    records = [run(external=True, transductive=setting) for setting in (False, True)]
    page = cli("table", saved(*records), "--format", "html").out
    assert re.findall(r'<tr data-row="(\d)"', page) == ["0", "1"] * 2
    assert len({row["name"] for row in sections_of(page)[0]["rows"]}) == 2


def test_measured_against_cited_figures_are_not_ranked(run, saved, cli):
    record = run("ivaegan", data={"features": "res101"})
    page = cli("table", saved(record), "--published", "--format", "html").out
    assert 'data-sort="H against cited: Difference" data-dataset="CUB">' in page


def test_report_takes_several_folders(run, saved, cli, tmp_path):
    assert cli("report", saved(run("a")), saved(run("b")), "--out", tmp_path / "p.html").code == 0
    [section] = sections_of((tmp_path / "p.html").read_text("utf-8"))
    assert [row["name"] for row in section["rows"]] == ["a + cpe", "b + cpe"]


def test_thinning_keeps_the_ends():
    assert thin(range(101), 5) == [0, 25, 50, 75, 100]
    assert thin(range(3), 5) == [0, 1, 2]
