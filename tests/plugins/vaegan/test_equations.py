"""Each method's objective, written out again from bare weights.

One iteration runs on fixed batches and fixed noise, with optimisers that record and do not move.
The gradient that each network gets must be that of its equation, and no other network may get one.
"""

from types import SimpleNamespace

import pytest
import torch

from zslbench import engine

pytestmark = [pytest.mark.usefixtures("float64"), pytest.mark.parametrize("kit", engine.KITS)]

B = 6
# No weight is 1 and no two are equal, so that a missing or swapped one shows.
WEIGHTS = {"batch_size": B, "n_critic": 1, "hidden": 7, "gamma": 1.7, "penalty": 2.3}
VAE = {"w_reconstruction": 3.1}
SPHERE = VAE | {"radius": 1.3, "gamma_seen": 4.1, "gamma_unseen": 5.3, "gamma_attribute": 6.7}
SPHERE |= {"lambda_r": 0.37, "beta": 7.9, "regressor_steps": 1}


def normal(*shape):
    """The noise of every batch of this shape."""
    return torch.arange(shape[-2] * shape[-1]).mul(1.3).sin().view(shape[-2:]).expand(shape)


def uniform(*shape):
    return (normal(*shape) + 1.1) / 2.2


def cat(*blocks):
    return torch.cat(blocks, 1)


def length(x):
    return (x * x).sum(1, keepdim=True).sqrt()


def unit(x):
    return x / length(x)


def leaky(x):
    return torch.where(x > 0, x, 0.2 * x)


def affine(layer, x):
    return x @ layer.weight.T + layer.bias


def hidden(net, x):
    for layer in net.layers[:-1]:
        x = leaky(affine(layer, x))
    return x


def mlp(net, *blocks):
    return affine(net.layers[-1], hidden(net, cat(*blocks)))


def kl(mean, log_variance):
    return (0.5 * (mean**2 + log_variance.exp() - 1 - log_variance)).sum(1).mean()


def latent(mean, log_variance):
    return mean + (log_variance / 2).exp() * normal(*mean.shape)


def bce(estimate, x):
    return -(x * estimate.log() + (1 - x) * (1 - estimate).log()).sum(1).mean()


def squared(estimate, target):
    return ((estimate - target) ** 2).sum(1).mean()


def cubic(estimate, target):
    return ((estimate - target).abs() ** 3 / length(estimate - target)).sum(1).mean()


def gradient_penalty(net, real, fake, *condition, radius=None):
    alpha = uniform(len(real), 1)
    between = alpha * real + (1 - alpha) * fake
    between = (radius * unit(between) if radius else between).detach().requires_grad_()
    (slope,) = torch.autograd.grad(mlp(net, between, *condition).sum(), between, create_graph=True)
    return ((length(slope) - 1) ** 2).mean()


def critic_loss(net, real, fake, *condition, radius=None):
    distance = mlp(net, fake, *condition).mean() - mlp(net, real, *condition).mean()
    return distance + 2.3 * gradient_penalty(net, real, fake, *condition, radius=radius)


def assert_gradients(steps, objectives):
    """`steps` has the gradients that each weight got, and `objectives` each network's losses."""
    expected = {}
    for part, loss in objectives:
        for weight in [part] if isinstance(part, torch.Tensor) else part.parameters():
            (gradient,) = torch.autograd.grad(
                loss, weight, retain_graph=True, materialize_grads=True
            )
            expected.setdefault(id(weight), []).append(gradient)
    torch.testing.assert_close(steps, expected, rtol=1e-7, atol=1e-8)


@pytest.fixture
def steps(monkeypatch):
    """Fixes the noise, and holds the gradients that optimisers are given, by weight."""
    steps = {}

    def record(weights, gradients):
        for weight, gradient in zip(weights, gradients, strict=True):
            steps.setdefault(id(weight), []).append(gradient.clone())

    def plain_step(optimiser):
        weights = optimiser.param_groups[0]["params"]
        record(weights, [weight.grad for weight in weights])

    monkeypatch.setattr(torch, "_fused_adamw_", lambda w, g, *_, **__: record(w, g))
    monkeypatch.setattr(torch.optim.AdamW, "step", plain_step)
    monkeypatch.setattr(torch, "randn_like", lambda x: normal(*x.shape))
    monkeypatch.setattr(torch, "rand_like", lambda x: uniform(*x.shape))
    monkeypatch.setattr(torch, "randint_like", lambda labels, count: (labels + 2) % count)
    return steps


