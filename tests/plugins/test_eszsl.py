from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

from zslbench import InputError, Task
from zslbench.runner import Grid, plan, train
from zslbench.runner.training.loop import make_task
from zslbench_plugins.methods.eszsl import Eszsl


def closed_form(x, y, vectors, classes, alpha, gamma):
    """The paper's formula, with explicit inverses."""
    rows = np.isin(y, classes)
    x, a, one_hot = x[rows].T, vectors[classes].T, y[rows, None] == classes
    left = np.linalg.inv(x @ x.T + 10.0**alpha * np.eye(len(x)))
    return left @ x @ one_hot @ a.T @ np.linalg.inv(a @ a.T + 10.0**gamma * np.eye(len(a)))


@pytest.mark.parametrize("fixed", [{}, {"alpha": 2}, {"alpha": -1, "gamma": 1}])
def test_the_best_pair_on_validation_classes_is_refitted_on_all_seen_ones(tiny_dataset, fixed):
    [run] = plan(
        Grid(method="eszsl", dataset=tiny_dataset, device="cpu", preset="paper", set=fixed)
    )
    task, model = make_task(run), train(run)
    x, y, vectors = task.x.double().numpy(), task.y.numpy(), task.class_vectors.double().numpy()
    seen, validation = task.seen.numpy(), task.validation.numpy()

    def accuracy(pair):
        v = closed_form(x, y, vectors, np.setdiff1d(seen, validation), *pair)
        predicted = validation[(x @ v @ vectors[validation].T).argmax(1)]
        return np.mean([np.mean(predicted[y == label] == label) for label in validation])

    pairs = list(product(*([fixed[n]] if n in fixed else range(-3, 4) for n in ("alpha", "gamma"))))
    chosen = tuple(model.record.history[0].losses.values())
    assert chosen in pairs
    assert accuracy(chosen) == pytest.approx(max(map(accuracy, pairs)))
    expected = torch.tensor(closed_form(x, y, vectors, seen, *chosen)).float()
    torch.testing.assert_close(model.method.map, expected)


def test_the_search_weighs_validation_classes_equally_whatever_their_sizes():
    rng = np.random.default_rng(0)
    y, vectors = np.repeat(range(9), [100, 5, 5] + [10] * 6), rng.normal(size=(10, 4))
    x = vectors[y] @ rng.normal(size=(4, 30)) + 6 * rng.normal(size=(len(y), 30))

    def right(pair):
        v = closed_form(x, y, vectors, np.arange(3, 9), *pair)
        return (x @ v @ vectors[:3].T).argmax(1) == y

    def per_class(pair):
        return np.mean([right(pair)[y == label].mean() for label in range(3)])

    pairs = list(product(range(-3, 4), repeat=2))
    best = max(map(per_class, pairs))
    assert per_class(max(pairs, key=lambda pair: right(pair)[y < 3].mean())) < best

    seen, unseen = torch.arange(10).split([9, 1])
    tensors = torch.tensor(x).float(), torch.tensor(y), torch.tensor(vectors).float()
    tensors = list(tensors)
    none = {"known_x": tensors[0][:0], "known_y": seen[:0]}
    method = Eszsl(Task(*tensors, seen, unseen, seen[:3], None, unseen, **none), Eszsl.resolve())
    assert per_class(tuple(method.train_epoch(0, None).values())) == pytest.approx(best)


def test_it_scores_embedded_rows_by_the_bilinear_form(tiny_dataset):
    method = train(*plan(Grid(method="eszsl", dataset=tiny_dataset, device="cpu"))).method
    task, alpha, gamma = method.task, *method.train_epoch(0, None).values()
    x, vectors = method.project(task.x).double().numpy(), task.class_vectors.double().numpy()
    v = closed_form(x, task.y.numpy(), vectors, task.seen.numpy(), alpha, gamma)
    scores = method.score(method.embed(task.x), task.classes)
    assert scores.numpy() == pytest.approx(x @ v @ vectors.T, abs=1e-4)


def test_one_seen_class_is_refused_by_name(tiny_dataset):
    task = make_task(*plan(Grid(method="eszsl", dataset=tiny_dataset, device="cpu")))
    with pytest.raises(InputError, match="two seen classes"):
        Eszsl(replace(task, seen=task.seen[:1]), Eszsl.resolve()).train_epoch(0, None)


def test_on_cub(real_data):
    [run] = plan(Grid(method="eszsl", dataset=real_data / "CUB", device="cpu", preset="paper"))
    record = train(run).record
    assert record.history[0].losses == {"alpha": 1, "gamma": -1}
    assert (record.last.t1, record.last.h) == pytest.approx((59.79, 23.19), abs=0.1)
