from dataclasses import replace

import numpy as np
import pytest
import torch

import zslbench
from zslbench import Task, View, engine
from zslbench.data.demo import tiny_names_dataset
from zslbench.runner import Grid, plan, train
from zslbench.runner.model.model import build
from zslbench_plugins.methods import anchormix, anchormix_anchors, anchormix_pool
from zslbench_plugins.methods.anchormix import AnchorMix, balance
from zslbench_plugins.methods.anchormix_anchors import class_kernel, leave_one_out, regress
from zslbench_plugins.priors.anchor import AnchorPrior


def problem(sizes, n_seen=20, width=32, labelled=10, mixed=False):
    """A task with signed features and `sizes` pool rows per unseen class, and the pool's labels."""
    torch.manual_seed(0)
    classes = torch.arange(n_seen + len(sizes))
    vectors = engine.unit(torch.rand(len(classes), 8))
    centres = 4 * (vectors - vectors.mean(0)) @ torch.randn(8, width)
    y = classes[:n_seen].repeat(labelled)
    hidden = classes.repeat_interleave(torch.tensor([5 if mixed else 0] * n_seen + sizes))
    hidden = hidden[torch.randperm(len(hidden))]
    x, pool = (centres[labels] + 0.7 * torch.randn(len(labels), width) for labels in (y, hidden))
    seen, unseen = classes[:n_seen], classes[n_seen:]
    pooled, none = classes if mixed else unseen, {"known_x": x[:0], "known_y": y[:0]}
    return Task(x, y, vectors, seen, unseen, seen[:1], pool, pooled, **none), hidden


def names_only(task, texts):
    classes = torch.arange(len(texts))
    none = classes[:0]
    known = {"known_x": task.known_x, "known_y": task.known_y - len(task.seen)}
    return Task(task.x[:0], none, texts, none, classes, none, task.pool, classes, **known)


def with_known(task, hidden, counts):
    """The first `counts` rows of each unseen class leave the pool, to be known."""
    known = torch.zeros(len(hidden), dtype=torch.bool)
    for c, count in zip(task.unseen, counts, strict=True):
        known[(hidden == c).nonzero()[:count]] = True
    rows = {"pool": task.pool[~known], "known_x": task.pool[known], "known_y": hidden[known]}
    return replace(task, **rows), hidden[~known]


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


def softmax(logits):
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


