"""The `fast` presets are chosen from the committed logs by one rule, and every log is as long."""

import csv
from pathlib import Path

import pytest

from zslbench.experiments.tune import Search, Trial
from zslbench.registry import load_registry
from zslbench.runner.planning.grid import Grid
from zslbench.runner.planning.planner import Planner
from zslbench_plugins.studies.own import EMBEDDED

LOGS = Path(__file__).parents[1] / "leaderboards/tuning"
POOLS = ("block 1", "block 2", "block 3")
PLANNER = Planner()


def numbers(row):
    return {key: float(text) if text[0].isdigit() else text for key, text in row.items()}


@pytest.mark.parametrize("name", EMBEDDED)
def test_the_fast_preset_is_the_best_of_eight_trials_over_the_declared_search(name):
    method = load_registry().method(name)
    [log] = LOGS.glob(f"CUB-{name}-*.csv")
    with log.open(encoding="utf-8") as file:
        trials = list(csv.DictReader(file))
    assert [int(trial["trial"]) for trial in trials] == list(range(9))

    # These searches tried numbers in place of `auto` too, which `tune` leaves alone.
    if trials[0][f"{name}.pca"] == "auto":
        trials = [trial for trial in trials if trial[f"{name}.pca"] == "auto"]

    search = Search([Grid(method=name, preset="fast", device="cpu")], PLANNER, "t1")
    search.trials = [
        Trial(numbers(trial), [], [{"t1": float(trial[pool])} for pool in POOLS])
        for trial in trials
    ]
    best = search.best.values
    values = {key.removeprefix(f"{name}."): value for key, value in best.items() if "." in key}
    assert method.resolve("fast", None, values) == method.resolve("fast")
    fields = method.Settings.model_fields.items()
    assert set(values) == {k for k, f in fields if {"range", "choices"} & set(f.json_schema_extra)}
