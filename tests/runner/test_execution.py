"""Sweeps as a user meets them: through the command line, with kills and full disks."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from filelock import FileLock

from zslbench.records import read_records
from zslbench.runner import Execution, Grid, execute, plan
from zslbench.runner.execution import store
from zslbench.runner.model.model import TrainedModel
from zslbench.runner.training import checkpoint

SWEEP = """
plugin = ['{toys}']
method = "toy"
device = "cpu"
calibrate = false
checkpoint-every = 0
[[grid]]
set = {{ toy.rate = 0.25 }}
[[grid]]
set = {{ toy.rate = 0.5 }}
[[grid]]
set = {{ toy.rate = 0.75 }}
"""


@pytest.fixture
def sweep(tmp_path, toys, monkeypatch):
    """The arguments of three runs of six epochs, which log each epoch that they train."""
    monkeypatch.setenv("TOY_LOG", str(tmp_path / "log"))
    (tmp_path / "log").touch()
    (tmp_path / "grid.toml").write_text(SWEEP.format(toys=toys))
    return ["run", "--grid", str(tmp_path / "grid.toml"), "--out", str(tmp_path / "out")]


@pytest.fixture(scope="module")
def expected(tmp_path_factory, toys):
    """The sweep's predictions, each run made alone and without interruption."""
    out = tmp_path_factory.mktemp("alone")
    for rate in (0.75, 0.5, 0.25):
        grid = Grid(
            method="toy", plugin=toys, device="cpu", calibrate=False, set={"toy.rate": rate}
        )
        execute(plan(grid), Execution(out=out))
    return predictions(out)


def predictions(out):
    return {path.parent.name: path.read_text() for path in out.glob("*/predictions.csv")}


def epochs_trained(folder):
    return [line.split() for line in (folder / "log").read_text().splitlines()]


def start(args, fault="none:-1"):
    command = [sys.executable, "-m", "zslbench", *args]
    environment = {**os.environ, "TOY_FAULT": fault}
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_run_leaves_a_record_and_predictions(cli, toy_command, tmp_path):
    result = cli(*toy_command, "--method", "toy", "--prior", "gt")
    assert result.code == 0
    assert result.err.startswith("Preset fast") and result.out.startswith("Preset fast")
    for text in ("demo (synthetic)", "gt (true)"):
        assert text in result.out
    [folder] = (tmp_path / "out").glob("demo-*")
    assert sorted(path.name for path in folder.iterdir()) == ["predictions.csv", "record.json"]
    text = (folder / "record.json").read_text()
    assert json.loads(text)["id"] == folder.name
    assert '"/' not in text
    header, *rows = (line.split(",") for line in (folder / "predictions.csv").read_text().split())
    assert header == ["row", "zsl", "gzsl"]
    assert [int(row[0]) for row in rows] == [*range(1, 2400, 5), *range(2401, 3721)]
    assert all((row[1] == "") == (int(row[0]) <= 2400) for row in rows)


def test_a_grid_equals_its_runs_alone_and_is_then_cached(cli, sweep, tmp_path, expected):
    assert "3 to run, 0 cached" in cli(*sweep, "--dry-run").out
    assert not (tmp_path / "out").exists()
    assert cli(*sweep).code == 0
    assert predictions(tmp_path / "out") == expected
    assert "0 to run, 3 cached" in cli(*sweep, "--dry-run").out
    assert cli(*sweep, "--jobs", 2).out.count("cached") == 3
    assert len(epochs_trained(tmp_path)) == 18


def test_a_damaged_run_is_repeated(cli, sweep, tmp_path, expected):
    cli(*sweep)
    first, second, _ = sorted((tmp_path / "out").glob("demo-*"))
    (first / "record.json").write_text('{"format": 1, "id"')
    (second / "predictions.csv").unlink()
    assert cli(*sweep).err.count("is damaged, so it runs again") == 2
    assert predictions(tmp_path / "out") == expected
    assert len(epochs_trained(tmp_path)) == 18 + 12


