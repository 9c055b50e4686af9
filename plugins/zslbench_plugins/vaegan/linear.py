"""A linear-Gaussian model of the labelled rows, which a generator only has to correct.

A small generator that starts from nothing meets the pool's critic before it has learned what the
class vectors mean. The critic then pulls each unseen class to whichever cluster is least covered.
"""

from __future__ import annotations

from zslbench import Stateful
from zslbench.api.lazy import Tensor, engine, torch


class LinearGaussian(Stateful):
    """x = zL + aW + b. A class's mean is linear in its vector, and all share one covariance."""

    def fit(self, x: Tensor, y: Tensor, seen_vectors: Tensor, noise_width: int) -> None:
        means = engine.class_means(x, y, len(seen_vectors))
        from_vectors = engine.ridge_regression(seen_vectors, means)
        self.weight = torch.cat([_noise_map(x, y, means, noise_width), from_vectors])
        self.bias = means.mean(0) - seen_vectors.mean(0) @ from_vectors

    def __call__(self, z: Tensor, a: Tensor) -> Tensor:
        return torch.cat([z, a], -1) @ self.weight + self.bias


def _noise_map(x: Tensor, y: Tensor, means: Tensor, noise_width: int) -> Tensor:
    """L, so that zL has the rows' covariance within classes, along its widest axes first."""
    residuals = x - means[y]
    variances, axes = torch.linalg.eigh((residuals.T @ residuals).double() / len(x))
    widest = (axes * variances.clamp(min=0).sqrt()).T.flip(0)[:noise_width]
    unused = widest.new_zeros(noise_width - len(widest), x.shape[1])
    return torch.cat([widest, unused]).to(x.dtype)
