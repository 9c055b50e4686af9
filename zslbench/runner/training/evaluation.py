"""Score a method on the test rows. Their labels go no further than this module's metrics."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from zslbench.api import Method
from zslbench.api.lazy import Tensor, torch
from zslbench.data.dataset import Indices
from zslbench.data.split import Split
from zslbench.errors import RunError
from zslbench.records import Scores
from zslbench.runner import metrics
from zslbench.runner.metrics import Choices
from zslbench.runner.model.scoring import Features, choose, map_rows, on_device


class Evaluation(NamedTuple):
    zsl: Indices
    """The class chosen for each row of `split.test` by the last classifier epoch."""
    gzsl: Indices
    last: Scores
    best: Scores
    offset: float


def evaluate(
    method: Method,
    features: Features,
    splits: Sequence[Split],
    pb: float | None = None,
    offset: float | None = 0,
) -> list[Evaluation]:
    """One for each split. An offset of None is the best on these rows: for validation only."""
    # Both classifiers get every test row: handing one the unseen rows alone would label them.
    rows, task = splits[0].test, method.task
    if len(splits) > 1:
        rows = np.random.default_rng(0).permutation(
            np.unique(np.concatenate([s.test for s in splits]))
        )
    places = np.empty(len(features), np.int64)
    places[rows] = np.arange(len(rows))
    embedded = map_rows(method.embed, features, rows, task.device)
    zsl_steps = list(_classifier_epochs(method, embedded, task.unseen))
    gzsl_steps = list(_classifier_epochs(method, embedded, task.classes)) if len(task.seen) else []

    def graded(split: Split) -> Evaluation:
        own = places[split.test]
        zsl = [metrics.zsl_scores(split, step.unseen[own]) for step in zsl_steps]
        zsl = [scores.model_copy(update={"pb": pb}) for scores in zsl]
        gzsl, predicted, used = [Scores()], zsl_steps[-1].unseen[own], 0.0
        for step in gzsl_steps:
            choices = step.of_rows(own)
            curve = metrics.seen_unseen_curve(split, choices)
            used = metrics.best_offset(curve) if offset is None else offset
            predicted, area = choices.among_all(used), metrics.area_under(curve)
            gzsl.append(metrics.gzsl_scores(split, predicted).model_copy(update={"ausuc": area}))
        best = metrics.joined(reduce(metrics.best_of, zsl), reduce(metrics.best_of, gzsl))
        last = metrics.joined(zsl[-1], gzsl[-1])
        return Evaluation(zsl_steps[-1].unseen[own], predicted, last, best, used)

    return [graded(split) for split in splits]


def _classifier_epochs(method: Method, embedded: Tensor, classes: Tensor) -> Iterator[Choices]:
    choices = None
    for _ in method.fit_classifier(classes.clone()):
        yield (choices := choose(method, embedded, classes))
    if choices is None:
        raise RunError("fit_classifier must yield at least once.")


def attribute_error(method: Method, features: Features, split: Split) -> float | None:
    """The mean absolute error of the regressed class vectors of the unseen test rows."""
    device, unseen = method.task.device, split.test_labels >= split.n_seen
    with torch.no_grad():
        sample = method.estimate_attributes(on_device(features[split.test[:2]], device))
    if sample is None or not unseen.any():
        return None

    def regress(rows: Tensor) -> Tensor:
        estimates = method.estimate_attributes(rows)
        assert estimates is not None
        return estimates[0]

    estimates = map_rows(regress, features, split.test, device)[on_device(unseen, device)]
    targets = sample[1][on_device(split.test_labels[unseen], device)]
    error = (estimates - targets).abs().mean().item()
    if not np.isfinite(error):
        raise RunError("The regressed class vectors are not finite.")
    return error
