"""The field's figures, in percent. Classes are the run's, the seen ones first."""

from collections.abc import Iterable, Sequence
from math import sqrt
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zslbench.data.dataset import UNLABELLED, Indices
from zslbench.data.split import Split
from zslbench.errors import RunError
from zslbench.records import Scores

PerClass = NDArray[np.float64]

FEW_CLASSES, CLEAR_GAIN = 9, 0.4


class Choices(NamedTuple):
    """Each row's best seen class and best unseen class, and how much higher the seen one scores."""

    seen: Indices
    unseen: Indices
    margin: NDArray[np.float64]

    def of_rows(self, rows: Indices) -> "Choices":
        return Choices(self.seen[rows], self.unseen[rows], self.margin[rows])

    def among_all(self, offset: float) -> Indices:
        """With `offset` taken from the seen classes' scores."""
        return np.where(self.margin >= offset, self.seen, self.unseen)


class Curve(NamedTuple):
    offsets: NDArray[np.float64]
    u: NDArray[np.float64]
    s: NDArray[np.float64]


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
    """T1 and acc, from a choice among the unseen classes for each row of `split.test`."""
    if len(split.classes) == split.n_seen + 1:  # which leaves nothing to choose
        return Scores()
    accuracy = class_accuracy(split.test_labels, predicted, len(split.classes))
    correct = (predicted == split.test_labels)[split.test_labels >= split.n_seen]
    over_rows = 100 * float(correct.mean()) if len(correct) else None
    return Scores(t1=mean_accuracy(accuracy[split.n_seen :]), acc=over_rows)


def gzsl_scores(split: Split, predicted: Indices) -> Scores:
    """U, S and H, from a choice among all classes for each row of `split.test`."""
    accuracy = class_accuracy(split.test_labels, predicted, len(split.classes))
    u, s = mean_accuracy(accuracy[split.n_seen :]), mean_accuracy(accuracy[: split.n_seen])
    if u is None or s is None:
        return Scores(u=u, s=s)
    return Scores(u=u, s=s, h=2 * u * s / (u + s) if u + s else 0)


def seen_unseen_curve(split: Split, choices: Choices) -> Curve | None:
    """Each U and S that some offset gives (Chao et al. 2016), if there are rows for both."""
    labels = split.test_labels
    is_unseen = labels >= split.n_seen
    is_seen = (labels != UNLABELLED) & ~is_unseen
    if not (is_seen.any() and is_unseen.any()):
        return None
    offsets = _offsets_between(choices.margin[labels != UNLABELLED])

    def accuracy_below(rows: NDArray[np.bool_], predicted: Indices) -> tuple[PerClass, float]:
        """The part of these rows' mean class accuracy from margins below each offset, and all."""
        truth, margins = labels[rows], choices.margin[rows]
        class_sizes = np.bincount(truth)
        is_right = predicted[rows] == truth
        parts = 100 * is_right / class_sizes[truth] / np.count_nonzero(class_sizes)
        order = margins.argsort()
        totals = np.concatenate([[0], parts[order].cumsum()])
        return totals[np.searchsorted(margins[order], offsets)], totals[-1]

    u, _ = accuracy_below(is_unseen, choices.unseen)
    lost, highest_s = accuracy_below(is_seen, choices.seen)
    return Curve(offsets, u, highest_s - lost)


def _offsets_between(margins: NDArray[np.float64]) -> NDArray[np.float64]:
    """One between each two neighbouring finite margins, and one beyond each end."""
    distinct = np.unique(margins[np.isfinite(margins)])
    if not len(distinct):
        return np.zeros(1)
    ends = np.concatenate([[distinct[0] - 1], distinct, [distinct[-1] + 1]])
    return (ends[:-1] + ends[1:]) / 2


def area_under(curve: Curve | None) -> float | None:
    """AUSUC. The curve starts above U = 0 if some rows rule out every seen class."""
    if curve is None:
        return None
    first_rectangle = curve.u[0] * curve.s[0]
    return float((np.trapezoid(curve.s, curve.u) + first_rectangle) / 100)


def best_offset(curve: Curve | None) -> float:
    """The middle one of those with the highest H."""
    if curve is None:
        raise RunError("--calibrate needs validation rows of both seen and unseen classes.")
    h = curve.u * curve.s / np.maximum(curve.u + curve.s, 1e-12)
    best = curve.offsets[h >= h.max() - 1e-9]
    return float(best[len(best) // 2])


def needs_no_offset(split: Split, choices: Choices, best: float) -> bool:
    """An offset from a few classes can wreck a method that needs none, so it must clearly help.

    Like any mean over classes, the gain has an error that falls with the root of their number.
    """
    doubt = CLEAR_GAIN / sqrt(len(split.classes) - split.n_seen)
    without, chosen = (gzsl_scores(split, choices.among_all(x)).h or 0 for x in (0, best))
    return has_few_unseen_classes(split) and without >= (1 - doubt) * chosen


def has_few_unseen_classes(split: Split) -> bool:
    return len(split.classes) - split.n_seen <= FEW_CLASSES


def joined(zsl: Scores, gzsl: Scores) -> Scores:
    return gzsl.model_copy(update={"t1": zsl.t1, "acc": zsl.acc, "pb": zsl.pb})


def mean_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def mean_scores(scores: Sequence[Scores]) -> Scores:
    return Scores(
        **{name: mean_of(getattr(s, name) for s in scores) for name in Scores.model_fields}
    )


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
