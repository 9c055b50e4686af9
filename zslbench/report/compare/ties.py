"""Which rows cannot be told apart from the best.

A difference in accuracy is uncertain for two reasons: these classes are a sample of the classes
that might have been unseen, and training is random. A test over classes alone would miss a run
that is lucky on all of them, and a test over seeds alone would call any gap between two
deterministic methods real. So the two variances are added, which errs towards "cannot tell".
"""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, median, variance
from typing import NamedTuple

from scipy.special import stdtr

from zslbench.report.compare.groups import Group
from zslbench.report.compare.protocol import Protocol

LEVEL = 0.05


class Noise(NamedTuple):
    """One independent part of the variance of a difference."""

    variance: float
    freedom: int


def tied_with(best: Group, others: Sequence[Group], metric: str) -> list[Group]:
    """Those of `others` whose last `t1`, `acc` or `h` is not significantly below the best's."""
    adjusted = holm([p_value(best, other, metric) for other in others])
    return [other for other, p in zip(others, adjusted, strict=True) if p >= LEVEL]


def p_value(a: Group, b: Group, metric: str) -> float:
    """Two-sided, from Student's t with the Welch-Satterthwaite degrees of freedom."""
    samples = _class_differences(a, b, metric)
    if min(map(len, samples)) < 2:
        return 1.0
    gap = fmean(a.values(metric)) - fmean(b.values(metric))
    if Protocol.of(a.runs[0]).is_drawn:
        # Drawn pools count a class by how often it was present, and the samples count each
        # once. The gap must hold both ways, so the one nearer to 0 is tested.
        gap = median([0, gap, sum(map(fmean, samples))])
    samples += [values for group in (a, b) if len(values := group.values(metric)) > 1]
    noises = [Noise(variance(sample) / len(sample), len(sample) - 1) for sample in samples]
    total = sum(noise.variance for noise in noises)
    if total == 0:
        return float(gap == 0)
    freedom = 1 / sum((noise.variance / total) ** 2 / noise.freedom for noise in noises)
    return 2 * float(stdtr(freedom, -abs(gap) / sqrt(total)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[at]))
        adjusted[at] = highest
    return adjusted


def _class_differences(a: Group, b: Group, metric: str) -> list[list[float]]:
    """Samples of per-class differences whose means add up to the difference in `metric`."""
    if metric == "t1":
        return [list(_paired(a, b, "zsl", seen=False).values())]
    if metric == "acc":
        return [_weighted(_paired(a, b, "zsl", seen=False), a.by_class("test_rows"))]
    ua, sa, ub, sb = (group.mean(part) or 0.0 for group in (a, b) for part in "us")
    # Ha − Hb = 2 (Sa Sb (Ua − Ub) + Ua Ub (Sa − Sb)) / ((Ua + Sa)(Ub + Sb)), exactly.
    scale = 2 / ((ua + sa) * (ub + sb) or 1.0)
    return [
        [scale * weight * difference for difference in _paired(a, b, "gzsl", seen).values()]
        for weight, seen in ((sa * sb, False), (ua * ub, True))
    ]


def _paired(a: Group, b: Group, field: str, seen: bool) -> dict[str, float]:
    first, second = a.by_class(field, seen), b.by_class(field, seen)
    return {label: first[label] - second[label] for label in first if label in second}


def _weighted(differences: dict[str, float], rows: dict[str, float]) -> list[float]:
    """A sample whose plain mean has the value and, to first order, the error of a mean by rows."""
    if not (weights := [rows[label] for label in differences]):
        return []
    middle, usual = fmean(differences.values(), weights), fmean(weights)
    return [middle + rows[label] / usual * (d - middle) for label, d in differences.items()]
