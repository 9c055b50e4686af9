"""Which rows cannot be told apart from the best.

A difference in accuracy is uncertain for two reasons: these classes are a sample of the classes
that might have been unseen, and training is random. A test over classes alone would miss a run
that is lucky on all of them, and a test over seeds alone would call any gap between two
deterministic methods real. So the two variances are added, which errs towards "cannot tell".
"""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, variance
from typing import NamedTuple

from scipy.special import stdtr

from zslbench.report.compare.groups import Group

LEVEL = 0.05


class Noise(NamedTuple):
    """One independent part of the variance of a difference."""

    variance: float
    freedom: int


def tied_with(best: Group, others: Sequence[Group], metric: str) -> list[Group]:
    """Those of `others` whose last-epoch `t1` or `h` is not significantly below the best's."""
    adjusted = holm([p_value(best, other, metric) for other in others])
    return [other for other, p in zip(others, adjusted, strict=True) if p >= LEVEL]


def p_value(a: Group, b: Group, metric: str) -> float:
    """Two-sided, from Student's t with the Welch-Satterthwaite degrees of freedom."""
    samples = _class_differences(a, b, metric)
    if min(map(len, samples)) < 2:
        return 1.0
    samples += [values for group in (a, b) if len(values := group.values(metric)) > 1]
    noises = [Noise(variance(sample) / len(sample), len(sample) - 1) for sample in samples]
    gap = abs(fmean(a.values(metric)) - fmean(b.values(metric)))
    total = sum(noise.variance for noise in noises)
    if total == 0:
        return float(gap == 0)
    freedom = 1 / sum((noise.variance / total) ** 2 / noise.freedom for noise in noises)
    return 2 * float(stdtr(freedom, -gap / sqrt(total)))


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
        return [_paired(a, b, "zsl", seen=False)]
    ua, sa, ub, sb = (group.mean(part) or 0.0 for group in (a, b) for part in "us")
    # Ha − Hb = 2 (Sa Sb (Ua − Ub) + Ua Ub (Sa − Sb)) / ((Ua + Sa)(Ub + Sb)), exactly.
    scale = 2 / ((ua + sa) * (ub + sb) or 1.0)
    return [
        [scale * weight * difference for difference in _paired(a, b, "gzsl", seen)]
        for weight, seen in ((sa * sb, False), (ua * ub, True))
    ]


def _paired(a: Group, b: Group, field: str, seen: bool) -> list[float]:
    first, second = a.by_class(field, seen), b.by_class(field, seen)
    return [first[label] - second[label] for label in first if label in second]
