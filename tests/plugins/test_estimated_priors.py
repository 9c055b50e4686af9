"""uniform, gt, cpe and bbse on cases worked out by hand."""

import pytest
import torch

from zslbench import ClassName, Method, Task, View, engine
from zslbench_plugins.priors.bbse import BlackBoxShift, solve_shift
from zslbench_plugins.priors.cpe import ClusterPrior
from zslbench_plugins.priors.gt import GroundTruth
from zslbench_plugins.priors.uniform import Uniform


class Nearest(Method):
    """Its settings are the classes' centres."""

    def train_epoch(self, epoch, prior):
        pass

    def score(self, x, classes):
        return -torch.cdist(x, self.settings[classes])


class Generating(Nearest):
    def synthesize(self, labels):
        return self.settings[labels]


def view(method, centres, pool):
    classes, none = torch.arange(len(centres)), torch.arange(0)
    centres, pool = (torch.tensor(rows).float().reshape(len(rows), -1) for rows in (centres, pool))
    known = {"known_x": pool[:0], "known_y": none}
    task = Task(pool[:0], none, centres, none, classes, none, pool, classes, **known)
    return View(method(task, centres), torch.ones(len(classes)) / len(classes))


def test_uniform_and_true_shares():
    assert Uniform(None).initial([ClassName("1", "a")] * 4) == [0.25] * 4
    assert GroundTruth(None).from_counts([6, 0, 2]) == [0.75, 0, 0.25]


def test_cpe_counts_clusters_not_predictions():
    # The classifier gives 3 to the second class, whose centre is then 7: k-means takes it back.
    shares = ClusterPrior(None).estimate(view(Nearest, [0, 5], [0, 1, 2, 3, 11]))
    assert shares.tolist() == pytest.approx([0.8, 0.2])


def test_cpe_starts_an_unpredicted_class_at_its_synthetic_rows():
    # All rows go to the first class, whose centre is then 1. The second starts at 9 and takes 6.
    shares = ClusterPrior(None).estimate(view(Generating, [5, 9, 50], [-1, -1, 0, 6]))
    assert shares.tolist() == pytest.approx([0.75, 0.25, 0])


def test_cpe_without_a_generator_starts_it_at_its_likeliest_row():
    shares = ClusterPrior(None).estimate(view(Nearest, [5, 9], [-1, -1, 0, 6]))
    assert shares.tolist() == pytest.approx([0.75, 0.25])


def test_cpes_likeliest_row_is_by_probability_not_by_score():
    # The third row scores highest for the second class, but the last is nearly a tie.
    pool = [[0, 0], [0, 0], [1.5, 0], [1.9, 10]]
    shares = ClusterPrior(None).estimate(view(Nearest, [[0, 0], [4, 0]], pool))
    assert shares.tolist() == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [([0.7, 0.3], [0.8, 0.2]), ([0.9, 0.1], [1, 0]), ([0, 0], [0.5, 0.5])],
)
def test_bbse_inverts_the_confusion_and_clips_negative_shares(predicted, expected):
    # The first class is right 8 times in 10 and the second 7: 0.8 · 0.8 + 0.2 · 0.3 = 0.7.
    confusion = torch.tensor([[0.4, 0.15], [0.1, 0.35]])
    shares = solve_shift(confusion, torch.tensor(predicted).float(), ridge=0)
    assert shares.tolist() == pytest.approx(expected, abs=1e-5)


def test_bbse_follows_its_equations_where_the_classifier_errs():
    # Synthetic rows of class 0 lie on class 1 a quarter of the time, and the reverse never.
    class Erring(Nearest):
        def synthesize(self, labels):
            return self.settings[labels.where(torch.arange(len(labels)) % 4 > 0, 1)]

    centres = [[3, 0], [0, 3]]
    prior = BlackBoxShift(BlackBoxShift.resolve("fast", None, {"n_bbse": 20, "bbse_lr": 0.1}))
    torch.manual_seed(0)
    shares = prior.estimate(view(Erring, centres, [centres[0]] * 3 + [centres[1]] * 7))
    c, q = torch.tensor([[15, 0], [5, 20]]) / 40, torch.tensor([0.3, 0.7])
    w = (c.T @ c + torch.eye(2) / 10).inverse() @ c.T @ q
    torch.testing.assert_close(shares, w / w.sum())


@pytest.mark.parametrize("soft", [False, True])
def test_bbse_recovers_the_shares_of_separate_classes(soft):
    torch.manual_seed(0)
    centres = (3 * torch.eye(3)).tolist()
    pool = [centres[0]] * 600 + [centres[1]] * 300 + [centres[2]] * 100
    prior = BlackBoxShift(BlackBoxShift.resolve("fast", None, {"soft": soft, "bbse_lr": 0.3}))
    shares = prior.estimate(view(Generating, centres, pool))
    assert shares.tolist() == pytest.approx([0.6, 0.3, 0.1], abs=0.01)


@pytest.mark.parametrize(("soft", "expected"), [(True, [0.8, 0.2]), (False, [1, 0])])
def test_soft_bbse_sums_probabilities_where_the_hard_one_counts(soft, expected, monkeypatch):
    # This classifier reads a row as its class probabilities.
    monkeypatch.setattr(engine.Softmax, "fit", lambda *args, **options: ())
    monkeypatch.setattr(engine.Softmax, "__call__", lambda self, x: x.log())
    prior = BlackBoxShift(BlackBoxShift.resolve(overrides={"soft": soft, "n_bbse": 5000}))
    shares = prior.estimate(view(Generating, [[0.8, 0.2], [0.3, 0.7]], [[0.7, 0.3]] * 10_000))
    assert shares.tolist() == pytest.approx(expected, abs=1e-3)
