from math import atan, pi, sqrt

import numpy as np
import pytest
from scipy import stats

from zslbench.report.compare.groups import boards
from zslbench.report.compare.ties import difference, holm, tied_with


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


@pytest.mark.parametrize(
    ("first", "second", "p"), [((50, 60), (50, 60), 1), ((50, 60), (40, 50), 0), ((90,), (10,), 1)]
)
def test_no_spread_to_judge_by(run, first, second, p):
    assert p_value(*groups(run("a", first), run("b", second)), "t1") == p


def test_acc_weighs_classes_by_their_rows(run):
    def weighted(method, t1, rows):
        record = run(method, t1, also={"acc": np.average(t1, weights=rows)})
        classes = record.classes.model_copy(update={"test_rows": [1, 1, *rows]})
        return record.model_copy(update={"classes": classes})

    # Differences 2, 4, 6 on 1, 1, 2 rows: mean 4.5, and residuals -2.5, -0.5, 1.5 that weigh
    # 0.75, 0.75, 1.5. With equal rows it is the test of T1.
    error = sqrt((1.875**2 + 0.375**2 + 2.25**2) / 2 / 3)
    for rows, t in (((1, 1, 2), 4.5 / error), ((5, 5, 5), sqrt(12))):
        a, b = groups(weighted("a", (60, 70, 80), rows), weighted("b", (58, 66, 74), rows))
        assert p_value(a, b, "acc") == pytest.approx(two_sided(t))


def test_the_interval_is_that_of_a_paired_t_test(run):
    first, second = (60, 70, 80, 55), (58, 66, 74, 57)
    found = difference(*groups(run("a", first), run("b", second)), "t1")
    test = stats.ttest_rel(first, second)
    assert found == pytest.approx((2.5, *test.confidence_interval(), test.pvalue, 4, 0))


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


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1]


def test_the_correction_counts_the_other_rows(run):
    # b's differences are 4, 6, 8, so p = 0.035: apart on its own, but not beside c.
    a, b, c = groups(run("a", (60, 70, 80)), run("b", (56, 64, 72)), run("c", (70, 50, 80)))
    assert tied_with(a, [b], "t1") == []
    assert tied_with(a, [b, c], "t1") == [b, c]
