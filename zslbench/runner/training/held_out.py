"""Scores for the known rows from models that were not given their labels."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from zslbench.api.lazy import Tensor, torch
from zslbench.data.dataset import UNLABELLED, Indices
from zslbench.data.split import Split
from zslbench.runner.model.confidence import gaps_of
from zslbench.runner.model.scoring import map_rows
from zslbench.runner.planning.run import Run
from zslbench.runner.training.checkpoint import Progress
from zslbench.runner.training.loop import Training, make_task

FOLDS = 4
ENOUGH_ROWS = 500
"""They give an accuracy to within about two points, so later folds are left out."""


def folds_of(split: Split) -> list[Indices]:
    """Places in `split.known`. Each fold takes about the same share of every class."""
    by_class = split.known_labels.argsort(kind="stable")
    folds: list[Indices] = []
    for first in range(min(FOLDS, len(by_class))):
        if sum(map(len, folds)) < ENOUGH_ROWS:
            folds.append(by_class[first::FOLDS])
    return folds


def held_out_scores(run: Run, split: Split, places: Indices) -> Tensor:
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
        training.finish(lambda epoch: None)
    scorer = training.refinement or training.method
    embedded = map_rows(scorer.embed, run.data.features, rows, task.device)
    return gaps_of(scorer, embedded, task.unseen, offset=0)
