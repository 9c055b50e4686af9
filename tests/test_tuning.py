"""The `fast` presets are the best trials of the committed logs, and every log is as long."""

import csv
from pathlib import Path

import pytest

from zslbench.registry import load_registry
from zslbench_plugins.studies.same_embedding import METHODS

LOGS = Path(__file__).parents[1] / "leaderboards/tuning"


@pytest.mark.parametrize("name", METHODS)
def test_the_fast_preset_is_the_best_of_twelve_trials_over_the_declared_search(name):
    method = load_registry().method(name)
    with (LOGS / f"CUB-{name}-{method.default_prior}.csv").open(encoding="utf-8") as file:
        trials = list(csv.DictReader(file))
    assert [int(trial["trial"]) for trial in trials] == list(range(13))

    best = max(trials, key=lambda trial: float(trial["score"] or 0))
    values = {key.removeprefix(f"{name}."): value for key, value in best.items() if "." in key}
    assert method.resolve("fast", None, values) == method.resolve("fast")
    fields = method.Settings.model_fields.items()
    assert set(values) == {k for k, f in fields if {"range", "choices"} & set(f.json_schema_extra)}
