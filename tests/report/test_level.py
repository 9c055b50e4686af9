"""How often the test tells equal methods apart. Run this file to print the manual's figures."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from scipy.special import expit

from zslbench.report.compare.groups import Group
from zslbench.report.compare.protocol import Protocol
from zslbench.report.compare.ties import LEVEL, average_difference, difference

SEEN, ROWS = 20, 30


class World(NamedTuple):
    """Each luck is a standard deviation of a right answer's log-odds: 0.1 is about 2 points."""

    classes: int
    seeds: int
    draws: int = 1
    present: tuple[int, int] | None = None
    class_luck: float = 0.4
    seed_luck: float = 0.0
    pool_luck: float = 0.0


WORLDS = {
    "10 classes, deterministic methods": World(10, 1),
    "50 classes, deterministic methods": World(50, 1),
    "10 classes, 3 seeds": World(10, 3, seed_luck=0.1),
    "50 classes, 3 seeds": World(50, 3, seed_luck=0.1),
    "50 classes, 5 pools of them all": World(50, 1, 5, pool_luck=0.3),
    "10 classes, 20 pools of 1 to 4": World(10, 1, 20, (1, 4), pool_luck=0.3),
    "50 classes, 3 seeds, 5 pools of 5 to 20": World(50, 3, 5, (5, 20), 0.4, 0.1, 0.3),
    "50 classes, random training, 1 seed": World(50, 1, seed_luck=0.1),
}


def two_methods(world, rng, lead):
    """They meet the same classes and pools. Each has luck of its own, and the first a lead."""
    shape = (world.seeds, world.draws, SEEN + world.classes)
    held = np.ones(shape, bool)
    if world.present:
        counts = rng.integers(*world.present, (*shape[:2], 1), endpoint=True)
        held[..., SEEN:] = rng.random((*shape[:2], world.classes)).argsort() < counts
    ease = rng.normal(0.5, 1, shape[2])
    for advantage in (lead, 0):
        odds = ease + advantage + rng.normal(0, world.class_luck, shape[2])
        odds = odds + rng.normal(0, world.seed_luck, (world.seeds, 1, 1))
        odds = odds + rng.normal(0, world.pool_luck, (*shape[:2], 1))
        right = rng.binomial(ROWS, expit(odds)) * 100 / ROWS
        runs = [record(world, seed, right[seed], held[seed]) for seed in range(world.seeds)]
        yield Group(runs, Protocol())


def record(world, seed, right, held):
    s, u = right[:, :SEEN].mean(1), right[:, SEEN:].mean(1, where=held[:, SEEN:])
    h = 2 * u * s / (u + s)
    sums = zip((right * held).sum(0).tolist(), held.sum(0).tolist(), strict=True)
    means = [total / count if count else None for total, count in sums]
    labels = range(len(means))
    seen = [label < SEEN for label in labels]
    rows = (ROWS * held.sum(0)).tolist()
    pools = [SimpleNamespace(t1=t1, h=h) for t1, h in zip(u.tolist(), h.tolist(), strict=True)]
    last = {"t1": u, "u": u, "s": s, "h": h}
    return SimpleNamespace(
        seed=seed,
        draws=world.draws,
        skew=1,
        present=world.present,
        pool_rows=None,
        shots=0,
        external=False,
        random_training=bool(world.seed_luck),
        last=SimpleNamespace(**{key: float(values.mean()) for key, values in last.items()}),
        by_draw=pools if len(pools) > 1 else [],
        classes=SimpleNamespace(labels=labels, seen=seen, zsl=means, gzsl=means, test_rows=rows),
    )


def rates(world, trials, lead=0.0):
    """The share of trials in which T1, and H, differ significantly."""
    rng, found = np.random.default_rng(0), []
    for _ in range(trials):
        a, b = two_methods(world, rng, lead)
        tests = [difference(a, b, metric) for metric in ("t1", "h")]
        tested = [test for test in tests if not test.untested]
        assert all((test.p < LEVEL) == (not test.low <= 0 <= test.high) for test in tested)
        found.append([test.p < LEVEL for test in tests])
    return np.mean(found, 0)


@pytest.mark.parametrize("name", WORLDS)
def test_equal_methods_are_told_apart_no_more_often_than_the_level(name):
    # With 300 trials, a true 5% exceeds 8% about one time in a hundred.
    assert rates(WORLDS[name], 300).max() <= 0.08


@pytest.mark.parametrize("spread", [0, 0.3])
def test_an_average_over_data_sets_keeps_the_level(spread):
    """On each data set one method leads by chance, by about `spread`."""
    rng, world, found = np.random.default_rng(0), World(10, 1), []
    for _ in range(150):
        pairs = [tuple(two_methods(world, rng, lead)) for lead in rng.normal(0, spread, 4)]
        found.append(average_difference(pairs, "t1").p < LEVEL)
    assert np.mean(found) <= 0.08


def test_a_real_lead_is_found():
    assert rates(World(50, 3, seed_luck=0.1), 40, lead=0.6).min() > 0.9


if __name__ == "__main__":
    for name, world in WORLDS.items():
        print(f"| {name} |", *(f"{rate:.1%} |" for rate in rates(world, 2000)))
