"""A method's scores as the chance that an answer is right."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel, Field

from zslbench.api.lazy import Tensor, torch
from zslbench.runner.model.model import Model
from zslbench.runner.model.scoring import scores_of

TEMPERATURES = np.geomspace(1e-3, 1e2, 168)
"""Those that are tried, as multiples of the scores' spread. Neighbours differ by 7%."""
STRIDE = 8
"""Every eighth is tried first, and then those around the best one."""
POWERS, FEWEST_CLASSES_FOR_A_POWER = (0, 0.5, 1), 5
"""Some methods' scores grow with a row's length. Among few classes, that looks like certainty."""
WAY_TO_THE_NAMES = 2 / 3
"""Chosen on the leaderboards' names-only sets, so that none is over 10 points too sure."""
GUESS_ROWS = 20
"""A guess is some 10 points off, as is the accuracy of about this many rows."""
CHUNK_ROWS, CHUNK_SCORES = 2048, 2**19


class Temperature(BaseModel):
    """A row's scores are divided by value × (their standard deviation / spread) ** power."""

    value: float = Field(default=1, gt=0)
    spread: float = Field(default=1, gt=0)
    power: float = 0

    def __call__(self, scores: Tensor) -> Tensor:
        if not self.power:
            return scores / self.value
        relative = (_deviations(scores) / self.spread).clamp(min=1e-6)
        return scores / (self.value * relative[:, None] ** self.power)


def logits_of(model: Model, embedded: Tensor, classes: Tensor) -> Iterator[Tensor]:
    """On the CPU, a few rows at a time, and with the offset taken from the seen classes."""
    n_seen = len(classes) - len(model.scorer.task.unseen)
    for rows in embedded.split(min(CHUNK_ROWS, 1 + CHUNK_SCORES // len(classes))):
        scores = scores_of(model.scorer, rows, classes).to("cpu", torch.float64, copy=True)
        scores[:, :n_seen] -= model.card.offset
        yield scores


def best_temperature(scores: Tensor, labels: Tensor) -> Temperature:
    """The one under which the best class's chance has the least squared error (Brier score)."""
    right = (scores.argmax(1) == labels).double()
    # As in Platt's scaling: a few rows that are all right do not show that every answer is.
    targets = torch.where(right > 0, 1 - 1 / (right.sum() + 2), 1 / ((1 - right).sum() + 2))
    spread, fits = _spread(scores), []
    for power in POWERS if scores.shape[1] >= FEWEST_CLASSES_FOR_A_POWER else (0,):
        error, value = _closest(Temperature(spread=spread, power=power)(scores), targets)
        fits.append((error, power, value))
    _, power, value = min(fits)
    return Temperature(value=value, spread=spread, power=power)


def adjusted(guess: Temperature, scores: Tensor, labels: Tensor) -> Temperature:
    """Fitted to some labelled rows, beside which the guess counts as `GUESS_ROWS` more."""
    scores = guess(scores)
    right = (scores.argmax(1) == labels).double()
    targets = torch.lerp(_best_chance(scores), right, len(right) / (len(right) + GUESS_ROWS))
    _, factor = _closest(scores, targets)
    return guess.model_copy(update={"value": guess.value * factor})


def is_fair_sample(guess: Temperature, scores: Tensor, labels: Tensor, of_pool: Tensor) -> bool:
    """Not if the rows seem to have been picked for being wrong, or for being in doubt."""
    own, usual = (_best_chance(guess(each)).mean() for each in (scores, of_pool))
    accuracy = (scores.argmax(1) == labels).double().mean()
    return bool(accuracy >= own / 2 and 1 - own <= 2 * (1 - usual))


def carried_over(temperature: Temperature, scores: Tensor) -> Temperature:
    """For another run of the same method, whose scores may have another scale."""
    spread = _spread(scores)
    return Temperature(
        value=temperature.value * spread / temperature.spread,
        spread=spread,
        power=temperature.power if scores.shape[1] >= FEWEST_CLASSES_FOR_A_POWER else 0,
    )


def guessed_temperature(scores: Tensor, by_names: Tensor) -> Temperature:
    """With no labels, from the logits that the names alone give the same rows.

    A method that uses the pool is surer than it should be, and the names alone are less sure. So
    this goes part of the way to their mean confidence, or all of it for a method that is less sure.
    """

    def doubt(temperature: float) -> float:
        return 1 - _best_chance(scores / temperature).mean().item()

    wanted = 1 - _best_chance(by_names).mean().item()
    tried = (_spread(scores) * TEMPERATURES).tolist()
    above = bisect_left(tried, wanted, lo=1, hi=len(tried) - 1, key=doubt)
    around = tried[above - 1 : above + 1]
    matching = float(np.interp(wanted, [doubt(each) for each in around], around))
    return Temperature(value=min(matching, matching**WAY_TO_THE_NAMES))


def _closest(scores: Tensor, targets: Tensor) -> tuple[float, float]:
    """The least squared error of the best class's chance, and the temperature that gives it."""
    tried = (_spread(scores) * TEMPERATURES).tolist()

    def error(place: int) -> float:
        return (_best_chance(scores / tried[place]) - targets).square().sum().item()

    rough = min(range(0, len(tried), STRIDE), key=error)
    best = min(range(max(rough - STRIDE + 1, 0), rough + STRIDE), key=error)
    return error(best), tried[best]


def _deviations(scores: Tensor) -> Tensor:
    """Of each row's finite scores."""
    finite = scores.where(scores.isfinite(), torch.nan)
    return (finite - finite.nanmean(1, keepdim=True)).square().nanmean(1).sqrt()


def _spread(scores: Tensor) -> float:
    return _deviations(scores).nanmean().nan_to_num().item() or 1


def _best_chance(scores: Tensor) -> Tensor:
    """Of each row's best class."""
    gaps = (scores - scores.amax(1, keepdim=True)).float()
    # A class that is this far behind has no chance, and smaller numbers are slow.
    return 1 / gaps.clamp_(min=-30).exp_().sum(1).double()
