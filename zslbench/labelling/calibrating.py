"""What a model needs for confidence, novelty and rejection, from its run and a validation run."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.dataset import UNLABELLED, Indices
from zslbench.errors import RunError
from zslbench.labelling import confidence
from zslbench.labelling.confidence import Temperature
from zslbench.labelling.novelty import Novelty
from zslbench.runner.model.model import Model, TrainedModel
from zslbench.runner.model.scoring import choose
from zslbench.runner.planning.run import Run
from zslbench.runner.training.whole_run import failing_as_a_run, train, train_on

log = logging.getLogger("zslbench")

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


class Calibration(BaseModel):
    """What turns scores into confidence, and a rate of rejection into a threshold."""

    validation_classes: int = 0
    """How many it was fitted on. With none, the percentiles are those of the pool."""
    known_rows: int = 0
    """How many known rows then adjusted the confidence among the unseen classes."""
    zsl: Temperature = Temperature()
    gzsl: Temperature = Temperature()
    novelty_percentiles: list[float] = []
    """0 to 100, among rows that have a class."""


class Calibrator:
    """Novelty takes far longer to fit than confidence, and probabilities do not need it."""

    def __init__(self, trained: TrainedModel) -> None:
        self._trained = trained
        with self._fitting():
            self._own, self._validation = _Fitted(trained.run, trained), _validation_of(trained)
            self.confidence = self._fit_confidence()

    def with_novelty(self) -> tuple[Calibration, Novelty]:
        """Without a validation run, the pool stands in for rows that are known to have a class."""
        with self._fitting():
            novelty, of_pool = self._own.novelty()
            usual = (
                self._validation.test_novelty() if self._validation else _without_strays(of_pool)
            )
        percentiles = np.percentile(usual.numpy(), range(101), method="higher").tolist()
        return self.confidence.model_copy(update={"novelty_percentiles": percentiles}), novelty

    def _fit_confidence(self) -> Calibration:
        own, found = self._own, Calibration()
        if self._validation:
            found = self._validation.calibration()
            found.zsl = confidence.carried_over(found.zsl, own.zsl(own.split.pool))
            found.gzsl = confidence.carried_over(found.gzsl, own.gzsl(own.split.test))
        elif not own.split.n_seen:
            found.zsl = own.guess_from_the_names()
        if len(own.split.known):
            with suppress(RunError):  # a method may need every known row; `basis` then omits them
                found.zsl, found.known_rows = own.adjusted_to_known_rows(found.zsl)
        if not own.split.n_seen:
            found.gzsl = found.zsl
        return found

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        # The caller asked only for answers, and may have switched gradients off.
        with torch.inference_mode(False), self._trained.evaluating():
            yield


def _validation_of(trained: TrainedModel) -> _Fitted | None:
    if trained.record.split == "val":
        return _Fitted(trained.run, trained)
    run = trained.run.validation
    if run is None:
        return None
    if trained.validation:
        return _Fitted(run, trained.validation)
    log.info("Training %s, to calibrate the model's confidence.", run)
    try:
        with torch.enable_grad():
            return _Fitted(run, train(run))
    except RunError as error:
        log.warning("%s failed, so the confidence is not calibrated. %s", run, error)
        return None


class _Fitted:
    """A model with the rows of the run that trained it."""

    def __init__(self, run: Run, model: Model) -> None:
        self.run, self.model, self.split = run, model, run.splits()[-1]
        self.features = run.data.features
        self.vectors = torch.from_numpy(run.data.class_vectors[self.split.classes])

    def zsl(self, rows: Indices) -> Tensor:
        return self._scores(rows, self.model.method.task.unseen)

    def gzsl(self, rows: Indices) -> Tensor:
        return self._scores(rows, self.model.method.task.classes)

    def _scores(self, rows: Indices, classes: Tensor) -> Tensor:
        """Of as many of the first rows as are enough."""
        enough = rows[: min(MOST_ROWS, 1000 + MOST_SCORES // len(classes))]
        logits = confidence.logits_of(self.model, self.model.embed(self.features[enough]), classes)
        # Less each row's best, they give the same chances and need less precision.
        return torch.cat([(each - each.amax(1, keepdim=True)).float() for each in logits])

    def novelty(self) -> tuple[Novelty, Tensor]:
        """Also returns the novelty of the pool's rows."""
        model, split, novelty = self.model, self.split, Novelty()
        pool = self.features[split.pool[:MOST_ROWS]]
        choices = choose(model.scorer, model.embed(pool), model.method.task.pool_classes)
        of_pool = novelty.fit(
            x=torch.from_numpy(self.features[split.train]),
            y=torch.from_numpy(split.train_labels),
            vectors=self.vectors,
            pool=torch.from_numpy(pool),
            chosen=torch.from_numpy(choices.among_all(model.card.offset)),
        )
        return novelty, of_pool

    def test_novelty(self) -> Tensor:
        novelty, _ = self.novelty()
        return novelty(torch.from_numpy(self.features[self.split.test[:MOST_ROWS]]))

    def calibration(self) -> Calibration:
        """Only of a run on validation classes, since it reads the test labels."""
        split = self.split
        rows, labels = split.test[:MOST_ROWS], torch.from_numpy(split.test_labels[:MOST_ROWS])
        unseen = labels >= split.n_seen
        zsl, gzsl = self.zsl(rows[unseen.numpy()]), self.gzsl(rows)
        return Calibration(
            validation_classes=zsl.shape[1],
            zsl=confidence.best_temperature(zsl, labels[unseen][: len(zsl)] - split.n_seen),
            gzsl=confidence.best_temperature(gzsl, labels[: len(gzsl)]),
        )

    def guess_from_the_names(self) -> Temperature:
        scores = self.zsl(self.split.pool)
        rows = engine.unit(torch.from_numpy(self.features[self.split.pool[: len(scores)]]))
        by_names = engine.logit_scale(rows, self.vectors) * rows @ self.vectors.T
        return confidence.guessed_temperature(scores, by_names)

    def adjusted_to_known_rows(self, guess: Temperature) -> tuple[Temperature, int]:
        """Also returns how many of them it rests on."""
        split = self.split
        labels = torch.from_numpy(split.known_labels - split.n_seen)
        if len(self.run.data.known):  # which a person chose, where shots are drawn at random
            before = self._held_out_scores(np.arange(len(labels)))
            of_pool = self.zsl(split.pool)
            if not confidence.is_fair_sample(guess, before, labels[: len(before)], of_pool):
                return guess, 0
        folds = _folds(split.known_labels) if self.run.uses_shots else [np.arange(len(labels))]
        scores, truths = [], []
        for fold in folds:
            found = self._held_out_scores(fold) if self.run.uses_shots else self.zsl(split.known)
            scores.append(found)
            truths.append(labels[fold[: len(found)]])
        truth = torch.cat(truths)
        return confidence.adjusted(guess, torch.cat(scores), truth), len(truth)

    def _held_out_scores(self, places: Indices) -> Tensor:
        """Of these known rows, after training with them back in the pool."""
        split = self.split
        rows, counts = split.known[places], split.pool_counts
        if counts is not None:
            returned = np.bincount(split.known_labels[places], minlength=len(split.classes))
            counts = counts + returned[split.pool_classes]
        fold = replace(
            split,
            known=np.delete(split.known, places),
            known_labels=np.delete(split.known_labels, places),
            pool=np.random.default_rng(self.run.seed).permutation(np.r_[split.pool, rows]),
            pool_counts=counts,
            test=rows,
            test_labels=np.full(len(rows), UNLABELLED),
        )
        with torch.enable_grad(), failing_as_a_run(self.run):
            model = train_on(self.run, fold)
        return _Fitted(self.run, model).zsl(rows)


def _folds(labels: Indices) -> list[Indices]:
    """Places in `labels`. Each fold takes about the same share of every class."""
    by_class = labels.argsort(kind="stable")
    folds: list[Indices] = []
    for first in range(min(FOLDS, len(by_class))):
        if sum(map(len, folds)) < ENOUGH_ROWS:
            folds.append(by_class[first::FOLDS])
    return folds


def _without_strays(novelty: Tensor) -> Tensor:
    """Rows of no class show as more far-out values than rows of the classes would have."""
    low, high = np.percentile(novelty.numpy(), [25, 75])
    far_out = int((novelty > high + FAR_OUT * (high - low)).sum())
    strays = max(far_out - int(FAR_OUT_SHARE * len(novelty)), 0)
    return novelty.sort().values[: len(novelty) - strays]
