from itertools import combinations
from math import atan, pi, sqrt

import numpy as np
import pytest
from scipy import stats

from zslbench.report.compare.groups import boards
from zslbench.report.compare.ties import (
    NO_SPREAD,
    TOO_FEW_CLASSES,
    difference,
    differences,
    most_tests,
    tied_with,
)


def groups(*records):
    return boards(records)[0].groups


def p_value(a, b, metric):
    return difference(a, b, metric).p


def two_sided(t):
    """Student's t with two degrees of freedom has a closed form."""
    return 1 - t / sqrt(t**2 + 2)


def test_one_seed_is_a_paired_test_over_classes(run):
    # Differences 2, 4, 6: mean 4 and variance 4, so t = 4 / sqrt(4/3).
    a, b = groups(run("a", (60, 70, 80)), run("b", (58, 66, 74)))
    assert p_value(a, b, "t1") == pytest.approx(two_sided(sqrt(12)))


def test_a_lucky_seed_is_not_evidence(run):
    # Every class differs by 4, but the seeds' means are 69 and 71: t = 4 with one degree.
    a, b = groups(run("a", (59, 69, 79)), run("a", (61, 71, 81), seed=1), run("b", (56, 66, 76)))
    assert p_value(a, b, "t1") == pytest.approx(1 - 2 / pi * atan(4))


def test_both_variances_add_up(run):
    # 4/3 on two degrees and 1 on one: (7/3)² / ((4/3)²/2 + 1) = 49/17 degrees.
    a, b = groups(run("a", (59, 69, 79)), run("a", (61, 71, 81), seed=1), run("b", (58, 66, 74)))
    assert p_value(a, b, "t1") == pytest.approx(2 * stats.t.sf(4 / sqrt(7 / 3), 49 / 17))


def test_h_weighs_unseen_and_seen_classes(run):
    # S is equal class by class, so H's gap and its error are U's, scaled alike.
    a, b = groups(run("a", unseen=(60, 70, 80)), run("b", unseen=(58, 66, 74)))
    assert p_value(a, b, "h") == pytest.approx(two_sided(sqrt(12)))
    # With U = S both weights are 1/2: variance 1/3 + 1/3 on four degrees.
    first, second = (60, 70, 80), (58, 66, 74)
    a, b = groups(run("a", unseen=first, seen=first), run("b", unseen=second, seen=second))
    assert p_value(a, b, "h") == pytest.approx(2 * stats.t.sf(4 / sqrt(2 / 3), 4))


def with_rows(record, rows):
    """Of the unseen classes, which follow two seen ones."""
    classes = record.classes.model_copy(update={"test_rows": [1, 1, *rows]})
    return record.model_copy(update={"classes": classes})


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        ((50, 60), (50, 60), NO_SPREAD),
        ((100, 100), (0, 0), NO_SPREAD),
        ((90,), (10,), TOO_FEW_CLASSES),
    ],
)
def test_without_a_spread_there_is_no_test(run, first, second, reason):
    records = [run(m, t1, seed=seed) for m, t1 in (("a", first), ("b", second)) for seed in (0, 1)]
    found = difference(*groups(*records), "t1")
    assert (found.low, found.high, found.p, found.untested) == (None, None, 1, reason)


@pytest.mark.parametrize("seeds", [1, 3])
def test_one_more_wrong_answer_in_each_class_is_weak_evidence(run, seeds):
    # Each difference is 2.5 points on 40 rows, so its variance is at least 2.5 × 97.5 / 40.
    rows = {"a": [100] * 6, "b": [97.5] * 6}
    records = [run(m, rows[m], rows=40, seed=seed) for m in rows for seed in range(seeds)]
    found, error = difference(*groups(*records), "t1"), sqrt(2.5 * 97.5 / 40 / 6)
    assert found.p == pytest.approx(2 * stats.t.sf(2.5 / error, 5))
    assert (found.low, found.high) == pytest.approx(stats.t.interval(0.95, 5, 2.5, error))


@pytest.mark.parametrize("metric", ["t1", "acc", "h"])
def test_so_it_is_in_classes_of_nearly_equal_size(run, metric):
    def wrong_by(method, wrong):
        t1 = [100 - 100 * wrong / count for count in rows]
        record = run(method, t1, unseen=t1, also={"acc": np.average(t1, weights=rows)})
        return with_rows(record, rows)

    # Six answers that all go one way have a chance of 2 / 2⁶.
    rows = [40, 41, 40, 39, 40, 42]
    assert 2 / 2**6 < p_value(*groups(wrong_by("a", 0), wrong_by("b", 1)), metric) < 0.06