@pytest.fixture
def case(make, kit, steps):
    def case(name, **settings):
        method, _ = make(name, engine=kit, **WEIGHTS | settings)
        for key, tensor in method.state_dict().items():
            if ".layers." in key:
                tensor.normal_(std=0.3)
        task = method.task
        x, y = method.visual(task.x[::12]), task.y[::12]
        a, a_u = task.class_vectors[y], task.class_vectors[[6, 7, 8, 9, 6, 8]]
        x_u = None if task.pool is None else method.visual(task.pool[::8])
        method.draw_seen = lambda batches: (x[None], a[None], y[None])
        method.draw_unseen = lambda batches: (x_u[None], a_u[None])
        method.noise = lambda a: normal(*a.shape).flip(-1)

        def check(terms, trained, others, transductive=False, turn=None):
            """The generator's step trains `trained` on `terms`, after the steps of `others`."""
            steps.clear()
            method.warmed_up = transductive
            found = method.iteration(transductive, turn)
            del found["penalty"]
            recorded = dict(terms)
            for name, part in vars(method).items():
                for network, loss in others:
                    if network is getattr(part, "net", part) and name != "centres":
                        recorded[name] = loss
            torch.testing.assert_close(found, recorded, rtol=1e-7, atol=1e-9)
            assert_gradients(steps, [*others, *((part, sum(terms.values())) for part in trained)])

        z = normal(B, 5).flip(-1)
        return method, SimpleNamespace(x=x, y=y, a=a, x_u=x_u, a_u=a_u, z=z), check

    return case


@pytest.mark.parametrize("sphere", [False, True])
def test_fclswgan(case, sphere):
    m, b, check = case("fclswgan", w_cls=0.6, sphere=sphere)
    output, d = mlp(m.generator, b.z, b.a), m.seen_critic.net
    fake = unit(output) if sphere else output.clamp(min=0)
    chances = affine(m._teacher, fake).softmax(1)[range(B), b.y]
    terms = {"seen": -1.7 * mlp(d, fake, b.a).mean(), "classifier": -0.6 * chances.log().mean()}
    check(terms, [m.generator], [(d, 1.7 * critic_loss(d, b.x, fake, b.a))])


def encode(m, b):
    if not m.settings.batch_norm:
        return mlp(m.encoder, b.x, b.a).chunk(2, 1)
    first, norm, _, last = m.encoder
    h = mlp(first, b.x, b.a)
    h = (h - h.mean(0)) / (h.var(0, correction=0) + 1e-5).sqrt() * norm.weight + norm.bias
    return mlp(last, leaky(h)).chunk(2, 1)


def vaegan(m, b, generate, transductive=False, encoded=True):
    """f-VAEGAN-D2's terms, its critics' losses, and the seen and unseen fakes."""
    posterior = encode(m, b)
    decoded, d = generate(latent(*posterior), b.a), m.seen_critic.net
    fake, fake_u = decoded if encoded else generate(b.z, b.a), generate(b.z, b.a_u)
    terms = {
        "kl": kl(*posterior),
        "reconstruction": 3.1 * (squared if m.settings.sphere else bce)(decoded, b.x),
        "seen": -1.7 * mlp(d, fake, b.a).mean(),
    }
    critics = [(d, 1.7 * critic_loss(d, b.x, fake, b.a))]
    if transductive:
        d_u = m.unseen_critic.net
        terms["unseen"] = -1.7 * mlp(d_u, fake_u).mean()
        critics.append((d_u, 1.7 * critic_loss(d_u, b.x_u, fake_u)))
    return terms, critics, fake, fake_u


