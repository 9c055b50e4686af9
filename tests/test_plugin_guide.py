"""docs/plugins.md, followed as it is written."""

import re
import shlex
from pathlib import Path

import pytest

from zslbench.registry import load_registry
from zslbench.runner import Grid, plan, train

GUIDE = (Path(__file__).parents[1] / "docs/plugins.md").read_text("utf-8")
FILES = dict(re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```', GUIDE, re.M | re.S))
TRANSDUCTIVE = [name for name, cls in load_registry().methods.items() if cls.transductive]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text, "utf-8")


def test_every_command_works(cli):
    assert GUIDE.count("```python") == sum(name.endswith(".py") for name in FILES) == 3
    for command in re.findall(r"^\$ zslbench (.+)", GUIDE, re.M):
        result = cli(*shlex.split(command))
        assert result.code == 0, f"{command}\n{result.out}{result.err}"
    table = cli("table").out
    assert all(name in table for name in ("ridge", "selftrain", "damped", "shares"))


def test_the_variant_trains_with_its_own_loss(tiny_dataset):
    settings = {"epochs": 2, "warmup": 1, "iterations": 2, "hidden": 16, "n_syn": 10}
    grid = Grid(
        method="matched", plugin="variants.py", dataset=tiny_dataset, preset="fast", set=settings
    )
    history = train(plan(grid)[0]).record.history
    assert ["matching" in epoch.losses for epoch in history] == [False, True]


@pytest.mark.parametrize("method", TRANSDUCTIVE)
def test_the_prior_works_with_every_transductive_method(method, tiny_dataset):
    small = {"epochs": 3, "warmup": 1, "iterations": 3, "hidden": 16, "n_syn": 10}
    fields = load_registry().method(method).Settings.model_fields
    grid = Grid(
        method=method,
        prior="damped",
        plugin="damped.py",
        dataset=tiny_dataset,
        preset="fast",
        set={name: value for name, value in small.items() if name in fields},
    )
    shares = train(plan(grid)[0]).record.classes.prior[-4:]
    assert sum(shares) == pytest.approx(1, abs=1e-4)
    assert shares != [0.25] * 4
