"""The field's figures, in percent. Classes are the run's, the seen ones first."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslbench.data.dataset import UNLABELLED, Indices
from zslbench.data.split import Split
from zslbench.errors import RunError
from zslbench.records import Scores

PerClass = NDArray[np.float64]


def class_accuracy(labels: Indices, predicted: Indices, n_classes: int) -> PerClass:
    """The percentage correct within each class, or NaN for a class with no labelled row."""
    scored = labels != UNLABELLED
    rows = np.bincount(labels[scored], minlength=n_classes)
    correct = np.bincount(labels[scored & (labels == predicted)], minlength=n_classes)
    return 100 * correct / np.where(rows > 0, rows, np.nan)


def mean_accuracy(per_class: PerClass) -> float | None:
    scored = per_class[~np.isnan(per_class)]
    return float(scored.mean()) if len(scored) else None


def zsl_scores(split: Split, predicted: Indices) -> Scores:
    """T1, from a choice among the unseen classes for each row of `split.test`."""
    accuracy = class_accuracy(split.test_labels, predicted, len(split.classes))
    return Scores(t1=mean_accuracy(accuracy[split.n_seen :]))


def gzsl_scores(split: Split, predicted: Indices) -> Scores:
    """U, S and H, from a choice among all classes for each row of `split.test`."""
    accuracy = class_accuracy(split.test_labels, predicted, len(split.classes))
    u, s = mean_accuracy(accuracy[split.n_seen :]), mean_accuracy(accuracy[: split.n_seen])
    if u is None or s is None:
        return Scores(u=u, s=s)
    return Scores(u=u, s=s, h=2 * u * s / (u + s) if u + s else 0)


def joined(zsl: Scores, gzsl: Scores) -> Scores:
    return gzsl.model_copy(update={"t1": zsl.t1, "pb": zsl.pb})


def best_of(earlier: Scores, later: Scores) -> Scores:
    """The higher T1 with its PB, and the higher H with its U and S. A tie goes to the later."""
    zsl = max(later, earlier, key=lambda scores: scores.t1 or 0)
    # Without test rows of both kinds there is no H, and the side that has rows decides.
    gzsl = max(later, earlier, key=lambda x: x.h if x.h is not None else x.u or x.s or 0)
    return joined(zsl, gzsl)


def true_shares(split: Split) -> PerClass | None:
    return None if split.pool_counts is None else split.pool_counts / split.pool_counts.sum()


def prior_bias(shares: Sequence[float] | None, truth: PerClass | None) -> float | None:
    if shares is None or truth is None:
        return None
    return float(100 * np.abs(np.subtract(shares, truth)).mean())


def checked_shares(shares: Any, n_classes: int, source: str) -> list[float]:
    """A prior's or a method's class shares as plain numbers, or a RunError."""
    values = np.array(shares.tolist() if hasattr(shares, "tolist") else shares, dtype=float)
    if values.shape != (n_classes,):
        raise RunError(f"{source} gave shares of shape {values.shape} for {n_classes} classes.")
    if not (values >= 0).all():
        raise RunError(f"{source} gave a share of {values.min():g}: each must be 0 or more.")
    if abs(values.sum() - 1) > 1e-3:
        raise RunError(f"{source} gave shares that sum to {values.sum():g}, not to 1.")
    return values.tolist()
