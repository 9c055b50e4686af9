import csv
import json
import math
import os
import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import zslbench
from zslbench.data.formats.stored import write_stored
from zslbench.experiments.sampler import Range, SettingChoices, next_values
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

class Other(Ridge):
    name = "other"
"""
ANY_DATA = """
import torch, zslbench

class Any(zslbench.Method):
    name = "any"
    needs_seen_classes = False
    class Settings(zslbench.Settings):
        unused: float = zslbench.setting(1, "Unused", search=(0, 2))
    def train_epoch(self, epoch, prior):
        pass
    def score(self, x, classes):
        return x[:, :8] @ self.task.class_vectors[classes, :8].T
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
    assert cli("run", "--no-calibrate", "--grid", RESULT).code == 0
    [final], _ = read_records(Path("results"))
    [chosen] = [record for record in trials if record.settings == final.settings]
    assert final.split == "test"
    assert chosen.overrides and chosen.last.t1 == max(record.last.t1 for record in trials)


def test_the_example_in_the_docs(cli):
    page = (Path(__file__).parents[2] / "docs/tuning.md").read_text("utf-8")
    tuning, running = (line.split() for line in re.findall("^zslbench (.*)", page, re.M))
    assert cli(*tuning).code == cli(*running).code == 0
    [final], _ = read_records(Path("results"))
    assert final.split == "test" and final.offset is not None


def test_it_resumes_without_repeating_a_trial(cli, monkeypatch):
    # Past the random trials, so that the guided ones are replayed too.
    command = (*TUNE, "--trials", 7, "--set", "mode=a")
    monkeypatch.setenv("STOP_AT", "7")
    assert cli(*command).code == 130
    resumed = cli(*command)
    assert Path("trained").stat().st_size == 8 + 1
    whole = cli(*command, "--out", "whole")
    assert resumed.out == whole.out.replace("whole", "tuning")
    assert RESULT.read_text() == (Path("whole") / RESULT.name).read_text()


def test_set_fixes_a_setting(cli):
    assert cli(*TUNE, "--trials", 2, "--set", "power=2", "--set", 'mode=b "é"').code == 0
    chosen = tomllib.loads(RESULT.read_text("utf-8"))["set"]
    assert (chosen["ridge.power"], chosen["ridge.mode"]) == (2, 'b "é"')


def test_search_names_the_only_settings_that_move(cli):
    assert cli(*TUNE, "--trials", 2, "--search", "penalty", "--search", "ridge.power").code == 0
    assert [*read_log(RESULT.with_suffix(".csv"))[0]][3:] == ["ridge.penalty", "ridge.power"]
    trials, _ = read_records(Path("tuning"))
    assert {(record.settings["mode"], record.offset) for record in trials} == {("a", None)}
    assert len(trials) == 3 == Path("trained").stat().st_size
    assert "Did you mean 'penalty'" in cli(*TUNE, "--search", "power,penalti").err


def test_methods_get_the_same_trials_and_each_a_log_that_matches_its_records(cli):
    flags = ("--trials", 2, "--seeds", "0,1", "--metric", "mean", "--set", "mode=a")
    assert cli(*TUNE[:-1], "ridge,eszsl", *flags).code == 0
    records, _ = read_records(Path("tuning"))
    assert all(record.offset is not None for record in records)
    for method, setting in (("ridge", "penalty"), ("eszsl", "pca")):
        with Path(f"tuning/demo-{method}-none.csv").open(encoding="utf-8") as file:
            log = list(csv.DictReader(file))
        assert [row["trial"] for row in log] == ["0", "1", "2"]
        for row in log:
            value = float(row[f"{method}.{setting}"])
            runs = [r for r in records if r.method == method and r.settings[setting] == value]
            assert sorted(run.seed for run in runs) == [0, 1]
            mean = sum(run.last.t1 + run.last.h for run in runs) / 4
            assert float(row["score"]) == pytest.approx(mean, abs=1e-3)


