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
    best, answers = scores.max(1, keepdim=True)
    right = (answers[:, 0] == labels).double()
    # As in Platt's scaling: a few rows that are all right do not show that every answer is.
    targets = torch.where(right > 0, 1 - 1 / (right.sum() + 2), 1 / ((1 - right).sum() + 2))
    tried, gaps = (spread(scores) * TEMPERATURES).tolist(), scores - best
    # A class that is this far behind has no chance, and smaller numbers are slow.
    return min(tried, key=lambda t: _error(1 / (gaps / t).clamp(min=-30).exp().sum(1), targets))


def _error(chances: Tensor, targets: Tensor) -> float:
    return (chances - targets).square().sum().item()
