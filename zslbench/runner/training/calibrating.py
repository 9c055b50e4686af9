"""What a model needs for confidence, novelty and rejection, from its run and a validation run."""

from __future__ import annotations

import numpy as np

from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.dataset import Indices
from zslbench.data.split import Split
from zslbench.runner.model.card import Calibration, Temperature
from zslbench.runner.model.confidence import (
    adjusted,
    best_temperature,
    carried_over,
    gaps_of,
    guessed_temperature,
    is_fair_sample,
)
from zslbench.runner.model.model import Model
from zslbench.runner.model.novelty import Novelty
from zslbench.runner.model.scoring import choose, map_rows
from zslbench.runner.planning.run import Run
from zslbench.runner.training.held_out import folds_of, held_out_scores

MOST_ROWS = 16_384
"""Of the pool and of the test rows. Both are shuffled, so the first ones are a fair sample."""
MOST_SCORES = 1_000_000
FAR_OUT = 3
"""Tukey's outer fence, in interquartile ranges above the upper quartile."""
FAR_OUT_SHARE = 0.01
"""Of the rows that do have a class, up to about this share lie beyond that fence."""


def calibration_of(run: Run, model: Model) -> Calibration:
    """Of a run on validation classes."""
    split, task = run.splits()[-1], model.method.task
    rows, labels = split.test[:MOST_ROWS], torch.from_numpy(split.test_labels[:MOST_ROWS])
    unseen = labels >= split.n_seen
    zsl = _scores(run, model, rows[unseen.numpy()], task.unseen)
    gzsl = _scores(run, model, rows, task.classes)
    novelty, _ = _fit_novelty(run, model, split)
    return Calibration(
        validation_classes=len(task.unseen),
        zsl=best_temperature(zsl, labels[unseen][: len(zsl)] - split.n_seen),
        gzsl=best_temperature(gzsl, labels[: len(gzsl)]),
        novelty_percentiles=_percentiles(novelty(torch.from_numpy(run.data.features[rows]))),
    )


def calibrated(run: Run, model: Model, validated: Calibration | None) -> Model:
    """Without a validation run, the pool stands in for rows that are known to have a class."""
    split, task = run.splits()[-1], model.method.task
    novelty, of_pool = _fit_novelty(run, model, split)
    if validated:
        own = {
            "zsl": carried_over(validated.zsl, _scores(run, model, split.pool, task.unseen)),
            "gzsl": carried_over(validated.gzsl, _scores(run, model, split.test, task.classes)),
        }
        calibration = validated.model_copy(update=own)
    else:
        temperature = Temperature() if split.n_seen else _from_the_names(run, model, split)
        calibration = Calibration(
            zsl=temperature,
            gzsl=temperature,
            novelty_percentiles=_percentiles(_without_strays(of_pool)),
        )
    if len(split.known):
        calibration = _with_known_rows(run, model, split, calibration)
    card = model.card.model_copy(update={"calibration": calibration})
    return Model(model.method, card, refinement=model.refinement, novelty=novelty)


def _with_known_rows(run: Run, model: Model, split: Split, guess: Calibration) -> Calibration:
    labels = torch.from_numpy(split.known_labels - split.n_seen)
    places, unseen = np.arange(len(labels)), model.method.task.unseen
    if len(run.data.known):  # which a person chose, where shots are drawn at random
        before = held_out_scores(run, split, places)
        if not is_fair_sample(guess.zsl, before, labels, _scores(run, model, split.pool, unseen)):
            return guess
    if run.uses_shots:
        folds = folds_of(split)
        scores = torch.cat([held_out_scores(run, split, fold) for fold in folds])
        labels = labels[np.concatenate(folds)]
    else:
        scores = _scores(run, model, split.known, unseen)
        labels = labels[: len(scores)]
    zsl = adjusted(guess.zsl, scores, labels)
    own = {"known_rows": len(labels), "zsl": zsl, "gzsl": guess.gzsl if split.n_seen else zsl}
    return guess.model_copy(update=own)


def _from_the_names(run: Run, model: Model, split: Split) -> Temperature:
    scores = _scores(run, model, split.pool, model.method.task.unseen)
    rows = engine.unit(torch.from_numpy(run.data.features[split.pool[: len(scores)]]))
    names = torch.from_numpy(run.data.class_vectors[split.classes])
    return guessed_temperature(scores, engine.logit_scale(rows, names) * rows @ names.T)


def _percentiles(novelty: Tensor) -> list[float]:
    return np.percentile(novelty.numpy(), range(101), method="higher").tolist()


def _without_strays(novelty: Tensor) -> Tensor:
    """Rows of no class show as more far-out values than rows of the classes would have."""
    low, high = np.percentile(novelty.numpy(), [25, 75])
    far_out = int((novelty > high + FAR_OUT * (high - low)).sum())
    strays = max(far_out - int(FAR_OUT_SHARE * len(novelty)), 0)
    return novelty.sort().values[: len(novelty) - strays]


def _fit_novelty(run: Run, model: Model, split: Split) -> tuple[Novelty, Tensor]:
    """Also returns the novelty of the pool's rows."""
    data, rows, task = run.data, split.pool[:MOST_ROWS], model.method.task
    choices = choose(model.scorer, _embedded(run, model, rows), task.pool_classes)
    novelty = Novelty()
    of_pool = novelty.fit(
        x=torch.from_numpy(data.features[split.train]),
        y=torch.from_numpy(split.train_labels),
        vectors=torch.from_numpy(data.class_vectors[split.classes]),
        pool=torch.from_numpy(data.features[rows]),
        chosen=torch.from_numpy(choices.among_all(model.card.offset)),
    )
    return novelty, of_pool


def _scores(run: Run, model: Model, rows: Indices, classes: Tensor) -> Tensor:
    """Of as many of the first rows as are enough."""
    embedded = _embedded(run, model, rows[: min(MOST_ROWS, 1000 + MOST_SCORES // len(classes))])
    return gaps_of(model.scorer, embedded, classes, model.card.offset)


def _embedded(run: Run, model: Model, rows: Indices) -> Tensor:
    return map_rows(model.scorer.embed, run.data.features, rows, model.method.task.device)
