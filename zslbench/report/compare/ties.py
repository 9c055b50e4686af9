"""The difference between two rows, and which rows cannot be told apart from the best.

A difference in accuracy is uncertain for up to three reasons: these classes are a sample of the
classes that might have been unseen, training is random, and so are drawn pools. A test over classes
alone would miss a run that is lucky on all of them, and a test over seeds alone would call any gap
between two deterministic methods real. So the variances are added, which errs towards "cannot
tell".
"""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, variance
from typing import NamedTuple

from scipy.special import stdtr, stdtrit

from zslbench.report.compare.groups import Group

LEVEL = 0.05


class Difference(NamedTuple):
    """One row's figure minus another's, in points. Below two classes there is no interval."""

    difference: float
    low: float | None
    high: float | None
    p: float
    classes: int
    """How many were paired."""
    draws: int
    """How many pools were counted as random, if any."""


def difference(a: Group, b: Group, metric: str) -> Difference:
    """Of the last `t1`, `acc` or `h`, which both groups must have.

    The interval and the two-sided p are Student's, with Welch-Satterthwaite degrees of freedom.
    """
    gap = fmean(a.values(metric)) - fmean(b.values(metric))
    by_class, by_draw = _class_differences(a, b, metric), _draw_samples(a, b, metric)
    counts = sum(map(len, by_class)), max(map(len, by_draw), default=0)
    if min(map(len, by_class)) < 2:
        return Difference(gap, None, None, 1.0, *counts)
    samples = [*by_class, a.values(metric), b.values(metric), *by_draw]
    parts = [(variance(s) / len(s), len(s) - 1) for s in samples if len(s) > 1]
    total = sum(part for part, _ in parts)
    if total == 0:
        return Difference(gap, gap, gap, float(gap == 0), *counts)
    freedom = 1 / sum((part / total) ** 2 / degrees for part, degrees in parts)
    reach = float(stdtrit(freedom, 1 - LEVEL / 2)) * sqrt(total)
    p = 2 * float(stdtr(freedom, -abs(gap) / sqrt(total)))
    return Difference(gap, gap - reach, gap + reach, p, *counts)


def tied_with(best: Group, others: Sequence[Group], metric: str) -> list[Group]:
    """Those of `others` that are not significantly below the best."""
    adjusted = holm([difference(best, other, metric).p for other in others])
    return [other for other, p in zip(others, adjusted, strict=True) if p >= LEVEL]


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[at]))
        adjusted[at] = highest
    return adjusted


def _draw_samples(a: Group, b: Group, metric: str) -> list[list[float]]:
    """The differences pool by pool; or, if the rows met other pools, the figures of each."""
    first, second = a.by_draw(metric), b.by_draw(metric)
    if first.keys() == second.keys():
        return [[first[pool] - second[pool] for pool in first]]
    return [list(first.values()), list(second.values())]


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
