"""Each method against its equations, written out with dense arrays in float64."""

import numpy as np
import pytest
import torch
from scipy.optimize import linprog
from scipy.special import entr, softmax

from zslbench.engine import logit_scale


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def links(similarity, count):
    top = np.argsort(-similarity, axis=1, kind="stable")[:, :count]
    kept = np.zeros_like(similarity)
    np.put_along_axis(kept, top, np.take_along_axis(similarity, top, 1), 1)
    return kept


def sweeper(x, t):
    w = links(x @ x.T - 9 * np.eye(len(x)), min(3, len(x) - 1))
    y_hat = softmax(100 * x @ t.T, 1)

    def sweep(z, likelihood, times):
        for _ in range(times):
            z = softmax(np.log(y_hat) + likelihood / 50 + (w + w.T) / 6 @ z, 1)
        return z

    return y_hat, sweep


def transclip(x, t, rounds=10):
    z, sweep = sweeper(x, t)
    mu = unit(links(z.T, 8) @ x)
    s = np.full(x.shape[1], 1 / x.shape[1])
    for _ in range(rounds + 1):
        z = sweep(z, -0.5 * ((x[:, None] - mu) ** 2 / s).sum(2), 5)
        mu = unit(z.T @ x)
        s = np.einsum("ik,ikj->j", z, (x[:, None] - mu) ** 2) / len(x)
    return z


def transclip_with_shots(x, t, shots, y, gamma=0.02):
    w, labels = links(x @ x.T - 9 * np.eye(len(x)), 3), np.eye(len(t))[y]
    z = y_hat = softmax(100 * x @ t.T, 1)
    fixed = 0.5 * np.log(y_hat) + links(shots @ x.T, 3).T @ labels / 6
    mu = np.array([unit(shots[y == k].mean(0)) for k in range(len(t))])
    s, rows = np.full(x.shape[1], 1 / x.shape[1]), np.vstack([x, shots])
    for _ in range(11):
        likelihood = -0.5 * ((x[:, None] - mu) ** 2 / s).sum(2)
        for _ in range(5):
            z = softmax(fixed + likelihood / 50 + (w + w.T) / 6 @ z, 1)
        weights = np.vstack([z / len(x), labels * 50 * gamma / len(y)])
        mu = unit(weights.T @ rows)
        s = np.einsum("ik,ikj->j", weights, (rows[:, None] - mu) ** 2) / weights.sum()
    return z


def gda(x, t, shots, y):
    """For names that all have shots."""
    mu = np.array([shots[y == k].mean(0) for k in range(len(t))])
    c, d = (shots - mu[y]).T @ (shots - mu[y]), x.shape[1]
    p = d * np.linalg.pinv(c + np.trace(c) / (len(y) - 1) * np.eye(d))
    return softmax(100 * x @ t.T + 0.02 * (x @ p @ mu.T - 0.5 * np.diag(mu @ p @ mu.T)), 1)


def stata(x, t):
    z, sweep = sweeper(x, t)
    mu = t
    s = s0 = np.einsum("ik,ikj->j", z, (x[:, None] - t) ** 2) / len(x)
    for _ in range(11):
        z = sweep(z, -0.5 * ((x[:, None] - mu) ** 2 / s + np.log(s)).sum(2), 5)
        n = np.bincount(z.argmax(1), minlength=len(t))[:, None]
        beta = n / (n + 1)
        mu = unit(beta * unit(z.T @ x) + (1 - beta) * t)
        spread = np.einsum("ik,ikj->kj", z, (x[:, None] - mu) ** 2) / z.sum(0)[:, None]
        s = beta * spread + (1 - beta) * (s0 + (t - mu) ** 2)
    return z


def moon(x, t, most=500):
    def kappa_of(r):
        r = r.clip(1e-6, 0.999)
        return (d * r - r**3) / (1 - r**2)

    (z, sweep), d = sweeper(x, t), x.shape[1]
    mu, kappa = t, kappa_of((z * (x @ t.T)).sum(0) / z.sum(0))
    w = np.sqrt(z.mean(0) * z.max(0))
    w /= w.max()
    for _ in range(11):
        z = sweep(z, kappa * (x @ mu.T) + (d - 1) / 2 * np.log(kappa) - kappa, 1)
        g = 1 - entr(z).sum(1) / np.log(len(t))
        v = np.einsum("i,ik,ij->kj", g, z, x) / (g @ z)[:, None]
        n = np.bincount(z.argmax(1), minlength=len(t))
        beta = (n / (n + 1 / w))[:, None]
        r = beta * v + (1 - beta) * t
        mu, kappa = unit(r), np.minimum(most, kappa_of(np.linalg.norm(r, axis=1)))
    return z


