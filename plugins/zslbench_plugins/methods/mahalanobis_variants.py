"""What sets the variants of Mahalanobis VAEGAN apart: how each starts, and each one's losses."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.methods.mahalanobis_metrics import (
    BatchMetric,
    Distance,
    ErrorMetric,
    FixedMetric,
    RunningMetric,
)

if TYPE_CHECKING:
    from zslbench_plugins.methods.mahalanobis import Mahalanobis

PAPER_BATCH = 32
FOLDS = 20
RESIDUAL_GAIN = 0.2
"""Over the hidden width and the epochs, this scales each residual. Any that moved further, by
being wider or training longer, would learn the seen classes' errors by heart."""


class Variant(ABC):
    """The networks as the paper has them."""

    metric: Distance
    batch_size = PAPER_BATCH
    critic_scale = 1.0

    def __init__(self, model: Mahalanobis) -> None:
        self.model, self.s = model, model.task.class_vectors

    def network(self, *widths: int) -> engine.MLP:
        return engine.MLP(*widths, std=None)

    fusion_network = network

    def join(self, x: Tensor, output: Tensor) -> Tensor:
        """What a network gives for x, where its layers give `output`."""
        return output

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return _moments(x, per_dimension=True)

    def prepare(self, x: Tensor, y: Tensor) -> Tensor:
        """Fit what is not trained. Returns the rows as the networks read them."""
        return x

    def rate(self, progress: float) -> float:
        return 1

    def fusion(self, s: Tensor, chosen: Tensor) -> Callable[[Tensor], Tensor]:
        """The map from rows to f, which is rows × the chosen rows of `s` × features."""
        model = self.model
        theta = engine.take_rows(model.theta(s), chosen)
        if model.settings.fusion == "concat":
            return lambda x: model.from_x(x)[:, None] + theta
        alpha = engine.take_rows(1 + model.alpha(s), chosen)
        return lambda x: theta.addcmul(alpha, x[:, None])

    @abstractmethod
    def losses(self, x: Tensor, y: Tensor) -> dict[str, Tensor]:
        """The terms of Eq. 12 for a batch."""


class AsPrinted(Variant):
    metric: BatchMetric

    def __init__(self, model: Mahalanobis) -> None:
        super().__init__(model)
        self.metric = BatchMetric(model.settings.proj_dim, model.settings.metric != "mahalanobis")

    def losses(self, x: Tensor, y: Tensor) -> dict[str, Tensor]:
        model = self.model
        fake, losses = model.vaegan(self.fusion(self.s[model.task.seen], y[:, None])(x)[:, 0])
        return losses | self.metric.losses(model.d_a(fake), model.branch_b(x))


class Repaired(Variant):
    """L_M compares a row's own class with others."""

    metric: ErrorMetric
    metric_kind: type[ErrorMetric] = RunningMetric

    def __init__(self, model: Mahalanobis) -> None:
        super().__init__(model)
        settings = model.settings
        mean, spread = self.moments(self.s[model.task.seen])
        self.s = (self.s - mean) / spread  # at unit length, s is drowned by x
        self.batch_size = settings.batch_size
        shrinkage = settings.shrinkage if settings.metric == "mahalanobis" else 1
        self.metric = self.metric_kind(settings.proj_dim, shrinkage)

    def network(self, *widths: int) -> engine.MLP:
        """A start close to a linear map that keeps lengths carries over to unseen classes."""
        network = super().network(*widths)
        first, first_bias, second, second_bias = network.weights
        torch.nn.init.orthogonal_(first)
        torch.nn.init.orthogonal_(second)
        torch.nn.init.ones_(first_bias)
        torch.nn.init.zeros_(second_bias)
        return network

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return _moments(x, per_dimension=False)

    def rate(self, progress: float) -> float:
        return 1 - progress

    def losses(self, x: Tensor, y: Tensor) -> dict[str, Tensor]:
        model, s = self.model, self.s[self.model.task.seen]
        s = s + model.settings.class_noise * torch.randn_like(s)
        f = self.training_fusion(s, self.candidates(y))(x)
        _, losses = model.vaegan(f[:, 0])
        # Scaled, so that neither drowns L_M.
        losses |= {"adversarial": losses["adversarial"] / 100, "vae": losses["vae"] / x.shape[1]}
        return losses | self.metric.losses(model.branch_a(f), model.branch_b(x))

    def training_fusion(self, s: Tensor, chosen: Tensor) -> Callable[[Tensor], Tensor]:
        return self.fusion(s, chosen)

    def candidates(self, y: Tensor) -> Tensor:
        """For each row its own class, then distinct other seen classes."""
        n_seen = len(self.model.task.seen)
        order = torch.rand(len(y), n_seen, device=y.device).scatter_(1, y[:, None], -1)
        return order.topk(min(self.model.settings.candidates, n_seen), largest=False).indices


