"""Score a method on the test rows. Their labels go no further than this module's metrics."""

from collections.abc import Iterator, Sequence
from functools import reduce
from math import ceil
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from zslbench.api import Method
from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.split import Split
from zslbench.errors import RunError
from zslbench.records import Record, Scores
from zslbench.runner import metrics
from zslbench.runner.metrics import Choices
from zslbench.runner.model.scoring import Features, choose, map_rows, on_device, scores_of
from zslbench.runner.model.seeding import own_randomness

SCALE_ROWS = 2048
"""The most training rows on which a classifier's scale is measured."""


class RelativeOffset(NamedTuple):
    """An offset on a `MarginScale`. In this form it carries over from one model to another."""

    value: float


Offset = float | RelativeOffset | None
"""None stands for the best one on the scored rows, and is for validation only."""


def offset_after(validation: Record | None) -> Offset:
    """What a calibrated run takes from its validation run, if it is not one itself."""
    if validation is None:
        return None
    relative = validation.relative_offset
    return validation.offset if relative is None else RelativeOffset(relative)


class MarginScale(NamedTuple):
    """A scale for offsets that moves with any stretch or shift of a classifier's scores.

    A row's margin is its best seen score minus its best unseen one. On this scale, the training
    rows' mean margin is 1. Without their best seen class they are like rows of an unseen class, and
    their mean margin then is 0.
    """

    zero: float
    unit: float


class Evaluation(BaseModel):
    zsl: list[int]
    """The class chosen for each row of `split.test` by the last classifier epoch."""
    gzsl: list[int]
    last: Scores
    best: Scores
    offset: float
    relative_offset: float | None


def evaluate(
    method: Method,
    features: Features,
    splits: Sequence[Split],
    pb: float | None = None,
    offset: Offset = 0,
) -> list[Evaluation]:
    """One for each split."""
    # Both classifiers get every test row: handing one the unseen rows alone would label them.
    rows, task = splits[0].test, method.task
    if len(splits) > 1:
        of_any_split = np.unique(np.concatenate([split.test for split in splits]))
        rows = np.random.default_rng(0).permutation(of_any_split)
    places = np.empty(len(features), np.int64)
    places[rows] = np.arange(len(rows))
    embedded = map_rows(method.embed, features, rows, task.device)

    zsl_steps = [choices.unseen for choices in _classifier_epochs(method, embedded, task.unseen)]
    gzsl_steps = []
    if len(task.seen):
        needs_scale = offset is None or isinstance(offset, RelativeOffset)
        training_rows = _embed_training_rows(method, features, splits[0]) if needs_scale else None
        for choices in _classifier_epochs(method, embedded, task.classes):
            scale = None if training_rows is None else _margin_scale(method, training_rows)
            gzsl_steps.append((choices, scale))

    def graded(split: Split) -> Evaluation:
        own = places[split.test]
        zsl = [metrics.zsl_scores(split, chosen[own]) for chosen in zsl_steps]
        zsl = [scores.model_copy(update={"pb": pb}) for scores in zsl]
        gzsl, predicted = [Scores()], zsl_steps[-1][own]
        used, relative = 0.0, None
        for of_all_rows, scale in gzsl_steps:
            choices = of_all_rows.of_rows(own)
            curve = metrics.seen_unseen_curve(split, choices)
            used = metrics.best_offset(curve) if offset is None else _absolute(offset, scale)
            relative = (used - scale.zero) / scale.unit if scale else None
            if offset is None and metrics.needs_no_offset(split, choices, used):
                used, relative = 0, None
            predicted = choices.among_all(used)
            scores = metrics.gzsl_scores(split, predicted)
            gzsl.append(scores.model_copy(update={"ausuc": metrics.area_under(curve)}))
        return Evaluation(
            zsl=zsl_steps[-1][own].tolist(),
            gzsl=predicted.tolist(),
            last=metrics.joined(zsl[-1], gzsl[-1]),
            best=metrics.joined(reduce(metrics.best_of, zsl), reduce(metrics.best_of, gzsl)),
            offset=used,
            relative_offset=relative,
        )

    return [graded(split) for split in splits]


def _classifier_epochs(method: Method, embedded: Tensor, classes: Tensor) -> Iterator[Choices]:
    has_yielded = False
    for _ in method.fit_classifier(classes.clone()):
        has_yielded = True
        yield choose(method, embedded, classes)
    if not has_yielded:
        raise RunError("fit_classifier must yield at least once.")


def _embed_training_rows(method: Method, features: Features, split: Split) -> Tensor:
    rows = split.train[:: ceil(len(split.train) / SCALE_ROWS)].copy()
    with own_randomness():
        return map_rows(method.embed, features, rows, method.task.device)


def _margin_scale(method: Method, embedded: Tensor) -> MarginScale | None:
    """None if the rows have no second seen class that scores lower than their first."""
    n_seen = len(method.task.seen)
    if n_seen < 2:
        return None

    def two_best_margins(rows: Tensor) -> Tensor:
        scores = scores_of(method, rows, method.task.classes).double()
        return scores[:, :n_seen].topk(2).values - scores[:, n_seen:].amax(1, keepdim=True)

    with own_randomness():
        margins = engine.in_chunks(two_best_margins, embedded)
    first, second = margins[margins.isfinite().all(1)].mean(0).tolist()
    return MarginScale(zero=second, unit=first - second) if first > second else None


def _absolute(offset: float | RelativeOffset, scale: MarginScale | None) -> float:
    if isinstance(offset, RelativeOffset):
        return scale.zero + offset.value * scale.unit if scale else 0
    return offset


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
