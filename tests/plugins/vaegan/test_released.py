"""Seeded steps give what they gave in release 0.1.0, for built-ins and for that release's plugins.

`released/` holds its guide's examples, what its `zslbench new` wrote, and subclasses that override
its hooks. `results.json` is what `outcome` returned under that release. It is all in float64, so
that another processor's rounding stays far below the tolerance.
"""

import json
import runpy
from pathlib import Path

import pytest
import torch

import zslbench

RELEASED = Path(__file__).with_name("released")
RESULTS = json.loads((RELEASED / "results.json").read_text())
CLASSES = {
    name: cls
    for file in RELEASED.glob("*.py")
    for name, cls in runpy.run_path(str(file)).items()
    if isinstance(cls, type) and cls.__module__ == "<run_path>"
}


def outcome(make, name):
    """The losses of a warm-up epoch and a full one, and then some scores."""
    method, prior = make(CLASSES.get(name, name), n_critic=2, iterations=3, lr=0.01, cls_epochs=2)
    found = {}
    for epoch, shares in enumerate([None, prior]):
        torch.manual_seed(epoch)
        losses = method.train_epoch(epoch, shares)
        found |= {f"{key} {epoch}": float(loss) for key, loss in losses.items()}
    classes = method.task.classes
    list(method.fit_classifier(classes))
    return found | {"scores": method.score(method.embed(method.task.x), classes).norm().item()}


@pytest.mark.parametrize("name", RESULTS)
def test_seeded_steps_give_the_released_results(name, make, float64):
    assert outcome(make, name) == pytest.approx(RESULTS[name], rel=1e-5, abs=1e-8)


@pytest.mark.parametrize(
    ("method", "prior"), [("ridge", None), ("selftrain", "damped"), ("selftrain", "counted")]
)
def test_the_released_guide_and_scaffolds_still_learn(method, prior, tiny_dataset):
    files = ["zslbench_ridge.py", "zslbench_counted.py", "selftrain.py", "damped.py"]
    plugins = [RELEASED / file for file in files]
    model = zslbench.fit(tiny_dataset, method, prior, plugin=plugins, device="cpu")
    assert model.record.last.t1 > 50
