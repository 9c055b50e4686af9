"""What a model needs for confidence, novelty and rejection, from its run and a validation run."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.dataset import Indices
from zslbench.data.split import Split
from zslbench.runner.model.card import Calibration, Temperature
from zslbench.runner.model.confidence import (
    best_temperature,
    carried_over,
    guessed_temperature,
    logits,
)
from zslbench.runner.model.model import Model
from zslbench.runner.model.novelty import Novelty
from zslbench.runner.model.scoring import choose, map_rows
from zslbench.runner.planning.run import Run

MOST_ROWS = 16_384
"""Of the pool and of the test rows. Both are shuffled, so the first ones are a fair sample."""
MOST_SCORES = 1_000_000


def calibration_of(run: Run, model: Model) -> Calibration:
    """Of a run on validation classes."""
    split, task = run.splits()[-1], model.method.task
    rows, labels = split.test[:MOST_ROWS], torch.from_numpy(split.test_labels[:MOST_ROWS])
    unseen = labels >= split.n_seen
    zsl = _scores(run, model, rows[unseen.numpy()], task.unseen)
    gzsl = _scores(run, model, rows, task.classes)
    novelty = _novelty(run, model, split)(torch.from_numpy(run.data.features[rows]))
    return Calibration(
        validation_classes=len(task.unseen),
        zsl=best_temperature(zsl, labels[unseen][: len(zsl)] - split.n_seen),
        gzsl=best_temperature(gzsl, labels[: len(gzsl)]),
        novelty_percentiles=_percentiles(novelty.numpy()),
    )


def calibrated(run: Run, model: Model, validated: Calibration | None) -> Model:
    """Without a validation run, the pool stands in for rows that are known to have a class."""
    split = run.splits()[-1]
    novelty = _novelty(run, model, split)
    if validated:
        task = model.method.task
        own = {
            "zsl": carried_over(validated.zsl, _scores(run, model, split.pool, task.unseen)),
            "gzsl": carried_over(validated.gzsl, _scores(run, model, split.test, task.classes)),
        }
        calibration = validated.model_copy(update=own)
    else:
        values = novelty(torch.from_numpy(run.data.features[split.pool[:MOST_ROWS]]))
        temperature = Temperature() if split.n_seen else _from_the_names(run, model, split)
        calibration = Calibration(
            zsl=temperature,
            gzsl=temperature,
            novelty_percentiles=_percentiles(_but_outliers(values.numpy())),
        )
    card = model.card.model_copy(update={"calibration": calibration})
    return Model(model.method, card, refinement=model.refinement, novelty=novelty)


def _from_the_names(run: Run, model: Model, split: Split) -> Temperature:
    scores = _scores(run, model, split.pool, model.method.task.unseen)
    rows = engine.unit(torch.from_numpy(run.data.features[split.pool[: len(scores)]]))
    names = torch.from_numpy(run.data.class_vectors[split.classes])
    return guessed_temperature(scores, rows @ names.T)


def _percentiles(values: NDArray[np.floating]) -> list[float]:
    return np.percentile(values, range(101), method="higher").tolist()


def _but_outliers(values: NDArray[np.floating]) -> NDArray[np.floating]:
    """Those below Tukey's upper fence."""
    low, high = np.percentile(values, [25, 75])
    return values[values <= high + 1.5 * (high - low)]


def _novelty(run: Run, model: Model, split: Split) -> Novelty:
    data, rows, task = run.data, split.pool[:MOST_ROWS], model.method.task
    classes = task.classes if run.grid.pool == "mixed" else task.unseen
    chosen = choose(model.scorer, _embedded(run, model, rows), classes).among_all(model.card.offset)
    arrays = (
        *(data.features[split.train], split.train_labels),
        *(data.class_vectors[split.classes], data.features[rows], chosen),
    )
    novelty = Novelty()
    novelty.fit(*map(torch.from_numpy, arrays))
    return novelty


def _scores(run: Run, model: Model, rows: Indices, classes: Tensor) -> Tensor:
    """Of as many of the first rows as are enough."""
    embedded = _embedded(run, model, rows[: min(MOST_ROWS, 1000 + MOST_SCORES // len(classes))])
    return engine.in_chunks(lambda x: logits(model.scorer, x, classes, model.card.offset), embedded)


def _embedded(run: Run, model: Model, rows: Indices) -> Tensor:
    return map_rows(model.scorer.embed, run.data.features, rows, model.method.task.device)
