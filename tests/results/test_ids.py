"""If a built-in run's id moves, every user's finished run of that kind is repeated."""

import pytest

from zslbench.data.demo import tiny_names_dataset
from zslbench.runner import Grid, plan
from zslbench.runner.planning import identity

USUAL = {"dataset": "demo", "preset": "fast", "precision": "fp32", "calibrate": False}
RUNS = {
    "demo-eszsl-none-s0-3834c8a5cf86": {"method": "eszsl"},
    "demo-eszsl-none-s0-b930f7d832d9": {"method": "eszsl", "calibrate": True, "refine": True},
    "demo-eszsl-none-s0-15bd75bfaf5a": {
        "method": "eszsl",
        "present": "2-3",
        "pool_rows": 40,
        "draws": 3,
    },
    "demo-fclswgan-none-s0-8942a04b910d": {
        "method": "fclswgan",
        "preset": "paper",
        "eval_every": 2,
    },
    "demo-fvaegan-cpe-s0-875e08347a0a": {
        "method": "fvaegan",
        "prior": "cpe",
        "skew": 4,
        "pool": "mixed",
    },
    "demo-tfvaegan-em-s2-988c15359603": {
        "method": "tfvaegan",
        "prior": "em",
        "split": "val",
        "seeds": 2,
    },
    "tiny_names-nearest-none-s0-9aca232a1205": {
        "method": "nearest",
        "dataset": tiny_names_dataset(),
    },
    "tiny_names-tip-none-s0-e34c241dc1b4": {
        "method": "tip",
        "dataset": tiny_names_dataset(),
        "shots": 2,
    },
}


@pytest.mark.parametrize("expected", RUNS)
def test_a_built_in_run_keeps_its_id(expected, monkeypatch):
    # So that this test says nothing about the digest, which has its own.
    monkeypatch.setattr(identity, "product_edits", lambda: None)
    [run] = plan(Grid(device="cpu", **USUAL | RUNS[expected]))
    assert run.id == expected