@pytest.mark.parametrize("shots", [[0, 0, 0, 0], [3, 0, 1, 0], [3, 1, 1, 1]], ids=str)
@pytest.mark.parametrize("sparse", [False, True], ids=["full", "sparse"])
@pytest.mark.parametrize("kind", ["unseen", "mixed", "names"])
def test_three_rounds_follow_the_equations(kind, sparse, shots):
    """The model of docs/anchormix.md, written out row by row."""
    sizes, sharpness = ([14, 0, 1, 0], 80) if sparse else ([12, 2, 4, 0], 20)
    task, _ = problem(sizes, n_seen=4, width=6, labelled=3, mixed=kind == "mixed")
    known_y = task.unseen.repeat_interleave(torch.tensor(shots))
    task = replace(
        task, known_x=task.pool[: len(known_y)] + 0.5 * task.x[: len(known_y)], known_y=known_y
    )
    settings = {"sharpness": sharpness, "pull": 0.2, "sparsity": 0.9, "smoothing": 0.3}
    settings |= {"epochs": 1, "rounds": 3}
    # The known rows come last, and their weights z are always their labels.
    x = unit(torch.cat([task.pool, task.known_x]).double().numpy())
    n_pool, labels = len(task.pool), np.eye(4)[task.known_y.numpy() - 4]
    n_seen, anchor_share = 0 if kind == "names" else 4, 4 / (4 + min(shots))
    pairs = [(i, j) for i in range(len(x)) for j in range(len(x)) if i != j]
    near = np.argsort(-x @ x.T)[:, 1]
    steps = x - x[near]
    apart = [(i, j) for i, j in pairs if len({i, j, near[i], near[j]}) == 4]
    squares = sum((unit(steps[i]) @ unit(steps[j])) ** 2 for i, j in apart)
    root = min(6, (len(apart) + 1) / squares) ** 0.5

    if n_seen:
        method, rows = prepared(task, pca=0, gamma=0.7, ridge=0.2, doubt=0.6, **settings), x
        labelled = unit(task.x.double().numpy())
        seen = np.array([labelled[task.y == c].mean(0) for c in range(4)])
        roots = unit(np.sqrt(task.class_vectors.double().numpy()))
        directions = unit(roots - roots.mean(0))
        kernel = np.exp(-0.7 * ((directions[:, None] - directions) ** 2).sum(-1) / 2)

        def regress(means, noise):
            anchors = []
            for c in range(8):
                known = np.setdiff1d(np.arange(len(means)), c)
                among = kernel[np.ix_(known, known)] + np.diag(noise[known])
                anchors.append(kernel[c, known] @ np.linalg.solve(among, means[known]))
            return np.array(anchors)

        seen_anchors, first = np.split(regress(seen, np.full(4, 0.2)), 2)
        scatter = (seen - seen_anchors).T @ (seen - seen_anchors)
        metric = np.linalg.inv(np.eye(6) + 0.6 * 6 * scatter / np.trace(scatter))
    else:
        task = names_only(task, engine.unit(task.pool[:4] + 1))
        settings["sharpness"] = sharpness * 2
        method, first = prepared(task, **settings), task.class_vectors.double().numpy()
        scale = engine.logit_scale(task.pool, task.class_vectors)
        assert sparse or scale < 40  # so that it is not always CLIP's
        within = [x[n_pool + i] - x[n_pool:][labels @ y > 0].mean(0) for i, y in enumerate(labels)]
        steps = np.vstack([steps, *(3 * step for step in within)])
        scatter, mean = steps.T @ steps, x[:n_pool].mean(0)
        values, axes = np.linalg.eigh(np.eye(6) + 0.3 * len(steps) * scatter / np.trace(scatter))
        rows = unit(mean / 2 + (x - mean) @ axes / np.sqrt(values) @ axes.T)

    def anchor_term(anchors):
        if not n_seen:
            return anchor_share * 0.6 * sharpness * 2 * scale / 100 * root * x @ anchors.T
        cosines = x @ metric @ anchors.T / np.sqrt(np.diag(anchors @ metric @ anchors.T))
        return 0.05 * sharpness * root * cosines

    def guessed_means(anchors, z):
        if n_seen:
            return 0.45 * anchors
        n = z.sum(0)
        return z.sum(1) @ rows[: len(z)] / n.sum() + 0.45 * (anchors - n @ anchors / n.sum())

    counts_as = np.where(np.arange(len(x)) < n_pool, 1, 3)[:, None]
    has_shots = np.flatnonzero(shots)

    def corrected_term(anchors):
        logits = anchor_term(anchors)
        own = {k: n_pool + np.flatnonzero(labels[:, k]) for k in has_shots}
        usual = {k: logits[own[k]].mean(0) for k in has_shots}
        for k in has_shots:
            origin = np.mean([rows[own[j]].mean(0) for j in has_shots], 0)
            rival = np.log(np.exp(usual[k]).sum()) if all(shots) else max(usual[k][has_shots])
            away, shortfall = rows[own[k]].mean(0) - origin, rival - usual[k][k]
            logits[:, k] += 2 * shortfall * (rows - origin) @ away / (away @ away)
        return logits

    def votes(z):
        ballots = min(1, z.sum() * match_rate(z) / 30) ** 2 * z * (z == z.max(1, keepdims=True))
        return 0 if n_seen else ballots[np.argsort(-rows @ rows.T)[:, :6]].sum(1)

    def match_rate(z):
        matches = sum(z[i] @ z[j] for i, j in pairs)
        return max(1 / 4, matches / sum(z[i].sum() * z[j].sum() for i, j in pairs))

    def fullness(z):
        return ((1 / match_rate(z) - 1) / 4) ** 1.5

    def rows_weight(z, distance):
        typical = z.sum() * match_rate(z)
        return (0.2 if n_seen else 0.55 * 0.2) * typical / (typical + 3) * root / distance

    def beside_seen(logits, centres, bias=0):
        scores = sharpness * x @ np.vstack([unit(seen), centres]).T + bias
        level = scores[range(len(x)), 4 + logits.argmax(1)] - logits.max(1)
        return np.hstack([scores[:, :4], logits + level[:, None]])

    seen_sizes = np.zeros(4)

    def assign(logits, centres, t):
        if kind != "mixed":
            return np.vstack([softmax(logits)[:n_pool], labels])
        bias = sharpness * 0.1 * (1 - t) * (np.arange(8) >= 4)
        if t:
            sizes = np.concatenate([seen_sizes, z[:n_pool].sum(0)])
            bias += t * np.log(sizes + 0.3 * sizes.mean())
        weights = softmax(beside_seen(logits, centres, bias))[:n_pool]
        seen_sizes[:] = weights[:, :4].sum(0)
        return np.vstack([weights[:, 4:], labels])

    def classes(z, t):
        n, sums, anchors = z.sum(0), z.T @ rows, first
        if n_seen:
            noise = 0.2 * np.concatenate([np.ones(4), 1 + 400 / n])
            moved = regress(np.vstack([seen, sums / n[:, None]]), noise)[4:]
            anchors = unit(first + fullness(z) * (moved - first))
        guesses = guessed_means(anchors, z)
        centres = unit(anchors + (0.2 * t * n / (n + 3))[:, None] * unit(sums))
        return corrected_term(anchors) + offsets, (counts_as * z).T @ rows + 4 * guesses, centres

    def size_term(z, n):
        return 0.9 * (1 - fullness(z)) * np.log(n + 1 + 0.3 * fullness(z) * z.sum() / 4)

    def log_sizes(z):
        return np.log(4 * z.sum(0) / z.sum() + 0.01)

    z, offsets = assign(corrected_term(first), unit(first), 0), np.zeros(4)
    wanted, rate = 0.4 * log_sizes(z), fullness(z)
    for _ in range(4):
        offsets += rate * (wanted - log_sizes(z))
        z = assign(corrected_term(first) + offsets, unit(first), 0)
    for t in (1 / 3, 2 / 3, 1):
        anchored, totals, centres = classes(z, t)
        cosines = (unit(totals - z[:, :, None] * rows[:, None]) * rows[:, None]).sum(2)
        distance = 1 - np.average(cosines[:n_pool], weights=z[:n_pool])
        pull = rows_weight(z, distance)
        of_pool = pull * cosines + size_term(z, z.sum(0) - z) + votes(z)
        logits = anchored + t**0.5 * of_pool
        z = (z + assign(logits, centres, t)) / 2
    anchored, totals, centres = classes(z, 1)
    pull = rows_weight(z, distance)
    named = np.vstack([softmax(anchor_term(first))[:n_pool], labels])
    coverage = 0 if n_seen else named.max(0).mean()
    of_pool, pool = pull * rows @ unit(totals).T + size_term(z, z.sum(0)), rows[:n_pool]
    if not n_seen:
        of_pool += rows @ np.linalg.solve(pool.T @ pool + np.eye(6), pool.T @ votes(z)[:n_pool])
    scores = (anchored + (1 - coverage**2 * (1 - fullness(z))) * of_pool) / 3
    if sparse and kind != "mixed" and not any(shots):
        assert fullness(z) < 0.7  # or the size term would be within the tolerance

    assert method.train_epoch(0, None)["distance"] == pytest.approx(distance, abs=1e-4)
    n = z[:n_pool].sum(0)
    assert method.sizes[-4:].numpy() == pytest.approx(n, abs=1e-3)
    found = method.score(method.embed(task.pool), task.classes).numpy()
    expected = beside_seen(scores, centres) if n_seen else scores
    assert found == pytest.approx(expected[:n_pool], abs=1e-3)
    presence = n**2 / (n**2 + max(0.5, z.sum() * match_rate(z) / 10) ** 2)
    assert method.estimate_presence()[-4:].numpy() == pytest.approx(presence, abs=1e-3)


