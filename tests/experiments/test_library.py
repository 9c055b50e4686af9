"""Sweeps, loggers, the debugger, external records, and grids from Python."""

import io
import pdb

import pandas as pd
import pytest

import zslbench
from zslbench import InputError, RunError
from zslbench.records import read_records
from zslbench.runner import Grid


@pytest.fixture
def flags(tiny_dataset, toys, tmp_path):
    return {"dataset": tiny_dataset, "plugin": toys, "device": "cpu", "out": tmp_path / "out"}


@pytest.mark.parametrize(
    ("seeds", "expected"), [("0-3", (0, 1, 2, 3)), ("7, 1 - 2", (7, 1, 2)), (["4-4", 9], (4, 9))]
)
def test_seed_ranges_have_both_ends(seeds, expected):
    assert Grid(method="toy", seeds=seeds).seeds == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"seeds": "4-0"}, "starts with its lower end"),
        ({"seeds": "0-4000000000"}, "at most 100,000"),
        ({"sweep": {"rate": []}}, "Bad --sweep"),
        ({"sweep": ["rte=1,2"]}, "Did you mean 'rate'"),
        ({"sweep": ["rate=1,x"]}, "rate=x"),
        ({"sweep": dict.fromkeys(["rate", "epochs"], range(3, 999))}, "the limit is 100,000"),
        ({"log": "tensorbord"}, "Did you mean 'tensorboard'"),
        ({"pdb": True, "jobs": 2}, "--pdb needs the run in this process"),
    ],
)
def test_bad_flags_are_refused(flags, given, message):
    with pytest.raises(InputError, match=message):
        zslbench.run(method="toy", **flags, **given)


def test_a_sweep_gives_a_row_for_each_value_and_a_plot(cli, flags):
    sweep = {"toy.rate": [0.75, 0.25, 0.5]}
    found = zslbench.run(method="toy,closed", seeds="0-1", sweep=sweep, **flags)
    assert sorted(found.variant) == ["", "", "toy.rate=0.25", "toy.rate=0.75"]
    assert set(found.n) == {2}
    table = pd.read_csv(io.StringIO(cli("table", flags["out"], "--format", "csv").out))
    assert list(found) == list(table) and found.t1.tolist() == table.t1.tolist()
    assert zslbench.results(flags["out"]).equals(found)
    assert len(zslbench.results(flags["out"], method="closed", seeds=[1])) == 1
    [plot] = (flags["out"] / "sweeps").glob("*.svg")
    text = plot.read_text()
    assert text.index("0.25") < text.index("0.75") and "toy.rate" in text


def test_a_sweep_in_a_grid_file_wins_over_its_settings(cli, toy_command, tmp_path):
    (file := tmp_path / "grid.toml").write_text("set.toy.epochs = 9\nsweep.epochs = [3, 4]")
    assert "2 to run" in cli(*toy_command, "--method", "toy", "--grid", file, "--dry-run").out


def test_a_failed_run_raises_once_the_others_are_stored(flags, monkeypatch):
    monkeypatch.setenv("TOY_FAULT", "raise:1")
    frames = []
    monkeypatch.setattr(pdb, "post_mortem", frames.append)
    with pytest.raises(RunError, match=r"1 of 2 runs failed.*ZeroDivisionError"):
        zslbench.run(method="toy,closed", pdb=True, **flags)
    assert zslbench.results(flags["out"]).method.tolist() == ["closed"]
    [traceback] = frames
    while traceback.tb_next:
        traceback = traceback.tb_next
    assert traceback.tb_frame.f_code.co_filename.endswith("toys.py")


def test_tensorboard_gets_each_epoch_and_a_failing_logger_loses_nothing(flags, caplog):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")

    class Failing(zslbench.Logger):
        name = "failing"

        def log(self, epoch, figures):
            raise ConnectionError("no server")

    zslbench.run(method="toy", log=[Failing, "tensorboard"], **flags)
    assert caplog.text.count("without the logger failing: ConnectionError: no server") == 1
    [record], _ = read_records(flags["out"])
    curves = events.EventAccumulator(str(flags["out"] / "tensorboard" / record.id)).Reload()
    losses = [epoch.losses["distance"] for epoch in record.history]
    assert [point.value for point in curves.Scalars("loss/distance")] == pytest.approx(losses)
    assert [point.step for point in curves.Scalars("score/t1")] == [2, 4, 6]


def test_other_codes_predictions_become_a_record(cli, toy_command, tmp_path):
    shape = ["--present", "2-3", "--pool-rows", 40]
    cli(*toy_command, "--method", "closed", *shape, "--draws", 2)
    [ours], _ = read_records(tmp_path / "out")
    table = pd.read_csv(tmp_path / "out" / ours.id / "predictions.csv", dtype=str).dropna()
    table = table.assign(draw=table.draw + ".0")  # as a column of floats is written
    table[["row", "zsl", "draw"]].to_csv(file := tmp_path / "theirs.csv", index=False)
    command = ["score", file, "--dataset", "demo", *shape, "--out", tmp_path / "other"]
    assert "give its --name too" in cli(*command).err
    assert cli(*command, "--name", "A & B/../x", "--prior", "gt").code == 0

    [theirs], _ = read_records(tmp_path / "other")
    assert (theirs.method, theirs.external, theirs.oracle_prior) == ("A & B/../x", True, True)
    assert (theirs.last.t1, theirs.last.h, theirs.draws) == (ours.last.t1, None, 2)
    assert theirs.classes.zsl == ours.classes.zsl and not any(theirs.classes.gzsl)
    assert zslbench.score(tmp_path / "other" / theirs.id / "predictions.csv", "demo") == theirs.last


CELL = """
import zslbench

class Mine(zslbench.Method):
    name = "mine"
    def train_epoch(self, epoch, prior):
        self.w = self.task.x.pinverse() @ self.task.class_vectors[self.task.y]
    def score(self, x, classes):
        return {sign} x @ self.w @ self.task.class_vectors[classes].T

t1.append(zslbench.run(method=Mine, device="cpu").t1[0])
"""
CHECKS = """
assert t1[0] == t1[1] > t1[2] + 20, t1
assert len(zslbench.results()) == 1 and len(zslbench.results(all_code=True)) == 2
try:
    zslbench.run(method=Mine, device="cpu", jobs=2)
except zslbench.InputError as error:
    print(error)
"""


def test_a_method_in_a_notebooks_cell_is_cached_until_it_is_edited(tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    sources = ["t1 = []", *(CELL.format(sign=sign) for sign in "++-"), CHECKS]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    printed = ["".join(each.get("text", "") for each in cell.outputs) for cell in notebook.cells]
    assert ["Skipping 1 finished run" in text for text in printed[1:4]] == [False, True, False]
    assert "Another process cannot load mine" in printed[-1]
