"""Rows under the names of `run --name`, and the marks of tuned ones."""

import json

import pytest

from zslbench.report.compare.groups import boards
from zslbench.report.tables.leaderboard import leaderboard

SUN = {"name": "SUN"}


def table_of(*records):
    [board] = boards(records)
    return leaderboard(board, "last")[0]


def labels(*records):
    return [row.labels[0] for row in table_of(*records).rows]


def test_a_name_is_one_row_and_its_settings_are_a_note(run):
    records = [
        run(name="Ours", overrides={"lr": 1}, refine=True),
        run(overrides={"lr": 1}, refine=True, seed=1),
        run(name="Ours", overrides={"lr": 2}, data=SUN),
        run(),
    ]
    assert labels(*records) == ["Ours", "alpha"]
    assert table_of(*records).rows[0].cells[2].text == "2"
    note = "Ours: plugin=alpha, refined, lr=1 on CUB; plugin=alpha, lr=2 on SUN."
    assert note in table_of(*records).notes


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ({"name": "X", "overrides": {"lr": 2}}, ["X", "X (lr=2)"]),
        ({"name": "X", "refine": True}, ["X", "X (refined)"]),
        ({"name": "X", "method": "beta"}, ["X (plugin=alpha)", "X (plugin=beta)"]),
        ({"method": "X"}, ["X", "X (plugin=alpha)"]),
    ],
)
def test_namesakes_stay_apart(cli, saved, run, other, expected):
    records = [run(name="X"), run(**other)]
    assert labels(*records) == expected
    text = cli("table", saved(*records), "--layout", "paper", "--format", "json").out
    assert len({(row["method"], row["variant"]) for row in json.loads(text)}) == 2


def test_a_name_in_plain_rows_filters_and_comparisons(cli, saved, run):
    folder = saved(run(t1=(1, 2), name="Ours", overrides={"lr": 1}), run("beta", (3, 5)))
    [row] = json.loads(cli("table", folder, "--method", "alpha", "--format", "json").out)
    assert (row["method"], row["name"], row["variant"]) == ("alpha", "Ours", "")
    for typed in ("Ours", "alpha", "alpha@lr=1"):
        assert "On CUB, Ours with the prior" in cli("compare", typed, "beta", folder).out
    paper = cli("table", folder, "--layout", "paper", "--method", "beta,alpha", "--format", "json")
    assert [row["method"] for row in json.loads(paper.out)] == ["beta", "Ours"]


def test_figures_on_development_sets_are_marked_under_any_name(cli, saved, run):
    tuned = {"tuned_on": {"CUB": "0", "old name": run(data=SUN).data.features_hash}}
    sets = [{"name": name} for name in ("CUB", "FLO", "SUN")]
    folder = saved(*(run(data=data, **tuned) for data in sets), run("beta", (1, 2, 4)))
    rows = json.loads(cli("table", folder, "--method", "alpha", "--format", "json").out)
    assert [row["tuned_here"] for row in rows] == [True, False, True]
    note = "The settings of alpha were chosen on CUB and SUN"
    for flags, marks in (([], 2), (["--average"], 3)):
        text = cli("table", folder, "--columns", "t1", "--format", "markdown", *flags).out
        assert text.count("◊ |") == marks and f"◊ {note}" in text
    assert "were chosen on CUB" in cli("compare", "alpha", "beta", folder).out
