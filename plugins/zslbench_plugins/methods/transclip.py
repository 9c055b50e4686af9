"""TransCLIP: Gaussians with means μ_k of unit length and shared variances s_j.

`names/mixture.py` has the loop. Known rows, the paper's shots, vote for their neighbours in the
pool and count in every fit. The paper also lets them start the means and weigh as much as the pool.
That is done only if every class has some, since they would otherwise take the other classes' rows.
Squares are expanded into matrix products, so no array of rows × classes × dimensions is formed.
"""

from zslbench import setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.names.graph import LinkMatrix
from zslbench_plugins.names.mixture import (
    LEAST_VARIANCE,
    MixtureMethod,
    MixtureSettings,
    weighted_means,
)
from zslbench_plugins.names.neighbours import nearest

NAME_WEIGHT_WITH_SHOTS = 0.5


class TransClipSettings(MixtureSettings):
    first_rows: int = setting(
        8, "The surest rows that give a class its first mean", "paper", ge=1, search=(2, 32)
    )
    shot_weight: float = setting(
        1.0, "All known rows' weight against the pool's: 50 γ", gt=0, search=(0.1, 10)
    )


class TransClip(MixtureMethod):
    """A Gaussian mixture guided by the class names, for pools that hold every class."""

    name = "transclip"
    citation = (
        "Zanella, Gérin and Ben Ayed, Boosting Vision-Language Models with Transduction, "
        "NeurIPS 2024"
    )
    revision = 3
    uses_shots = True
    Settings = TransClipSettings

    def start(self, x: Tensor, y_hat: Tensor) -> None:
        """μ_k = unit(Σ_i ŷ_ik x_i) over the rows with the highest ŷ_ik, and s_j = 1/d.

        If every class has known rows, μ_k is the unit mean of its own.
        """
        self.variances = torch.full_like(x[0], 1 / x.shape[1])
        shots, labels = self._shots()
        if labels.any(0).all():
            self.means = engine.unit(labels.T @ shots)
            self.name_weight = NAME_WEIGHT_WITH_SHOTS
        else:
            top, rows = y_hat.topk(min(self.settings.first_rows, len(x)), dim=0)
            self.means = engine.unit(((top / top.sum(0))[..., None] * x[rows]).sum(0))

    def known_votes(self, x: Tensor) -> Tensor | float:
        """W_Sᵀ Y / (2 · neighbours), where W_S has each shot's cosines with its nearest rows."""
        if not len(self.task.known_y):
            return 0
        shots, labels = self._shots()
        cosines, rows = nearest(shots, x, self.settings.neighbours)
        weights = cosines / (2 * self.settings.neighbours)
        graph = LinkMatrix(weights, len(shots) + rows, len(shots) + len(x))
        return (graph @ torch.nn.functional.pad(labels, (0, 0, 0, len(x))))[len(shots) :]

    def log_likelihood(self, x: Tensor) -> Tensor:
        """L_ik = −½ Σ_j (x_ij − μ_kj)² / s_j, without the term in x²."""
        origin = self.means.mean(0)  # nearby, so that small variances do not magnify rounding
        means = self.means - origin
        slopes = means / self.variances
        return torch.addmm(-0.5 * (means * slopes).sum(1), x - origin, slopes.T)

    def fit(self, x: Tensor, z: Tensor) -> None:
        """μ_k = unit(Σ_i z_ik x_i), and s_j = Σ_ik z_ik (x_ij − μ_kj)² / Σ_ik z_ik.

        Each of M known rows joins the N of the pool with z = shot_weight · N / M for its class,
        or with 1 if some class has none.
        """
        if len(self.task.known_y):
            shots, labels = self._shots()
            weight = self.settings.shot_weight * len(x) / len(shots) if labels.any(0).all() else 1
            x, z = torch.cat([x, shots]), torch.cat([z, weight * labels])
        centres = weighted_means(z, x)
        self.means = engine.unit(centres)
        squares = z.sum(1) @ x.square() + z.sum(0) @ (self.means * (self.means - 2 * centres))
        self.variances = (squares / z.sum()).clamp(min=LEAST_VARIANCE)

    def _shots(self) -> tuple[Tensor, Tensor]:
        """The known rows S, and their one-hot classes Y."""
        labels = torch.nn.functional.one_hot(self.task.known_y, len(self.task.classes))
        return self.embed(self.task.known_x), labels.float()
