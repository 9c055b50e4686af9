import pytest
import torch

from zslbench.engine import logit_scale, unit


def rows_and_names(noise, rows_per_class=200):
    """A row's cosine with each of five names varies by `noise` about its class's own."""
    torch.manual_seed(0)
    along_names = 0.5 * torch.eye(5).repeat(rows_per_class, 1)
    along_names += noise * torch.randn_like(along_names)
    rest = (1 - along_names.square().sum(1, keepdim=True)).sqrt()
    return torch.cat([along_names, rest], 1), torch.eye(5, 6)


@pytest.mark.parametrize(("noise", "expected"), [(0.07, 1 / 0.07), (0.04, 25)])
def test_rows_of_one_class_differ_by_one_logit(noise, expected):
    rows, names = rows_and_names(noise)
    assert logit_scale(3 * rows, names) == pytest.approx(expected, rel=0.05)


def test_names_that_lie_closer_together_get_a_higher_scale():
    rows, names = rows_and_names(0.05)
    rows, crowded = (
        torch.nn.functional.pad(rows, (0, 1)),
        torch.cat([names, torch.ones(5, 1) * 40], 1),
    )
    assert logit_scale(rows, unit(crowded)) == pytest.approx(40 / 0.05, rel=0.05)


@pytest.mark.parametrize("noise", [0.005, 0.01, 0.02])
def test_a_scale_near_clips_is_clips(noise):
    assert logit_scale(*rows_and_names(noise)) == 100


def test_rows_that_share_no_class_are_judged_by_their_own_spread():
    rows, names = rows_and_names(0, rows_per_class=1)
    assert logit_scale(rows, names) == pytest.approx((0.12 * 0.5**2 / 5) ** -0.5)


def test_no_row_one_name_and_equal_names_give_a_finite_scale():
    rows, names = rows_and_names(0.05)
    assert logit_scale(rows[:0], names) == logit_scale(rows, names[:1]) == 100
    assert logit_scale(rows, names[[0, 0]]) == pytest.approx(1e4)
