"""A finished run as a Record. With several pools, each figure is the mean over them."""

from __future__ import annotations

import os
import platform
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zslbench.data.dataset import UNLABELLED, Dataset
from zslbench.data.split import Split
from zslbench.records import Epoch, PerClassFigures, Record, text_hash
from zslbench.runner import metrics
from zslbench.runner.hardware import hardware_name
from zslbench.runner.metrics import mean_of, mean_scores
from zslbench.runner.model.predictions import Chosen, as_csv
from zslbench.runner.planning.identity import digest
from zslbench.runner.planning.run import Run
from zslbench.runner.training.checkpoint import Progress

if TYPE_CHECKING:
    from pandas import DataFrame

PACKAGES = ("zslbench", "torch", "numpy", "scikit-learn")


def make_record(
    run: Run,
    progress: Progress,
    splits: Sequence[Split],
    predictions: DataFrame,
    diagnostics: dict[str, Any],
) -> Record:
    grid, results = run.grid, progress.finished
    assert grid.preset is not None and grid.eval_every is not None
    chosen = [(result.zsl, result.gzsl) for result in results]
    shares, present = [r.shares for r in results], [r.present for r in results]
    return Record(
        id=run.id,
        finished=datetime.now(UTC).replace(microsecond=0),
        method=run.method.name,
        prior=run.prior_name,
        transductive=run.transductive,
        oracle_prior=bool(run.prior and run.prior.oracle),
        preset=grid.preset,
        overrides=_without_folders(grid.set),
        settings=_without_folders(run.settings.as_json()),
        prior_settings=_without_folders(run.prior_settings.as_json() if run.prior else {}),
        shares_hash=digest(run.initial_shares) if run.prior and not run.prior.oracle else None,
        source_hash=run.source_hash,
        data=run.data.origin,
        split=grid.split,
        pool=grid.pool,
        skew=grid.skew[0],
        seed=run.seed,
        eval_every=grid.eval_every,
        validation=[run.data.class_labels[c] for c in run.data.validation],
        present=grid.present,
        pool_rows=grid.pool_rows,
        draws=grid.draws,
        refine=grid.refine,
        offset=mean_of(result.offset for result in results),
        relative_offset=mean_of(result.relative_offset for result in results),
        versions={"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
        device=grid.device.partition(":")[0],
        hardware=hardware_name(grid.device),
        precision=grid.precision,
        graphs=progress.graphs,
        threads=progress.threads,
        seconds=progress.seconds,
        last=mean_scores([result.last for result in results]),
        oracle=mean_scores([result.best for result in results]),
        by_draw=[result.last for result in results] if len(results) > 1 else [],
        classes=class_figures(run.data, splits, chosen, shares, present),
        history=[_mean_epoch(same) for same in zip(*(r.history for r in results), strict=True)],
        spread=mean_of(result.spread for result in results),
        diagnostics=diagnostics,
        predictions_hash=text_hash(as_csv(predictions).encode()),
    )


def _mean_epoch(epochs: Sequence[Epoch]) -> Epoch:
    scores = [epoch.scores for epoch in epochs if epoch.scores]
    means = {
        "losses": {name: mean_of(e.losses.get(name) for e in epochs) for name in epochs[-1].losses},
        "pb": mean_of(epoch.pb for epoch in epochs),
        "scores": mean_scores(scores) if scores else None,
        "attribute_error": mean_of(epoch.attribute_error for epoch in epochs),
    }
    return epochs[-1].model_copy(update=means)


def class_figures(
    data: Dataset,
    splits: Sequence[Split],
    chosen: Sequence[Chosen],
    shares: Sequence[list[float] | None],
    beliefs: Sequence[list[float] | None] = (),
) -> PerClassFigures:
    classes, n_seen, count = splits[0].classes, splits[0].n_seen, len(splits[0].classes)
    # Pools × (zsl, gzsl, prior, true prior, present) × classes, with NaN where there is no figure.
    figures, rows = np.full((len(splits), 5, count), np.nan), np.zeros(count, int)
    for own, split, choices, used in zip(figures, splits, chosen, shares, strict=True):
        labels = split.test_labels
        rows += np.bincount(labels[labels != UNLABELLED], minlength=count)
        for at, predicted in enumerate(map(np.asarray, choices)):
            answered = np.where(predicted == UNLABELLED, UNLABELLED, labels)
            own[at] = metrics.class_accuracy(answered, predicted, count)
        own[0, :n_seen] = np.nan
        own[1] *= 1 if n_seen else np.nan
        own[2, split.pool_classes] = used
        own[3, split.pool_classes] = metrics.true_shares(split)
    for own, belief in zip(figures, beliefs, strict=False):
        own[4, splits[0].pool_classes] = belief
    zsl, gzsl, prior, true_prior, present = np.ma.masked_invalid(figures).mean(0).tolist()
    return PerClassFigures(
        labels=[data.class_labels[c] for c in classes],
        names=[data.class_names[c] for c in classes],
        seen=[c < n_seen for c in range(count)],
        test_rows=rows.tolist(),
        zsl=zsl,
        gzsl=gzsl,
        prior=prior,
        true_prior=true_prior,
        present=present if any(beliefs) else None,
    )


def _without_folders(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Records are shared, so an absolute path keeps its name, and a hash to tell it from others."""
    return {
        name: f"{Path(value).name} #{text_hash(os.fsencode(value))[:6]}"
        if isinstance(value, str) and Path(value).is_absolute()
        else value
        for name, value in settings.items()
    }