def zlap_nodes(x, t):
    """The scores and degrees of the names, and then of the rows."""
    k = len(t)
    w = np.zeros((k + len(x),) * 2)
    w[k:, k:], w[k:, :k] = links(x @ x.T, 5).clip(0), links(x @ t.T, 5).clip(0) ** 5
    a = w + w.T
    np.fill_diagonal(a, 0)
    degrees = np.where(a.sum(1) > 0, a.sum(1), 1)
    f = np.linalg.inv(np.eye(len(a)) - 0.3 * a / np.sqrt(np.outer(degrees, degrees)))[:, :k]
    return f, degrees


def zlap(x, t):
    f = zlap_nodes(x, t)[0][len(t) :]
    return f / f.sum(1, keepdims=True)


def exact_plan(cosines, shares):
    n, k = cosines.shape
    sums = np.vstack([np.kron(np.eye(n), np.ones(k)), np.kron(np.ones(n), np.eye(k))])
    return linprog(-cosines.ravel(), A_eq=sums, b_eq=[*np.ones(n), *n * shares]).x.reshape(n, k)


def test_nearest(fitted, pool):
    x, t = pool
    z = fitted("nearest", x, t).logits(3 * x).softmax(1)
    assert z.numpy() == pytest.approx(softmax(100 * x @ t.T, 1), abs=1e-4)


@pytest.mark.parametrize("direct", [transclip, stata, moon, zlap])
@pytest.mark.parametrize("rows", [slice(None), slice(0, 40, 14)], ids=["all", "three"])
def test_pool_rows_get_the_answer_of_the_equations(fitted, pool, direct, rows):
    x, t = pool[0][rows], pool[1]
    expected = direct(x, t)
    assert abs(expected - softmax(100 * x @ t.T, 1)).max() > 0.01
    z = fitted(direct.__name__, 3 * x, t).logits(3 * x).softmax(1)
    assert z.numpy() == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("direct", [transclip, stata, moon, zlap])
def test_copies_of_a_row_are_each_others_neighbours(fitted, pool, direct):
    _, t = pool
    # Every row has three copies, which are its neighbours, so no tie is left to break.
    x = np.tile(pool[0][::4], (5 if direct is zlap else 4, 1))
    z = fitted(direct.__name__, x, t)
    assert z.logits(x).softmax(1).numpy() == pytest.approx(direct(x, t), abs=2e-4)


@pytest.fixture
def with_shots(pool):
    """The pool and names, and other rows of three of the classes with their labels."""
    (x, t), known = pool, [0, 1, 2, 20, 21, 30]
    return np.delete(x, known, 0), t, x[known], np.array([0, 0, 0, 1, 1, 2])


def tip(x, t, shots, y):
    labels = np.eye(len(t))[y] * 2 / np.bincount(y)[y, None]  # as if each class had two shots
    return softmax(100 * x @ t.T + 2 * np.exp(5.5 * (x @ shots.T - 1)) @ labels, 1)


def test_tip(fitted, with_shots):
    x, t, shots, y = with_shots
    z = fitted("tip", x, t[:3], known=(3 * shots, y), alpha=2).logits(3 * x).softmax(1)
    assert z.numpy() == pytest.approx(tip(x, t[:3], shots, y), abs=1e-4)


def test_gda(fitted, with_shots):
    x, t, shots, y = with_shots
    z = fitted("gda", x, t[:2], known=(3 * shots[:5], y[:5]), weight=0.02).logits(3 * x).softmax(1)
    assert z.numpy() == pytest.approx(gda(x, t[:2], shots[:5], y[:5]), abs=1e-4)


@pytest.mark.parametrize(("name", "with_enough"), [("tip", 3), ("gda", 2)])
def test_shots_only_choose_among_the_classes_that_have_them(fitted, with_shots, name, with_enough):
    x, t, shots, y = with_shots
    found, by_names = fitted(name, x, t, known=(shots, y), scale=100).logits(x), 100 * x @ t.T
    leads = [
        s[:, with_enough:] - s[:, :with_enough].max(1)[:, None] for s in (found.numpy(), by_names)
    ]
    assert leads[0] == pytest.approx(leads[1], abs=1e-3)


def test_saved_models_of_revision_1_score_as_they_did(fitted, with_shots):
    x, t, shots, y = with_shots
    old = fitted("tip", x, t, scale=100, alpha=2)
    state = fitted("tip", x, t, known=(shots, y)).state_dict()
    old.load_state_dict({key: state[key] for key in ("shots.@tensor", "labels.@tensor")})
    assert old.logits(x).softmax(1).numpy() == pytest.approx(tip(x, t, shots, y), abs=1e-4)

    old = fitted("gda", x, t, scale=100, weight=0.02)
    state = fitted("gda", x, t, known=(shots, y)).state_dict()
    kept = {key: state[key] for key in ("slopes.@tensor", "bias.@tensor")}
    old.load_state_dict(kept | {"has_shots.@tensor": torch.arange(7) < 3})
    expected = softmax(100 * x @ t.T, 1)
    expected[:, :3] = expected[:, :3].sum(1, keepdims=True) * gda(x, t[:3], shots, y)
    assert old.logits(x).exp().numpy() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("name", "rows"), [("tip", []), ("gda", []), ("gda", [0, 3, 3])])