@pytest.mark.parametrize("fault", ["raise", "exit", "memory"])
def test_a_failed_run_stops_no_other(cli, sweep, tmp_path, monkeypatch, fault):
    monkeypatch.setenv("TOY_FAULT", f"{fault}:1:0.25")
    result = cli(*sweep)
    assert (result.code, len(predictions(tmp_path / "out"))) == (1, 2)
    assert result.err.endswith("Error: 1 of 3 runs failed.\n")
    assert "Traceback" not in result.err
    [traceback] = (tmp_path / "out").rglob("traceback.txt")
    assert str(traceback) in result.err and "in misbehave" in traceback.read_text()


def test_bad_input_exits_2_before_any_run(cli, toy_command, tmp_path):
    result = cli(*toy_command, "--method", "closed,toy", "--set", "epochs=2")
    assert (result.code, result.out) == (2, "")
    assert not (tmp_path / "out").exists()
    (tmp_path / "out").touch()
    result = cli(*toy_command, "--method", "closed")
    assert result.code == 2 and "Cannot use" in result.err
    assert cli("run").code == cli("run", "--methd", "toy").code == 2


def test_force_keeps_the_old_run_until_the_new_is_complete(cli, toy_command, tmp_path, monkeypatch):
    command = [*toy_command, "--method", "toy"]
    cli(*command)
    [folder] = (tmp_path / "out").glob("demo-*")
    assert "cached" not in cli(*command, "--save-model").out
    before = {path: path.read_bytes() for path in folder.iterdir()}
    monkeypatch.setenv("TOY_FAULT", "raise:5")
    assert cli(*command, "--force").code == 1
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    monkeypatch.delenv("TOY_FAULT")
    assert cli(*command, "--force").code == 0
    assert (folder / "record.json").read_bytes() != before[folder / "record.json"]
    assert set(folder.iterdir()) == set(before)  # the model too


@pytest.mark.parametrize("renames", [0, 1, 2])
def test_a_stop_while_a_run_is_replaced_loses_nothing(run, tmp_path, monkeypatch, renames):
    planned, rename, calls = run(), Path.rename, []
    execute([planned], Execution(out=tmp_path))
    before = predictions(tmp_path)

    def rename_or_stop(path, target):
        if len(calls) == renames:
            raise KeyboardInterrupt
        calls.append(rename(path, target))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", rename_or_stop)
        execute([planned], Execution(out=tmp_path, force=True))
    [outcome] = execute([planned], Execution(out=tmp_path))
    assert outcome.cached == (renames > 0) and predictions(tmp_path) == before


def test_force_starts_afresh_and_the_grid_can_then_be_finished(
    cli, sweep, tmp_path, monkeypatch, expected
):
    cli(*sweep)
    for fault, epochs in (("raise:4:0.25", 4 + 12), ("interrupt:2:0.5", 6 + 2)):
        monkeypatch.setenv("TOY_FAULT", fault)
        monkeypatch.setattr(signal, "raise_signal", lambda _: signal.default_int_handler(2, None))
        (tmp_path / "log").write_text("")
        result = cli(*sweep, "--force")
        assert len(epochs_trained(tmp_path)) == epochs
    assert "the same command without --force resumes" in result.err
    monkeypatch.delenv("TOY_FAULT")
    assert cli(*sweep).code == 0
    assert len(epochs_trained(tmp_path)) == 18 and predictions(tmp_path / "out") == expected
    assert "0 to run" in cli(*sweep, "--dry-run").out


@pytest.mark.parametrize("epoch", [0, 2, 5])
def test_ctrl_c_repeats_no_epoch(cli, sweep, tmp_path, monkeypatch, expected, epoch):
    monkeypatch.setenv("TOY_FAULT", f"interrupt:{epoch}:0.5")
    previous = signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # ignored in background jobs
    try:
        result = cli(*sweep)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert result.code == 130 and "the same command resumes" in result.err
    assert ("resume" in cli(*sweep, "--dry-run").out) == (epoch > 0)
    monkeypatch.delenv("TOY_FAULT")
    assert cli(*sweep).code == 0
    assert predictions(tmp_path / "out") == expected
    assert len(epochs_trained(tmp_path)) == 18


