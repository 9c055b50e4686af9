import shlex
import subprocess
from functools import partial
from pathlib import Path

import pytest

import zslbench
from zslbench.records import read_records
from zslbench.report.page.command import repeat_command

PLUGIN = """
import zslbench
from zslbench import setting


class Odd(zslbench.Method):
    name = "odd"
    transductive = True
    default_prior = "uniform"

    class Settings(zslbench.Settings):
        text: str = setting("", "Any text")
        rate: float = setting(1.0, "A number")
        on: bool = setting(True, "A switch")
        limit: int | None = setting(3, "A number or nothing")
        sizes: list[int] = setting([1], "Several numbers")
        seen_offset: float = setting(0.5, "What calibration replaces")

    def train_epoch(self, epoch, prior):
        self.centres = self.task.pool[: len(self.task.classes)]
        return {}

    def score(self, x, classes):
        return x @ self.centres[classes % len(self.centres)].T
"""
TEXT = 'it\'s "a=b", $(x) `y` \\ ; * !! #é\n--seeds 9'


def through_a_shell(record):
    command = "printf '%s\\0' " + " ".join(repeat_command(record))
    return subprocess.check_output(["sh", "-c", command]).decode().split("\0")[:-1]


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("odd.py").write_text(PLUGIN)
    return Path("odd.py")


def stored(plugin, **flags):
    zslbench.run(method="odd", plugin=plugin, device="cpu", **{"calibrate": False, **flags})
    return read_records(Path("results"))[0]


@pytest.mark.parametrize(
    "flags",
    [
        {"calibrate": True, "refine": True, "pool": "mixed", "skew": 2.5, "seeds": 3},
        {"present": "1-4", "pool_rows": 30, "draws": 2, "prior": "gt", "preset": "paper"},
        {"present": 3, "prior": "none", "split": "val", "eval_every": 0},
        {"set": {"text": TEXT, "rate": 1e-7, "on": False, "limit": 0, "sizes": [2, 3]}},
        {"set": {"text": "-1"}, "shots": 2, "name": "it's ours"},
        {
            "prior": "shares",
            "set": {"shares.table": {str(label): label for label in range(41, 51)}},
        },
    ],
)
def test_the_command_plans_the_same_run(plugin, cli, flags):
    [record] = stored(plugin, **flags)
    program, *words = through_a_shell(record)
    listed = cli(*words, "--plugin", plugin, "--dry-run")
    assert (program, listed.code) == ("zslbench", 0), listed.err
    assert record.id in listed.out and "0 to run" in listed.out


@pytest.mark.parametrize("change", [{"limit": None}, {"text": f" {TEXT} "}])
def test_a_value_that_no_flag_can_give_goes_through_python(plugin, monkeypatch, change):
    [record] = stored(plugin, set=change)
    python, option, code = through_a_shell(record)
    monkeypatch.setattr(zslbench, "run", partial(zslbench.run, plugin=plugin, out="again"))
    exec(code, {})
    [again], _ = read_records(Path("again"))
    assert (python, option, again.id) == ("python", "-c", record.id)


def test_a_data_sets_name_is_one_word(run):
    record = run(data={"name": "my birds; $(x)"})
    assert "--dataset 'my birds; $(x)'" in repeat_command(record)
    assert "my birds; $(x)" in through_a_shell(record)
    assert shlex.split(" ".join(repeat_command(record))) == through_a_shell(record)
