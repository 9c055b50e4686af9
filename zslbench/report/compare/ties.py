"""The difference between two rows, and which rows cannot be told apart from the best.

A difference in accuracy is uncertain for up to three reasons: these classes are a sample of the
classes that might have been unseen, training is random, and so are drawn pools. A test over classes
alone would miss a run that is lucky on all of them, and a test over seeds alone would call any gap
between two deterministic methods real. So the variances are added, which errs towards "cannot
tell".

Many pairs are tested at once. So an array has a line for each row, or for each pair of rows, and
NaN where a row has no value.
"""

import statistics
import sys
from collections.abc import Iterator, Mapping, Sequence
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
PAIRS_AT_ONCE = 500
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
    return next(differences([a, b], [(0, 1)], metric))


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
    """Whether each other row is not significantly below the best, after Holm's correction."""
    pairs = [(0, at + 1) for at in range(len(others))]
    p_values = [found.p for found in differences([best, *others], pairs, metric)]
    # The clearest goes first, and the number of tests falls by one with each that passes.
    tied = sorted(p_values)
    while tied and most_tests(tied[0]) >= len(tied):
        del tied[0]
    return [p in tied for p in p_values]


def most_tests(p: float) -> int:
    """The largest number of tests among which `p` is still significant."""
    return ceil(LEVEL / p) - 1


def differences(
    groups: Sequence[Group], pairs: Sequence[tuple[int, int]], metric: str
) -> Iterator[Difference]:
    """For each pair of places among `groups`, the first minus the second."""
    lists = [group.runs[0].classes for group in groups]
    is_seen = dict(pair for own in lists for pair in zip(own.labels, own.seen, strict=True))

    def by_class(field: str, seen: bool) -> list[np.ndarray]:
        labels = [label for label in is_seen if is_seen[label] == seen]
        return [_matrix([g.by_class[key] for g in groups], labels) for key in (field, "test_rows")]

    means = np.array([group.mean(metric) for group in groups])
    u, s = (np.array([group.mean(part) or 0.0 for group in groups]) for part in "us")
    seeds = _matrix([dict(enumerate(group.values(metric))) for group in groups])
    pools = _matrix([group.by_draw(metric) for group in groups])
    obstacles = [obstacle_of(group) for group in groups]
    parts = [("gzsl", False), ("gzsl", True)] if metric == "h" else [("zsl", False)]
    accuracies = [by_class(*part) for part in parts]
    for start in range(0, len(pairs), PAIRS_AT_ONCE):
        a, b = np.transpose(pairs[start : start + PAIRS_AT_ONCE])
        # Ha − Hb = 2 (Sa Sb (Ua − Ub) + Ua Ub (Sa − Sb)) / ((Ua + Sa)(Ub + Sb)), exactly.
        of_h = _ratio(2 * np.array([s[a] * s[b], u[a] * u[b]]), (u[a] + s[a]) * (u[b] + s[b]))
        classes = [
            _class_term(own[a] - own[b], (rows[a] + rows[b]) / 2, scale, by_rows=metric == "acc")
            for (own, rows), scale in zip(accuracies, of_h if metric == "h" else [1], strict=True)
        ]
        drawn = _pool_terms(pools[a], pools[b])
        terms = [*classes, _mean_term(seeds[a]), _mean_term(seeds[b]), *drawn]
        gaps, variances = means[a] - means[b], np.sum([t.variance for t in terms], axis=0)
        freedom = _ratio(variances**2, sum(_ratio(t.variance**2, t.values - 1) for t in terms))
        counts = np.array([term.values for term in classes])
        reasons = [
            obstacles[first] or obstacles[second] or (TOO_FEW_CLASSES if fewest < 2 else "")
            for first, second, fewest in zip(a, b, counts.min(axis=0), strict=True)
        ]
        draws = np.max([term.values for term in drawn], axis=0)
        figures = [gaps, variances, *_student(gaps, variances, freedom), counts.sum(axis=0), draws]
        yield from map(_judged, reasons, *(column.tolist() for column in figures))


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


def _class_term(gaps: np.ndarray, rows: np.ndarray, scale: Any, by_rows: bool) -> Term:
    """Of `scale` times the mean of the gaps, over classes that have so many test `rows`."""
    # Classes can agree by chance, as when each has one more wrong answer. But a gap of d points on
    # n rows varies by at least d (100 − d) / n with the choice of those rows.
    least = _ratio(abs(gaps) * (100 - abs(gaps)), rows)
    variance, count = _mean_term(gaps, rows if by_rows else 1, least)
    return Term(scale**2 * variance, count)


def _pool_terms(first: np.ndarray, second: np.ndarray) -> list[Term]:
    """Of the differences pool by pool; or, if the rows met other pools, of each row's figures."""
    same_pools = (np.isnan(first) == np.isnan(second)).all(axis=1, keepdims=True)
    return [
        _mean_term(np.where(same_pools, first - second, first)),
        _mean_term(np.where(same_pools, np.nan, second)),
    ]


def _mean_term(samples: np.ndarray, weights: Any = 1, least: Any = 0) -> Term:
    """The variance of each line's mean, or what `least` as each sample's own implies, if more.

    That of a mean by unequal weights holds to first order.
    """
    known = np.where(np.isnan(samples), 0.0, weights)
    shares, counts = _ratio(known, known.sum(axis=1, keepdims=True)), np.sum(~np.isnan(samples), 1)
    means = np.nansum(shares * samples, axis=1, keepdims=True)
    measured = np.nansum((shares * (samples - means)) ** 2, axis=1) * _ratio(counts, counts - 1)
    return Term(np.maximum(measured, np.nansum(shares**2 * least, axis=1)), counts)


def _ratio(top: Any, bottom: Any) -> np.ndarray:
    """0 where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.inf)


def _matrix(lines: Sequence[Mapping[Any, float]], keys: Sequence[Any] | None = None) -> np.ndarray:
    """A column for each of `keys`, or else for each key that any line has."""
    if keys is None:
        keys = list({key: None for line in lines for key in line})
    return np.array([[line.get(key, np.nan) for key in keys] for line in lines], float)
