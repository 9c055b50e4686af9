"""OTTER: optimal transport from the pool's rows to the class shares of a prior.

Each row has the mass 1/N, and moving it to class k costs −x·t_k. The dual of this problem has one
offset b_k for each class, and a row goes to the class with the highest x·t_k + b_k. The offsets
serve new rows too.
"""

from zslbench import TrainingSettings, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.names.base import NamesMethod, NamesSettings

# Smoothed problems lead to the exact one, each starting from the last one's offsets.
SMOOTHINGS = [10 ** (-half / 2) for half in range(2, 13)]
MAX_STEPS, MISPLACED_ROWS = 100, 0.01
CHUNK_ROWS = 4096


class OtterSettings(NamesSettings, TrainingSettings):
    epochs: int = setting(2, "An estimated prior is refreshed after each", ge=1)
    warmup: int = setting(1, "First epochs, run with no prior unless it is known", ge=0)


def transport_offsets(cosines: Tensor, sizes: Tensor) -> Tensor:
    """The offsets b under which class k gets sizes[k] rows, by Newton's method on the dual.

    The smoothed plan is softmax((cosines + b) / ε). As ε vanishes it becomes the exact plan, and a
    row that this divides among classes scores highest where most of it goes.
    """
    offsets = torch.zeros_like(sizes)
    for smoothing in SMOOTHINGS:
        for _ in range(MAX_STEPS):
            counts, overlaps = _plan_moments(cosines, offsets, smoothing)
            lacking = sizes - counts
            if lacking.abs().sum() < MISPLACED_ROWS:
                break
            # This damping keeps every step within ε, so it needs no line search.
            hessian = (overlaps.sum(1) + lacking.abs().max()).diag() - overlaps
            offsets += smoothing * torch.linalg.solve(hessian, lacking)
    return offsets


def _plan_moments(cosines: Tensor, offsets: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """Σ_i p_i and Σ_i p_i p_iᵀ of the plan p. The second leaves out rows that one class has."""
    counts, overlaps = torch.zeros_like(offsets), offsets.new_zeros(len(offsets), len(offsets))
    for chunk in cosines.split(CHUNK_ROWS):
        plan = ((chunk + offsets) / smoothing).softmax(1)
        counts += plan.sum(0)
        divided = plan[plan.amax(1) < 1 - 1e-6].clamp_(min=1e-30)  # smaller numbers are slow
        overlaps.addmm_(divided.T, divided)
    return counts, overlaps


class Otter(NamesMethod):
    """The nearest names, moved as little as it takes to match a prior."""

    name = "otter"
    citation = (
        "Shin, Zhao, Cromp, Vishwakarma and Sala, OTTER: Effortless Label Distribution Adaptation "
        "of Zero-shot Models, NeurIPS 2024"
    )
    transductive = True
    needs_prior = True
    default_prior = "uniform"
    Settings = OtterSettings

    def build(self) -> None:
        self.offsets = torch.zeros(len(self.task.classes))
        self.shares = torch.zeros(len(self.task.classes))

    def train_epoch(self, epoch: int, prior: Tensor | None) -> None:
        """During warm-up the offsets stay 0, so a prior is estimated from the zero-shot scores."""
        if prior is None or prior.equal(self.shares):
            return
        assert self.task.pool is not None
        wanted = prior > 0
        names, shares = self.task.class_vectors[wanted], prior[wanted].double()
        cosines = engine.in_chunks(lambda x: self.embed(x) @ names.T, self.task.pool)
        self.shares, self.offsets = prior, torch.full_like(prior, -torch.inf)
        sizes = len(cosines) * shares / shares.sum()
        self.offsets[wanted] = transport_offsets(cosines, sizes).float()

    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        cosines = x @ self.task.class_vectors[classes].T
        return self.settings.scale * (cosines + self.offsets[classes])
