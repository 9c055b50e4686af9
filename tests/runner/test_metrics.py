from types import SimpleNamespace

import numpy as np
import pytest

from zslbench import RunError
from zslbench.records import Scores
from zslbench.runner import metrics


def split_of(*labels):
    """Classes 0 and 1 are seen; 2, 3 and 4 are unseen."""
    return SimpleNamespace(test_labels=np.array(labels), classes=range(5), n_seen=2)


def test_t1_weighs_classes_equally_and_ignores_rows_and_classes_with_no_label():
    split = split_of(2, 2, 2, 2, 3, 0, -1)
    assert metrics.zsl_scores(split, np.array([2, 2, 2, 3, 2, 2, 4])).t1 == (75 + 0) / 2


def test_acc_weighs_the_labelled_rows_of_unseen_classes_equally():
    split = split_of(2, 2, 2, 2, 3, 0, -1)
    assert metrics.zsl_scores(split, np.array([2, 2, 2, 3, 2, 2, 4])).acc == 100 * 3 / 5


def test_a_tie_goes_to_the_seen_class_as_in_an_argmax():
    choices = metrics.Choices(np.array([0, 0, 0]), np.array([2, 2, 2]), np.array([1.0, 2, 3]))
    assert choices.among_all(offset=2).tolist() == [2, 0, 0]


def test_the_best_offset_is_the_middle_one_with_the_highest_h():
    u, s = np.array([10.0, 50, 50, 50, 60]), np.array([100.0, 50, 50, 50, 0])
    assert metrics.best_offset(metrics.Curve(np.arange(5.0), u, s)) == 2


def test_the_best_offset_goes_by_h_and_not_by_the_product_of_u_and_s():
    u, s = np.array([30.0, 50]), np.array([100.0, 50])  # H is 46 and 50
    assert metrics.best_offset(metrics.Curve(np.arange(2.0), u, s)) == 1


def test_the_curve_has_the_u_and_s_of_each_offset_among_uneven_classes():
    split = split_of(0, 0, 0, 1, 2, 2, 2, 3, -1)
    choices = metrics.Choices(
        seen=np.array([0, 0, 1, 1, 0, 0, 0, 0, 0]),
        unseen=np.array([2, 2, 2, 2, 2, 2, 3, 3, 4]),
        margin=np.array([3.0, 8, 1, 5, 2, 6, 7, 4, 9]),
    )
    curve = metrics.seen_unseen_curve(split, choices)
    assert len(curve.offsets) == 9
    for offset, u, s in zip(*curve, strict=True):
        scores = metrics.gzsl_scores(split, choices.among_all(offset))
        assert (u, s) == pytest.approx((scores.u, scores.s))


def test_a_mean_of_scores_counts_zeros_and_leaves_out_absent_figures():
    scores = [Scores(t1=0, h=30), Scores(t1=50)]
    assert metrics.mean_scores(scores) == Scores(t1=25, h=30)


def test_the_oracle_takes_the_later_of_two_equal_epochs():
    first, second = Scores(t1=60, pb=3, u=20, s=60, h=30), Scores(t1=60, pb=1, u=60, s=20, h=30)
    assert metrics.best_of(first, second) == second


def test_u_s_and_h():
    scores = metrics.gzsl_scores(split_of(0, 0, 1, 2, 2, 3), np.array([0, 1, 1, 2, 0, 1]))
    assert scores == Scores(u=25, s=75, h=37.5)


def test_h_is_zero_when_all_is_wrong_and_absent_without_seen_rows():
    assert metrics.gzsl_scores(split_of(0, 2), np.array([2, 0])) == Scores(u=0, s=0, h=0)
    assert metrics.gzsl_scores(split_of(2, 3), np.array([2, 2])) == Scores(u=50)


def test_ausuc_by_hand_when_a_row_rules_out_every_seen_class():
    # As the offset rises, (U, S) is (50, 100), (50, 50), (100, 50), (100, 0).
    choices = metrics.Choices(
        seen=np.array([0, 0, 0, 0]),
        unseen=np.array([2, 2, 2, 2]),
        margin=np.array([-np.inf, 1, 2, 3]),
    )
    curve = metrics.seen_unseen_curve(split_of(2, 0, 2, 0), choices)
    assert metrics.area_under(curve) == (50 * 100 + 50 * 50) / 100


def test_prior_bias():
    assert metrics.prior_bias([0.5, 0.5], np.array([0.8, 0.2])) == pytest.approx(30)
    awa2 = np.array([1645, 174, 1420, 988, 383, 1202, 310, 630, 215, 946])
    assert metrics.prior_bias([0.1] * 10, awa2 / awa2.sum()) == pytest.approx(5.673, abs=5e-4)


def test_the_oracle_keeps_pb_with_t1_and_u_and_s_with_h():
    first, second = Scores(t1=60, pb=3, u=10, s=90, h=18), Scores(t1=50, pb=1, u=40, s=40, h=40)
    best = Scores(t1=60, pb=3, u=40, s=40, h=40)
    assert metrics.best_of(first, second) == metrics.best_of(second, first) == best
    assert metrics.best_of(Scores(), Scores(t1=0, u=0, s=5, h=0)) == Scores(t1=0, u=0, s=5, h=0)


@pytest.mark.parametrize(
    ("shares", "message"),
    [
        ([1.0], "shape"),
        ([0.7, 0.7], "sum to 1.4"),
        ([1.5, -0.5], "share of -0.5"),
        ([np.nan, 1], "share of nan"),
        (None, "shape"),
    ],
)
def test_bad_shares_are_named(shares, message):
    with pytest.raises(RunError, match=message):
        metrics.checked_shares(shares, 2, "The prior")
