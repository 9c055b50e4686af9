"""MOON: von Mises-Fisher classes, each with a direction μ_k and a concentration κ_k.

Sure rows count for more, and a class leaves its text vector t_k only as far as the pool shows
signs of it. `names/mixture.py` has the loop. It has not been checked against its authors' results.
"""

from math import log

from zslbench import setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.names.mixture import (
    LEAST_WEIGHT,
    MixtureMethod,
    MixtureSettings,
    predicted_counts,
    weighted_means,
)


class MoonSettings(MixtureSettings):
    sweeps: int = setting(1, "Updates of the rows' class probabilities in a round", "code", ge=1)
    max_kappa: float = setting(
        500.0, "The highest fitted concentration", "code", gt=0, search=(50, 5000)
    )


def concentration(r: Tensor, d: int) -> Tensor:
    """κ(r) = (d r − r³) / (1 − r²), for a mean of length r. It stays above 0, to have a log."""
    r = r.clamp(1e-6, 0.999)
    return (d * r - r**3) / (1 - r**2)


class Moon(MixtureMethod):
    """A mixture on the sphere that shrinks doubtful classes towards their names."""

    name = "moon"
    citation = "MOON, ICML 2026, arXiv 2607.15851"
    revision = 2
    Settings = MoonSettings

    def start(self, x: Tensor, y_hat: Tensor) -> None:
        """μ_k = t_k, κ_k = κ(Σ_i ŷ_ik x_i·t_k / Σ_i ŷ_ik), and w_k ∝ √(mean ŷ_ik · max ŷ_ik)."""
        t = self.task.class_vectors
        self.means = t.clone()
        self.kappa = concentration((weighted_means(y_hat, x) * t).sum(1), x.shape[1])
        presence = y_hat.mean(0).sqrt() * y_hat.amax(0).sqrt()
        self.presence = presence / presence.max()

    def log_likelihood(self, x: Tensor) -> Tensor:
        """L_ik = κ_k x_i·μ_k + ½ (d − 1) log κ_k − κ_k."""
        constants = 0.5 * (x.shape[1] - 1) * self.kappa.log() - self.kappa
        return torch.addmm(constants, x, self.kappa * self.means.T)

    def fit(self, x: Tensor, z: Tensor) -> None:
        """With g_i = 1 − entropy(z_i) / log K and β_k = n_k / (n_k + 1 / w_k):

        R_k = β_k Σ_i g_i z_ik x_i / Σ_i g_i z_ik + (1 − β_k) t_k
        μ_k = unit(R_k), and κ_k = min(max_kappa, κ(‖R_k‖))
        """
        t, n = self.task.class_vectors, predicted_counts(z)
        sureness = 1 - torch.special.entr(z).sum(1, keepdim=True) / log(max(len(t), 2))
        centres = weighted_means((sureness * z).clamp_(min=LEAST_WEIGHT), x)
        beta = (n / (n + 1 / self.presence))[:, None]
        resultants = beta * centres + (1 - beta) * t
        self.means = engine.unit(resultants)
        kappa = concentration(resultants.norm(dim=1), x.shape[1])
        self.kappa = kappa.clamp(max=self.settings.max_kappa)