def test_a_tiny_p_is_not_zero(run):
    a, b = groups(run("a", [90, 90.1] * 500), run("b", [10, 10] * 500))
    assert 0 < p_value(a, b, "t1") < 1e-300


@pytest.mark.parametrize("metric", ["t1", "acc", "h"])
def test_a_pair_is_the_same_among_others_and_the_other_way_round(run, metric, monkeypatch):
    monkeypatch.setattr("zslbench.report.compare.ties.PAIRS_AT_ONCE", 4)
    rng = np.random.default_rng(0)

    def noisy(method, seed):
        pools = [dict.fromkeys(["t1", "acc", "h"], value) for value in rng.uniform(40, 90, 3)]
        fields = {"pool_rows": 9, "draws": 3, "by_draw": pools, "also": {"acc": rng.uniform(0, 99)}}
        record = run(method, rng.uniform(40, 90, 5).tolist(), seed=seed, **fields)
        return with_rows(record, rng.integers(5, 50, 5).tolist())

    rows = groups(noisy("a", 0), noisy("a", 1), noisy("b", 0), noisy("c", 0), noisy("d", 2))
    pairs = list(combinations(range(len(rows)), 2))
    for (a, b), found in zip(pairs, differences(rows, pairs, metric), strict=True):
        assert found == pytest.approx(difference(rows[a], rows[b], metric))
        back = difference(rows[b], rows[a], metric)
        assert (-back.high, -back.low, back.p) == pytest.approx(found[1:4])


def test_acc_weighs_classes_by_their_rows(run):
    def weighted(method, t1, rows):
        record = run(method, t1, also={"acc": np.average(t1, weights=rows)})
        return with_rows(record, [1000 * count for count in rows])

    # Differences 2, 4, 6 on rows as 1 : 1 : 2: mean 4.5, and residuals -2.5, -0.5, 1.5 that
    # weigh 0.75, 0.75, 1.5. With equal rows it is the test of T1.
    error = sqrt((1.875**2 + 0.375**2 + 2.25**2) / 2 / 3)
    for rows, t in (((1, 1, 2), 4.5 / error), ((5, 5, 5), sqrt(12))):
        a, b = groups(weighted("a", (60, 70, 80), rows), weighted("b", (58, 66, 74), rows))
        assert p_value(a, b, "acc") == pytest.approx(two_sided(t))


def test_the_interval_is_that_of_a_paired_t_test(run):
    first, second = (60, 70, 80, 55), (58, 66, 74, 57)
    found = difference(*groups(run("a", first), run("b", second)), "t1")
    test = stats.ttest_rel(first, second)
    assert found[:7] == pytest.approx((2.5, *test.confidence_interval(), test.pvalue, 4, 0, ""))


def test_drawn_pools_are_paired_if_both_rows_met_them(run):
    def drawn(method, t1, by_draw, seed=0):
        pools = [{"t1": value} for value in by_draw]
        return run(method, t1, pool_rows=9, draws=3, by_draw=pools, seed=seed)

    # Every class differs by 4, and the pools by 2, 4 and 6.
    first, second = (60, 70, 80), (56, 66, 76)
    a, b = groups(drawn("a", first, (60, 70, 80)), drawn("b", second, (58, 66, 74)))
    assert p_value(a, b, "t1") == pytest.approx(two_sided(sqrt(12)))
    a, b = groups(drawn("a", first, (60, 70, 80)), drawn("b", second, (58, 66, 74), seed=1))
    welch = stats.ttest_ind((60, 70, 80), (58, 66, 74), equal_var=False)
    assert p_value(a, b, "t1") == pytest.approx(welch.pvalue)


def test_among_how_many_tests_a_p_is_significant():
    assert list(map(most_tests, [1, 0.05, 0.049, 0.025, 0.012])) == [0, 0, 1, 1, 4]


def test_the_correction_counts_the_other_rows(run):
    # b's differences are 4, 6, 8, so p = 0.035: apart on its own, but not beside c.
    a, b, c = groups(run("a", (60, 70, 80)), run("b", (56, 64, 72)), run("c", (70, 50, 80)))
    assert tied_with(a, [b], "t1") == [False]
    assert tied_with(a, [b, c], "t1") == [True, True]
    # d's p is 0.020, which passes among two tests, and then b's is the only one left.
    [d] = groups(run("d", (54, 62, 70)))
    assert tied_with(a, [b, d], "t1") == [False, False]
    assert tied_with(a, [b, c, d], "t1") == [True, True, True]
