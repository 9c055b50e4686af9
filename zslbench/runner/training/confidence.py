"""A method's scores as the chance that an answer is right."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from zslbench.api import Method
from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.dataset import Indices
from zslbench.runner.training.evaluation import on_device, scores_of

TEMPERATURES = np.geomspace(1e-3, 1e2, 168)
"""Those that are tried, as multiples of the scores' spread. Neighbours differ by 7%."""
LOGITS_PER_COSINE = 100
"""As in CLIP."""


def logits(scorer: Method, embedded: Tensor, classes: Tensor, offset: float) -> Tensor:
    """On the CPU, with the offset taken from the seen classes."""
    scores = scores_of(scorer, embedded, classes).to("cpu", torch.float64, copy=True)
    scores[:, : len(classes) - len(scorer.task.unseen)] -= offset
    return scores


def ranked(
    scorer: Method,
    embedded: Tensor,
    classes: Tensor,
    answers: Indices,
    offset: float,
    temperature: float,
    top: int,
) -> tuple[Indices, NDArray[np.float64]]:
    """Rows × `top` classes, the answer first, and their chances. One that is ruled out is -1."""
    first, count = len(scorer.task.classes) - len(classes), min(top, len(classes))

    def best(rows: Tensor) -> Tensor:
        scores = logits(scorer, embedded[rows.to(embedded.device)], classes, offset)
        own = on_device(answers, "cpu")[rows, None] - first  # it wins a tie
        places = scores.scatter(1, own, torch.inf).topk(count).indices
        chances = (scores / temperature).softmax(1).gather(1, places)
        found = (first + places).masked_fill(scores.gather(1, places).isneginf(), -1)
        return torch.stack([found.double(), chances], 1)

    found, chances = engine.in_chunks(best, torch.arange(len(embedded))).unbind(1)
    return found.long().numpy(), chances.numpy()


def spread(scores: Tensor) -> float:
    """How far a row's scores lie from their mean. It lets a temperature pass between two runs."""
    finite = scores.where(scores.isfinite(), torch.nan)
    deviations = (finite - finite.nanmean(1, keepdim=True)).square().nanmean(1).sqrt()
    return deviations.nanmean().nan_to_num().item() or 1


def best_temperature(scores: Tensor, labels: Tensor) -> float:
    """The one under which the best class's chance has the least squared error (Brier score)."""
    right = (scores.argmax(1) == labels).double()
    # As in Platt's scaling: a few rows that are all right do not show that every answer is.
    targets = torch.where(right > 0, 1 - 1 / (right.sum() + 2), 1 / ((1 - right).sum() + 2))
    tried, chances = _best_chances(scores)
    return float(tried[int((chances - targets).square().sum(1).argmin())])


def guessed_temperature(scores: Tensor, cosines: Tensor) -> float:
    """With no labels, from the `cosines` between the same rows and the classes' names.

    A method that uses the pool is surer than it should be, and the names alone are less sure. So
    this goes half of the way to their mean confidence, or all of it for a method that is less sure.
    """
    tried, chances = _best_chances(scores)
    wanted = (LOGITS_PER_COSINE * cosines).softmax(1).amax(1).mean().item()
    matching = float(np.interp(-wanted, -chances.mean(1).numpy(), tried))
    return min(matching, matching**0.5)


def _best_chances(scores: Tensor) -> tuple[NDArray[np.float64], Tensor]:
    """The temperatures to try, and under each the chance of every row's best class."""
    tried, gaps = spread(scores) * TEMPERATURES, scores - scores.amax(1, keepdim=True)
    # A class that is this far behind has no chance, and smaller numbers are slow.
    sums = [(gaps / each).clamp(min=-30).exp().sum(1) for each in tried.tolist()]
    return tried, 1 / torch.stack(sums)