def test_kill_9_repeats_no_epoch(cli, sweep, tmp_path, expected):
    for fault, finished in (("kill:3:0.25", 0), ("kill:5:0.75", 2)):
        with start(sweep, fault) as process:
            assert process.wait() == -signal.SIGKILL
        records, problems = read_records(tmp_path / "out")
        assert (len(records), problems) == (finished, [])
    assert cli(*sweep).code == 0
    assert predictions(tmp_path / "out") == expected
    assert len(epochs_trained(tmp_path)) == 18
    assert not list((tmp_path / "out").rglob("checkpoint*"))


def test_a_full_disk_loses_nothing(cli, sweep, tmp_path, monkeypatch, expected):
    save = checkpoint.save_tensors

    def fill_up(file):
        file.write_text("cut sh")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def save_three_epochs(path, *content):
        return save(path, *content) if len(epochs_trained(tmp_path)) <= 3 else fill_up(path)

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "save_tensors", save_three_epochs)
        patch.setattr(TrainedModel, "save_results", lambda _, to: fill_up(to / "record.json"))
        result = cli(*sweep)
    assert result.code == 1 and "No space left on device" in result.err
    assert read_records(tmp_path / "out") == ([], [])
    assert "resuming after epoch 3" in cli(*sweep).err
    assert predictions(tmp_path / "out") == expected


def test_two_processes_share_a_folder(cli, sweep, tmp_path, monkeypatch, expected):
    attempt = store.RunFolder.attempt

    def release_the_other_before_waiting(slot, wait, on_epoch):
        if wait:
            (tmp_path / "go").touch()
        return attempt(slot, wait, on_epoch)

    monkeypatch.setattr(store.RunFolder, "attempt", release_the_other_before_waiting)
    with start(sweep, "wait:1:0.25") as other:
        try:
            wait_until(lambda: epochs_trained(tmp_path))
            result = cli(*sweep)
        finally:
            (tmp_path / "go").touch()
        assert other.wait() == result.code == 0
    assert "is running in another process" in result.err
    assert predictions(tmp_path / "out") == expected
    processes = [int(line[0]) for line in epochs_trained(tmp_path)]
    assert (processes.count(other.pid), processes.count(os.getpid())) == (6, 12)


def test_workers_are_reused_and_survive_a_killed_run(cli, sweep, tmp_path, monkeypatch, expected):
    monkeypatch.setenv("TOY_FAULT", "kill:4:0.25")
    result = cli(*sweep, "--jobs", 2)
    assert result.code == 1 and "killed" in result.err and "Lower rate" in result.err
    records, _ = read_records(tmp_path / "out")
    assert [record.threads for record in records] == [1, 1]
    assert len(list((tmp_path / "out").rglob("failure.json"))) == 1
    monkeypatch.delenv("TOY_FAULT")
    (tmp_path / "log").write_text("")
    shutil.rmtree(tmp_path / "out" / records[0].id)
    result = cli(*sweep, "--jobs", 1)
    assert result.code == 0 and "resuming after epoch 4" in result.err
    assert len({line[0] for line in epochs_trained(tmp_path)} - {str(os.getpid())}) == 1
    assert predictions(tmp_path / "out") == expected


def test_workers_end_with_a_killed_command(sweep, tmp_path):
    with start([*sweep, "--jobs", "1", "--threads", "1"], "wait:1") as command:
        try:
            wait_until(lambda: epochs_trained(tmp_path))
            command.kill()
            [lock] = (tmp_path / "out").rglob("*.lock")
            with FileLock(lock, timeout=60):
                assert len(epochs_trained(tmp_path)) == 1
        finally:
            (tmp_path / "go").touch()


def test_a_new_name_wins_over_a_packs(cli, toy_command, tmp_path):
    out = tmp_path / "out"
    cli(*toy_command, "--method", "closed", "--name", "Old")
    assert cli("pack", out, "--out", out / "records.jsonl").code == 0
    assert "cached" in cli(*toy_command, "--method", "closed", "--name", "New").out
    table = cli("table", out).out
    assert "New" in table and "Old" not in table
