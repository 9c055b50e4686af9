import pytest
import torch

from zslbench import InputError, Method, Task
from zslbench.runner.diagnostics import DIAGNOSTICS, Trained, are_recorded, check_diagnostics


class Perfect(Method):
    """Class c lies along axis c, and the generator knows it."""

    name = "perfect"

    def train_epoch(self, epoch, prior):
        pass

    def score(self, x, classes):
        return x[:, classes]

    def synthesize(self, labels):
        return torch.eye(4)[labels] + 0.01 * torch.randn(len(labels), 4)


class Plain(Perfect):
    synthesize = Method.synthesize


def diagnosed(name, counts, prior=None, kind=Perfect, answers=(0, 1, 2, 3)):
    """`answers` has the answer for the rows of each class."""
    torch.manual_seed(0)
    seen, unseen = torch.arange(4).split([1, 3])
    known = {"known_x": torch.ones(0, 4), "known_y": seen[:0]}
    task = Task(torch.ones(1, 4), seen, torch.eye(4), seen, unseen, seen, None, unseen, **known)
    y = torch.arange(4).repeat_interleave(torch.tensor(counts))
    x, chosen = Perfect(task, None).synthesize(y), torch.tensor(answers)[y].numpy()
    shares = prior and torch.tensor(prior)
    return DIAGNOSTICS[name](Trained(kind(task, None), x, y, shares, chosen.clip(1), chosen))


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
    found = diagnosed("tsne", [5, 40, 5, 5], kind=Plain)
    points, classes = torch.tensor(found["points"]), torch.tensor(found["classes"])
    assert classes.bincount().tolist() == [5, 30, 5, 5] and points.shape == (45, 2)
    nearest = torch.cdist(points, points).fill_diagonal_(torch.inf).argmin(1)
    assert (classes[nearest] == classes).float().mean() > 0.8


def test_tsne_shows_generated_beside_real_rows_of_the_most_confused_classes(monkeypatch):
    class Misled(Perfect):
        def synthesize(self, labels):
            return super().synthesize(labels.where(labels != 3, 1))

    monkeypatch.setattr("zslbench.runner.diagnostics.TSNE_CLASSES", 2)
    found = diagnosed("tsne", [5, 20, 20, 20], kind=Misled, answers=(0, 1, 2, 1))
    points, classes = torch.tensor(found["points"]), torch.tensor(found["classes"])
    assert found["generated"] == 60 and set(found["classes"]) == {1, 3}
    nearest_real = torch.cdist(points[-60:], points[:-60]).argmin(1)
    assert (classes[nearest_real] == 1).all()


def test_tsne_copes_with_rows_that_are_all_alike():
    collapsed = type("Collapsed", (Plain,), {"embed": lambda self, x: 0 * x[:, :1]})
    assert torch.tensor(diagnosed("tsne", [0, 5, 5, 0], kind=collapsed)["points"]).isfinite().all()


def test_a_tsne_without_generated_rows_is_made_again():
    assert not are_recorded(["tsne"], {"tsne": {"classes": [0], "points": [[1, 2, 3]]}})
    assert are_recorded(["tsne"], {"tsne": diagnosed("tsne", [0, 1, 0, 0])})


def test_confusion_counts_each_class_by_its_answers():
    assert diagnosed("confusion", [2, 3, 4, 0], answers=(1, 0, 2, 3)) == {
        "zsl": [(1, 1, 3), (2, 2, 4)],
        "gzsl": [(0, 1, 2), (1, 0, 3), (2, 2, 4)],
    }


def test_a_diagnostic_that_cannot_work_is_refused(toy):
    with pytest.raises(InputError, match="Did you mean 'tsne'"):
        check_diagnostics(["t-sne"], toy)
    with pytest.raises(InputError, match="ape needs a generator"):
        check_diagnostics(["ape"], Plain)