def test_with_nothing_to_learn_from_they_are_nearest(fitted, with_shots, name, rows):
    x, t, shots, y = with_shots
    z = fitted(name, x, t, known=(shots[rows], y[rows]), scale=100).logits(x).softmax(1)
    assert z.numpy() == pytest.approx(softmax(100 * x @ t.T, 1), abs=1e-4)


def test_transclip_with_shots(fitted, with_shots):
    x, t, shots, y = with_shots
    z = fitted("transclip", x, t[:3], known=(3 * shots, y), shot_weight=2).logits(x).softmax(1)
    assert z.numpy() == pytest.approx(transclip_with_shots(x, t[:3], shots, y, 0.04), abs=2e-4)


@pytest.mark.parametrize("name", ["tip", "gda", "otter", "transclip", "stata", "moon"])
def test_the_scale_is_measured_unless_it_is_given(fitted, with_shots, name):
    x, t, shots, y = with_shots
    t = unit(t - t.mean(0))  # as far apart as a sentence encoder's

    def logits(**settings):
        return fitted(name, x, t, known=(shots, y), **settings).logits(x)

    rows = shots if name in ("tip", "gda") else x
    scale = logit_scale(torch.tensor(rows).float(), torch.tensor(t).float())
    assert scale < 10
    assert logits().equal(logits(scale=scale))
    assert logits(scale=100).equal(logits(measure_scale=False))
    assert not logits(scale=100).allclose(logits())


def test_a_new_row_gets_one_sweep_from_its_neighbours(fitted, pool):
    (x, t), new = (pool[0][::2], pool[1]), pool[0][1::2]
    method = fitted("stata", x, t)
    mu, s = method.means.double().numpy(), method.variances.double().numpy()
    likelihood = -0.5 * ((new[:, None] - mu) ** 2 / s + np.log(s)).sum(2)
    logits = 100 * new @ t.T + likelihood / 50 + links(new @ x.T, 3) @ stata(x, t) / 3
    assert method.logits(new).softmax(1).numpy() == pytest.approx(softmax(logits, 1), abs=2e-4)


def test_a_new_row_of_zlap_solves_its_own_line_of_the_system(fitted, pool):
    (x, t), new = (pool[0][::2], pool[1]), pool[0][1::2]
    f, degrees = zlap_nodes(x, t)
    w = np.hstack([links(new @ t.T, 5).clip(0) ** 5, links(new @ x.T, 4).clip(0)])
    scores = w / np.sqrt(degrees) @ f
    z = fitted("zlap", x, t).logits(new).softmax(1)
    assert z.numpy() == pytest.approx(scores / scores.sum(1, keepdims=True), abs=2e-4)


def test_transclip_starts_from_the_weighted_means_of_the_surest_rows(fitted, pool):
    x, t = pool
    z = fitted("transclip", x, t, rounds=0).logits(x).softmax(1)
    assert z.numpy() == pytest.approx(transclip(x, t, rounds=0), abs=2e-4)


@pytest.mark.parametrize("name", ["transclip", "stata", "moon", "zlap"])
def test_a_prior_multiplies_the_probabilities(fitted, pool, name):
    (x, t), prior = pool, np.arange(1, 8) / 28
    one_sweep = {} if name == "zlap" else {"rounds": 0, "sweeps": 1}
    plain = fitted(name, x[::2], t, **one_sweep).logits(x[::2]).numpy()
    z = fitted(name, x[::2], t, prior, **one_sweep).logits(x[::2]).softmax(1)
    assert z.numpy() == pytest.approx(softmax(plain + np.log(prior), 1), abs=1e-4)


def test_moon_caps_its_fitted_concentrations(fitted, pool):
    x, t = pool
    z = fitted("moon", x, t, max_kappa=10).logits(x).softmax(1)
    assert z.numpy() == pytest.approx(moon(x, t, most=10), abs=2e-4)
    assert abs(moon(x, t, most=10) - moon(x, t)).max() > 0.01


@pytest.mark.parametrize("seed", range(6))
def test_otter_gives_each_row_its_class_in_the_exact_plan(fitted, pool, seed):
    (x, t), rng = pool, np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(7, 0.5))
    if seed % 2:  # whole rows, and classes with none
        shares = rng.multinomial(len(x), shares) / len(x)
    chosen = fitted("otter", x, t, shares).logits(x).argmax(1)
    assert chosen.tolist() == exact_plan(x @ t.T, shares).argmax(1).tolist()
