"""Mahalanobis VAEGAN.

    f = α(s)·x + θ(s)      (Eq. 2)        X = D_A(G(E(f)))      (Eq. 8)
    Y = D_B(x)             (Eq. 9)        d² = (X − Y)ᵀM(X − Y) (Eq. 7)

A row x goes to the class whose vector s makes d² smallest. The paper's loss for M is a constant,
so the default variant replaces it: docs/mahalanobis.md has the reason and the variants.
"""

from __future__ import annotations

from math import ceil
from typing import Any, Literal

from zslbench import Losses, TrainingSettings, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.embedding import Embedded, EmbeddingSettings
from zslbench_plugins.graphs import GraphMode, graphs_setting
from zslbench_plugins.methods.mahalanobis_variants import PAPER_BATCH, VARIANTS

FUSION_HIDDEN = 256
PENALTY_WEIGHT = 10
BETAS = (0.9, 0.999)
SCORED_PAIRS = 1024
"""Rows × classes that go through branch A at once."""
FAST_FROM_SCRATCH = {
    "hidden": 128,
    "latent_dim": 64,
    "proj_dim": 64,
    "epochs": 8,
    "pca": 135,
    "whiten": True,
    "whiten_shrinkage": 0.25,
    "lr": 0.00203,
    "shrinkage": 0.799,
    "class_noise": 0.934,
}
"""`fast` for the variants with no linear path, which learn little through 32 hidden units."""