@pytest.mark.parametrize(("transductive", "encoded"), [(True, True), (False, False)])
def test_fvaegan(case, transductive, encoded):
    m, b, check = case("fvaegan", encoded_noise=encoded, **VAE)
    terms, critics, *_ = vaegan(
        m, b, lambda z, a: mlp(m.generator, z, a).sigmoid(), transductive, encoded
    )
    check(terms, [m.encoder, m.generator], critics, transductive)


def test_fvaegan_on_the_sphere(case):
    m, b, check = case("fvaegan", sphere=True, batch_norm=True, **VAE)
    torch.testing.assert_close(b.x, unit(m.task.x[::12]))
    terms, critics, *_ = vaegan(m, b, lambda z, a: unit(mlp(m.generator, z, a)), True)
    check(terms, [m.encoder, m.generator], critics, True)


@pytest.mark.parametrize("second_pass", [False, True])
def test_tfvaegan(case, second_pass):
    settings = {"w_regressor": 0.6, "feedback": 0.8, "feedback_syn": 0.35}
    m, b, check = case("tfvaegan", freeze_regressor=not second_pass, **settings | VAE)

    def generate(z, a, strength=0.8 if second_pass else 0):
        draft = mlp(m.generator, z, a).sigmoid()
        feedback = leaky(mlp(m.feedback[0], hidden(m.regressor, draft).detach()))
        fed = hidden(m.generator, cat(z, a)) + strength * feedback
        return affine(m.generator.layers[1], fed).sigmoid()

    def regression(x, a):
        return 0.6 * cubic(unit(mlp(m.regressor, x)), a)

    terms, critics, fake, fake_u = vaegan(m, b, generate, transductive=True)
    terms["cycle"] = regression(fake, b.a) + regression(fake_u, b.a_u)
    trained = [m.encoder, m.generator]
    if second_pass:
        trained += [m.feedback, m.regressor]
    check(terms, trained, [(m.regressor, regression(b.x, b.a)), *critics], True, second_pass)
    torch.testing.assert_close(m.sample(b.a), generate(b.z, b.a, strength=0.35))


@pytest.mark.parametrize("rival", ["random", "nearest"])
def test_free(case, rival):
    frozen = rival == "nearest"
    settings = {"w_regressor": 0.6, "margin": 1.9, "balance": 0.3, "freeze_regressor": frozen}
    m, b, check = case("free", rival=rival, **settings | VAE)

    def regression(x):
        mean, spread = mlp(m.regressor, x).chunk(2, 1)
        return 0.6 * cubic((mean + spread.sigmoid() * normal(B, 5)).sigmoid(), b.a)

    distances = ((mlp(m.regressor, b.x)[:, None, :5] - m.centres) ** 2).sum(2)
    nearest = [min(set(range(6)) - {y}, key=lambda c, y=y: distances[y, c]) for y in range(B)]
    rivals = nearest if rival == "nearest" else (b.y + 2) % 6
    hinge = 1.9 + 0.3 * distances[range(B), b.y] - 0.7 * distances[range(B), rivals]
    assert (hinge > 0).any()
    refinement = 0.5 * hinge.clamp(min=0).mean() + regression(b.x)

    terms, critics, fake, _ = vaegan(m, b, lambda z, a: mlp(m.generator, z, a).sigmoid())
    terms["cycle"] = regression(fake)
    trained = [m.encoder, m.generator] if frozen else [m.encoder, m.generator, m.regressor]
    check(terms, trained, [(m.regressor, refinement), (m.centres, refinement), *critics])
    refined = cat(b.x, mlp(m.regressor, b.x)[:, :5].sigmoid(), hidden(m.regressor, b.x))
    torch.testing.assert_close(m.features(b.x), refined)


AS_WRITTEN = {"tiny_reconstruction": False, "regression_loss": "mse", "sphere_penalty": False}


