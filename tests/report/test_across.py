"""Data sets, pool shapes or shots side by side, and their average."""

import json
import re
from pathlib import Path

import pytest
from scipy import stats

FORMATS = ["rich", "markdown", "latex", "csv", "json", "html"]
ELEVEN = (
    "ImageNet SUN397 FGVCAircraft EuroSAT StanfordCars Food101 OxfordPets Flowers102 Caltech101 "
    "DTD UCF101"
)


@pytest.fixture
def names_only(run):
    def make(method, t1, dataset="A", data=(), **fields):
        data = {"name": dataset, "names_only": True, "features": f"of-{dataset}", **dict(data)}
        t1 = t1 if isinstance(t1, tuple) else (t1, t1)
        return run(method, t1, **{"prior": "none", "data": data, **fields})

    return make


@pytest.fixture
def table(cli, saved):
    def call(records, *flags, format="json", command=("table",)):
        result = cli(*command, saved(*records), *flags, "--format", format)
        if result.code:
            return result.err
        return json.loads(result.out) if format == "json" else result.out

    return call


def figures(row, metric="t1"):
    ending = f"_{metric}"
    return [(key.removesuffix(ending), row[key]) for key in row if key.endswith(ending)]


def test_the_average_is_over_data_sets_and_only_for_rows_that_have_them_all(table, names_only):
    records = [
        names_only("a", 60),
        names_only("a", 70, seed=1),
        names_only("a", 85, "B"),
        names_only("b", 99),
        names_only("c", 50),
        names_only("c", 90, "B"),
        names_only("c", 100, prior="gt"),
        names_only("c", 100, "B", prior="gt"),
    ]
    assert [row["Average_t1"] for row in table(records, "--average")] == [75, None, 70, 100]
    text = table(records, "--average", "--columns", "t1", format="markdown")
    last = re.findall(r"^\| [abc] .* (\S+) \|$", text, re.M)
    assert last == ["**75.0**", "–", "*70.0*", "100.0"]


def test_shots_are_a_key_and_rows_that_ignore_them_are_marked(table, names_only):
    records = [names_only("tip", 50 + k, shots=k, uses_shots=k > 0) for k in (0, 1, 4, 16)]
    records += [names_only("stata", 55, shots=k) for k in (0, 1, 4, 16)]
    rows = table(records)
    assert [(row["shots"], row["uses_shots"]) for row in rows if row["method"] == "tip"] == [
        (0, False),
        (1, True),
        (4, True),
        (16, True),
    ]
    assert "¶" not in table(records, "--shots", "0", format="rich")
    text = table(records, "--shots", "4", format="rich")
    assert all(part in text for part in ("4 shots", "stata¶", "¶ Does not")) and "tip¶" not in text
    assert len({row["table"] for row in table(records, "--layout", "paper")}) == 4

    stata, tip = table(records, "--across", "shots")
    assert figures(tip) == [("0 shots", 50), ("1 shot", 51), ("4 shots", 54), ("16 shots", 66)]
    assert (tip["uses_shots"], stata["uses_shots"]) == (True, False)
    assert "stata¶" in table(records, "--across", "shots", format="rich")
    said = table(records, "--shots", "4", command=("compare", "tip", "stata"))[0]["sentence"]
    assert said.endswith("stata does not use the shots.")


def test_shapes_stand_side_by_side_in_one_table_for_each_data_set(table, names_only):
    shapes = [{}, {"skew": 10}, {"present": (1, 4), "pool_rows": 64, "draws": 100}]
    records = [
        names_only("a", 10 * at + more, dataset, **shape)
        for at, shape in enumerate(shapes)
        for dataset, more in (("A", 0), ("B", 1))
    ]
    first, second = table(records, "--across", "shape", "--average", "--rename", "skew 10=skewed")
    assert figures(first) == [
        ("whole pool", 0),
        ("skewed", 10),
        ("1-4 classes, 64 rows, 100 draws", 20),
        ("Average", 10),
    ]
    assert (second["Average_t1"], second["table"]) == (
        11,
        "Accuracy on B by the pool's shape, names only",
    )


@pytest.mark.parametrize(
    "change", [{"data": {"features_hash": "other"}}, {"data": {"features": "other"}}, {"shots": 1}]
)
def test_shapes_of_unlike_tasks_share_no_average(table, names_only, change):
    records = [names_only("a", 10), names_only("a", 30, skew=2, **change)]
    rows = table(records, "--across", "shape", "--average")
    assert sorted(row["Average_t1"] for row in rows) == [10, 30]


@pytest.mark.parametrize("across", ["dataset", "shape", "shots"])
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_has_the_average(table, names_only, across, format):
    other = {"dataset": {"dataset": "B"}, "shape": {"skew": 2}, "shots": {"shots": 1}}[across]
    records = [names_only("a", 10), names_only("a", 35, **other)]
    text = str(table(records, "--across", across, "--average", "--columns", "acc", format=format))
    assert "Average" in text and "22.5" in text


def test_cited_rows_stand_only_under_the_papers_task(table, run):
    rows = table([run(), run(skew=2)], "--across", "shape", "--published", "--average")
    [theirs] = (r for r in rows if (r["method"], r["prior"]) == ("I-VAEGAN", "gt"))
    assert figures(theirs) == [("whole pool", 77.2), ("skew 2", None), ("Average", None)]


def test_bad_input(table, names_only):
    records = [names_only("a", 10, "Average")]
    assert "Two columns would be called 'Average'" in table(records, "--average")
    assert "goes with --layout paper" in table(records, "--average", "--layout", "leaderboard")


