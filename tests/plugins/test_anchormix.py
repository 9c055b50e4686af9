from dataclasses import replace

import pytest
import torch

from zslbench import Task, View, engine
from zslbench.runner import Grid, plan, train
from zslbench.runner.training.model import build
from zslbench_plugins.methods import anchormix
from zslbench_plugins.methods.anchormix import AnchorMix, balance, class_kernel, leave_one_out
from zslbench_plugins.priors.anchor import AnchorPrior


def problem(sizes, n_seen=20, width=32, labelled=10, mixed=False):
    """A task with signed features and `sizes` pool rows per unseen class, and the pool's labels."""
    torch.manual_seed(0)
    classes = torch.arange(n_seen + len(sizes))
    vectors = engine.unit(torch.rand(len(classes), 8))
    centres = 4 * (vectors - vectors.mean(0)) @ torch.randn(8, width)
    y = classes[:n_seen].repeat(labelled)
    hidden = classes.repeat_interleave(torch.tensor([5 * mixed] * n_seen + sizes))
    hidden = hidden[torch.randperm(len(hidden))]
    x, pool = (centres[labels] + 0.7 * torch.randn(len(labels), width) for labels in (y, hidden))
    seen, unseen = classes[:n_seen], classes[n_seen:]
    return Task(x, y, vectors, seen, unseen, seen[:1], pool, classes if mixed else unseen), hidden


def prepared(task, device="cpu", **settings):
    task = Task(**{name: tensor.to(device) for name, tensor in vars(task).items()})
    method = build(AnchorMix, task, AnchorMix.resolve(overrides=settings))
    method.prepare()
    return method


def fitted(task, prior=None, **options):
    method = prepared(task, **options)
    for epoch in range(method.settings.epochs):
        method.train_epoch(epoch, prior)
    return method


def accuracy(method, hidden):
    classes = method.task.pool_classes
    right = classes[method.score(method.embed(method.task.pool), classes).argmax(1)] == hidden
    return torch.stack([right[hidden == c].float().mean() for c in hidden.unique()]).mean()


def test_one_inverse_gives_every_leave_one_out_regression():
    torch.manual_seed(0)
    kernel = class_kernel(torch.rand(6, 4).double(), 0.5)
    noise, means = torch.rand(6).double() + 0.1, torch.randn(6, 3).double()
    for c, found in enumerate(leave_one_out(kernel, noise, means)):
        rest = torch.arange(6) != c
        weights = torch.linalg.solve((kernel + noise.diag())[rest][:, rest], kernel[rest, c])
        torch.testing.assert_close(found, weights @ means[rest])


def test_balancing_by_hand():
    # Tripling the first class turns odds of 3:1 and 1:3 into 9:1 and 1:1, which average 0.7.
    found = balance(torch.tensor([[3.0, 1], [1, 3]]).log(), torch.tensor([0.7, 0.3]))
    torch.testing.assert_close(found, torch.tensor([[0.9, 0.1], [0.5, 0.5]]))


def test_balancing_obeys_a_prior_that_contradicts_every_row():
    found = balance(torch.tensor([[1000.0, 0, -1000]] * 4), torch.tensor([0, 0.25, 0.75]))
    assert found.mean(0).tolist() == pytest.approx([0, 0.25, 0.75])


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("sizes", [[20] * 30, [3000, 90, 200, 400, 120], [60, 0, 30, 0]])
def test_it_finds_the_classes_and_their_shares_with_no_prior(sizes, mixed):
    task, hidden = problem(sizes, mixed=mixed)
    method = fitted(task)
    shares = hidden.bincount(minlength=len(task.classes))[task.pool_classes] / len(hidden)
    assert accuracy(method, hidden) > 0.9
    assert (method.estimate_prior() - shares).abs().sum() < 0.1


def test_the_pool_improves_on_the_inductive_start():
    task, hidden = problem([40] * 8, n_seen=6)
    assert accuracy(fitted(task), hidden) > accuracy(prepared(task), hidden) + 0.05


def test_a_given_prior_sets_the_class_sizes():
    # The prior is far from the truth and the classes are far apart, so balancing stops a bit short.
    shares = fitted(problem([30] * 4)[0], torch.tensor([0.5, 0.3, 0.2, 0])).estimate_prior()
    assert shares.tolist() == pytest.approx([0.5, 0.3, 0.2, 0], abs=0.06)


@pytest.mark.parametrize("prior", [None, torch.tensor([0.6, 0.3, 0.1])])
def test_chunks_of_a_shuffled_pool_give_the_whole_pools_centres(prior, monkeypatch):
    task, _ = problem([1800, 900, 300])
    whole = fitted(task, prior).centres
    monkeypatch.setattr(anchormix, "CHUNK_ROWS", 1000)
    tolerance = 1e-4 if prior is None else 0.02
    torch.testing.assert_close(fitted(task, prior).centres, whole, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    "task",
    [
        problem([1])[0],
        problem([3, 3], n_seen=1, labelled=1)[0],
        problem([3, 3], width=1)[0],
        problem([2, 2], n_seen=2, labelled=2, width=600)[0],
        replace(problem([3, 3])[0], class_vectors=engine.unit(torch.ones(22, 8))),
        replace(problem([3, 3])[0], x=torch.ones(200, 32), pool=torch.ones(6, 32)),
    ],
    ids=["one row", "one labelled row", "one feature", "wide", "equal vectors", "equal rows"],
)
def test_degenerate_tasks_give_finite_scores(task):
    method = fitted(task)
    assert method.score(method.embed(task.pool), task.classes).isfinite().all()
    assert method.estimate_prior().sum() == pytest.approx(1)


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("given", [False, True])
def test_an_epoch_reads_no_value_and_stays_on_its_device(given, mixed):
    method = prepared(problem([5, 5], mixed=mixed)[0], "meta")
    prior = torch.ones(len(method.task.pool_classes), device="meta") if given else None
    assert method.train_epoch(0, prior)["distance"].is_meta


@pytest.mark.cuda
def test_cuda_agrees_with_the_cpu():
    task, _ = problem([60, 10, 30])
    cpu, cuda = (
        method.score(method.embed(method.task.pool), method.task.classes).cpu()
        for method in (fitted(task), fitted(task, device="cuda"))
    )
    torch.testing.assert_close(cuda, cpu, rtol=0, atol=0.05)


@pytest.mark.parametrize("pool", ["unseen", "mixed"])
@pytest.mark.parametrize("prior", ["none", "uniform", "gt", "cpe", "em", "anchor"])
def test_every_prior_serves_it(prior, pool):
    scores = train(*plan(Grid(method="anchormix", prior=prior, pool=pool))).record.last
    assert scores.t1 > (60 if prior == "uniform" else 90)
    assert prior == "uniform" or scores.pb < 1


def test_the_anchor_prior_is_the_mixtures_estimate_and_a_resumed_run_reuses_it():
    task, _ = problem([60, 10, 30])
    first, resumed = AnchorPrior(None), AnchorPrior(None)
    shares = first.estimate(View(prepared(task), None))
    torch.testing.assert_close(shares, fitted(task).estimate_prior())
    resumed.load_state_dict(first.state_dict())
    assert resumed.estimate(None).equal(shares)


def test_accuracy_on_an_uneven_mixed_pool_of_cub(real_data):
    grid = Grid(method="anchormix", dataset=real_data / "CUB", split="val", skew=10, pool="mixed")
    assert train(*plan(grid)).record.last.h > 70
