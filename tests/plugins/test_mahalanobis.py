from dataclasses import replace
from itertools import permutations

import pytest
import torch

from zslbench import Task, engine
from zslbench.runner import Grid, plan, train
from zslbench.runner.model.model import build
from zslbench_plugins.methods import mahalanobis
from zslbench_plugins.methods.mahalanobis import Mahalanobis
from zslbench_plugins.methods.mahalanobis_metrics import BatchMetric, RunningMetric

SMALL = {"hidden": 32, "latent_dim": 8, "proj_dim": 8, "pca": 0, "epochs": 2}
SWITCHES = [
    {},
    {"variant": "repaired"},
    {"variant": "literal"},
    {"variant": "literal", "metric": "euclidean"},
    {"metric": "euclidean"},
    {"branches": "A"},
    {"fusion": "concat"},
]


def make(settings, rows=64, width=12, attributes=5, device="cpu"):
    torch.manual_seed(0)
    with torch.device(device):
        seen, unseen = torch.arange(24).split([20, 4])
        vectors = torch.nn.functional.normalize(torch.rand(24, attributes))
        x, y = torch.rand(rows, width), torch.arange(rows) % 20
    task = Task(x, y, vectors, seen, unseen, seen[:4], None, unseen, known_x=x[:0], known_y=y[:0])
    method = build(
        Mahalanobis, task, Mahalanobis.resolve("paper", overrides={"min_steps": 1} | settings)
    )
    method.prepare()
    return method


def test_the_printed_loss_cannot_tell_good_branches_from_bad_ones():
    torch.manual_seed(0)
    y = torch.randn(32, 900)
    matched, unrelated = y + 0.3 * torch.randn_like(y), 5 + 3 * torch.randn_like(y)
    for x in (matched, unrelated):
        losses = BatchMetric(900, euclidean=False).losses(x, y)
        # 2N points whitened by their own covariance are a regular simplex: d² = 2(2N − 1).
        assert [losses["d2_min"], losses["d2_max"]] == pytest.approx([126, 126], abs=1e-3)
        assert (-losses["metric"]).exp() / (32 * 31) < 1e-4  # the mean margin


def test_the_repaired_loss_can():
    torch.manual_seed(0)
    y, rivals = torch.randn(64, 30), torch.randn(64, 15, 30)
    matched, unrelated = y + 0.3 * torch.randn_like(y), torch.randn_like(y)
    good, bad = (
        RunningMetric(30, 0.5).losses(torch.cat([x[:, None], rivals], 1), y)["metric"]
        for x in (matched, unrelated)
    )
    assert good < 0.01 and bad > 2


def test_the_repaired_metric_inverts_the_shrunk_running_covariance():
    metric, y = RunningMetric(2, 0.2), torch.zeros(4, 2)
    corners = torch.tensor([[1.0, 2], [1, -2], [-1, 2], [-1, -2]]) * 2**0.5
    metric.losses(7 + corners[:, None], y)  # Σ = diag(2, 8), whatever the offset
    metric.losses(torch.ones(4, 1, 2), y)  # Σ ← 0.95 Σ
    expected = (1 / (0.95 * torch.tensor([2.6, 7.4]))).diag()
    torch.testing.assert_close(metric.whitener @ metric.whitener.T, expected)


def network(net, x):
    first, first_bias, second, second_bias = net.weights
    hidden = x @ first.T + first_bias
    return torch.maximum(hidden, 0.2 * hidden) @ second.T + second_bias


