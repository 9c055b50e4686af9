import tomllib
from pathlib import Path

import pytest

from zslbench.records import read_records

PLUGIN = """
import os, torch, zslbench
from zslbench import setting

class Ridge(zslbench.Method):
    name = "ridge"
    class Settings(zslbench.Settings):
        penalty: float = setting(1e7, "Penalty", search=(1e-2, 1e4))
        power: int = setting(1, "Unused", search=(1, 3))
        mode: str = setting("a", "c fails", search=["a", 'b "é"', "c"])
    def train_epoch(self, epoch, prior):
        with open("trained", "a") as file:
            file.write(".")
        if os.path.getsize("trained") == int(os.environ.get("STOP_AT", 0)):
            raise KeyboardInterrupt
        assert self.settings.mode != "c"
        x, a = self.task.x, self.task.class_vectors[self.task.y]
        ridge = self.settings.penalty * torch.eye(x.shape[1], device=x.device)
        self.w = torch.linalg.solve(x.T @ x + ridge, x.T @ a)
    def score(self, x, classes):
        return x @ self.w @ self.task.class_vectors[classes].T
"""
TUNE = ("tune", "--plugin", "ridge.py", "--method", "ridge")
RESULT = Path("tuning/demo-ridge-none.toml")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ridge.py").write_text(PLUGIN, "utf-8")


def test_it_chooses_on_validation_classes_and_run_takes_the_result(cli):
    result = cli(*TUNE, "--trials", 8)
    assert result.code == 0 and "failed" in result.out
    trials, _ = read_records(Path("tuning"))
    assert {record.split for record in trials} == {"val"}
    assert cli("run", "--grid", RESULT).code == 0
    [final], _ = read_records(Path("results"))
    [chosen] = [record for record in trials if record.settings == final.settings]
    assert final.split == "test"
    assert chosen.overrides and chosen.last.t1 == max(record.last.t1 for record in trials)


def test_it_resumes_without_repeating_a_trial(cli, monkeypatch):
    # Past Optuna's ten random trials, so that its model is replayed too.
    command = (*TUNE, "--trials", 13, "--set", "mode=a")
    monkeypatch.setenv("STOP_AT", "13")
    assert cli(*command).code == 130
    resumed = cli(*command)
    assert Path("trained").stat().st_size == 14 + 1
    whole = cli(*command, "--out", "whole")
    assert resumed.out == whole.out.replace("whole", "tuning")
    assert RESULT.read_text() == (Path("whole") / RESULT.name).read_text()


def test_set_fixes_a_setting(cli):
    assert cli(*TUNE, "--trials", 2, "--set", "power=2", "--set", 'mode=b "é"').code == 0
    chosen = tomllib.loads(RESULT.read_text("utf-8"))["set"]
    assert (chosen["power"], chosen["mode"]) == (2, 'b "é"')


def test_what_cannot_be_tuned(cli):
    fixed = cli(*TUNE, "--set", "power=2", "--set", "mode=a", "--set", "ridge.penalty=1")
    assert fixed.code == 2 and "nothing to tune" in fixed.err
    assert cli("tune", "--method", "eszsl,anchormix").code == 2
    failing = cli(*TUNE, "--trials", 1, "--set", "mode=c")
    assert failing.code == 1 and not RESULT.exists()
