"""A method's scores as the chance that an answer is right."""

from __future__ import annotations

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from zslbench.api import Method
from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.dataset import Indices
from zslbench.runner.model.card import Temperature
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

Ranking = tuple[Indices, NDArray[np.float64]]
"""Rows × their best classes, the answer first, and the chances. One that is ruled out is -1."""


def logits(scorer: Method, embedded: Tensor, classes: Tensor, offset: float) -> Tensor:
    """On the CPU, with the offset taken from the seen classes."""
    scores = scores_of(scorer, embedded, classes).to("cpu", torch.float64, copy=True)
    scores[:, : len(classes) - len(scorer.task.unseen)] -= offset
    return scores


def gaps_of(scorer: Method, embedded: Tensor, classes: Tensor, offset: float) -> Tensor:
    """The logits less each row's best. They give the same chances, and need less precision."""

    def of_chunk(rows: Tensor) -> Tensor:
        scores = logits(scorer, rows, classes, offset)
        return (scores - scores.amax(1, keepdim=True)).float()

    return engine.in_chunks(of_chunk, embedded, _chunk_rows(classes))


def ranked(
    scorer: Method,
    embedded: Tensor,
    classes: Tensor,
    answers: Indices,
    offset: float,
    temperature: Temperature,
    top: int,
) -> Ranking:
    first, count = len(scorer.task.classes) - len(classes), min(top, len(classes))

    def best(rows: Tensor) -> Tensor:
        scores = logits(scorer, embedded[rows.to(embedded.device)], classes, offset)
        places = torch.from_numpy(answers)[rows, None] - first
        if count > 1:  # the answer wins a tie
            places = scores.scatter(1, places, torch.inf).topk(count).indices
        chances = tempered(scores, temperature).softmax(1).gather(1, places)
        found = (first + places).masked_fill(scores.gather(1, places).isneginf(), -1)
        return torch.stack([found.double(), chances], 1)

    rows = torch.arange(len(embedded))
    found, chances = engine.in_chunks(best, rows, _chunk_rows(classes)).unbind(1)
    return found.long().numpy(), chances.numpy()


def best_temperature(scores: Tensor, labels: Tensor) -> Temperature:
    """The one under which the best class's chance has the least squared error (Brier score)."""
    right = (scores.argmax(1) == labels).double()
    # As in Platt's scaling: a few rows that are all right do not show that every answer is.
    targets = torch.where(right > 0, 1 - 1 / (right.sum() + 2), 1 / ((1 - right).sum() + 2))
    spread, fits = _spread(scores), []
    for power in POWERS if scores.shape[1] >= FEWEST_CLASSES_FOR_A_POWER else (0,):
        error, value = _closest(tempered(scores, Temperature(spread=spread, power=power)), targets)
        fits.append((error, power, value))
    _, power, value = min(fits)
    return Temperature(value=value, spread=spread, power=power)


def adjusted(guess: Temperature, scores: Tensor, labels: Tensor) -> Temperature:
    """Fitted to some labelled rows, beside which the guess counts as `GUESS_ROWS` more."""
    scores = tempered(scores, guess)
    right = (scores.argmax(1) == labels).double()
    targets = torch.lerp(_best_chance(scores, 1), right, len(right) / (len(right) + GUESS_ROWS))
    _, factor = _closest(scores, targets)
    return guess.model_copy(update={"value": guess.value * factor})


def is_fair_sample(guess: Temperature, scores: Tensor, labels: Tensor, of_pool: Tensor) -> bool:
    """Not if the rows seem to have been picked for being wrong, or for being in doubt."""
    own, usual = (_best_chance(tempered(each, guess), 1).mean() for each in (scores, of_pool))
    accuracy = (scores.argmax(1) == labels).double().mean()
    return bool(accuracy >= own / 2 and 1 - own <= 2 * (1 - usual))


def _closest(scores: Tensor, targets: Tensor) -> tuple[float, float]:
    """The least squared error of the best class's chance, and the temperature that gives it."""
    tried = (_spread(scores) * TEMPERATURES).tolist()

    def error(place: int) -> float:
        return (_best_chance(scores, tried[place]) - targets).square().sum().item()

    rough = min(range(0, len(tried), STRIDE), key=error)
    best = min(range(max(rough - STRIDE + 1, 0), rough + STRIDE), key=error)
    return error(best), tried[best]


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
        return 1 - _best_chance(scores, temperature).mean().item()

    wanted = 1 - _best_chance(by_names, 1).mean().item()
    tried = (_spread(scores) * TEMPERATURES).tolist()
    above = bisect_left(tried, wanted, lo=1, hi=len(tried) - 1, key=doubt)
    around = tried[above - 1 : above + 1]
    matching = float(np.interp(wanted, [doubt(each) for each in around], around))
    return Temperature(value=min(matching, matching**WAY_TO_THE_NAMES))


def tempered(scores: Tensor, temperature: Temperature) -> Tensor:
    if not temperature.power:
        return scores / temperature.value
    relative = (_deviations(scores) / temperature.spread).clamp(min=1e-6)
    return scores / (temperature.value * relative[:, None] ** temperature.power)


def _deviations(scores: Tensor) -> Tensor:
    """Of each row's finite scores."""
    finite = scores.where(scores.isfinite(), torch.nan)
    return (finite - finite.nanmean(1, keepdim=True)).square().nanmean(1).sqrt()


def _spread(scores: Tensor) -> float:
    return _deviations(scores).nanmean().nan_to_num().item() or 1


def _best_chance(scores: Tensor, temperature: float) -> Tensor:
    """Of each row's best class."""
    gaps = (scores - scores.amax(1, keepdim=True)).float().div_(temperature)
    # A class that is this far behind has no chance, and smaller numbers are slow.
    return 1 / gaps.clamp_(min=-30).exp_().sum(1).double()


def _chunk_rows(classes: Tensor) -> int:
    return min(CHUNK_ROWS, 1 + CHUNK_SCORES // len(classes))
