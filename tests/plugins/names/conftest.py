import numpy as np
import pytest
import torch

from zslbench import Task
from zslbench.registry import load_registry

REGISTRY = load_registry()


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


@pytest.fixture
def pool():
    """40 rows and 7 names, in float64. The rows have four of the classes, and are not sure."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(7, 12))
    x = unit(centres[np.repeat(range(4), [20, 10, 7, 3])] + rng.normal(size=(40, 12)) + 1)
    return x, unit(1 + 0.06 * centres)


@pytest.fixture
def fitted():
    """A method trained on the pool x, with `logits(x)` for any rows.

    `known` holds some other rows and their classes.
    """

    def fit(name, x, t, prior=None, known=None, **settings):
        x, t = (torch.tensor(np.asarray(part), dtype=torch.float32) for part in (x, t))
        classes, kind = torch.arange(len(t)), REGISTRY.method(name)
        none = {"known_x": x[:0], "known_y": classes[:0]}
        task = Task(x[:0], classes[:0], t, classes[:0], classes, classes[:0], x, classes, **none)
        if known:
            rows, labels = map(torch.tensor, known)
            task = task.with_pool(x, known_x=rows.float(), known_y=labels)
        if not kind.transductive:
            task = task.with_pool(None)
        method = kind(task, kind.resolve(overrides=settings))
        method.build()
        method.prepare()
        shares = None if prior is None else torch.tensor(prior, dtype=torch.float32)
        for epoch in range(getattr(method.settings, "epochs", 1)):
            method.train_epoch(epoch, shares)
        method.logits = lambda x: method.score(method.embed(torch.tensor(x).float()), classes)
        return method

    return fit
