import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import zslbench
from zslbench import InputError
from zslbench.records import Scores, read_records

# Rows 2 and 4 are seen test rows, of cat and dog; 5 to 7 are fox, and 8 is owl.
CLEAN = "row,zsl,gzsl\n2,,cat\n4,,cat\n5,fox,fox\n6,fox,dog\n7,owl,dog\n8,owl,owl\n"
SCORES = Scores(acc=75, t1=250 / 3, u=200 / 3, s=50, h=400 / 7)


@pytest.fixture
def score(tiny_dataset, tmp_path):
    lists = {
        "labels": [0, 0, 1, 1, 2, 2, 2, 3],
        "seen": [0, 1],
        "unseen": [2, 3],
        "validation": [1],
        "trainval": [0, 2],
        "test_seen": [1, 3],
        "test_unseen": [4, 5, 6, 7],
    }
    data = replace(
        tiny_dataset,
        class_vectors=tiny_dataset.class_vectors[:4],
        class_labels=("cat", "dog", "fox", "owl"),
        class_names=("Felis", "Canis", "Vulpes", "Strix"),
        **{name: np.array(values) for name, values in lists.items()},
    )

    def grade(text):
        (tmp_path / "p.csv").write_text(text, encoding="utf-8")
        return zslbench.score(tmp_path / "p.csv", data).model_dump()

    return grade


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffMy run\n\n" + CLEAN.replace(",", ";").replace("row;zsl", "Row; ZSL"),
        CLEAN.replace(",,", ",NA,").replace("7,", "7.000e+00,"),
        CLEAN.replace("5,", "5.0,") + "1,,dog\n",
        CLEAN.replace("cat", "Felis")
        .replace("dog", "Canis")
        .replace("fox", "Vulpes")
        .replace("owl", "Strix"),
    ],
)
def test_a_case_worked_by_hand(score, text):
    assert score(text) == pytest.approx(SCORES.model_dump())


def test_part_of_a_file_gives_part_of_the_figures(score):
    only_zsl = score("row,zsl\n5,fox\n6,fox\n7,owl\n8,owl\n")
    assert only_zsl == pytest.approx(Scores(t1=250 / 3, acc=75).model_dump())
    only_unseen = score(CLEAN.replace("2,,cat\n4,,cat\n", ""))
    assert only_unseen == pytest.approx(Scores(t1=250 / 3, acc=75, u=200 / 3).model_dump())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("7,owl,dog\n", "", "no zsl prediction for 1 of the test rows, the first being row 7"),
        ("4,,cat\n", "", "no gzsl prediction .* row 4"),
        ("2,,", "0,,", "row 2, column 'row' holds '0'; expected .* from 1 to 8"),
        ("2,,", "2.5,,", "holds '2.5'"),
        ("2,,", "4,,", "row 4 is listed twice"),
        ("8,owl", "8,owll", "row 7, column 'zsl'.*Did you mean 'owl'"),
        ("8,owl", "8,cat", "'cat' is not an unseen class"),
        ("zsl,gzsl", "a,b", "no prediction in a column"),
    ],
)
def test_what_cannot_be_scored_is_refused(score, old, new, message):
    with pytest.raises(InputError, match=message):
        score(CLEAN.replace(old, new))


def test_labels_that_look_like_formulas_stay_text_and_are_read_back(tiny_dataset, toys, tmp_path):
    labels = (*"abcdefghij", "-1", "NA", "=1+1", "'=1+1", '@x,"y"', "'Apapane")
    ids = tuple(f"=id{row}" for row in range(340))
    data = replace(tiny_dataset, class_labels=labels, class_names=labels, ids=ids)
    model = zslbench.fit(data, "toy", "gt", plugin=toys, device="cpu", calibrate=False)
    model.save(tmp_path)
    cells = pd.read_csv(tmp_path / "predictions.csv", dtype=str, keep_default_na=False)
    assert list(cells) == ["row", "zsl", "gzsl", "id"]
    assert set(cells.zsl) == {"", "'=1+1", "''=1+1", '\'@x,"y"', "'Apapane"}
    assert {"-1", "NA"} <= set(cells.gzsl) and cells.id[0] == "'=id0"
    expected = model.record.last.model_copy(update={"pb": None, "ausuc": None})
    assert zslbench.score(tmp_path / "predictions.csv", data) == expected
    assert zslbench.score(model.predictions, data) == expected


@pytest.mark.parametrize("has_ids", [True, False])
def test_rows_in_another_order_are_matched_by_id_or_refused(tmp_path, has_ids):
    rng = np.random.default_rng(0)
    vectors, y = rng.normal(size=(12, 4)), np.repeat(np.arange(12), 10)
    x = vectors[y] + 0.1 * rng.normal(size=(120, 4))

    def data(order, name):
        own = zslbench.from_arrays(x[order], y[order], vectors, unseen=range(9, 12), name=name)
        return replace(own, ids=tuple(f"={row}a" for row in order) if has_ids else None)

    order, file = np.arange(120), tmp_path / "predictions.csv"
    model = zslbench.fit(data(order, "own"), "eszsl", device="cpu", calibrate=False)
    model.save_results(tmp_path)
    assert zslbench.score(file, data(order, "renamed")).t1 == model.record.last.t1 > 90
    shuffled = data(np.r_[:90, rng.permutation(order[90:])], "shuffled")
    if has_ids:
        assert zslbench.score(file, shuffled).t1 == model.record.last.t1
        assert zslbench.score(model.predictions, shuffled).t1 == model.record.last.t1
    else:
        with pytest.raises(InputError, match="no ids to match"):
            zslbench.score(file, shuffled)


def test_the_command_grades_a_run_as_it_was_graded_without_torch(cli, toy_command, tmp_path):
    cli(*toy_command, "--method", "closed", "--skew", 10, "--seeds", 2, "--split", "val")
    [record], _ = read_records(tmp_path / "out")
    file = tmp_path / "out" / record.id / "predictions.csv"
    script = (
        "import sys, zslbench; assert 'zslbench.runner' not in sys.modules;"
        "from zslbench.cli import main;"
        f"assert main(['score', {str(file)!r}, '--dataset', 'demo']) == 0;"
        "assert main(['run', '--help']) == 0 and main(['run', '--method', 'absent']) == 2;"
        "assert 'torch' not in sys.modules"
    )
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    figures = [f"{x:.2f}" for x in (record.last.t1, record.last.u, record.last.s, record.last.h)]
    assert out.stdout.splitlines()[2].split() == ["demo", "(synthetic)", *figures]

    moved = file.rename(tmp_path / "moved.csv")
    assert cli("score", moved, "--dataset", "demo").code == 2
    again = cli("score", moved, "--dataset", "demo", "--skew", 10, "--seed", 2, "--split", "val")
    assert again.out.split()[-4:] == figures
