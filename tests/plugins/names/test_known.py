"""The pool and known labels must not make things worse, on random pools and on real ones."""

import numpy as np
import pytest
import torch

LEARN_FROM_SHOTS = ["anchormix", "tip", "gda", "transclip"]


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def random_pool(rng, sizes):
    """Rows, their classes and the names. As in real texts, each class has a few families."""
    shared, width = rng.normal(size=48), 48
    centres = shared + 0.5 * rng.normal(size=(len(sizes), width))
    families = centres[:, None] + 0.5 * rng.normal(size=(len(sizes), 3, width))
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x = families[y, rng.integers(3, size=len(y))] + 0.9 * rng.normal(size=(len(y), width))
    return unit(x), y, unit(centres + 0.3 * rng.normal(size=centres.shape))


def first_rows(y, counts):
    """Which rows are among the first `counts[k]` of their class k."""
    return np.array([np.count_nonzero(y[:i] == k) < counts[k] for i, k in enumerate(y)])


@pytest.fixture
def right(fitted):
    """Which rows a method gets right. The `known` ones are given to it with their labels."""

    def grade(name, x, y, t, known=None):
        pool, shots = (x, None) if known is None else (x[~known], (x[known], y[known]))
        return fitted(name, pool, t, known=shots).logits(x).argmax(1).numpy() == y

    return grade


@pytest.fixture
def real(real_data):
    def load(name):
        folder = real_data / "vlm" / name
        x, y, t = (torch.load(folder / f"{part}.pt") for part in ("test_f", "test_l", "texts"))
        names = (folder / "classes.txt").read_text("utf-8").splitlines()
        return x.float().numpy(), y.numpy(), unit(t.float().numpy()), names

    return load


def test_anchormix_is_never_far_below_the_nearest_name(right):
    gains = []
    for rng in map(np.random.default_rng, range(30)):
        present = rng.choice([1, 1, 2, 4, 8])
        x, y, t = random_pool(rng, [*rng.integers(10, 50, present), *[0] * rng.choice([1, 1, 4])])
        gains.append(right("anchormix", x, y, t).mean() - right("nearest", x, y, t).mean())
    assert min(gains) > -0.05 and np.mean(gains) > 0.02


@pytest.mark.parametrize("name", LEARN_FROM_SHOTS)
def test_correct_labels_never_cost_the_other_classes_much(right, name):
    gains = []
    for rng in map(np.random.default_rng, range(10)):
        x, y, t = random_pool(rng, [30] * 12)
        counts = np.r_[rng.choice([1, 5, 30, 30], rng.integers(1, 9)), np.zeros(12)]
        others = counts[y] == 0
        helped = right(name, x, y, t, first_rows(y, counts))
        gains.append(helped[others].mean() - right(name, x, y, t)[others].mean())
    assert min(gains) > -0.05 and np.mean(gains) > -0.01


@pytest.mark.parametrize("name", LEARN_FROM_SHOTS)
def test_labels_cost_little_however_unevenly_the_classes_have_them(right, name):
    gains = []
    for rng in map(np.random.default_rng, range(5)):
        x, y, t = random_pool(rng, [30] * 12)
        known = first_rows(y, rng.choice([1, 4, 20], 12))
        gains.append(
            right(name, x, y, t, known)[~known].mean() - right(name, x, y, t)[~known].mean()
        )
    assert min(gains) > -0.03 and np.mean(gains) > -0.01


@pytest.mark.parametrize("name", LEARN_FROM_SHOTS)
@pytest.mark.parametrize(("data", "count"), [("banking77-minilm", 23), ("cub-unseen-siglip", 25)])
def test_whole_classes_of_real_labels_cost_the_others_at_most_two_points(
    real, right, data, count, name
):
    x, y, t, _ = real(data)
    known = y < count
    helped, alone = (right(name, x, y, t, each)[~known].mean() for each in (known, None))
    assert helped > alone - 0.02


def test_one_class_of_real_queries_is_not_cut_in_two(real, right):
    x, y, t, names = real("banking77-minilm")

    def gain(own, other):
        pool = x[y == own], np.zeros(40), t[[own, other]]
        return right("anchormix", *pool).mean() - right("nearest", *pool).mean()

    wrong_rate = names.index("wrong exchange rate for cash withdrawal")
    assert gain(names.index("country support"), wrong_rate) == 0
    gains = np.array([gain(own, own - 30) for own in range(0, 77, 2)])
    assert gains.mean() > 0 and (gains < -0.15).sum() <= 1
