"""The difference between two rows, and which rows cannot be told apart from the best.

A difference in accuracy is uncertain for up to three reasons: these classes are a sample of the
classes that might have been unseen, training is random, and so are drawn pools. A test over classes
alone would miss a run that is lucky on all of them, and a test over seeds alone would call any gap
between two deterministic methods real. So the variances are added, which errs towards "cannot
tell".

One row is tested against many at once. So an array has a line for each row, or for each pair of
rows, and NaN where a row has no value.
"""

import statistics
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from zslbench.report.compare.groups import Group
from zslbench.report.compare.protocol import seed_picks_rows

LEVEL = 0.05
TESTABLE = ("t1", "acc", "h")
ROUNDING_NOISE = 1e-12
"""A smaller variance counts as none."""
TOO_FEW_CLASSES = "a test needs at least two classes"
NO_SPREAD = "the difference is the same on every class and seed, which leaves no spread to judge by"
SEEDS_FAILED = "some seeds failed, and the others may be the lucky ones"
ONE_SEED = "one seed cannot show the luck in training, so run several"
ONE_POOL = "one seed cannot show the luck in the choice of rows, so run several"


class Difference(NamedTuple):
    """One row's figure minus another's, in points."""

    difference: float
    low: float | None
    high: float | None
    p: float
    classes: int
    """How many were paired."""
    draws: int
    """How many pools were counted as random, if any."""
    untested: str = ""
    """Why there is no interval, if there is none. Then p is 1."""
    variance: float = 0.0


class Term(NamedTuple):
    """What one source of luck adds to each pair's variance, and how many values measure it."""

    variance: np.ndarray
    values: np.ndarray


def difference(a: Group, b: Group, metric: str) -> Difference:
    """Of the last `t1`, `acc` or `h`, which both groups must have.

    The interval and the two-sided p are Student's, with Welch-Satterthwaite degrees of freedom.
    """
    return next(pairwise([a, b], metric))[0]


def average_difference(pairs: Sequence[tuple[Group, Group]], metric: str) -> Difference:
    """The mean of the differences on several data sets, by a t-test paired over them.

    The data sets are a sample, and their spread includes the luck within each. A few can agree by
    chance, so the variance is never taken to be less than that luck alone.
    """
    found = [difference(a, b, metric) for a, b in pairs]
    if len(found) == 1:
        return found[0]
    luck = sum(each.variance for each in found) / len(found) ** 2
    has_failures = any(group.failed_seeds for pair in pairs for group in pair)
    test = paired([each.difference for each in found], luck, SEEDS_FAILED if has_failures else "")
    classes, draws = sum(each.classes for each in found), sum(each.draws for each in found)
    return test._replace(classes=classes, draws=draws)


def paired(gaps: Sequence[float], least_variance: float = 0, obstacle: str = "") -> Difference:
    """Student's test of the mean of paired differences."""
    gap, count = statistics.fmean(gaps), len(gaps)
    variance = max(statistics.variance(gaps) / count, least_variance) if count > 1 else 0
    reach, p = map(float, _student(gap, variance, count - 1))
    return _judged(obstacle, gap, variance, reach, p, classes=0, draws=0)


def tied_with(best: Group, others: Sequence[Group], metric: str) -> list[bool]:
    """Whether each other row is not significantly below the best."""
    found = next(pairwise([best, *others], metric))
    return [p >= LEVEL for p in holm([each.p for each in found])]


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[at]))
        adjusted[at] = highest
    return adjusted


def most_tests(p: float) -> int:
    """The largest number of tests among which `p` is still significant."""
    return ceil(LEVEL / p) - 1


def pairwise(groups: Sequence[Group], metric: str) -> Iterator[list[Difference]]:
    """For each group in turn, its differences from all the groups after it."""

    test_rows = [group.by_class("test_rows") for group in groups]

    def by_class(field: str, seen: bool) -> tuple[np.ndarray, np.ndarray]:
        accuracies = [group.by_class(field, seen) for group in groups]
        labels = list({label: None for line in accuracies for label in line})
        return _matrix(accuracies, labels), _matrix(test_rows, labels)

    means = np.array([group.mean(metric) for group in groups])
    u, s = (np.array([group.mean(part) or 0.0 for group in groups]) for part in "us")
    seeds = _mean_term(_matrix(dict(enumerate(group.values(metric))) for group in groups))
    pools = _matrix(group.by_draw(metric) for group in groups)
    unseen = by_class("gzsl" if metric == "h" else "zsl", seen=False)
    seen = by_class("gzsl", seen=True) if metric == "h" else unseen
    obstacles = [obstacle_of(group) for group in groups]
    for at in range(len(groups)):
        a, b = np.full(len(groups) - at - 1, at), np.arange(at + 1, len(groups))
        if metric == "h":
            # Ha − Hb = 2 (Sa Sb (Ua − Ub) + Ua Ub (Sa − Sb)) / ((Ua + Sa)(Ub + Sb)), exactly.
            scale = _ratio(2, (u[a] + s[a]) * (u[b] + s[b]))
            classes = [
                _class_term(*unseen, a, b, scale * s[a] * s[b]),
                _class_term(*seen, a, b, scale * u[a] * u[b]),
            ]
        else:
            classes = [_class_term(*unseen, a, b, by_rows=metric == "acc")]
        training = [Term(seeds.variance[side], seeds.values[side]) for side in (a, b)]
        drawn = _pool_terms(pools[a], pools[b])
        terms = [*classes, *training, *drawn]
        gaps, variances = means[a] - means[b], np.sum([t.variance for t in terms], axis=0)
        freedom = _ratio(variances**2, sum(_ratio(t.variance**2, t.values - 1) for t in terms))
        counts = np.array([term.values for term in classes])
        reasons = [
            obstacles[at] or obstacle or (TOO_FEW_CLASSES if fewest < 2 else "")
            for obstacle, fewest in zip(obstacles[at + 1 :], counts.min(axis=0), strict=True)
        ]
        draws = np.max([term.values for term in drawn], axis=0)
        figures = [gaps, variances, *_student(gaps, variances, freedom), counts.sum(axis=0), draws]
        yield list(map(_judged, reasons, *(column.tolist() for column in figures)))