@pytest.mark.parametrize(
    ("name", "transductive", "switches"),
    [
        ("bivaegan", False, {}),
        ("bivaegan", True, {"jitter": True}),
        ("bivaegan", True, AS_WRITTEN),
        ("ivaegan", False, {}),
        ("ivaegan", True, {"lambda_u1": 0.43, "lambda_u2": 0.29}),
        ("ivaegan", True, {"du_condition": "pseudo", **AS_WRITTEN}),
    ],
)
def test_bivaegan_and_ivaegan(case, name, transductive, switches):
    m, b, check = case(name, **SPHERE | switches)
    s = m.settings
    radius = 1.3 if s.sphere_penalty else None
    error = cubic if s.regression_loss == "cubic" else squared
    d_s, d_u, d_r = m.seen_critic.net, m.unseen_critic.net, m.attribute_critic.net

    def generate(z, a):
        return 1.3 * unit(mlp(m.generator, z, a))

    def regress(x):
        if name == "ivaegan":
            mean, log_variance = mlp(m.ver.encoder, unit(x)).chunk(2, 1)
            x = cat(x, length(x) * unit(mean), length(x) * unit(log_variance))
        return unit(mlp(m.regressor, x))

    posterior = encode(m, b)
    fake = generate(latent(*posterior), b.a)
    terms = {
        "kl": kl(*posterior),
        "reconstruction": 3.1 * squared(fake, b.x) / (B * 14 if s.tiny_reconstruction else 1),
        "seen": -1.7 * mlp(d_s, fake, b.a).mean(),
    }
    others = [(d_s, 4.1 * critic_loss(d_s, b.x, fake, b.a, radius=radius))]
    regression = error(regress(b.x), b.a)
    if transductive:
        real, pseudo = torch.cat([b.a, b.a_u]), regress(b.x_u).detach()
        real = unit(real * (1 + 0.1 * uniform(2 * B, 5))) if s.jitter else real
        estimates = torch.cat([regress(b.x), regress(b.x_u)])
        fooled = sum(mlp(d_r, half).mean() for half in estimates.split(B))
        distance = fooled - sum(mlp(d_r, half).mean() for half in real.split(B))
        penalty = gradient_penalty(d_r, real, estimates, radius=radius)
        others.append((d_r, 6.7 * (distance + 0.1 * penalty)))
        regression = regression - 0.37 * fooled

        a_u = pseudo if switches.get("du_condition") else b.a_u
        fake_u = generate(b.z, a_u)
        terms["unseen"] = -1.7 * switches.get("lambda_u1", 1) * mlp(d_u, fake_u).mean()
        terms["cycle"] = 7.9 * error(regress(fake_u), a_u)
        others.append((d_u, 5.3 * critic_loss(d_u, b.x_u, fake_u, radius=radius)))
        if name == "ivaegan":
            d_u2, paired = m.pseudo_critic.net, generate(b.z, pseudo)
            terms["pseudo"] = -1.7 * s.lambda_u2 * mlp(d_u2, paired, pseudo).mean()
            others.append((d_u2, 5.3 * critic_loss(d_u2, b.x_u, paired, pseudo, radius=radius)))
    check(terms, [m.encoder, m.generator], [*others, (m.regressor, regression)], transductive, True)
    jittered = unit(b.a_u * (1 + uniform(B, 5))) if s.jitter else b.a_u
    torch.testing.assert_close(m.sample(b.a_u), generate(b.z, jittered))


@pytest.mark.parametrize(("name", "setting", "weight"), [("ivaegan", 0, 14), ("tfvaegan", 9, 9)])
def test_ver_pretraining(make, kit, steps, monkeypatch, name, setting, weight):
    nets, start = [], engine.MLP.__init__

    def noted(net, *widths, **options):
        start(net, *widths, std=0.3)
        nets.append(net)

    rows = torch.tensor([0, 20, 40, 80, 100, 119])  # labelled rows come before the pool's
    monkeypatch.setattr(engine.MLP, "__init__", noted)
    monkeypatch.setattr(engine.Rows, "draw", lambda self, batches: rows[None])
    m, _ = make(name, engine=kit, ver=True, ver_weight=setting)
    encoder, decoder = m.ver.encoder.requires_grad_(), nets[-1]
    x = unit(m.visual(torch.cat(m.task.visible))[rows])
    posterior = mlp(encoder, x).chunk(2, 1)
    loss = kl(*posterior) + weight * squared(unit(mlp(decoder, latent(*posterior))), x)
    assert_gradients(steps, [(encoder, loss), (decoder, loss)])