def test_rounds_give_the_same_model_however_epochs_group_them():
    task, _ = problem([12, 2, 4, 0], n_seen=4, width=6, labelled=3)
    together, apart = fitted(task, epochs=1, rounds=4), fitted(task, epochs=2, rounds=2)
    torch.testing.assert_close(together.state_dict(), apart.state_dict())


def test_a_given_prior_replaces_the_size_term_in_the_rounds():
    task, _ = problem([12, 2, 4, 0], n_seen=4, width=6, labelled=3)
    prior = torch.tensor([0.7, 0.1, 0.1, 0.1])
    assert fitted(task, prior, sparsity=0).centres.equal(fitted(task, prior, sparsity=9).centres)


def test_with_many_classes_anchors_come_from_the_least_noisy_means(monkeypatch):
    torch.manual_seed(0)
    vectors, means = torch.rand(6, 4), torch.randn(6, 3)
    noise, order = torch.tensor([0.1, 9, 0.2, 0.1, 8, 0.3]), [0, 2, 3, 5, 1, 4]
    expected = regress(vectors[order], 0.5, noise[order[:4]], means[order[:4]])
    monkeypatch.setattr(anchormix_anchors, "SUPPORT_CLASSES", 4)
    torch.testing.assert_close(regress(vectors, 0.5, noise, means)[order], expected)


