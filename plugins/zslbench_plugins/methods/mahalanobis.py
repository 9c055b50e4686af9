"""Mahalanobis VAEGAN.

    f = α(s)·x + θ(s)      (Eq. 2)        X = D_A(G(E(f)))      (Eq. 8)
    Y = D_B(x)             (Eq. 9)        d² = (X − Y)ᵀM(X − Y) (Eq. 7)

A row x goes to the class whose vector s makes d² smallest. The paper's loss for M is a constant,
so the default variant replaces it: docs/mahalanobis.md has the reason and the differences.
"""

from __future__ import annotations

from math import ceil
from typing import Literal

from zslbench import Losses, TrainingSettings, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.embedding import Embedded, EmbeddingSettings
from zslbench_plugins.graphs import GraphMode, graphs_setting
from zslbench_plugins.methods.mahalanobis_metrics import BatchMetric, RunningMetric

PAPER_BATCH = 32
FUSION_HIDDEN = 256
PENALTY_WEIGHT = 10
BETAS = (0.9, 0.999)
SCORED_PAIRS = 4096
"""Rows × classes that go through branch A at once."""


class MahalanobisSettings(EmbeddingSettings, TrainingSettings):
    variant: Literal["repaired", "literal"] = setting(
        "repaired", "literal is the loss as printed, which cannot learn; repaired is ours"
    )
    metric: Literal["mahalanobis", "euclidean", "euclidean_no_loss"] = setting(
        "mahalanobis", "euclidean sets M to a multiple of I; no_loss also drops L_M", "paper"
    )
    branches: Literal["A+B", "A"] = setting("A+B", "With A alone, Y = D_A(x)", "paper")
    fusion: Literal["atf", "concat"] = setting("atf", "α(s)·x + θ(s), or FC([x, s])", "paper")
    lambda_adv: float = setting(1.0, "Weight of the adversarial loss", "paper", ge=0)
    lambda_vae: float = setting(1.0, "Weight of the VAE loss", "paper", ge=0)
    lambda_mse: float = setting(1.0, "Weight of the squared error", "paper", ge=0)
    lambda_m: float = setting(1.0, "Weight of the metric loss L_M", "paper", ge=0)
    proj_dim: int = setting(900, "Width m of X and Y", "paper", ge=1)
    latent_dim: int = setting(500, "Width of the VAE's latent", "paper", ge=1)
    hidden: int = setting(1024, "Hidden width of E, G, D_A and D_B", ge=1)
    epochs: int = setting(30, "Passes over the labelled rows", ge=1)
    min_steps: int = setting(50, "Fewest steps in an epoch, however few the rows", ge=1)
    lr: float = setting(1e-3, "Adam's learning rate", "paper", gt=0, search=(1e-3, 5e-3))
    batch_size: int = setting(64, f"repaired: rows a step (literal takes {PAPER_BATCH})", ge=1)
    candidates: int = setting(16, "repaired: classes that L_M compares, the true one too", ge=2)
    shrinkage: float = setting(
        0.5, "repaired: pull of M's covariance towards I", gt=0, le=1, search=(0.4, 0.95)
    )
    class_noise: float = setting(
        0.5, "repaired: noise on s in training, in units of its spread", ge=0, search=(0.2, 1.0)
    )
    seen_offset: float = setting(0.0, "Taken from seen classes' logits; --calibrate finds one")
    graphs: GraphMode = graphs_setting()


