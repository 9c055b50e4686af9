"""Score a method on the test rows. Their labels go no further than this module's metrics."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from zslbench.api import Method
from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.dataset import Indices
from zslbench.data.split import Split
from zslbench.errors import RunError
from zslbench.records import Scores
from zslbench.runner import metrics

Features = NDArray[np.float32]


@dataclass(frozen=True)
class Evaluation:
    zsl: Indices
    """The class chosen for each row of `split.test` by the last classifier epoch."""
    gzsl: Indices
    last: Scores
    best: Scores
    attribute_error: float | None


def evaluate(method: Method, features: Features, split: Split, pb: float | None) -> Evaluation:
    # Both classifiers get every test row: handing one the unseen rows alone would label them.
    embedded = map_rows(method.embed, features, split.test, method.task.device)

    def follow(
        classes: Tensor, grade: Callable[[Split, Indices], Scores]
    ) -> tuple[Indices, Scores, Scores]:
        steps = []
        for _ in method.fit_classifier(classes):
            predicted = classify(method, embedded, classes)
            steps.append(grade(split, predicted).model_copy(update={"pb": pb}))
        if not steps:
            raise RunError("fit_classifier must yield at least once.")
        return predicted, steps[-1], reduce(metrics.best_of, steps)

    zsl, last_zsl, best_zsl = follow(method.task.unseen, metrics.zsl_scores)
    gzsl, last_gzsl, best_gzsl = follow(method.task.classes, metrics.gzsl_scores)
    return Evaluation(
        zsl=zsl,
        gzsl=gzsl,
        last=metrics.joined(last_zsl, last_gzsl),
        best=metrics.joined(best_zsl, best_gzsl),
        attribute_error=attribute_error(method, features, split),
    )


def on_device(array: NDArray[np.generic], device: "str | torch.device") -> Tensor:
    return torch.from_numpy(array).to(device)


def map_rows(
    function: Callable[[Tensor], Tensor], features: Features, rows: Indices, device: "torch.device"
) -> Tensor:
    """`function` of some rows, which are copied to the device a chunk at a time."""
    return engine.in_chunks(
        lambda chunk: function(on_device(features[chunk.numpy()], device)), torch.from_numpy(rows)
    )


def classify(method: Method, embedded: Tensor, classes: Tensor) -> Indices:
    """The best of `classes` for each row. A score of -inf rules a class out."""

    def choose(rows: Tensor) -> Tensor:
        scores = method.score(rows, classes)
        shape = (len(rows), len(classes))
        if not isinstance(scores, torch.Tensor) or scores.shape != shape:
            found = (
                tuple(scores.shape) if isinstance(scores, torch.Tensor) else type(scores).__name__
            )
            raise RunError(f"score must return a tensor of rows × classes, {shape}, not {found}.")
        top, position = scores.max(1)  # NaN wins a maximum
        return torch.where(top.isfinite(), classes[position], -1)

    predicted = engine.in_chunks(choose, embedded).cpu().numpy()
    if broken := np.count_nonzero(predicted < 0):
        raise RunError(f"The scores of {broken} of {len(predicted)} rows are not finite.")
    return predicted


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
