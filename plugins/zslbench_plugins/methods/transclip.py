"""TransCLIP: Gaussians with means μ_k of unit length and shared variances s_j.

`names/mixture.py` has the loop. Squares are expanded into matrix products, so that no array of
rows × classes × dimensions is formed.
"""

from zslbench import setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.names.mixture import (
    LEAST_VARIANCE,
    MixtureMethod,
    MixtureSettings,
    weighted_means,
)


class TransClipSettings(MixtureSettings):
    first_rows: int = setting(8, "The surest rows that give a class its first mean", "paper", ge=1)


class TransClip(MixtureMethod):
    """A Gaussian mixture guided by the class names, for pools that hold every class."""

    name = "transclip"
    citation = (
        "Zanella, Gérin and Ben Ayed, Boosting Vision-Language Models with Transduction, "
        "NeurIPS 2024"
    )
    Settings = TransClipSettings

    def start(self, x: Tensor, y_hat: Tensor) -> None:
        """μ_k = unit(Σ_i ŷ_ik x_i) over the rows with the highest ŷ_ik, and s_j = 1/d."""
        top, rows = y_hat.topk(min(self.settings.first_rows, len(x)), dim=0)
        self.means = engine.unit(((top / top.sum(0))[..., None] * x[rows]).sum(0))
        self.variances = torch.full_like(x[0], 1 / x.shape[1])

    def log_likelihood(self, x: Tensor) -> Tensor:
        """L_ik = −½ Σ_j (x_ij − μ_kj)² / s_j, without the term in x²."""
        origin = self.means.mean(0)  # nearby, so that small variances do not magnify rounding
        means = self.means - origin
        slopes = means / self.variances
        return torch.addmm(-0.5 * (means * slopes).sum(1), x - origin, slopes.T)

    def fit(self, x: Tensor, z: Tensor) -> None:
        """μ_k = unit(Σ_i z_ik x_i), and s_j = Σ_ik z_ik (x_ij − μ_kj)² / N."""
        centres = weighted_means(z, x)
        self.means = engine.unit(centres)
        variances = x.square().mean(0) + z.mean(0) @ (self.means * (self.means - 2 * centres))
        self.variances = variances.clamp(min=LEAST_VARIANCE)