class Mahalanobis(Embedded):
    """Two branches over a VAE-GAN, compared under a learned Mahalanobis distance."""

    name = "mahalanobis"
    citation = (
        "Bridging the Projection Gap: Overcoming Projection Bias Through Parameterized "
        "Distance Learning"
    )
    Settings = MahalanobisSettings
    fast = {
        "whiten": True,
        "hidden": 128,
        "latent_dim": 64,
        "proj_dim": 64,
        "epochs": 8,
        # Chosen in leaderboards/tuning.
        "pca": 135,
        "whiten_shrinkage": 0.25,
        "lr": 0.00203,
        "shrinkage": 0.799,
        "class_noise": 0.934,
    }
    memory_settings = ("candidates", "batch_size", "hidden", "pca")
    settings: MahalanobisSettings

    def build(self) -> None:
        super().build()
        settings = self.settings
        self._literal = settings.variant == "literal"
        d, k = self.projected_width, self.task.class_vectors.shape[1]
        m, latent = settings.proj_dim, settings.latent_dim
        self._s = self.task.class_vectors
        if not self._literal:  # at unit length, s is drowned by x
            mean, spread = _moments(self._s[self.task.seen], per_dimension=False)
            self._s = (self._s - mean) / spread

        if settings.fusion == "atf":
            hidden = min(settings.hidden, FUSION_HIDDEN)
            self.alpha = engine.MLP(k, hidden, 1, std=None)
            self.theta = engine.MLP(k, hidden, d, std=None)
        else:  # FC([x, s]), as the sum of its two halves
            self.from_x, self.theta = engine.MLP(d, d, std=None), engine.MLP(k, d, std=None)
        self.encoder, self.generator = self._network(d, 2 * latent), self._network(latent, d)
        self.d_a = self._network(d, m)
        if settings.branches == "A+B":
            self.d_b = self._network(d, m)

        euclidean = settings.metric != "mahalanobis"
        self.metric = (
            BatchMetric(m, euclidean)
            if self._literal
            else RunningMetric(m, 1 if euclidean else settings.shrinkage)
        )
        networks = [part for part in vars(self).values() if isinstance(part, torch.nn.Module)]
        self.optimiser = engine.Adam(*networks, self.metric.log_scale, lr=settings.lr, betas=BETAS)
        self.critic_optimiser = engine.Adam(self.d_a, lr=settings.lr, betas=BETAS)

    def prepare(self) -> None:
        super().prepare()
        x = engine.in_chunks(self.project, self.task.x)
        self.mean, self.spread = _moments(x, per_dimension=self._literal)
        self._x = x.sub_(self.mean).div_(self.spread)
        size = PAPER_BATCH if self._literal else self.settings.batch_size
        self._batch = torch.zeros(size, dtype=torch.long, device=x.device)  # refilled in place

    def train_epoch(self, epoch: int, prior: Tensor | None) -> Losses:
        steps = max(ceil(len(self._x) / len(self._batch)), self.settings.min_steps)
        rows = engine.Rows(len(self._x), len(self._batch), self.task.device)
        rows.shuffle()
        batches = rows.draw(steps)
        log, graphs = engine.LossLog(), self.settings.graphs is True
        with engine.graphed(self._iteration, self.task.device, graphs) as step:
            for index in engine.steps(steps):
                if not self._literal:
                    remaining = 1 - (epoch + index / steps) / self.settings.epochs
                    self.optimiser.scale_lr(remaining)
                    self.critic_optimiser.scale_lr(remaining)
                self._batch.copy_(batches[index])
                log.add(step())
        return log.means()

    def embed(self, x: Tensor) -> Tensor:
        return (self.project(x) - self.mean) / self.spread

    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        every_class = torch.arange(len(classes), device=x.device)[None]
        fusion = self._fusion(self._s[classes], every_class)

        def logits(rows: Tensor) -> Tensor:
            branch_a = self._branch_a(self._fuse(rows, *fusion))
            return self.metric.logits(branch_a, self._branch_b(rows)[:, None])

        scores = engine.in_chunks(logits, x, max(1, SCORED_PAIRS // len(classes)))
        return scores - self.settings.seen_offset * (classes < len(self.task.seen))

    def visualize(self, x: Tensor) -> Tensor:
        return self._branch_b(self.embed(x))

    def _iteration(self) -> dict[str, Tensor]:
        return self._step(self._x[self._batch], self.task.y[self._batch])

    def _step(self, x: Tensor, y: Tensor) -> dict[str, Tensor]:
        """The critic D_A takes a step on Eq. 5, and then every network takes one on Eq. 12."""
        settings, d = self.settings, x.shape[1]
        s, compared = self._s[self.task.seen], y[:, None]
        if not self._literal:
            s, compared = s + settings.class_noise * torch.randn_like(s), self._candidates(y)
        fused = self._fuse(x, *self._fusion(s, compared))
        f = fused[:, 0]
        mean, log_variance = self.encoder(f).chunk(2, -1)
        log_variance = log_variance.clamp(max=10)  # without L_VAE, nothing else bounds it
        fake = self.generator(mean + (log_variance / 2).exp() * torch.randn_like(mean))

        critic = self._critic_loss(f.detach(), fake.detach())
        self.critic_optimiser.minimise(critic)

        self.d_a.requires_grad_(False)
        adversarial = -self.d_a(fake).mean()  # Eq. 5, for the generator
        self.d_a.requires_grad_(True)
        kl = (mean.square() + log_variance.exp() - 1 - log_variance).sum(1).mean() / 2
        error = (fake - f.detach()).square().sum(1).mean()
        vae = kl + error / 2  # Eq. 4
        mse = error / d  # Eq. 6
        branch_a = self.d_a(fake) if self._literal else self._branch_a(fused)
        losses = self.metric.losses(branch_a, self._branch_b(x))  # Eq. 11, or its repair
        if not self._literal:
            adversarial, vae = adversarial / 100, vae / d  # so that neither drowns L_M
        lambda_m = 0 if settings.metric == "euclidean_no_loss" else settings.lambda_m
        self.optimiser.minimise(
            settings.lambda_adv * adversarial
            + settings.lambda_vae * vae
            + settings.lambda_mse * mse
            + lambda_m * losses["metric"]
        )
        return {"critic": critic, "adversarial": adversarial, "vae": vae, "mse": mse, **losses}

    def _critic_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        """Minus Eq. 5, where a row's score is the mean of D_A's outputs."""
        mixed = fake.lerp(real, torch.rand_like(real[:, :1])).requires_grad_()
        [slope] = torch.autograd.grad(self.d_a(mixed).mean(1).sum(), mixed, create_graph=True)
        penalty = (slope.norm(dim=1) - 1).square().mean()
        return self.d_a(fake).mean() - self.d_a(real).mean() + PENALTY_WEIGHT * penalty

    def _candidates(self, y: Tensor) -> Tensor:
        """For each row its own class, then distinct other seen classes."""
        n_seen = len(self.task.seen)
        order = torch.rand(len(y), n_seen, device=y.device).scatter_(1, y[:, None], -1)
        return order.topk(min(self.settings.candidates, n_seen), largest=False).indices

    def _fusion(self, s: Tensor, chosen: Tensor) -> tuple[Tensor | None, Tensor]:
        """α and θ of the chosen rows of `s`. Concatenation has no α."""
        theta = engine.take_rows(self.theta(s), chosen)
        if self.settings.fusion == "concat":
            return None, theta
        return engine.take_rows(1 + self.alpha(s), chosen), theta

    def _fuse(self, x: Tensor, alpha: Tensor | None, theta: Tensor) -> Tensor:
        """f: rows × classes × features."""
        if alpha is None:
            return self.from_x(x)[:, None] + theta
        return theta.addcmul(alpha, x[:, None])

    def _branch_a(self, f: Tensor) -> Tensor:
        """X at z = μ. This is most of the work, so the log-variance head is left out."""
        weight, bias = (part[: self.settings.latent_dim] for part in self.encoder.weights[-2:])
        mean = torch.nn.functional.linear(self.encoder.hidden(f), weight, bias)
        return self.d_a(self.generator(mean))

    def _branch_b(self, x: Tensor) -> Tensor:
        return self.d_a(x) if self.settings.branches == "A" else self.d_b(x)

    def _network(self, inputs: int, outputs: int) -> engine.MLP:
        network = engine.MLP(inputs, self.settings.hidden, outputs, std=None)
        if not self._literal:
            # Starting close to a linear map that keeps lengths carries over to unseen classes.
            first, first_bias, second, second_bias = network.weights
            torch.nn.init.orthogonal_(first)
            torch.nn.init.orthogonal_(second)
            torch.nn.init.ones_(first_bias)
            torch.nn.init.zeros_(second_bias)
        return network


def _moments(x: Tensor, per_dimension: bool) -> tuple[Tensor, Tensor]:
    """The mean, and a spread that is never 0."""
    variance, mean = torch.var_mean(x, 0, correction=0)
    spread = (variance if per_dimension else variance.mean()).sqrt()
    return mean, torch.where(spread > 0, spread, 1)
