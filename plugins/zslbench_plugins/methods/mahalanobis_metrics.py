"""The matrix M of Mahalanobis VAEGAN and its loss L_M: as printed, and repaired."""

from __future__ import annotations

from zslbench import Stateful
from zslbench.api.lazy import Tensor, torch

EPSILON = 1e-6
SMALLEST_SUM = 1e-8
UPDATE_RATE = 0.05


class Distance(Stateful):
    """Logits −τ·d² (Eq. 7), with M = WWᵀ kept as W."""

    def __init__(self, width: int) -> None:
        self.whitener = torch.eye(width)
        # At τ = ½ the logit is a Gaussian log-likelihood.
        self.log_scale = torch.full((), 0.5).log().requires_grad_()

    def logits(self, x: Tensor, y: Tensor) -> Tensor:
        return -self.log_scale.exp() * self.squared(x - y)

    def squared(self, gap: Tensor) -> Tensor:
        return (gap @ self.whitener).square().sum(-1)


class BatchMetric(Distance):
    """Eq. 10: M inverts the covariance of one batch's stacked X and Y."""

    def __init__(self, width: int, euclidean: bool) -> None:
        super().__init__(width)
        self._euclidean = euclidean

    def losses(self, x: Tensor, y: Tensor) -> dict[str, Tensor]:
        """Eq. 11, −log Σ_{i≠j} [d²(X_i, Y_j) − d²(X_i, X_j)], and figures that show it flat."""
        n = len(x)
        rows = torch.cat([x, y]).double()
        if not self._euclidean:
            rows = rows - rows.mean(0)
            whitener = _whitener(rows.T @ rows / (2 * n - 1))
            self.whitener.copy_(whitener.detach())
            rows = rows @ whitener
        d2 = (rows[:n, None] - rows).square().sum(-1)
        margins = d2[:, n:] - d2[:, :n]
        total = margins.sum() - margins.diagonal().sum()
        to_itself = torch.eye(n, 2 * n, dtype=torch.bool, device=x.device)
        return {
            "metric": -total.clamp(min=SMALLEST_SUM).log().float(),
            "clamped": (total < SMALLEST_SUM).float(),
            "d2_min": d2.masked_fill(to_itself, torch.inf).min().float(),
            "d2_max": d2.max().float(),
        }


class ErrorMetric(Distance):
    """Ours: M inverts a shrunk covariance of X − Y at the true class."""

    def __init__(self, width: int, shrinkage: float) -> None:
        super().__init__(width)
        self._shrinkage = shrinkage

    def losses(self, x: Tensor, y: Tensor) -> dict[str, Tensor]:
        """L_M is cross-entropy over X: rows × candidate classes × m, the true class first."""
        return {"metric": -self.logits(x, y[:, None]).log_softmax(1)[:, 0].mean()}


class FixedMetric(ErrorMetric):
    """The covariance is known beforehand, and diagonal. So is W, which is kept as a vector."""

    def __init__(self, width: int, shrinkage: float) -> None:
        super().__init__(width, shrinkage)
        self.whitener = torch.ones(width)

    def invert(self, variances: Tensor) -> None:
        """Any further dimensions get the mean variance."""
        shrunk = variances.mean().repeat(len(self.whitener))
        shrunk[: len(variances)] = variances.lerp(variances.mean(), self._shrinkage)
        self.whitener.copy_((shrunk + EPSILON).rsqrt())

    def squared(self, gap: Tensor) -> Tensor:
        return (gap * self.whitener).square().sum(-1)


class RunningMetric(ErrorMetric):
    """The covariance is a running mean over the batches."""

    def __init__(self, width: int, shrinkage: float) -> None:
        super().__init__(width, shrinkage)
        self.covariance = torch.zeros(width, width)
        self.rate = torch.ones(())  # the first batch replaces the zeros

    def losses(self, x: Tensor, y: Tensor) -> dict[str, Tensor]:
        residuals = (x[:, 0] - y).detach()
        residuals = residuals - residuals.mean(0)
        self.covariance.lerp_(residuals.T @ residuals / len(y), self.rate)
        self.rate.fill_(UPDATE_RATE)
        sphere = self.covariance.diagonal().mean().expand(len(self.covariance)).diag()
        self.whitener.copy_(_whitener(self.covariance.lerp(sphere, self._shrinkage)))
        return super().losses(x, y)


def _whitener(covariance: Tensor) -> Tensor:
    """W with WWᵀ = (covariance + εI)⁻¹."""
    identity = torch.eye(len(covariance), dtype=covariance.dtype, device=covariance.device)
    lower, _ = torch.linalg.cholesky_ex(covariance + EPSILON * identity)  # _ex: no host sync
    return torch.linalg.solve_triangular(lower.T, identity, upper=True)
