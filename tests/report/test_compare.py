import json
import re

import pytest
from scipy import stats

from zslbench.report.tables.differences import p_text

FIRST, SECOND = (60, 70, 80, 90), (50, 62, 68, 80)


@pytest.fixture
def compare(cli, saved):
    def call(records, *args):
        result = cli("compare", *args[:2], saved(*records), *args[2:], "--format", "json")
        return json.loads(result.out) if result.code == 0 else result.err

    return call


def test_the_difference_its_interval_and_a_sentence(compare, run):
    records = [run("a", FIRST), run("b", SECOND, prior="none"), run("a", data={"name": "SUN"})]
    t1, h = compare(records, "a", "b")
    test = stats.ttest_rel(FIRST, SECOND)
    assert [(row["dataset"], row["metric"]) for row in (t1, h)] == [("CUB", "t1"), ("CUB", "h")]
    assert [t1[key] for key in ("difference", "low", "high", "p")] == pytest.approx(
        [10, *test.confidence_interval(), test.pvalue], abs=1e-4
    )
    assert t1["sentence"] == (
        "On CUB, a with the prior cpe is significantly better than b in T1: 75.0 against 65.0, a "
        "difference of +10.0 points (95% interval +7.4 to +12.6, p = 0.001; t-test paired over 4 "
        "classes)."
    )
    back, _ = compare(records, "b", "a+cpe")
    assert (back["low"], back["p"]) == (-t1["high"], t1["p"])
    assert "significantly worse" in back["sentence"]


def test_external_rows_with_odd_names(compare, run):
    theirs = run("a+b@c", SECOND, external=True, last={"t1": 65})
    [row] = compare([run("a", FIRST), run("a", SECOND, seed=1), theirs], "a", "a+b@c")
    assert "does not differ significantly from a+b@c (external)" in row["sentence"]
    assert "over 2 seeds" in row["sentence"]


def test_each_task_is_compared_on_its_own(compare, run):
    records = [run(m, skew=skew) for m in "ab" for skew in (1, 10)]
    assert [row["task"][-7:] for row in compare(records, "a", "b", "--columns", "h")] == [
        "0, att)",
        "skew 10",
    ]
    assert len(compare(records, "a", "b", "--skew", "10")) == 2


def test_one_class_has_no_interval(compare, run):
    row, _ = compare([run("a", (90,)), run("b", (10,))], "a", "b")
    assert (row["difference"], row["low"], row["p"]) == (80, None, 1)
    assert "cannot be tested" in row["sentence"]


def test_identical_differences_have_a_real_interval_and_identical_rows_none(compare, run):
    records = [run(m, [t1] * 6, rows=40) for m, t1 in (("a", 100), ("b", 97.5), ("c", 100))]
    row, _ = compare(records, "a", "b")
    assert "does not differ significantly" in row["sentence"]
    assert "95% interval −0.1 to +5.1, p = 0.056" in row["sentence"]
    row, _ = compare(records, "a", "c")
    assert (row["low"], row["p"]) == (None, 1) and "cannot be tested" in row["sentence"]


@pytest.mark.parametrize("typed", ["on=False", "on=no", "lr=0", "sizes=[1,2]"])
def test_a_row_is_chosen_by_a_value_as_set_takes_it(compare, run, typed):
    changes = {"on": False, "lr": 0.0, "sizes": [1, 2]}
    records = [run("a", FIRST, overrides=changes), run("a"), run("b")]
    assert compare(records, f"a@{typed}", "b")[0]["a_mean"] == 75


def test_every_choice_that_an_error_offers_picks_another_row(compare, run):
    changes = [
        {},
        {"prior": "gt"},
        {"overrides": {"epochs": 5}},
        {"overrides": {"lr": 1e-5}},
        {"refine": True},
        {"preset": "paper"},
        {"source_hash": "6" * 16},
        {"external": True},
    ]
    records = [run("b"), *(run("a", (n, n), **change) for n, change in enumerate(changes))]
    error = compare(records, "a", "b")
    assert "a matches 8 rows on CUB" in error
    choices = re.findall(r"a\+[^,\s]+", error)
    assert sorted(compare(records, c, "b")[0]["a_mean"] for c in choices) == list(range(8))
    assert compare(records, "a@lr=0.00001", "b")[0]["a_mean"] == 3


@pytest.mark.parametrize(
    ("first", "message"),
    [
        ("alpah", "Did you mean 'alpha'?"),
        ("alpha+gt", "Unknown prior of alpha 'gt'"),
        ("alpha@epoch=2", "Did you mean 'epochs'?"),
        ("alpha@epochs=3", "Valid: 2."),
        ("alpha@epochs", "needs SETTING=VALUE"),
        ("beta+cpe", "not two rows"),
        ("skewed", "with the same data and task"),
    ],
)
def test_bad_input(compare, run, first, message):
    assert message in compare([run("alpha"), run("beta"), run("skewed", skew=2)], first, "beta")


@pytest.mark.parametrize("format", ["markdown", "latex", "csv"])
def test_the_sentence_is_one_line_in_each_format(cli, saved, run, format):
    folder = saved(run("a", FIRST), run("b", SECOND))
    text = cli("compare", "a", "b", folder, "--format", format, "--rename", "a=R&D").out
    name = r"R\&D" if format in ("markdown", "latex") else "R&D"
    assert sum(f"On CUB, {name} " in line and "classes)." in line for line in text.split("\n")) == 2


def test_a_rounded_p_stays_on_its_side_of_the_level():
    assert list(map(p_text, [0.0004, 0.04996, 0.05, 1])) == ["< 0.001", "0.049", "0.050", "1.000"]
