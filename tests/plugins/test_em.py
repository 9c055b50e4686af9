"""The em prior on cases worked out by hand."""

from math import inf, log
from types import SimpleNamespace

import pytest
import torch

from zslbench.runner import Grid, plan, train
from zslbench_plugins.priors.em import ExpectationMaximisation, calibration, likeliest_shares

# With π the first share, these rows have likelihood (0.2 + 0.6π)³ (0.8 − 0.6π), highest at 11/12.
POSTERIORS = torch.tensor([[0.8, 0.2]] * 3 + [[0.2, 0.8]])


def estimate(pool_scores, synthetic=None, **settings):
    view = SimpleNamespace(
        classes=torch.arange(pool_scores.shape[1]),
        pool_scores=pool_scores,
        has_generator=synthetic is not None,
        synthesize=lambda per_class: synthetic,
        score=lambda x: x,
    )
    with torch.no_grad():
        prior = ExpectationMaximisation(ExpectationMaximisation.resolve(overrides=settings))
        return prior.estimate(view).tolist()


def right_four_times_in_five(scores):
    """Rows of two classes, 1000 each, whose scores are one of the two given."""
    kinds = torch.tensor([0] * 800 + [1] * 1000 + [0] * 200)
    return scores[kinds], torch.arange(2).repeat_interleave(1000)


def test_one_step_is_the_mean_posterior():
    assert likeliest_shares(POSTERIORS, 0, 1).tolist() == pytest.approx([0.65, 0.35])


def test_without_a_generator_the_scores_are_logits():
    assert estimate(POSTERIORS.log(), em_smoothing=0) == pytest.approx([11 / 12, 1 / 12], abs=1e-3)


def test_smoothing_adds_rows_to_every_class_even_one_ruled_out():
    # The mean size is 2, so each class gains one row: (5 + 1, 1 + 1, 0 + 1) / 9.
    scores = torch.tensor([[0, -inf, -inf]] * 5 + [[-inf, 0, -inf]])
    assert estimate(scores, em_smoothing=0.5) == pytest.approx([6 / 9, 2 / 9, 1 / 9])


@pytest.mark.parametrize(("scale", "bias"), [(1, 0), (0.01, 0), (20, 0), (1, log(9))])
def test_calibration_undoes_a_wrong_temperature_and_uneven_training_shares(scale, bias):
    def distorted(posteriors):
        return scale * posteriors.log() + torch.tensor([bias, 0])

    synthetic = right_four_times_in_five(distorted(POSTERIORS[2:]))
    shares = estimate(distorted(POSTERIORS), synthetic, em_smoothing=0)
    assert shares == pytest.approx([11 / 12, 1 / 12], abs=5e-3)


def test_calibration_survives_scores_that_say_nothing_or_everything():
    labels = torch.arange(2).repeat(50)
    flat, certain = torch.zeros(100, 2), torch.eye(2)[labels].log()
    assert calibration(flat, labels)(flat).softmax(1)[0].tolist() == pytest.approx([0.5, 0.5])
    # 2 rows in 102 are doubted, and half of that doubt goes to the wrong class.
    posteriors = calibration(certain, labels)(certain).softmax(1)
    assert posteriors[0].tolist() == pytest.approx([101 / 102, 1 / 102], abs=1e-3)


@pytest.mark.parametrize("pool", ["unseen", "mixed"])
def test_a_vaegan_trains_under_em(pool, tiny_dataset):
    small = {"epochs": 2, "warmup": 1, "iterations": 3, "hidden": 16, "n_syn": 10, "n_em": 100}
    grid = Grid(method="fvaegan", prior="em", dataset=tiny_dataset, pool=pool, set=small)
    first, second = train(*plan(grid)).record.history
    assert first.pb is None
    assert 0 < second.pb < 50
