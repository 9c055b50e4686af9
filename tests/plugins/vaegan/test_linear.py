"""The linear model under the generator, and the zero-centred penalty on the pool's critics."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import RidgeCV

from zslbench import engine
from zslbench.engine.ridge import RIDGES, ridge_regression
from zslbench_plugins.vaegan.linear import LinearGaussian


@pytest.mark.parametrize(("rows", "noise"), [(8, 0.1), (40, 0.1), (40, 3.0)])
def test_the_ridge_is_chosen_by_leaving_one_row_out(rows, noise):
    random = np.random.default_rng(0)
    inputs = random.normal(size=(rows, 12)) / 4
    targets = inputs @ random.normal(size=(12, 5)) + noise * random.normal(size=(rows, 5))
    expected = RidgeCV(RIDGES).fit(inputs, targets).coef_.T
    found = ridge_regression(torch.tensor(inputs), torch.tensor(targets))
    np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("noise_width", [4, 7])
def test_its_rows_have_a_new_classs_mean_and_the_shared_covariance(noise_width):
    torch.manual_seed(0)
    vectors, weight, spread = torch.randn(21, 3), torch.randn(3, 4), torch.randn(4, 4) / 4
    y = torch.arange(20).repeat_interleave(500)
    x = vectors[y] @ weight + 2 + torch.randn(len(y), 4) @ spread
    model = LinearGaussian()
    model.fit(x, y, vectors[:20], noise_width)
    rows = model(torch.randn(20000, noise_width), vectors[20].expand(20000, 3))
    torch.testing.assert_close(rows.mean(0), vectors[20] @ weight + 2, atol=0.05, rtol=0)
    torch.testing.assert_close(rows.T.cov(), spread.T @ spread, atol=0.03, rtol=0)


def test_one_seen_class_gives_its_mean():
    x, model = torch.randn(5, 3), LinearGaussian()
    model.fit(x, torch.zeros(5, dtype=torch.long), torch.randn(1, 2), 3)
    torch.testing.assert_close(model(torch.zeros(3), torch.randn(2)), x.mean(0))


def test_an_untrained_generator_is_the_linear_model(make, name):
    method, _ = make(name, preset="fast")
    a = method.vectors
    z = method.noise(a)
    torch.manual_seed(0)
    rows = method.sample(a)
    torch.manual_seed(0)
    cosines = torch.cosine_similarity(rows, method.linear_model(method.noise(a), a))
    assert z.shape[1] == method.visual_width
    assert cosines.min() > 0.99


def test_the_paper_preset_has_neither_part(make, name):
    method, _ = make(name)
    critics = [part for part in vars(method).values() if isinstance(part, engine.Critic)]
    assert method.linear_model is None
    assert {critic.penalty.target for critic in critics} == {1}


@pytest.mark.parametrize("name", ["fvaegan", "tfvaegan", "bivaegan", "ivaegan"])
def test_only_the_critics_of_the_pool_are_zero_centred(make, name):
    method, _ = make(name, preset="fast")
    critics = {key: part for key, part in vars(method).items() if isinstance(part, engine.Critic)}
    centred = {key for key, critic in critics.items() if critic.penalty.target == 0}
    assert centred == critics.keys() & {"unseen_critic", "pseudo_critic"} != set()
