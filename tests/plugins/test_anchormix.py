from dataclasses import replace

import numpy as np
import pytest
import torch

from zslbench import InputError, Task, View, engine
from zslbench.data.demo import tiny_names_dataset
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
    task = Task(**{k: v.to(device) for k, v in vars(task).items() if torch.is_tensor(v)})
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


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


@pytest.mark.parametrize("mixed", [False, True])
def test_three_rounds_follow_the_equations(mixed):
    task, _ = problem([7, 2, 4], n_seen=4, width=6, labelled=3, mixed=mixed)
    settings = {"sharpness": 3, "gamma": 0.7, "ridge": 0.2, "pull": 1.5, "smoothing": 0.3}
    method = prepared(task, pca=0, epochs=1, rounds=3, **settings)
    x, pool, y = unit(task.x.double().numpy()), unit(task.pool.double().numpy()), task.y.numpy()

    roots = unit(np.sqrt(task.class_vectors.double().numpy()))
    directions = unit(roots - roots.mean(0))
    kernel = np.exp(-0.7 * ((directions[:, None] - directions) ** 2).sum(-1) / 2)

    def regress(c, known, means, noise):
        among = kernel[np.ix_(known, known)] + np.diag(noise[known])
        return kernel[c, known] @ np.linalg.inv(among) @ means[known]

    seen = np.array([x[y == c].mean(0) for c in range(4)])
    starts = [regress(c, [0, 1, 2, 3], seen, np.full(4, 0.2)) for c in (4, 5, 6)]
    centres, classes = unit(np.vstack([seen, starts])), task.pool_classes.numpy()
    sizes = np.ones(len(classes))
    for t in (1 / 3, 2 / 3, 1):
        cosines = pool @ centres[classes].T + 0.1 * (1 - t) * (classes >= 4)
        weights = np.exp(3 * cosines) * (sizes + 0.3 * sizes.mean()) ** t
        weights /= weights.sum(1, keepdims=True)
        sizes = weights.sum(0)
        n = sizes[-3:]
        means = np.vstack([seen, weights[:, -3:].T @ pool / n[:, None]])
        noise = 0.2 * np.concatenate([np.ones(4), 1 + 5 / n])
        for c, rows in zip((4, 5, 6), n, strict=True):
            anchor = regress(c, np.delete(np.arange(7), c), means, noise)
            centres[c] = unit(unit(anchor) + 1.5 * t * rows / (rows + 3) * unit(means[c]))
    distance = 1 - (weights[:, -3:] * (pool @ centres[4:].T)).sum() / n.sum()

    assert method.train_epoch(0, None)["distance"] == pytest.approx(distance, abs=1e-4)
    assert method.estimate_prior().numpy() == pytest.approx(sizes / len(pool), abs=1e-4)
    scores = method.score(method.embed(task.pool), task.classes)
    assert scores.numpy() == pytest.approx(3 * pool @ centres.T, abs=1e-3)


def test_seeded_epochs_keep_their_losses():
    method = prepared(problem([30, 10, 20])[0])
    losses = [method.train_epoch(epoch, None)["distance"].item() for epoch in range(3)]
    assert losses == pytest.approx([0.11009, 0.10047, 0.09568], rel=1e-3)


@pytest.mark.parametrize(("classes", "advice"), [(200, "Lower pca"), (32_000, "32,000 classes")])
def test_its_advice_on_memory_names_the_larger_cause(classes, advice):
    assert advice in AnchorMix.memory_advice(AnchorMix.resolve(), 100_000, classes)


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


def test_the_anchor_prior_is_refused_without_seen_classes():
    with pytest.raises(InputError, match="anchor learns from seen classes"):
        plan(Grid(method="otter", prior="anchor", dataset=(tiny_names_dataset(),)))


def test_accuracy_on_an_uneven_mixed_pool_of_cub(real_data):
    task = {"dataset": real_data / "CUB", "split": "val", "skew": 10, "pool": "mixed"}
    # Only these constants were chosen on such pools; `fast` was tuned on an even one.
    grid = Grid(method="anchormix", preset="paper", **task)
    assert train(*plan(grid)).record.last.h > 70