@pytest.mark.parametrize("methods", ["ridge,other", "other"])
def test_tuned_and_fixed_values_reach_no_other_method(cli, methods):
    assert cli(*TUNE, "--trials", 1, "--set", "power=2", "--set", "mode=a").code == 0
    assert cli("run", "--no-calibrate", "--grid", RESULT, "--method", methods).code == 0
    records, _ = read_records(Path("results"))
    changed = {record.method: set(record.overrides) for record in records}
    assert changed.pop("other") == set()
    assert all(names == {"penalty", "power"} for names in changed.values())


def test_what_cannot_be_tuned(cli):
    fixed = cli(*TUNE, "--set", "power=2", "--set", "mode=a", "--set", "ridge.penalty=1")
    assert fixed.code == 2 and "nothing to tune" in fixed.err
    assert "one prior" in cli("tune", "--method", "anchormix", "--prior", "uniform,cpe").err
    failing = cli(*TUNE, "--trials", 1, "--set", "mode=c")
    assert failing.code == 1 and not RESULT.exists()


def read_log(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_blocks_of_a_grid_file_weigh_the_same(cli):
    Path("blocks.toml").write_text('[[grid]]\nseeds = "0-2"\n[[grid]]\nskew = 10\n')
    assert cli(*TUNE, "--grid", "blocks.toml", "--trials", 1, "--set", "mode=a").code == 0
    tuned = [record for record in read_records(Path("tuning"))[0] if record.overrides]
    even = [record.last.t1 for record in tuned if record.skew == 1]
    [skewed] = [record.last.t1 for record in tuned if record.skew == 10]
    assert len(even) == 3 and abs(sum(even) / 3 - skewed) > 0.1
    row = read_log(RESULT.with_suffix(".csv"))[1]
    scores = [float(row[column]) for column in ("block 1", "block 2", "score")]
    assert scores == pytest.approx([sum(even) / 3, skewed, (sum(even) / 3 + skewed) / 2], abs=1e-3)

    assert cli("run", "--no-calibrate", "--grid", RESULT).code == 0
    final = sorted((r.split, r.skew, r.seed) for r in read_records(Path("results"))[0])
    assert final == [("test", 1, 0), ("test", 1, 1), ("test", 1, 2), ("test", 10, 0)]


def test_several_blocks_leave_a_rule_alone_and_can_still_improve(cli):
    rule = 'size: int | str = setting("auto", "Unused", search=(1, 9))\n        power:'
    Path("ridge.py").write_text(PLUGIN.replace("power:", rule), "utf-8")
    Path("blocks.toml").write_text("[[grid]]\n[[grid]]\nskew = 10\n")
    command = (*TUNE, "--grid", "blocks.toml", "--trials", 1, "--set", "mode=a")
    assert cli(*command).code == 0
    chosen = tomllib.loads(RESULT.read_text())["set"]
    assert chosen["ridge.penalty"] < 1e7 and "ridge.size" not in chosen
    assert cli(*command, "--search", "size", "--out", "named").code == 0
    assert read_log(Path("named", RESULT.stem + ".csv"))[1]["ridge.size"].isdecimal()


def test_a_search_replaces_only_its_own_files(cli):
    def files():
        return {path.name: path.read_text() for path in Path("tuning").glob("demo-*.[ct]*")}

    command = (*TUNE, "--set", "mode=a", "--trials")
    assert cli(*command, 1).code == cli(*command, 2).code == 0
    first = files()
    assert len(first) == 2 and len(read_log(RESULT.with_suffix(".csv"))) == 3
    assert cli(*command, 2).code == 0 and files() == first

    assert "none-2.toml" in cli(*command, 1, "--metric", "h").out
    assert "none-3.toml" in cli(*command, 1).out
    assert "none-2.toml" in cli(*command, 1, "--metric", "h").out
    assert len(files()) == 6 and first.items() <= files().items()

    RESULT.write_text("# corrected by hand\n")
    assert "none-4.toml" in cli(*command, 2, "--seeds", 1).out
    assert cli(*command, 2).code == 0 and RESULT.read_text() == "# corrected by hand\n"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have only Unicode names")
def test_a_name_that_toml_cannot_hold_is_refused_before_training(cli, tiny_dataset):
    name = os.fsdecode(b"caf\xe9")
    write_stored(tiny_dataset, Path(name))
    result = cli(*TUNE, "--dataset", name)
    assert result.code == 2 and "not UTF-8" in result.err
    assert not Path("trained").exists()


def search(space, score, trials):
    tried = [{}]
    for _ in range(trials):
        tried.append(next_values(space, tried, max(tried[1:], key=score, default={})))
    return tried[1:]


def test_trials_near_the_best_keep_its_rule_and_random_ones_do_not():
    space = {"size": Range(16, 512, True), "rate": Range(0, 1, False)}
    best = {"size": "auto", "rate": 0.5}
    sizes = [next_values(space, [best] * number, best)["size"] for number in range(1, 9)]
    assert [size == "auto" for size in sizes] == [False] * 4 + [True] * 3 + [False]


def test_the_trials_are_the_same_everywhere():
    space = {
        "rate": Range(1e-4, 1, False),
        "size": Range(16, 512, True),
        "mode": SettingChoices(list("abc")),
    }
    trials = search(space, lambda values: values["size"], 7)
    assert [tuple(values.values()) for values in trials] == [
        (0.000345, 301, "c"),
        (0.667, 427, "a"),
        (0.000895, 104, "b"),
        (0.000879, 22, "a"),
        (0.318, 378, "a"),
        (0.571, 425, "a"),
        (0.191, 227, "a"),
    ]


def test_the_trials_close_in_on_the_best_and_repeat_none():
    def score(values):
        return -abs(math.log10(values["rate"]) + 3) - abs(values["share"] - 0.8)

    trials = search({"rate": Range(1e-5, 1, False), "share": Range(0, 1, False)}, score, 30)
    assert max(map(score, trials)) > -0.1
    sizes = search({"size": Range(1, 6, True)}, lambda values: values["size"], 6)
    assert sorted(values["size"] for values in sizes) == [1, 2, 3, 4, 5, 6]


@pytest.fixture
def names_only():
    rng = np.random.default_rng(0)
    for name in ("one", "two"):
        vectors, labels = rng.normal(size=(3, 8)), np.arange(30) % 3
        rows = vectors[labels] + rng.normal(size=(30, 8))
        data = zslbench.from_arrays(rows, labels, vectors, names_only=True, name=name)
        write_stored(data, Path(name))
    Path("any.py").write_text(ANY_DATA, "utf-8")
    return ("--plugin", "any.py", "--method", "any")


def test_names_only_labels_serve_and_the_result_remembers_them(cli, names_only):
    assert cli("run", *names_only, "--dataset", "one,two").code == 0
    result = cli("tune", *names_only, "--dataset", "one,demo", "--trials", 1)
    assert "development labels and validation classes" in result.out
    trials, _ = read_records(Path("tuning"))
    assert {(run.data.name, run.split) for run in trials} == {("one", "test"), ("demo", "val")}

    # No trial beats the untuned settings, so these runs are finished already.
    grid = ("--grid", "tuning/one-any-none.toml", "--dataset", "one,two")
    assert cli("run", *grid).out.count("cached") == 2
    assert cli("run", *names_only, "--dataset", "one", "--force").code == 0
    rows = json.loads(cli("table", "--format", "json").out)
    assert {row["dataset"]: row["tuned_here"] for row in rows} == {"one": True, "two": False}


@pytest.mark.parametrize("metric", ["h", "mean"])
def test_names_only_data_has_no_h_to_tune_by(cli, names_only, metric):
    result = cli("tune", *names_only, "--dataset", "one", "--metric", metric)
    assert result.code == 2 and "--metric t1 or acc" in result.err


def test_a_method_may_search_other_settings_on_names_only_data(cli, names_only):
    assert cli("tune", "--method", "anchormix", "--dataset", "one", "--trials", 1).code == 0
    [_, trial] = read_log("tuning/one-anchormix-none.csv")
    searched = {key.removeprefix("anchormix.") for key in trial if "." in key}
    assert searched == {"sharpness", "pull", "sparsity"}


@pytest.mark.parametrize("datasets", ["one,demo", "demo,one"])
def test_data_sets_that_ask_for_other_searches_are_refused_in_any_order(cli, names_only, datasets):
    Path("any.py").write_text(ANY_DATA + '    names_only_search = {"unused": (5, 6)}', "utf-8")
    result = cli("tune", *names_only, "--dataset", datasets)
    assert result.code == 2 and "each kind apart" in result.err
