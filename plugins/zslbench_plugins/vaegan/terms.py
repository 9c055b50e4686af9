"""The formulas that several objectives use. Each loss is a mean over the batch."""

from zslbench.api.lazy import Tensor, torch


def draw_latent(mean: Tensor, log_variance: Tensor) -> Tensor:
    return mean.addcmul((0.5 * log_variance).exp(), torch.randn_like(mean))


def kl_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """From N(0, I), summed over dimensions."""
    return 0.5 * (mean.square() + log_variance.expm1() - log_variance).sum(-1).mean()


def cubic_loss(estimate: Tensor, target: Tensor) -> Tensor:
    """Σ|e|³ / ‖e‖, which the authors' code calls a weighted L1."""
    error = estimate - target
    squares = error.square()
    return ((squares * error.abs()).sum(-1) * (squares.sum(-1) + 1e-12).rsqrt()).mean()