class MahalanobisSettings(EmbeddingSettings, TrainingSettings):
    variant: Literal["residual", "repaired", "literal"] = setting(
        "residual", "literal is the loss as printed, which cannot learn; the others are ours"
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
    lr: float = setting(1e-3, "Adam's learning rate", "paper", ge=0, search=(1e-3, 5e-3))
    batch_size: int = setting(64, f"Rows a step (literal takes {PAPER_BATCH})", ge=1)
    candidates: int = setting(16, "Classes that L_M compares, the true one too", ge=2)
    shrinkage: float = setting(
        0.5, "Pull of M's covariance towards I", gt=0, le=1, search=(0.4, 0.95)
    )
    class_noise: float = setting(
        0.5, "Noise on s in training, in units of its spread", ge=0, search=(0.2, 1.0)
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
    revision = 3
    fast = {
        "whiten": "auto",
        "hidden": 32,
        "latent_dim": 512,
        "proj_dim": 512,
        "epochs": 2,
        # Chosen in leaderboards/tuning.
        "pca": 512,
        "whiten_shrinkage": 1.0,
    }
    memory_settings = ("candidates", "batch_size", "hidden", "pca")
    settings: MahalanobisSettings
    axes: Tensor | None = None
    """The residual variant turns the rows to the axes of M, which makes M diagonal."""
    prototypes: Tensor
    """Each class's expected row, in the residual variant."""

    @classmethod
    def selected_by(cls, settings: Any, preset: str, dataset: str | None) -> dict[str, Any]:
        return FAST_FROM_SCRATCH if preset == "fast" and settings.variant != "residual" else {}

    @classmethod
    def uses_low_precision(cls, settings: Any) -> bool:
        """Only where bf16 would round nothing but small residuals."""
        return bool(settings.variant == "residual")

    def build(self) -> None:
        self._variant = variant = VARIANTS[self.settings.variant](self)
        super().build()
        settings = self.settings
        d, k = self.projected_width, self.task.class_vectors.shape[1]
        m, latent, hidden = settings.proj_dim, settings.latent_dim, settings.hidden
        if settings.fusion == "atf":
            self.alpha = variant.fusion_network(k, min(hidden, FUSION_HIDDEN), 1)
            self.theta = variant.fusion_network(k, min(hidden, FUSION_HIDDEN), d)
        else:  # FC([x, s]), as the sum of its two halves
            self.from_x, self.theta = variant.fusion_network(d, d), variant.fusion_network(k, d)
        self.encoder = variant.network(d, hidden, 2 * latent)
        self.generator = variant.network(latent, hidden, d)
        self.d_a = variant.network(d, hidden, m)
        if settings.branches == "A+B":
            self.d_b = variant.network(d, hidden, m)

        self.metric = variant.metric
        networks = [part for part in vars(self).values() if isinstance(part, torch.nn.Module)]
        self.optimiser = engine.Adam(*networks, self.metric.log_scale, lr=settings.lr, betas=BETAS)
        self.critic_optimiser = engine.Adam(self.d_a, lr=settings.lr, betas=BETAS)

    def prepare(self) -> None:
        super().prepare()
        x = engine.in_chunks(self.project, self.task.x)
        self.mean, self.spread = self._variant.moments(x)
        self._x = self._variant.prepare(x.sub_(self.mean).div_(self.spread), self.task.y)
        self._batch = self.task.y.new_zeros(self._variant.batch_size)  # refilled in place

    def train_epoch(self, epoch: int, prior: Tensor | None) -> Losses:
        steps = max(ceil(len(self._x) / len(self._batch)), self.settings.min_steps)
        rows = engine.Rows(len(self._x), len(self._batch), self.task.device)
        rows.shuffle()
        batches = rows.draw(steps)
        log, graphs = engine.LossLog(), self.settings.graphs is True
        with engine.graphed(self._iteration, self.task.device, graphs) as step:
            for index in engine.steps(steps):
                rate = self._variant.rate((epoch + index / steps) / self.settings.epochs)
                self.optimiser.scale_lr(rate)
                self.critic_optimiser.scale_lr(rate)
                self._batch.copy_(batches[index])
                log.add(step())
        return log.means()

    def embed(self, x: Tensor) -> Tensor:
        x = (self.project(x) - self.mean) / self.spread
        return x if self.axes is None else x @ self.axes

    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        fuse = self._variant.fusion(self._variant.s, classes[None])
        scores, size = x.new_zeros(len(x), len(classes)), max(1, SCORED_PAIRS // len(classes))
        with torch.no_grad():
            for step in engine.steps(ceil(len(x) / size)):
                rows = slice(step * size, (step + 1) * size)
                y = self.branch_b(x[rows])[:, None]
                scores[rows] = self.metric.logits(self.branch_a(fuse(x[rows])), y)
        return scores - self.settings.seen_offset * (classes < len(self.task.seen))

    def visualize(self, x: Tensor) -> Tensor:
        return self.branch_b(self.embed(x))

    def branch_a(self, f: Tensor) -> Tensor:
        """X at z = μ. This is most of the work, so the log-variance head is left out."""
        weight, bias = (part[: self.settings.latent_dim] for part in self.encoder.weights[-2:])
        mean = torch.nn.functional.linear(self.encoder.hidden(f), weight, bias)
        return self._run(self.d_a, self._run(self.generator, self._variant.join(f, mean)))

    def branch_b(self, x: Tensor) -> Tensor:
        return self._run(self.d_a if self.settings.branches == "A" else self.d_b, x)

    def vaegan(self, f: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The generated rows and their losses, after the critic D_A has taken a step on Eq. 5."""
        mean, log_variance = self._run(self.encoder, f).chunk(2, -1)
        log_variance = log_variance.clamp(max=10)  # without L_VAE, nothing else bounds it
        fake = self._run(self.generator, mean + (log_variance / 2).exp() * torch.randn_like(mean))

        critic = self._critic_loss(f.detach(), fake.detach())
        self.critic_optimiser.minimise(critic)

        self.d_a.requires_grad_(False)
        adversarial = -self._critic(fake).mean()  # Eq. 5, for the generator
        self.d_a.requires_grad_(True)
        kl = (mean.square() + log_variance.exp() - 1 - log_variance).sum(1).mean() / 2
        error = (fake - f.detach()).square().sum(1).mean()
        vae = kl + error / 2  # Eq. 4
        mse = error / f.shape[1]  # Eq. 6
        return fake, {"critic": critic, "adversarial": adversarial, "vae": vae, "mse": mse}

    def _iteration(self) -> dict[str, Tensor]:
        return self._step(self._x[self._batch], self.task.y[self._batch])

    def _step(self, x: Tensor, y: Tensor) -> dict[str, Tensor]:
        """Every network takes a step on Eq. 12."""
        settings, losses = self.settings, self._variant.losses(x, y)
        lambda_m = 0 if settings.metric == "euclidean_no_loss" else settings.lambda_m
        self.optimiser.minimise(
            settings.lambda_adv * losses["adversarial"]
            + settings.lambda_vae * losses["vae"]
            + settings.lambda_mse * losses["mse"]
            + lambda_m * losses["metric"]
        )
        return losses

    def _critic_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        """Minus Eq. 5, where a row's score is the mean of the critic's outputs."""
        mixed = fake.lerp(real, torch.rand_like(real[:, :1])).requires_grad_()
        [slope] = torch.autograd.grad(self._critic(mixed).mean(1).sum(), mixed, create_graph=True)
        penalty = (slope.norm(dim=1) - 1).square().mean()
        return self._critic(fake).mean() - self._critic(real).mean() + PENALTY_WEIGHT * penalty

    def _critic(self, x: Tensor) -> Tensor:
        return self._variant.critic_scale * self._run(self.d_a, x)

    def _run(self, network: engine.MLP, x: Tensor) -> Tensor:
        return self._variant.join(x, network(x))
