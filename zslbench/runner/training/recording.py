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

from zslbench.data.dataset import UNLABELLED, Dataset, Indices
from zslbench.data.split import Split
from zslbench.records import Epoch, PerClassFigures, Record, text_hash
from zslbench.runner import metrics
from zslbench.runner.hardware import hardware_name
from zslbench.runner.metrics import mean_of, mean_scores
from zslbench.runner.model.predictions import Chosen, as_csv
from zslbench.runner.planning.identity import digest
from zslbench.runner.planning.run import Run, scoring_of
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
    histories = [result.history for result in results]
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
        **scoring_of(grid).model_dump(),
        uses_shots=run.uses_shots,
        name=grid.name,
        tuned_on=run.tuned_on,
        eval_every=grid.eval_every,
        validation=[run.data.class_labels[c] for c in run.data.validation],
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
        history=[_mean_epoch(of_each_pool) for of_each_pool in zip(*histories, strict=True)],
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
    rows, zsl, gzsl = np.zeros(count, int), [], []
    for split, (among_unseen, among_all) in zip(splits, chosen, strict=True):
        labels = split.test_labels
        rows += np.bincount(labels[labels != UNLABELLED], minlength=count)
        zsl.append(_accuracy(split, among_unseen, labels >= n_seen))
        gzsl.append(_accuracy(split, among_all, labels != UNLABELLED))

    def by_class(of_pools: Sequence[Any]) -> list[float | None]:
        """The mean of a figure that each pool has for its own classes, or lacks."""
        figures = np.full((len(of_pools), count), np.nan)
        for row, values in zip(figures, of_pools, strict=True):
            row[splits[0].pool_classes] = values
        return _mean_over_pools(figures)

    return PerClassFigures(
        labels=[data.class_labels[c] for c in classes],
        names=[data.class_names[c] for c in classes],
        seen=[c < n_seen for c in range(count)],
        test_rows=rows.tolist(),
        zsl=_mean_over_pools(zsl),
        gzsl=_mean_over_pools(gzsl) if n_seen else [None] * count,
        prior=by_class(shares),
        true_prior=by_class([metrics.true_shares(split) for split in splits]),
        present=by_class(beliefs) if any(beliefs) else None,
    )


def _accuracy(split: Split, chosen: Indices | list[int], counted: Any) -> metrics.PerClass:
    """Of each class, over those of the `counted` rows that have an answer."""
    predicted = np.asarray(chosen)
    labels = np.where(counted & (predicted != UNLABELLED), split.test_labels, UNLABELLED)
    return metrics.class_accuracy(labels, predicted, len(split.classes))


def _mean_over_pools(figures: Any) -> list[float | None]:
    """Of pools × classes, leaving out NaN."""
    return np.ma.masked_invalid(figures).mean(0).tolist()


def _without_folders(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Records are shared, so an absolute path keeps its name, and a hash to tell it from others."""
    return {
        name: f"{Path(value).name} #{text_hash(os.fsencode(value))[:6]}"
        if isinstance(value, str) and Path(value).is_absolute()
        else value
        for name, value in settings.items()
    }