def test_keeping_each_rows_highest_weights_alone_changes_little(monkeypatch):
    task, _ = problem([10] * 20 + [0] * 10)
    whole = fitted(task).sizes
    monkeypatch.setattr(anchormix_pool, "KEPT_CLASSES", 12)
    torch.testing.assert_close(fitted(task).sizes, whole, rtol=0, atol=0.3)


@pytest.mark.parametrize("copies", [1, 3])
def test_the_dimension_is_that_of_the_rows_and_copies_do_not_change_it(copies):
    torch.manual_seed(0)
    rows = engine.unit(torch.nn.functional.pad(torch.randn(1000, 20), (0, 100)))
    assert anchormix_pool.Steps(rows.repeat(copies, 1)).dimension() == pytest.approx(20, rel=0.1)


def test_it_finds_the_few_classes_of_a_small_pool():
    task, hidden = problem([20, 12] + [0] * 48, n_seen=16)
    method = fitted(task)
    assert accuracy(method, hidden) == 1 > accuracy(prepared(task), hidden)
    assert (method.estimate_presence() > 0.5).nonzero().flatten().tolist() == [0, 1]


def test_small_pools_share_one_embedding_of_the_labelled_rows():
    task, _ = problem([30, 30])
    pools = (task.pool[:5], task.pool[5:10], task.pool)
    methods = [build(AnchorMix, task.with_pool(pool), AnchorMix.resolve()) for pool in pools]
    for method in methods:
        method.prepare()
    assert methods[0].projection is methods[1].projection is not methods[2].projection


def test_a_setting_that_names_leave_idle_is_named(caplog):
    task, _ = problem([3, 3])
    prepared(names_only(task, engine.unit(task.pool[:2])), gamma=7)
    assert caplog.messages == ["anchormix's setting gamma has no effect without seen classes."]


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


@pytest.mark.parametrize("kind", ["attributes", "names"])
def test_known_rows_set_right_two_classes_whose_vectors_are_swapped(kind):
    task, hidden = problem([40] * 6)
    task, hidden = with_known(task, hidden, [4, 4, 0, 0, 0, 0])
    task = replace(task, class_vectors=task.class_vectors[[*range(20), 21, 20, *range(22, 26)]])
    if kind == "names":
        hidden = hidden - 20
        means = engine.class_means(task.pool, hidden, 6)
        task = names_only(task, engine.unit(means[[1, 0, 2, 3, 4, 5]]))
    unaided = replace(task, known_x=task.known_x[:0], known_y=task.known_y[:0])
    assert accuracy(fitted(unaided), hidden) < 0.7
    assert accuracy(fitted(task), hidden) > 0.95


@pytest.mark.parametrize("count", [1, 5, 40])
def test_with_attributes_labels_of_half_the_classes_cost_the_others_little(count):
    task, hidden = problem([40] * 12, n_seen=8)
    helped, rest = with_known(task, hidden, [count] * 6 + [0] * 6)

    def of_others(task, labels):
        method, others = fitted(task), labels >= 14
        chosen = method.score(method.embed(task.pool[others]), task.unseen).argmax(1)
        return (task.unseen[chosen] == labels[others]).float().mean()

    assert of_others(helped, rest) > of_others(task, hidden) - 0.02


def test_in_a_large_pool_every_row_votes_for_the_nearest_in_its_cell(monkeypatch):
    task, hidden = with_known(*problem([30, 30]), [2, 1])
    task = names_only(task, engine.unit(engine.class_means(task.pool, hidden - 20, 2)))
    monkeypatch.setattr(anchormix_pool, "CELL_ROWS", 25)
    monkeypatch.setattr(anchormix, "CHUNK_ROWS", 10)
    method = fitted(task)
    classes = method._voters.classes
    neighbours = torch.cat([chunk.neighbours for chunk in method._chunks])
    assert classes.equal(torch.cat([task.known_y, hidden - 20]))
    assert neighbours[:, 0].tolist() == list(range(3, 60))
    assert (classes[neighbours] == classes[3:, None]).float().mean() > 0.9


def test_cells_keep_like_rows_together_and_have_equal_sizes(monkeypatch):
    monkeypatch.setattr(anchormix_pool, "CELL_ROWS", 30)
    labels = torch.arange(100) % 4
    cells = anchormix_pool.cells(torch.eye(4)[labels])
    assert sorted(labels[cell].tolist() for cell in cells) == [[c] * 25 for c in range(4)]
    assert [len(cell) for cell in anchormix_pool.cells(torch.ones(100, 4))] == [25] * 4


