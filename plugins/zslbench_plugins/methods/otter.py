"""OTTER: optimal transport from the pool's rows to the class shares of a prior.

Each row has the mass 1/N, and moving it to class k costs −x·t_k. The dual of this problem has one
offset b_k for each class, and a row goes to the class with the highest x·t_k + b_k. The offsets
serve new rows too.
"""

from math import ceil
from typing import Any

from zslbench import TrainingSettings, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.names.base import NamesMethod, NamesSettings

# Smoothed problems lead to the exact one, each starting from the last one's offsets.
SMOOTHINGS = [10 ** (-half / 2) for half in range(2, 13)]
MAX_STEPS, MISPLACED_ROWS = 100, 0.01
CHUNK_ROWS, CHUNK_CELLS = 4096, 2**18
LOWEST_LOGIT = -40  # smaller numbers are slow
# A rough step is enough, since the next one starts from exact counts.
SMALL_WEIGHT, STEP_TOLERANCE = 0.003, 0.1


class OtterSettings(NamesSettings, TrainingSettings):
    epochs: int = setting(2, "An estimated prior is refreshed after each", ge=1)
    warmup: int = setting(1, "First epochs, run with no prior", ge=0)


def transport_offsets(cosines: Tensor, sizes: Tensor) -> Tensor:
    """The offsets b under which class k gets sizes[k] rows, by Newton's method on the dual.

    The smoothed plan is softmax((cosines + b) / ε). As ε vanishes it becomes the exact plan, and a
    row that this divides among classes scores highest where most of it goes.
    """
    offsets = torch.zeros_like(sizes)
    for smoothing in SMOOTHINGS:
        for _ in range(MAX_STEPS):
            counts, plan = _smoothed_plan(cosines, offsets, smoothing)
            lacking = sizes - counts
            if lacking.abs().sum() < MISPLACED_ROWS:
                break
            offsets += smoothing * _newton_step(plan, counts, lacking)
    return offsets


def _smoothed_plan(cosines: Tensor, offsets: Tensor, smoothing: float) -> tuple[Tensor, Any]:
    """The plan's rows for each class, and the plan without its small weights as a sparse array."""
    from scipy import sparse

    counts, blocks = torch.zeros_like(offsets), []
    chunk_rows = min(CHUNK_ROWS, ceil(CHUNK_CELLS / len(offsets)))
    for chunk in cosines.split(chunk_rows):
        scores = chunk + offsets
        scores -= scores.amax(1, keepdim=True)  # from here on, float32 is exact enough
        plan = scores.float().div_(smoothing).clamp_(min=LOWEST_LOGIT).softmax(1)
        counts += plan.sum(0, dtype=counts.dtype)
        rows, classes = (plan > SMALL_WEIGHT).nonzero().T
        entries = plan[rows, classes].cpu(), (rows.cpu(), classes.cpu())
        blocks.append(sparse.csr_array(entries, shape=plan.shape, dtype=float))
    return counts, sparse.vstack(blocks)


def _newton_step(plan: Any, counts: Tensor, lacking: Tensor) -> Tensor:
    """Solves (diag(counts + damping) − planᵀ plan) step = lacking by conjugate gradients."""
    from scipy import sparse
    from scipy.sparse.linalg import LinearOperator, cg

    # This damping keeps every step within ε, so it needs no line search.
    damping = abs(lacking) + 0.1 * abs(lacking).mean()
    diagonal, transposed = (counts + damping).cpu().numpy(), plan.T
    shape = len(counts), len(counts)
    hessian = LinearOperator(shape, lambda v: diagonal * v - transposed @ (plan @ v), dtype=float)
    preconditioner = sparse.diags_array(1 / (diagonal - plan.power(2).sum(0)))
    step, _ = cg(hessian, lacking.cpu().numpy(), rtol=STEP_TOLERANCE, M=preconditioner)
    return torch.from_numpy(step).to(counts)


class Otter(NamesMethod):
    """The nearest names, moved as little as it takes to match a prior."""

    name = "otter"
    citation = (
        "Shin, Zhao, Cromp, Vishwakarma and Sala, OTTER: Effortless Label Distribution Adaptation "
        "of Zero-shot Models, NeurIPS 2024"
    )
    revision = 3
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
        return self.logit_scale() * (cosines + self.offsets[classes])
