"""Which unseen classes each step of a VAE-GAN generates."""

import pytest
import torch

from zslbench_plugins.priors.cpe import ClusterPrior

ONLY_CLASS_8 = torch.tensor([0.0, 0, 1, 0])
EVERY_CLASS = {6, 7, 8, 9}


def classes_of(method, vectors):
    return torch.cdist(vectors.flatten(0, -2), method.vectors).argmin(1)


def classes_generated(method, prior):
    """Over an epoch, in the critics' steps and in the generator's."""
    for_critics, for_generator, make_fakes = set(), set(), method.make_fakes

    def noted(games, *others):
        classes = for_generator if torch.is_grad_enabled() else for_critics
        classes.update(classes_of(method, games["unseen"].attributes).tolist())
        return make_fakes(games, *others)

    method.make_fakes = noted
    method.train_epoch(0, prior)
    return for_critics, for_generator


@pytest.mark.parametrize("name", ["fvaegan", "tfvaegan", "bivaegan", "ivaegan"])
def test_a_class_with_the_whole_share_is_the_only_one_generated(make, name):
    method, _ = make(name)
    assert classes_generated(method, ONLY_CLASS_8) == ({8}, {8})


def test_classes_are_drawn_in_the_latest_priors_shares(make):
    method, prior = make("fvaegan", iterations=1)
    method.train_epoch(0, ONLY_CLASS_8)
    method.train_epoch(1, prior)
    drawn = classes_of(method, method.draw_unseen(500)[1])
    shares = drawn.bincount(minlength=10) / len(drawn)
    assert shares.tolist() == pytest.approx([0] * 6 + prior.tolist(), abs=0.02)


@pytest.mark.parametrize("name", ["bivaegan", "ivaegan"])
@pytest.mark.parametrize(
    ("g_prior", "du_prior", "for_generator", "for_critics"),
    [
        ("uniform", "run", EVERY_CLASS, {8}),
        ("run", "uniform", {8}, EVERY_CLASS),
        ("uniform", "uniform", EVERY_CLASS, EVERY_CLASS),
    ],
)
def test_the_generator_and_the_critics_each_follow_their_own_prior(
    make, name, g_prior, du_prior, for_generator, for_critics
):
    method, _ = make(name, g_prior=g_prior, du_prior=du_prior)
    assert classes_generated(method, ONLY_CLASS_8) == (for_critics, for_generator)


def test_a_side_can_follow_the_cluster_prior(make, monkeypatch):
    monkeypatch.setattr(ClusterPrior, "estimate", lambda self, view: torch.tensor([0.0, 1, 0, 0]))
    method, _ = make("bivaegan", du_prior="cpe")
    assert classes_generated(method, ONLY_CLASS_8) == ({7}, {8})
