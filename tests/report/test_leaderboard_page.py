"""The pages of `zslbench leaderboard`."""

import re
from dataclasses import replace

from zslbench.experiments.leaderboard_page import page
from zslbench.report.compare.groups import SUBMITTED, boards

SUN = {"name": "SUN"}


def text_of(records, order=(), submitted=(), names_only=False):
    groups = [group for board in boards([*records, *submitted]) for group in board.groups]
    groups = [
        replace(g, traits={SUBMITTED: True, **g.traits}) if g.runs[0] in submitted else g
        for g in groups
    ]
    return page(groups, order, names_only)


def overview(text):
    """The first table's headings and rows, with a bar between the cells."""
    lines = re.findall(r"^\| (.*) \|$", text.partition("\n## ")[0], re.M)
    return ["|".join(map(str.strip, line.split("|"))) for line in lines if "*" not in line]


def test_the_overview_has_the_standard_task_with_or_without_calibration(run):
    def at(t1, **fields):
        return run("ivaegan", (t1, t1), **fields)

    records = [at(60), at(60, offset=0), at(40, data=SUN, offset=0), run("b", (9, 9))]
    others = [{"skew": 10}, {"shots": 1}, {"refine": True}, {"pool": "mixed"}, {"prior": "gt"}]
    others += [{"prior": "uniform"}, {"data": {"semantics": "a-text", "semantics_hash": "other"}}]
    text = text_of(records + [at(1, **fields) for fields in others], order=["SUN"])
    assert overview(text) == ["Method|Prior|SUN|CUB", "b|cpe|–|9.0", "ivaegan|cpe|40.0|60.0"]
    assert re.findall("^## (.+)", text, re.M) == [
        "The standard task",
        "Other pools",
        "A few known labels",
        "Other features or class vectors",
    ]
    assert text.count("T1: per-class") == text.count("CUB: features res50, class vectors a-") == 1


def test_splits_of_the_same_rows_make_one_column_if_a_row_has_them_all(run):
    def on(name, method, t1, **data):
        return run(method, (t1, t1), data={"name": name, "features_hash": "rows", **data})

    records = [on("x1", "a", 10, fingerprint="1"), on("x2", "a", 40, fingerprint="2")]
    records.append(on("x1", "b", 99, fingerprint="1"))
    assert overview(text_of(records)) == ["Method|Prior|x1 to x2", "a|cpe|25.0", "b|cpe|–"]
    one_split = [on("x1", "a", 10), on("x2", "a", 40, semantics_hash="other")]
    assert overview(text_of(one_split)) == ["Method|Prior|x1|x2", "a|cpe|10.0|40.0"]


def test_a_submission_adds_a_marked_row_and_moves_none_of_the_projects_figures(run):
    submitted = [
        run("a", (70, 70), offset=0),
        run("b", (80, 80), data={"features": "res101", "features_hash": "official"}),
        run("c", (90, 90), data={"features_hash": "other"}),
    ]
    text = text_of([run("a", (60, 60))], submitted=submitted)
    assert overview(text) == ["Method|Prior|CUB", "a|cpe|60.0", "a (submitted)|cpe|70.0"]
    assert all(f"| {name} (submitted)" in text.partition("## Other features")[2] for name in "bc")
    assert text.count("Unless stated") == 1


def test_a_note_on_one_tables_rows_stays_under_it(run):
    records = [run(method, seed=seed) for method in "ab" for seed in (0, 1)]
    text = text_of([*records, run("c"), run("c", skew=2)])
    assert "c + cpe: seeds=1." in text.partition("## The standard")[2].partition("## Other")[0]


def test_with_names_alone_a_figure_needs_every_data_set_of_its_task(run):
    def at(method, acc, name, **fields):
        return run(method, (acc, acc), data={"name": name, "names_only": True}, **fields)

    records = [at("a", 60, "A"), at("a", 40, "B"), at("b", 10, "A"), run("seen classes")]
    records += [
        at("b", acc, name, shots=4, uses_shots=True) for acc, name in ((90, "A"), (70, "B"))
    ]
    assert overview(text_of(records, names_only=True)) == [
        "Method|Prior|whole pool|whole pool, 4 shots",
        "a|cpe|50.0|–",
        "b|cpe|–|80.0",
    ]
