"""docs/plugins.md, followed as it is written."""

import re
import shlex
from pathlib import Path

import pytest

import zslbench
from zslbench.registry import load_registry
from zslbench.runner import Grid, plan, train
from zslbench_plugins import vaegan

DOCS = Path(__file__).parents[1] / "docs"
GUIDE = (DOCS / "plugins.md").read_text("utf-8")
FILES = dict(re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```', GUIDE, re.M | re.S))
METHODS = load_registry().methods
TRANSDUCTIVE = [n for n, cls in METHODS.items() if cls.transductive and not cls.needs_shared_space]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text, "utf-8")


def test_every_command_works(cli):
    assert GUIDE.count("```python") == sum(name.endswith(".py") for name in FILES) == 6
    for command in re.findall(r"^\$ zslbench (.+)", GUIDE, re.M):
        result = cli(*shlex.split(command))
        assert result.code == 0, f"{command}\n{result.out}{result.err}"
    table = cli("table").out
    assert all(name in table for name in ("ridge", "ported", "selftrain", "damped", "shares"))


def test_the_variant_trains_and_saves_its_own_network(tiny_dataset):
    settings = {"epochs": 2, "warmup": 1, "iterations": 20, "hidden": 16, "n_syn": 10, "lr": 0.02}
    grid = Grid(
        method="guided", plugin="variants.py", dataset=tiny_dataset, preset="fast", set=settings
    )
    model = train(plan(grid)[0])
    first, last = (epoch.losses["guide"] for epoch in model.record.history)
    assert last < 0.8 * first
    model.save("model")
    loaded = zslbench.load_model("model", plugin="variants.py", device="cpu").method
    assert loaded.guide.weights[0].equal(model.method.guide.weights[0])


def test_the_transport_loss_takes_the_critics_place_and_the_cycle_term_stays(tiny_dataset):
    settings = {"epochs": 2, "warmup": 1, "iterations": 2, "hidden": 16, "ver_epochs": 1}
    grid = Grid(method="transported", plugin="transported.py", dataset=tiny_dataset, set=settings)
    warm_up, later = (epoch.losses.keys() for epoch in train(plan(grid)[0]).record.history)
    assert later - warm_up == {"transport", "cycle", "pseudo", "pseudo_critic", "attribute_critic"}


def test_the_reference_names_all_that_the_vaegans_declare():
    reference = (DOCS / "reference/plugin-api.md").read_text("utf-8")
    assert [name for name in vaegan.__all__ if f"`{name}`" not in reference] == []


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