class Residual(Repaired):
    """Each network is a fixed linear path plus a residual that starts at zero.

    So X starts as the class's prototype, and Y as the row. Training meets each seen class as if it
    were new: through a prototype that was regressed without it.
    """

    metric: FixedMetric
    metric_kind = FixedMetric

    def __init__(self, model: Mahalanobis) -> None:
        super().__init__(model)
        settings = model.settings
        # The linear paths carry as many principal components as the narrowest layer holds.
        width = min(model.projected_width, settings.latent_dim, settings.proj_dim)
        model.settings = settings.model_copy(update={"pca": width})
        self.gain = RESIDUAL_GAIN / (settings.hidden * settings.epochs)
        self.critic_scale = settings.proj_dim / width**0.5  # the slope of 1 that Eq. 5 asks for

    def network(self, *widths: int) -> engine.MLP:
        network = engine.MLP(*widths, std=None)
        for last in network.weights[-2:]:
            torch.nn.init.zeros_(last)
        return network

    fusion_network = network

    def join(self, x: Tensor, output: Tensor) -> Tensor:
        return _resized(x, output.shape[-1]).add(output, alpha=self.gain)

    def prepare(self, x: Tensor, y: Tensor) -> Tensor:
        model, n_seen = self.model, len(self.model.task.seen)
        s, means = model.task.class_vectors, engine.class_means(x, y, n_seen)
        held_out, folds = means.clone(), min(FOLDS, n_seen)
        for fold in range(folds if n_seen > 1 else 0):
            others = [c for c in range(n_seen) if c % folds != fold]
            held_out[fold::folds] = _prototypes(s[others], means[others], s[fold:n_seen:folds])
        within, errors = x - means[y], held_out - means
        covariance = within.T @ within / len(x) + errors.T @ errors / n_seen
        variances, axes = torch.linalg.eigh(covariance)
        self.metric.invert(variances)
        model.axes, model.prototypes = axes, _prototypes(s[:n_seen], means, s) @ axes
        self.held_out = held_out @ axes
        return x @ axes

    def fusion(self, s: Tensor, chosen: Tensor) -> Callable[[Tensor], Tensor]:
        return self._fusion(self.model.prototypes, s, chosen)

    def training_fusion(self, s: Tensor, chosen: Tensor) -> Callable[[Tensor], Tensor]:
        return self._fusion(self.held_out, s, chosen)

    def _fusion(self, prototypes: Tensor, s: Tensor, chosen: Tensor) -> Callable[[Tensor], Tensor]:
        model = self.model
        theta = engine.take_rows(self.join(prototypes, model.theta(s)), chosen)
        if model.settings.fusion == "concat":
            return lambda x: self.join(theta, model.from_x(x)[:, None])
        alpha = engine.take_rows(self.gain * model.alpha(s), chosen)
        return lambda x: theta.addcmul(alpha, x[:, None])


VARIANTS: dict[str, Callable[[Mahalanobis], Variant]] = {
    "residual": Residual,
    "repaired": Repaired,
    "literal": AsPrinted,
}


def _prototypes(s: Tensor, means: Tensor, new_s: Tensor) -> Tensor:
    """The means expected of `new_s`, by ridge regression from `s` to `means`."""
    return (new_s - s.mean(0)) @ engine.ridge_regression(s, means) + means.mean(0)


def _resized(x: Tensor, width: int) -> Tensor:
    """Cut, or filled with zeros."""
    return x if x.shape[-1] == width else torch.nn.functional.pad(x, (0, width - x.shape[-1]))


def _moments(x: Tensor, per_dimension: bool) -> tuple[Tensor, Tensor]:
    """The mean, and a spread that is never 0."""
    variance, mean = torch.var_mean(x, 0, correction=0)
    spread = (variance if per_dimension else variance.mean()).sqrt()
    return mean, torch.where(spread > 0, spread, 1)
