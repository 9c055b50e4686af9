"""What a model needs for confidence, novelty and rejection, from its run and a validation run."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.dataset import UNLABELLED, Indices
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
from zslbench.runner.training.checkpoint import Progress
from zslbench.runner.training.loop import Training, make_task

MOST_ROWS = 16_384
"""Of the pool and of the test rows. Both are shuffled, so the first ones are a fair sample."""
MOST_SCORES = 1_000_000
FAR_OUT = 3
"""Tukey's outer fence, in interquartile ranges above the upper quartile."""
FAR_OUT_SHARE = 0.01
"""Of the rows that do have a class, up to about this share lie beyond that fence."""
FOLDS = 4
ENOUGH_ROWS = 500
"""They give an accuracy to within about two points, so later folds are left out."""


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
        before = _held_out_scores(run, split, places)
        if not is_fair_sample(guess.zsl, before, labels, _scores(run, model, split.pool, unseen)):
            return guess
    if run.uses_shots:
        folds = _folds(split)
        scores = torch.cat([_held_out_scores(run, split, fold) for fold in folds])
        labels = labels[np.concatenate(folds)]
    else:
        scores = _scores(run, model, split.known, unseen)
        labels = labels[: len(scores)]
    zsl = adjusted(guess.zsl, scores, labels)
    own = {"known_rows": len(labels), "zsl": zsl, "gzsl": guess.gzsl if split.n_seen else zsl}
    return guess.model_copy(update=own)


def _folds(split: Split) -> list[Indices]:
    """Places in `split.known`. Each fold takes about the same share of every class."""
    by_class = split.known_labels.argsort(kind="stable")
    folds: list[Indices] = []
    for first in range(min(FOLDS, len(by_class))):
        if sum(map(len, folds)) < ENOUGH_ROWS:
            folds.append(by_class[first::FOLDS])
    return folds


def _held_out_scores(run: Run, split: Split, places: Indices) -> Tensor:
    """Among the unseen classes, after training with these known rows back in the pool."""
    rows, counts = split.known[places], split.pool_counts
    if counts is not None:
        returned = np.bincount(split.known_labels[places], minlength=len(split.classes))
        counts = counts + returned[split.pool_classes]
    fold = replace(
        split,
        known=np.delete(split.known, places),
        known_labels=np.delete(split.known_labels, places),
        pool=np.random.default_rng(run.seed).permutation(np.concatenate([split.pool, rows])),
        pool_counts=counts,
        test=rows,
        test_labels=np.full(len(rows), UNLABELLED),
    )
    run = replace(run, grid=run.grid.changed(eval_every=0))
    with torch.enable_grad():
        task = make_task(run, fold)
        training = Training(run, task, [fold], Progress(threads=torch.get_num_threads()), offset=0)
        for epoch in range(run.epochs):
            training.step(epoch)
    scorer = training.refinement or training.method
    embedded = map_rows(scorer.embed, run.data.features, rows, task.device)
    return gaps_of(scorer, embedded, task.unseen, offset=0)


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