@pytest.mark.parametrize("metric", ["mahalanobis", "euclidean", "euclidean_no_loss"])
@pytest.mark.parametrize("variant", ["repaired", "literal"])
def test_a_step_follows_the_equations(variant, metric, monkeypatch):
    weights = {"lambda_adv": 70, "lambda_vae": 3, "lambda_mse": 5, "lambda_m": 2}
    settings = {"variant": variant, "metric": metric, "proj_dim": 3, "candidates": 20}
    m = make(SMALL | weights | settings)
    x, y, minimised = m._x[:9], m.task.y[:9], []
    for optimiser in (m.critic_optimiser, m.optimiser):
        monkeypatch.setattr(optimiser, "minimise", minimised.append)
    monkeypatch.setattr(torch, "randn_like", lambda like: torch.full_like(like, 0.6))
    monkeypatch.setattr(torch, "rand_like", lambda like: torch.full_like(like, 0.3))
    if variant == "literal":  # sets Y apart, so that the sum of Eq. 11 has a logarithm
        m.d_b.weights[-1].data += 1
    found = m._step(x, y)

    s = m.task.class_vectors[:20]
    if variant == "repaired":
        s = (s - s.mean(0)) / (s - s.mean(0)).square().mean().sqrt() + 0.5 * 0.6
    every_f = (1 + network(m.alpha, s)) * x[:, None] + network(m.theta, s)  # Eq. 2
    f = every_f[range(9), y]
    mean, log_variance = network(m.encoder, f).chunk(2, 1)
    posterior = torch.distributions.Normal(mean, log_variance.exp().sqrt())
    fake = network(m.generator, mean + 0.6 * posterior.scale)

    def critic(rows):
        return network(m.d_a, rows).mean(-1)

    slopes = torch.vmap(torch.func.grad(critic))(0.3 * f + 0.7 * fake)
    wgan = critic(f).mean() - critic(fake).mean() - 10 * ((slopes.norm(dim=1) - 1) ** 2).mean()
    kl = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1))
    terms = {
        "adversarial": -critic(fake).mean(),
        "vae": (kl.sum() + ((f.detach() - fake) ** 2).sum() / 2) / 9,
        "mse": ((f.detach() - fake) ** 2).mean(),
    }
    b = network(m.d_b, x)

    def d2(u, v, covariance):
        return ((u - v) @ (covariance + 1e-6 * torch.eye(3)).inverse() * (u - v)).sum(-1)

    if variant == "literal":
        a = network(m.d_a, fake)
        cov, pairs = torch.cat([a, b]).T.cov(), permutations(range(9), 2)
        if metric != "mahalanobis":
            cov = torch.eye(3)
        terms["metric"] = -sum(d2(a[i], b[j], cov) - d2(a[i], a[j], cov) for i, j in pairs).log()
    else:
        a = network(m.d_a, network(m.generator, network(m.encoder, every_f)[..., :8]))
        cov = (a[range(9), y] - b).T.cov(correction=0).detach()
        sphere = cov.trace() / 3 * torch.eye(3)
        logits = -d2(a, b[:, None], (cov + sphere) / 2 if metric == "mahalanobis" else sphere) / 2
        terms["metric"] = torch.nn.functional.cross_entropy(logits, y)
        terms["adversarial"], terms["vae"] = terms["adversarial"] / 100, terms["vae"] / 12

    if metric == "euclidean_no_loss":
        weights["lambda_m"] = 0
    total = sum(w * term for w, term in zip(weights.values(), terms.values(), strict=True))
    close = {"rtol": 1e-4, "atol": 1e-5}
    torch.testing.assert_close({name: found[name] for name in terms}, terms, **close)
    torch.testing.assert_close(minimised, [-wgan, total], **close)
    trained = [net.weights[0] for net in (m.alpha, m.theta, m.encoder, m.generator, m.d_b)]
    gradients = torch.autograd.grad(minimised[1], trained)
    torch.testing.assert_close(gradients, torch.autograd.grad(total, trained), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("fusion", ["atf", "concat"])
def test_scores_follow_the_equations(fusion):
    m = make(SMALL | {"variant": "repaired", "fusion": fusion, "branches": "A"})
    m.train_epoch(0, None)
    x, s = m.task.x - m.task.x.mean(0), m._variant.s
    x = (x / x.square().mean().sqrt())[:, None]
    if fusion == "atf":
        f = (1 + network(m.alpha, s)) * x + network(m.theta, s)
    else:
        (of_x, bias), (of_s, more_bias) = m.from_x.weights, m.theta.weights
        f = x @ of_x.T + s @ of_s.T + bias + more_bias
    gap = network(m.d_a, network(m.generator, network(m.encoder, f)[..., :8])) - network(m.d_a, x)
    d2 = (gap @ m.metric.whitener @ m.metric.whitener.T * gap).sum(-1)
    scores = m.score(m.embed(m.task.x), m.task.classes)
    torch.testing.assert_close(scores, -m.metric.log_scale.exp() * d2, rtol=1e-4, atol=1e-4)


def linear_model(m):
    """The embedded rows, every class's prototype, the held-out ones, and the errors' covariance."""
    x, y, s = m.embed(m.task.x), m.task.y, m.task.class_vectors
    means = torch.stack([x[y == c].mean(0) for c in range(20)])

    def regressed(known):
        weights = engine.ridge_regression(s[known], means[known])
        return (s - s[known].mean(0)) @ weights + means[known].mean(0)

    seen = torch.arange(20)
    held_out = torch.stack([regressed(seen[seen != c])[c] for c in seen])
    errors = held_out - means
    return x, regressed(seen), held_out, (x - means[y]).T.cov(correction=0) + errors.T @ errors / 20


@pytest.mark.parametrize(
    "switches",
    [{}, {"fusion": "concat"}, {"branches": "A"}, {"metric": "euclidean"}, {"proj_dim": 15}],
    ids=str,
)
def test_the_residual_variant_starts_as_the_linear_model(switches):
    m = make(SMALL | {"latent_dim": 10, "shrinkage": 0.2} | switches)
    x, prototypes, _, covariance = linear_model(m)
    assert x.shape[1] == min(10, m.settings.proj_dim)
    sphere = covariance.diagonal().mean() * torch.eye(x.shape[1])
    covariance = sphere if "metric" in switches else 0.8 * covariance + 0.2 * sphere
    gap = prototypes - x[:, None]
    d2 = (gap @ covariance.inverse() * gap).sum(-1)
    torch.testing.assert_close(m.score(x, m.task.classes), -d2 / 2, rtol=1e-4, atol=1e-4)


def test_the_residuals_train_against_held_out_prototypes_and_join_their_paths():
    m = make(SMALL | {"candidates": 20, "class_noise": 0, "min_steps": 30, "lr": 0.05})
    x, prototypes, held_out, _ = linear_model(m)
    whitener, y = m.metric.whitener.clone(), m.task.y

    def residual(net, rows):
        return 0.2 / (32 * 2) * network(net, rows)[..., :8]

    def logits(prototypes):
        s = m._variant.s[: len(prototypes)]
        a = residual(m.alpha, s) * x[:, None] + prototypes + residual(m.theta, s)
        for net in (m.encoder, m.generator, m.d_a):
            a = a + residual(net, a)
        gap = a - (x + residual(m.d_b, x))[:, None]
        return -m.metric.log_scale.exp() * (gap * whitener).square().sum(-1)

    before = torch.nn.functional.cross_entropy(logits(held_out), y)
    m.train_epoch(0, None)
    torch.testing.assert_close(m.score(x, m.task.classes), logits(prototypes))
    m.critic_optimiser.scale_lr(0)  # or else D_A moves before L_M is taken
    after = torch.nn.functional.cross_entropy(logits(held_out), y)
    torch.testing.assert_close(m._step(x, y)["metric"], after)
    assert after < before - 0.2


@pytest.mark.parametrize("proj_dim", [8, 15])
def test_the_residual_critic_starts_without_a_penalty(proj_dim):
    m = make(SMALL | {"proj_dim": proj_dim})
    assert m._critic_loss(m._x, m._x).item() == pytest.approx(0, abs=1e-6)


def test_seeded_epochs_keep_their_losses():
    method = make(SMALL | {"variant": "repaired", "min_steps": 3})
    losses = [float(v) for epoch in (0, 1) for v in method.train_epoch(epoch, None).values()]
    first = [6.2853, -0.0042095, 1.7374, 2.1831, 2.8718]
    second = [6.0613, -0.0045799, 1.5931, 2.0067, 2.758]
    assert losses == pytest.approx(first + second, rel=1e-3, abs=1e-5)


def test_candidates_are_the_true_class_then_distinct_others():
    method = make(SMALL)
    candidates = method._variant.candidates(method.task.y)
    assert candidates[:, 0].equal(method.task.y)
    assert {len(set(row)) for row in candidates.tolist()} == {16}


@pytest.mark.parametrize("variant", ["residual", "repaired", "literal"])
def test_the_paper_preset_takes_a_step_at_full_size(variant):
    method = make({"variant": variant}, rows=32, width=2048, attributes=768)
    nets = [method.alpha, method.theta, method.encoder, method.generator, method.d_a, method.d_b]
    before = [net.weights[2].clone() for net in nets]
    losses = method.train_epoch(0, None)
    assert all(loss.isfinite() for loss in losses.values())
    assert not any(net.weights[2].equal(old) for net, old in zip(nets, before, strict=True))
    assert method.visualize(method.task.x).shape == (32, 900)
    if variant == "literal":
        assert [losses["d2_min"], losses["d2_max"]] == pytest.approx([126, 126], abs=0.05)


@pytest.mark.parametrize("switches", SWITCHES, ids=str)
def test_an_epoch_never_syncs_with_the_host_or_leaves_the_device(switches, monkeypatch):
    monkeypatch.setattr(torch, "_fused_adamw_", lambda *args, **options: None)  # no meta kernel
    # A meta tensor has no values: reading one raises, and so does mixing it with a CPU tensor.
    method = make(SMALL | switches, rows=32, device="meta")
    losses = method.train_epoch(0, None)
    assert all(tensor.is_meta for tensor in [*losses.values(), *method.state_dict().values()])


def test_the_learning_rate_falls_towards_zero():
    def movement(epoch):
        method = make(SMALL | {"epochs": 10})
        before = method.d_b.weights[2].clone()
        method.train_epoch(epoch, None)
        return (method.d_b.weights[2] - before).abs().max().item()

    # Adam's first step is as long as its rate.
    assert [movement(0), movement(9)] == pytest.approx([1e-3, 1e-4], rel=0.01)


def test_the_adversarial_loss_trains_the_generator_but_not_the_critic():
    def trained(weight):
        method = make(
            SMALL | {"lambda_adv": weight, "lambda_vae": 0, "lambda_mse": 0, "lambda_m": 0}
        )
        method.train_epoch(0, None)
        return method.generator.weights[2], method.d_a.weights[2]

    (generator, critic), (idle_generator, idle_critic) = trained(1), trained(0)
    assert not generator.equal(idle_generator) and critic.equal(idle_critic)


def test_scores_do_not_depend_on_chunks_and_the_offset_moves_seen_classes_alone(monkeypatch):
    def scores(offset):
        method = make(SMALL | {"seen_offset": offset})
        return method.score(method.embed(method.task.x), method.task.classes)

    whole = scores(0)
    monkeypatch.setattr(mahalanobis, "SCORED_PAIRS", 7)
    torch.testing.assert_close(scores(2), whole - torch.tensor([2.0] * 20 + [0] * 4))


@pytest.mark.parametrize("switches", [{}, {"fusion": "concat"}, {"branches": "A"}], ids=str)
@pytest.mark.parametrize("variant", ["residual", "repaired"])
def test_our_variants_learn(tiny_dataset, variant, switches):
    settings = {"hidden": 32, "latent_dim": 16, "proj_dim": 16, "epochs": 2, "lr": 5e-3}
    settings["variant"] = variant
    grid = Grid(method="mahalanobis", dataset=tiny_dataset, device="cpu", set=settings | switches)
    assert train(plan(grid.changed(calibrate=False))[0]).record.last.t1 > 70  # chance is 25


@pytest.mark.parametrize(("rows", "steps"), [(20, 3), (300, 5)])
def test_an_epoch_is_a_pass_but_never_fewer_than_min_steps(rows, steps):
    method = make(SMALL | {"min_steps": 3}, rows=rows)
    method.train_epoch(0, None)
    assert method.optimiser.steps == steps


def test_only_the_residuals_train_in_bf16(tiny_dataset):
    flags = {"method": "mahalanobis", "dataset": tiny_dataset, "device": "cpu", "precision": "bf16"}
    variants = ("residual", "repaired", "literal")
    runs = [plan(Grid(**flags, set={"variant": variant}))[0] for variant in variants]
    assert [run.spec.precision for run in runs] == ["bf16", "fp32", "fp32"]

    def scores(precision):
        method = make(SMALL | {"min_steps": 10, "lr": 0.01})
        with engine.products_in(precision, torch.device("cpu")):
            method.train_epoch(0, None)
        return method.score(method.embed(method.task.x), method.task.classes)

    torch.testing.assert_close(scores("bf16"), scores("fp32"), rtol=0.01, atol=0.01)


def test_at_a_rate_of_zero_it_stays_the_linear_model():
    method = make(SMALL | {"lr": 0})
    x = method.embed(method.task.x)
    before = method.score(x, method.task.classes)
    method.train_epoch(0, None)
    assert method.score(x, method.task.classes).equal(before)


@pytest.mark.parametrize("shift", [0, -1])
def test_fast_takes_roots_only_of_features_that_are_never_negative_and_whitens_none(shift):
    task = make(SMALL).task
    task = replace(task, x=task.x**3 + shift * task.x.mean())
    tasks = task, replace(task, x=task.x[:0])  # a saved model's has no rows
    method, loaded = (build(Mahalanobis, each, Mahalanobis.resolve("fast")) for each in tasks)
    method.prepare()
    loaded.load_state_dict(method.state_dict(training=False))
    rows = engine.unit(task.x if shift else task.x.sqrt())
    expected, found = engine.unit(rows - rows.mean(0)), loaded.project(task.x)
    torch.testing.assert_close(found @ found.T, expected @ expected.T, rtol=0, atol=1e-4)


def test_the_variants_with_no_linear_path_have_their_own_fast_preset(tiny_dataset):
    def planned(**settings):
        return plan(Grid(method="mahalanobis", dataset=tiny_dataset, device="cpu", set=settings))[0]

    assert planned().settings.hidden == 32
    assert {planned(variant=name).settings.hidden for name in ("repaired", "literal")} == {128}
    narrow = planned(variant="repaired", hidden=32)
    assert narrow.settings.hidden == narrow.validation.settings.hidden == 32
