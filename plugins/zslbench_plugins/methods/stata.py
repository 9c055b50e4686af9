"""StatA: each class has a mean μ_k and variances s_kj, anchored to its text vector t_k.

The fewer rows a class has, the closer it stays to its anchor. `names/mixture.py` has the loop.
Squares are expanded into matrix products, so that no array of rows × classes × dimensions is
formed.
"""

from zslbench import setting
from zslbench.api.lazy import Tensor, engine
from zslbench_plugins.names.mixture import (
    LEAST_VARIANCE,
    MixtureMethod,
    MixtureSettings,
    predicted_counts,
    weighted_means,
)


class StatASettings(MixtureSettings):
    anchor_rows: float = setting(
        1.0, "How many rows a class's anchor counts as", "paper", gt=0, search=(0.1, 10)
    )


class StatA(MixtureMethod):
    """A Gaussian mixture anchored to the class names, for pools in which classes may be missing."""

    name = "stata"
    citation = (
        "Zanella, Fuchs, De Vleeschouwer and Ben Ayed, Realistic Test-Time Adaptation of "
        "Vision-Language Models, CVPR 2025"
    )
    revision = 2
    Settings = StatASettings

    def start(self, x: Tensor, y_hat: Tensor) -> None:
        """μ_k = t_k, and s_kj = s⁰_j = Σ_ik ŷ_ik (x_ij − t_kj)² / N."""
        t = self.task.class_vectors
        variances = x.square().mean(0) + y_hat.mean(0) @ (t * (t - 2 * weighted_means(y_hat, x)))
        self.anchor_variances = variances.clamp(min=LEAST_VARIANCE)
        self.means, self.variances = t.clone(), self.anchor_variances.repeat(len(t), 1)

    def log_likelihood(self, x: Tensor) -> Tensor:
        """L_ik = −½ Σ_j [(x_ij − μ_kj)² / s_kj + log s_kj]."""
        slopes = self.means / self.variances
        constants = -0.5 * (self.means * slopes + self.variances.log()).sum(1)
        # With few classes, the products are faster this way round.
        by_class = (slopes @ x.T).addmm_(-0.5 / self.variances, x.square().T)
        return by_class.T.contiguous().add_(constants)

    def fit(self, x: Tensor, z: Tensor) -> None:
        """With β_k = n_k / (n_k + anchor_rows):

        μ_k = unit(β_k unit(Σ_i z_ik x_i) + (1 − β_k) t_k)
        s_kj = β_k Σ_i z_ik (x_ij − μ_kj)² / Σ_i z_ik + (1 − β_k) (s⁰_j + (t_kj − μ_kj)²)
        """
        t, n = self.task.class_vectors, predicted_counts(z)[:, None]
        beta = n / (n + self.settings.anchor_rows)
        centres = weighted_means(z, x)
        self.means = engine.unit(beta * engine.unit(centres) + (1 - beta) * t)
        of_rows = weighted_means(z, x.square()) + self.means * (self.means - 2 * centres)
        of_anchor = self.anchor_variances + (t - self.means).square()
        self.variances = (beta * of_rows + (1 - beta) * of_anchor).clamp(min=LEAST_VARIANCE)