def test_a_model_from_before_the_votes_scores_as_it_did():
    task, _ = problem([9, 9])
    task = names_only(task, engine.unit(task.pool[:2]))
    method, loaded = fitted(task), build(AnchorMix, task, AnchorMix.resolve())
    state = method.state_dict()
    loaded.load_state_dict({key: state[key] for key in state if "centring" not in key})
    x, whitening = method.embed(task.pool), method.whitening
    rows = x - ((x - whitening.mean) @ whitening.axes.T * whitening.cuts) @ whitening.axes
    expected = x @ method.anchor_weights.T + engine.unit(rows) @ method.row_weights.T + method.bias
    torch.testing.assert_close(loaded.score(x, task.classes), expected / 3)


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
        names_only(problem([1])[0], torch.eye(3, 32)),
        names_only(problem([4])[0], torch.eye(1, 32)),
        names_only(replace(problem([4])[0], pool=torch.ones(6, 32)), torch.eye(3, 32)),
        names_only(with_known(*problem([3, 2]), [3, 1])[0], torch.eye(3, 32)),
    ],
    ids=[
        *("one row", "one labelled row", "one feature", "wide", "equal vectors", "equal rows"),
        *("names and one row", "one name", "names and equal rows"),
        "all rows known but one",
    ],
)
def test_degenerate_tasks_give_finite_scores(task):
    method = fitted(task)
    assert method.score(method.embed(task.pool), task.classes).isfinite().all()
    assert method.estimate_prior().sum() == pytest.approx(1)


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("given", [False, True])
def test_an_epoch_reads_no_value_and_stays_on_its_device(given, mixed):
    method = prepared(problem([5, 5], mixed=mixed)[0], "meta", rounds=1)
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
    scores = train(
        *plan(Grid(method="anchormix", prior=prior, pool=pool, calibrate=False))
    ).record.last
    assert scores.t1 > (60 if prior == "uniform" else 90)
    assert prior == "uniform" or scores.pb < 1


def test_the_anchor_prior_is_the_mixtures_estimate_and_a_resumed_run_reuses_it():
    task, _ = problem([60, 10, 30])
    first, resumed = AnchorPrior(None), AnchorPrior(None)
    shares = first.estimate(View(prepared(task), None))
    torch.testing.assert_close(shares, fitted(task).estimate_prior())
    resumed.load_state_dict(first.state_dict())
    assert resumed.estimate(None).equal(shares)


@pytest.mark.parametrize(("method", "prior"), [("anchormix", "none"), ("otter", "anchor")])
def test_it_and_its_prior_serve_class_names_alone(method, prior):
    grid = Grid(method=method, prior=prior, dataset=(tiny_names_dataset(),))
    record = train(*plan(grid)).record
    assert record.last.pb < 3
    if method == "anchormix":
        assert record.last.acc > 95 and min(record.classes.present) > 0.5


def test_accuracy_on_an_uneven_mixed_pool_of_cub(real_data):
    task = {"dataset": real_data / "CUB", "split": "val", "skew": 10, "pool": "mixed"}
    grid = Grid(method="anchormix", preset="paper", **task)
    assert train(*plan(grid)).record.last.h > 70


def test_rare_birds_beside_common_ones_are_mostly_right_and_less_confident(real_data):
    folder = real_data / "vlm" / "cub-unseen-siglip"
    x, y, texts = (torch.load(folder / f"{name}.pt") for name in ("test_f", "test_l", "texts"))
    rank_in_class = torch.arange(len(y)) - torch.searchsorted(y, y)  # the rows are sorted by class
    kept = (y < 10) | (rank_in_class < 2)
    x, y = x[kept].float().numpy(), y[kept].numpy()
    data, rare = zslbench.from_arrays(x, y, texts, names_only=True), y >= 10
    ours, plain = (zslbench.fit(data, name).predict(x, top=1) for name in ("anchormix", "nearest"))
    right = ours.zsl.astype(int) == y
    assert right.mean() > (plain.zsl.astype(int) == y).mean()
    assert right[rare].mean() > 0.65
    assert ours.confidence[rare].mean() < plain.confidence[rare].mean()
    assert ours.confidence[rare].mean() == pytest.approx(right[rare].mean(), abs=0.1)
