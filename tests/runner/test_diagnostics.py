import pytest
import torch

from zslbench import InputError, Method, Task
from zslbench.runner.diagnostics import DIAGNOSTICS, check_diagnostics


class Perfect(Method):
    """Class c lies along axis c, and the generator knows it."""

    name = "perfect"

    def train_epoch(self, epoch, prior):
        pass

    def score(self, x, classes):
        return x[:, classes]

    def synthesize(self, labels):
        return torch.eye(4)[labels] + 0.01 * torch.randn(len(labels), 4)


def diagnosed(name, counts, prior=None):
    torch.manual_seed(0)
    seen, unseen = torch.arange(4).split([1, 3])
    known = {"known_x": torch.ones(0, 4), "known_y": seen[:0]}
    task = Task(torch.ones(1, 4), seen, torch.eye(4), seen, unseen, seen, None, unseen, **known)
    method, y = Perfect(task, None), torch.arange(4).repeat_interleave(torch.tensor(counts))
    return DIAGNOSTICS[name](method, method.synthesize(y), y, prior and torch.tensor(prior))


@pytest.mark.parametrize(
    ("prior", "expected"),
    [([0.6, 0.3, 0.1], [0, 0, 0]), ([0.2, 0.3, 0.5], [2, 0, 0.8]), (None, [0.8, 0.1, 0.7])],
)
def test_ape_of_separate_classes_is_the_relative_error_of_their_shares(prior, expected):
    # |1 − π*_c / π_c|, with π* = (0.6, 0.3, 0.1). The seen class is not in the pool.
    of_seen, *errors = diagnosed("ape", [50, 120, 60, 20], prior)
    assert of_seen is None
    assert errors == pytest.approx(expected, abs=0.02)


def test_ape_copes_with_classes_of_one_row_and_of_none():
    errors = diagnosed("ape", [0, 9, 1, 0])
    assert [error is None for error in errors] == [True, False, False, True]
    assert diagnosed("ape", [3, 0, 0, 0]) == [None] * 4


def test_tsne_keeps_some_rows_of_each_class_and_its_neighbours():
    found = diagnosed("tsne", [5, 40, 5, 5])
    points, classes = torch.tensor(found["points"]), torch.tensor(found["classes"])
    assert classes.bincount().tolist() == [5, 30, 5, 5] and points.shape == (45, 3)
    nearest = torch.cdist(points, points).fill_diagonal_(torch.inf).argmin(1)
    assert (classes[nearest] == classes).float().mean() > 0.8


def test_a_diagnostic_that_cannot_work_is_refused(toy):
    with pytest.raises(InputError, match="Did you mean 'tsne'"):
        check_diagnostics(["t-sne"], toy)
    no_generator = type("Plain", (Perfect,), {"synthesize": Method.synthesize})
    with pytest.raises(InputError, match="ape needs a generator"):
        check_diagnostics(["ape"], no_generator)
