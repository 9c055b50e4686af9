"""A method's scores as the chance that an answer is right."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from zslbench.api import Method
from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.dataset import Indices
from zslbench.runner.model.card import Temperature
from zslbench.runner.model.scoring import on_device, scores_of

TEMPERATURES = np.geomspace(1e-3, 1e2, 168)
"""Those that are tried, as multiples of the scores' spread. Neighbours differ by 7%."""
POWERS, FEWEST_CLASSES_FOR_A_POWER = (0, 0.5, 1), 5
"""Some methods' scores grow with a row's length. Among few classes, that looks like certainty."""
SAME_SCALE = 1.25
"""Two runs' spreads within this factor differ because one task is easier, not in their scale."""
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
    temperature: Temperature,
    top: int,
) -> tuple[Indices, NDArray[np.float64]]:
    """Rows × `top` classes, the answer first, and their chances. One that is ruled out is -1."""
    first, count = len(scorer.task.classes) - len(classes), min(top, len(classes))

    def best(rows: Tensor) -> Tensor:
        scores = logits(scorer, embedded[rows.to(embedded.device)], classes, offset)
        own = on_device(answers, "cpu")[rows, None] - first  # it wins a tie
        places = scores.scatter(1, own, torch.inf).topk(count).indices
        chances = _tempered(scores, temperature).softmax(1).gather(1, places)
        found = (first + places).masked_fill(scores.gather(1, places).isneginf(), -1)
        return torch.stack([found.double(), chances], 1)

    found, chances = engine.in_chunks(best, torch.arange(len(embedded))).unbind(1)
    return found.long().numpy(), chances.numpy()


def best_temperature(scores: Tensor, labels: Tensor) -> Temperature:
    """The one under which the best class's chance has the least squared error (Brier score)."""
    right = (scores.argmax(1) == labels).double()
    # As in Platt's scaling: a few rows that are all right do not show that every answer is.
    targets = torch.where(right > 0, 1 - 1 / (right.sum() + 2), 1 / ((1 - right).sum() + 2))
    spread, fits = _spread(scores), []
    for power in POWERS if scores.shape[1] >= FEWEST_CLASSES_FOR_A_POWER else (0,):
        tried, chances = _best_chances(_tempered(scores, Temperature(spread=spread, power=power)))
        error, place = (chances - targets).square().sum(1).min(0)
        fits.append((error.item(), power, tried[int(place)]))
    _, power, value = min(fits)
    return Temperature(value=value, spread=spread, power=power)


def carried_over(temperature: Temperature, scores: Tensor) -> Temperature:
    """For another run of the same method, whose scores may have another scale."""
    ratio = _spread(scores) / temperature.spread
    ratio = 1 if 1 / SAME_SCALE < ratio < SAME_SCALE else ratio
    return Temperature(
        value=ratio * temperature.value,
        spread=ratio * temperature.spread,
        power=temperature.power if scores.shape[1] >= FEWEST_CLASSES_FOR_A_POWER else 0,
    )


def guessed_temperature(scores: Tensor, cosines: Tensor) -> Temperature:
    """With no labels, from the `cosines` between the same rows and the classes' names.

    A method that uses the pool is surer than it should be, and the names alone are less sure. So
    this goes half of the way to their mean confidence, or all of it for a method that is less sure.
    """
    tried, chances = _best_chances(scores)
    wanted = (LOGITS_PER_COSINE * cosines).softmax(1).amax(1).mean().item()
    matching = float(np.interp(-wanted, -chances.mean(1).numpy(), tried))
    return Temperature(value=min(matching, matching**0.5))


def _tempered(scores: Tensor, temperature: Temperature) -> Tensor:
    relative = (_deviations(scores) / temperature.spread).clamp(min=1e-6)
    return scores / (temperature.value * relative[:, None] ** temperature.power)


def _deviations(scores: Tensor) -> Tensor:
    """Of each row's finite scores."""
    finite = scores.where(scores.isfinite(), torch.nan)
    return (finite - finite.nanmean(1, keepdim=True)).square().nanmean(1).sqrt()


def _spread(scores: Tensor) -> float:
    return _deviations(scores).nanmean().nan_to_num().item() or 1


def _best_chances(scores: Tensor) -> tuple[NDArray[np.float64], Tensor]:
    """The temperatures to try, and under each the chance of every row's best class."""
    tried, gaps = _spread(scores) * TEMPERATURES, (scores - scores.amax(1, keepdim=True)).float()
    # A class that is this far behind has no chance, and smaller numbers are slow.
    sums = [(gaps / each).clamp_(min=-30).exp_().sum(1) for each in tried.tolist()]
    return tried, 1 / torch.stack(sums).double()