def obstacle_of(group: Group) -> str:
    """Why the group's runs do not show how far luck moves it, if they do not."""
    run, *others = group.runs
    if group.failed_seeds:
        return SEEDS_FAILED
    if run.random_training and not others:
        return ONE_SEED
    is_one_pool = seed_picks_rows(run) and run.draws == 1 and not others
    return ONE_POOL if is_one_pool else ""


def _judged(
    obstacle: str, gap: float, variance: float, reach: float, p: float, classes: int, draws: int
) -> Difference:
    if obstacle or variance < ROUNDING_NOISE:
        return Difference(gap, None, None, 1.0, classes, draws, obstacle or NO_SPREAD, variance)
    return Difference(gap, gap - reach, gap + reach, p, classes, draws, "", variance)


def _student(gaps: Any, variances: Any, freedom: Any) -> tuple[Any, Any]:
    """Half the width of the interval, and p. One that is too small for a float is still not 0."""
    errors = np.sqrt(variances)
    p_values = np.maximum(2 * stdtr(freedom, -_ratio(abs(gaps), errors)), sys.float_info.min)
    return stdtrit(freedom, 1 - LEVEL / 2) * errors, p_values


def _class_term(
    accuracy: np.ndarray,
    test_rows: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    scale: np.ndarray | float = 1.0,
    by_rows: bool = False,
) -> Term:
    """Of `scale` times the mean difference over classes, between the lines `a` and `b`."""
    gaps, rows = accuracy[a] - accuracy[b], (test_rows[a] + test_rows[b]) / 2
    shares = _shares(gaps, rows if by_rows else 1)
    measured = _mean_term(gaps, shares)
    # Classes can agree by chance, as when each has one more wrong answer. But a gap of d points on
    # n rows varies by at least d (100 − d) / n with the choice of those rows.
    least = np.nansum(shares**2 * _ratio(abs(gaps) * (100 - abs(gaps)), rows), axis=1)
    return Term(scale**2 * np.maximum(measured.variance, least), measured.values)


def _pool_terms(first: np.ndarray, second: np.ndarray) -> list[Term]:
    """Of the differences pool by pool; or, if the rows met other pools, of each row's figures."""
    same_pools = (np.isnan(first) == np.isnan(second)).all(axis=1, keepdims=True)
    return [
        _mean_term(np.where(same_pools, first - second, first)),
        _mean_term(np.where(same_pools, np.nan, second)),
    ]


def _mean_term(samples: np.ndarray, shares: np.ndarray | None = None) -> Term:
    """The variance of each line's mean. That of a mean by unequal shares holds to first order."""
    if shares is None:
        shares = _shares(samples, 1)
    counts = np.sum(~np.isnan(samples), axis=1)
    means = np.nansum(shares * samples, axis=1, keepdims=True)
    squares = np.nansum((shares * (samples - means)) ** 2, axis=1)
    return Term(squares * _ratio(counts, counts - 1), counts)


def _shares(samples: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
    """The weights of each line's known values, scaled to add up to 1."""
    known = np.where(np.isnan(samples), 0.0, weights)
    return _ratio(known, known.sum(axis=1, keepdims=True))


def _ratio(top: Any, bottom: Any) -> np.ndarray:
    """0 where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.inf)


def _matrix(lines: Iterable[Mapping[Any, float]], keys: Sequence[Any] | None = None) -> np.ndarray:
    """A column for each of `keys`, or else for each key that any line has."""
    lines = list(lines)
    if keys is None:
        keys = list({key: None for line in lines for key in line})
    return np.array([[line.get(key, np.nan) for key in keys] for line in lines], float)
