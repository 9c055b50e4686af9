"""Gaussian discriminant analysis (GDA) of the known rows, added to the names' logits.

μ_k is class k's mean known row, C the scatter of the M known rows about their means, and
P = d (C + tr(C) / (M − 1) · I)⁺. The score is scale · x·t_k + weight · (xᵀ P μ_k − ½ μ_kᵀ P μ_k).
The paper searches the weight on further labelled rows. A user has none to spare, so here it is 1.
"""

from zslbench import setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.names.base import NamesMethod, NamesSettings
from zslbench_plugins.names.known import add_evidence

# A smaller scatter is rounding: no class has two different known rows.
LEAST_SCATTER = 1e-8


class GdaSettings(NamesSettings):
    weight: float = setting(
        1.0, "The weight of the known rows against the names", ge=0, le=1e3, search=(0.01, 100)
    )


class Gda(NamesMethod):
    """The nearest name, with a linear classifier from two or more known rows of a class."""

    name = "gda"
    citation = (
        "Wang et al., A Hard-to-Beat Baseline for Training-free CLIP-based Adaptation, ICLR 2024"
    )
    revision = 2
    uses_shots = True
    Settings = GdaSettings
    by_sum = True  # in the saved models of revision 1

    def build(self) -> None:
        self.slopes = torch.zeros_like(self.task.class_vectors)
        self.bias = torch.zeros(len(self.task.classes))
        self.has_shots = torch.ones(len(self.task.classes), dtype=torch.bool)

    def train_epoch(self, epoch: int, prior: Tensor | None) -> None:
        x, y = self.embed(self.task.known_x).double(), self.task.known_y
        means = engine.class_means(x, y, len(self.task.classes))
        scatter = (x - means[y]).T @ (x - means[y])
        if scatter.trace() < LEAST_SCATTER:
            return
        scatter.diagonal().add_(scatter.trace() / (len(x) - 1))
        slopes = x.shape[1] * torch.linalg.solve(scatter, means.T).T
        self.slopes, self.bias = slopes.float(), -0.5 * (slopes * means).sum(1).float()
        # Beside other classes' exact means, a lone row would look far from all of its own class.
        self.has_shots, self.by_sum = y.bincount(minlength=len(means)) > 1, False

    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        evidence = self.settings.weight * torch.addmm(self.bias, x, self.slopes.T)
        scores = add_evidence(self.log_zero_shot(x), evidence, self.has_shots, self.by_sum)
        return scores.log_softmax(1)[:, classes]