def test_eleven_data_sets_and_their_average_are_one_float(table, names_only, pdflatex):
    records = [
        names_only(method, 50 + seed, dataset, seed=seed, name=name, tuned_on={"DTD": ""}, shots=1)
        for method, name in (("a", "Ours (α ≤ 1)"), ("b", "TransCLIP"))
        for dataset in ELEVEN.split()
        for seed in (0, 1)
    ]
    text = table(records, "--average", "--columns", "acc", format="latex")
    assert text.count(r"\begin{table*}") == 1 and "{Average}" in text
    assert r"Caltech\allowbreak{}101" in text
    pdflatex(text, r"\documentclass[twocolumn]{article}\textwidth16cm")
    terminal = table(records, "--average", "--columns", "acc", format="rich")
    assert all(terminal.count(name) >= 2 for name in [*ELEVEN.split(), "Average"])


@pytest.mark.parametrize("flags", [[], ["--layout", "paper"], ["compare"]])
def test_new_names_are_raw_latex_only_when_asked(table, names_only, pdflatex, flags):
    raw = r"\textbf{Ours} with $\lambda_{1,2}=0$ and a long, long name"
    records = [names_only("a", (60, 70), "x_y"), names_only("b&c", (50, 65), "x_y")]
    command = ("compare", "a", "b&c") if "compare" in flags else ("table", *flags)
    options = {"command": command, "format": "latex"}
    assert r"\textbackslash" in table(records, "--rename", f"a={raw}", **options)
    text = table(records, "--rename", f"a={raw}", "--raw-latex", **options)
    assert all(part in text for part in (f"{{{raw}}}", r"b\&c", r"x\_y"))
    pdflatex(text, r"\documentclass{article}\textwidth17cm\sloppy")


def on_sets(names_only, method, means, **fields):
    return [names_only(method, mean, f"set{at}", **fields) for at, mean in enumerate(means)]


def test_an_average_is_tested_by_pairing_the_data_sets(table, names_only):
    first, second = (60, 72, 85, 41), (55, 70, 79, 38)
    records = on_sets(names_only, "a", [*first, 99]) + on_sets(names_only, "b", second)
    [row] = table(records, "--average", "--columns", "acc", command=("compare", "a", "b"))
    test = stats.ttest_rel(first, second)
    assert [row[key] for key in ("difference", "low", "high", "p")] == pytest.approx(
        [4, *test.confidence_interval(), test.pvalue], abs=1e-4
    )
    assert (row["dataset"], row["datasets"], row["a_mean"]) == ("Average", 4, 64.5)
    assert row["sentence"] == (
        "On average over 4 data sets (names only), a is significantly better than b in ACC: 64.5 "
        "against 60.5, a difference of +4.0 points (95% interval +1.1 to +6.9, p = 0.022; t-test "
        "paired over the data sets; a is ahead on 4 of them)."
    )


def test_data_sets_that_agree_by_chance_keep_their_own_luck(table, names_only):
    # Each set has the differences -8 and 12: a mean of 2, whose variance is 100.
    records = on_sets(names_only, "a", [(42, 62)] * 4) + on_sets(names_only, "b", [50] * 4)
    [row, _] = table(records, "--average", command=("compare", "a", "b"))
    assert row["p"] == pytest.approx(2 * stats.t.sf(2 / 5, 3))
    same = on_sets(names_only, "a", [1, 2]) + on_sets(names_only, "b", [1, 2])
    [row, _] = table(same, "--average", command=("compare", "a", "b"))
    assert (row["low"], row["p"]) == (None, 1)


def test_an_average_mixes_neither_tasks_nor_rows(table, names_only):
    both = on_sets(names_only, "a", [(1, 2), (3, 5)]) + on_sets(names_only, "b", [1, 2])
    skewed = [names_only(method, (t1, 9), "set0", skew=2) for method, t1 in (("a", 1), ("b", 2))]
    rows = table(both + skewed, "--average", "--columns", "t1", command=("compare", "a", "b"))
    assert [(row["dataset"], row["datasets"]) for row in rows] == [("Average", 2), ("set0", 1)]
    oracle = [names_only("a", 9, "set2", prior="gt"), names_only("b", 8, "set2")]
    error = table(both + oracle, "--average", command=("compare", "a", "b"))
    assert "a on set0 and set1; a with the true prior gt on set2" in error


def test_stored_results_plot_against_pool_rows_skew_and_shots(cli, saved, names_only, tmp_path):
    changes = [{}, {"pool_rows": 256}, {"pool_rows": 64}, {"skew": 10}, {"shots": 4}]
    named = {"name": "Ours", "overrides": {"pull": 3}, "external": True}  # so with no time to plot
    folder = saved(*(names_only("a", 50, **named, **change) for change in changes))
    files = map(Path, cli("report", folder, "--plots", tmp_path).out.split())
    drawn = {
        file.name.partition("-a-")[0]: re.findall("<!-- (.+?) -->", file.read_text("utf-8"))
        for file in files
        if file.suffix == ".svg"
    }
    assert drawn["pool-rows"][:4] == ["64", "256", "all", "Rows in the pool"]
    assert drawn["skew"][:3] == ["1", "10", "Skew"]
    assert drawn["shots"][:3] == ["0", "4", "Shots"] and " Ours‡¶" in drawn["shots"]


def test_a_run_plots_against_its_lists(cli, tmp_path):
    flags = ["--method", "eszsl", "--pool-rows", "64,all", "--draws", "2", "--no-calibrate"]
    assert cli("run", *flags, "--out", tmp_path).code == 0
    assert [file.name for file in tmp_path.glob("sweeps/*.pdf")] == ["pool-rows-demo-synthetic.pdf"]
