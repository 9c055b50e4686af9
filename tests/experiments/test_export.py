"""A script that knows only the xlsa17 format meets a run's rows, and joins the run's table."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat

import zslbench
from zslbench.data.formats.stored import write_stored
from zslbench.records import read_records

STORED = Path(__file__).parents[1] / "stored-v4/export"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def papers_script(folder, answers="answers.csv"):
    """Reads the folder as the papers' loaders do, and returns its own T1."""
    images, splits = (loadmat(f"{folder}/{name}.mat") for name in ("res101", "att_splits"))
    x, y, att = images["features"].T, images["labels"].astype(int).squeeze() - 1, splits["att"].T
    train, seen, unseen, *tuning = (
        splits[f"{key}_loc"].squeeze() - 1
        for key in ("trainval", "test_seen", "test_unseen", "train", "val")
    )
    assert sorted(np.concatenate(tuning)) == sorted(train)
    scores = x @ np.linalg.pinv(x[train]) @ att[y[train]] @ att.T
    classes, every = np.unique(y[unseen]), np.union1d(y[train], y[unseen])
    zsl, gzsl = (among[scores[:, among].argmax(1)] for among in (classes, every))
    lines = [f"{row + 1},{zsl[row] + 1},{gzsl[row] + 1}\n" for row in (*seen, *unseen)]
    Path(answers).write_text("row,zsl,gzsl\n" + "".join(lines))
    return 100 * np.mean([(zsl[unseen][y[unseen] == c] == c).mean() for c in classes])


@pytest.mark.parametrize("pool", ["--skew 10", "--split val --pool-rows 40 --shots 1"])
def test_a_script_meets_a_runs_rows_and_shares_its_table(cli, tiny_dataset, pool):
    labels = tuple(map(str, range(16)))  # one below the numbers that the folder gives them
    write_stored(replace(tiny_dataset, class_labels=labels, class_names=labels), Path("own"))
    flags = ["--dataset", "own", *pool.split()]
    assert cli("data", "export", *flags, "--seed", 3, "--out", "task").code == 0
    t1 = papers_script("task")
    assert cli("score", "answers.csv", "--dataset", "task", "--name", "Theirs").code == 0
    assert cli("run", *flags, "--seeds", 3, "--method", "eszsl", "--no-calibrate").code == 0

    theirs, ours = sorted(read_records(Path("results"))[0], key=lambda record: record.method)
    assert theirs.last.t1 == pytest.approx(t1) and t1 > 40
    same = {"data", "seed", "split", "skew", "pool_rows", "shots", "validation"}
    assert theirs.model_dump(include=same) == ours.model_dump(include=same)
    files = [Path("results", record.id, "predictions.csv") for record in (theirs, ours)]
    one, other = (np.loadtxt(file, delimiter=",", skiprows=1, usecols=0) for file in files)
    assert one.tolist() == other.tolist()
    assert zslbench.score(files[1], "task").t1 == ours.last.t1


def test_answers_to_another_pool_are_refused(cli):
    for out, flags in {"whole": [], "skewed": ["--skew", 10]}.items():
        assert cli("data", "export", "--dataset", "demo", "--out", out, *flags).code == 0
        papers_script(out, f"{out}.csv")
    for dataset in (["skewed"], ["demo", "--skew", 10]):
        assert "another pool" in cli("score", "whole.csv", "--dataset", *dataset).err
        inductive = cli("score", "whole.csv", "--inductive", "--dataset", *dataset)
        assert inductive.out == cli("score", "skewed.csv", "--dataset", *dataset).out != ""
    assert "no zsl prediction" in cli("score", "skewed.csv", "--dataset", "whole").err
    assert "fixes the data" in cli("score", "skewed.csv", "--dataset=skewed", "--seed=1").err


def test_the_example_in_the_docs(cli):
    page = (Path(__file__).parents[2] / "docs/other-code.md").read_text("utf-8")
    exporting, scoring = (line.split() for line in re.findall("^zslbench (.*)", page, re.M))
    assert cli(*exporting).code == 0
    t1 = papers_script("skewed")
    assert f"{t1:.2f}" in cli(*scoring).out
    [row] = json.loads(cli("table", "--format", "json").out)
    assert (row["method"], row["dataset"], row["skew"]) == ("Theirs", "demo", 10)


def test_the_folder_is_a_data_set_with_the_same_figures(cli):
    cli("data", "export", "--dataset", "demo", "--skew", 10, "--out", "task")
    first, second = (
        zslbench.fit(data, "eszsl", skew=skew, device="cpu", calibrate=False).record.last
        for data, skew in (("demo", 10), ("task", 1))
    )
    assert (first.t1, first.h) == pytest.approx((second.t1, second.h))


def test_what_cannot_be_exported(cli, tiny_dataset):
    Path("task").mkdir()
    Path("task/res101.mat").write_text("mine")
    assert "not empty" in cli("data", "export", "--dataset", "demo", "--out", "task").err
    assert Path("task/res101.mat").read_text() == "mine"
    vectors = np.eye(3)
    write_stored(
        zslbench.from_arrays(vectors[[0, 1, 2, 0]], [0, 1, 2, 0], vectors, names_only=True),
        Path("names"),
    )
    assert "needs seen classes" in cli("data", "export", "--dataset", "names", "--out", "new").err


def test_a_stored_export_is_graded_as_it_was():
    expected = json.loads((STORED / "scores.json").read_text())
    assert zslbench.score(STORED / "answers.csv", STORED).model_dump() == pytest.approx(expected)
