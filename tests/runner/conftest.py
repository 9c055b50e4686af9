from pathlib import Path

import pytest

from zslbench.registry import load_registry
from zslbench.runner import Grid, plan

TOYS = Path(__file__).with_name("toys.py")


@pytest.fixture(scope="session")
def toys():
    return TOYS


@pytest.fixture(scope="session")
def toy():
    """The class, for tests to subclass."""
    return load_registry([TOYS]).method("toy")


@pytest.fixture
def runs(tiny_dataset):
    """Plans a grid, by default of `toy` on the tiny data set."""

    def make(**flags):
        defaults = {"method": "toy", "dataset": tiny_dataset, "plugin": TOYS, "device": "cpu"}
        return plan(Grid(**defaults | flags))

    return make


@pytest.fixture
def run(runs):
    def make(**flags):
        [only] = runs(**flags)
        return only

    return make


@pytest.fixture
def toy_command(tmp_path):
    """`zslbench run`'s arguments for the toys on the demo data, into `tmp_path/out`."""
    return ["run", "--plugin", TOYS, "--device", "cpu", "--out", tmp_path / "out"]
