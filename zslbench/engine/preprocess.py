"""Feature maps that are fitted once and then saved with the model."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslbench.engine.chunks import CHUNK_ROWS, in_chunks
from zslbench.support.state import Stateful


def unit(x: Tensor) -> Tensor:
    return normalize(x, dim=-1)


def add_by_class(sums: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Add each row to its class's sum, in place, and in the same order every time."""
    # Each of these two sums in no fixed order on the other's device.
    return sums.index_add_(0, y, x) if x.is_cpu else sums.index_put_((y,), x, accumulate=True)


def class_sums(x: Tensor, y: Tensor, n_classes: int) -> Tensor:
    return add_by_class(x.new_zeros(n_classes, *x.shape[1:]), x, y)


def class_means(x: Tensor, y: Tensor, n_classes: int) -> Tensor:
    """Classes × features. A class with no row gets zeros."""
    counts = class_sums(x.new_ones(len(y), 1), y, n_classes)
    return class_sums(x, y, n_classes) / counts.clamp(min=1)


def add_lower_scatter(scatter: Tensor, rows: Tensor, band: int = 256) -> None:
    """Add rowsᵀ rows on and below the diagonal, which takes half the products."""
    for start in range(0, rows.shape[1], band):
        end = start + band
        scatter[start:end, :end] += rows[:, start:end].T @ rows[:, :end]


def leading_span(covariance: Tensor, dims: int) -> Tensor:
    """Orthonormal axes close to the span of the principal ones, by subspace iteration."""
    axes = covariance[:, covariance.diagonal().topk(min(dims, len(covariance))).indices]
    for _ in range(2):
        axes = covariance @ torch.linalg.qr(axes).Q
    return torch.linalg.qr(axes).Q


class Moments(NamedTuple):
    """Sums over rows less `origin`, in float64. `scatter` is whole on and below its diagonal."""

    origin: Tensor
    total: Tensor
    scatter: Tensor


class Projection(Stateful):
    """Unit length, PCA to at most `dims` dimensions, then unit length again.

    With `whiten`, a signed square root comes first, and the labelled rows' within-class covariance,
    shrunk towards a multiple of the identity by `shrinkage`, is whitened away after the PCA.
    Then only the span of the leading axes matters, and subspace iteration approximates it.
    With a shrinkage of `auto`, the fewer the rows per dimension, the less they are trusted.
    """

    takes_roots = True

    def __init__(
        self, dims: int, whiten: bool = False, shrinkage: float | Literal["auto"] = 0.5
    ) -> None:
        self._dims, self._whiten, self._shrinkage = dims, whiten, shrinkage

    def fit(
        self,
        blocks: Sequence[Tensor],
        y: Tensor | None = None,
        n_classes: int = 0,
        first: Moments | None = None,
    ) -> None:
        """Fit on every block of rows. Whitening needs `y`, the classes of the first block.

        `first` is that block's `moments`, for callers who fit it with many other blocks in turn.
        """
        moments, count = first or self.moments(blocks[0]), sum(len(block) for block in blocks)
        for block in blocks[1:]:
            moments = self.moments(block, moments)
        origin, total, scatter = moments
        scatter = scatter.tril() + scatter.tril(-1).T
        covariance = (scatter - total.outer(total) / count).to(origin.dtype)
        self.mean = origin + (total / count).to(origin.dtype)
        if self._whiten:
            assert y is not None
            self.basis = leading_span(covariance, self._dims)  # whitening picks its own axes
            self.basis = self.basis @ self._whitener(blocks[0], y, n_classes)
        else:
            self.basis = torch.linalg.eigh(covariance).eigenvectors.flip(1)[:, : self._dims].clone()

    def moments(self, x: Tensor, earlier: Moments | None = None) -> Moments:
        """Of the rows `x`, together with any `earlier` ones."""
        if earlier:
            origin, total, scatter = (part.clone() for part in earlier)
        else:
            # Rows are centred roughly, so that float32 products lose nothing to a large mean.
            origin = self._scale(x[:CHUNK_ROWS]).mean(0)
            total = origin.new_zeros(len(origin), dtype=torch.float64)
            scatter = total.new_zeros(len(origin), len(origin))
        for chunk in x.split(CHUNK_ROWS):
            rows = self._scale(chunk) - origin
            total += rows.sum(0)
            add_lower_scatter(scatter, rows)
        return Moments(origin, total, scatter)

    def __call__(self, x: Tensor) -> Tensor:
        return unit(self._project(x))

    def _scale(self, x: Tensor) -> Tensor:
        if self._whiten and self.takes_roots:
            x = x.abs().add_(1e-36).sqrt_().copysign_(x)  # the root of an exact zero is slow on CPU
        return unit(x)

    def _project(self, x: Tensor) -> Tensor:
        return (self._scale(x) - self.mean) @ self.basis

    def _whitener(self, x: Tensor, y: Tensor, n_classes: int) -> Tensor:
        rows = in_chunks(self._project, x)
        means = class_means(rows, y, n_classes)
        for chunk, labels in zip(rows.split(CHUNK_ROWS), y.split(CHUNK_ROWS), strict=True):
            chunk -= means[labels]
        variances, axes = torch.linalg.eigh((rows.T @ rows).double() / len(rows))
        doubt = 2 * len(variances)
        shrinkage = doubt / (doubt + len(rows)) if self._shrinkage == "auto" else self._shrinkage
        variances = variances.lerp(variances.mean(), shrinkage).clamp(min=1e-12)
        return (axes * variances.rsqrt()).to(x.dtype)


class MinMax(Stateful):
    """Maps each dimension of the fitted rows to [0, 1]. Other rows are not clipped."""

    def fit(self, x: Tensor) -> None:
        self.low = x.amin(0)
        span = x.amax(0) - self.low
        self.span = torch.where(span > 0, span, 1)

    def __call__(self, x: Tensor) -> Tensor:
        return (x - self.low) / self.span
