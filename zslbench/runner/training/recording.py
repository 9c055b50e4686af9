"""A finished run as a Record. With several pools, each figure is the mean over them."""

from __future__ import annotations

import logging
import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from math import sqrt
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zslbench.data.dataset import UNLABELLED, Dataset, Indices
from zslbench.data.split import Split
from zslbench.records import COLLAPSED_SPREAD, Epoch, PerClassFigures, Record, Scores
from zslbench.runner import metrics
from zslbench.runner.hardware import hardware_name
from zslbench.runner.metrics import mean_of, mean_scores
from zslbench.runner.model.predictions import Chosen, as_csv
from zslbench.runner.planning.identity import digest, files_hash
from zslbench.runner.planning.run import Run
from zslbench.runner.training.loop import Progress
from zslbench.support.hashes import text_hash

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger("zslbench")

GUESSING_DEVIATIONS = 2.33
"""Guessing scores higher than this many standard deviations once in a hundred runs."""
PACKAGES = ("zslbench", "torch", "numpy", "scikit-learn")


def make_record(
    run: Run,
    progress: Progress,
    splits: Sequence[Split],
    predictions: DataFrame,
    diagnostics: dict[str, Any],
) -> Record:
    results = progress.finished
    chosen = [(result.zsl, result.gzsl) for result in results]
    shares, present = [r.shares for r in results], [r.present for r in results]
    histories = [result.history for result in results]
    return Record(
        **_setup(run, progress),
        offset=mean_of(result.offset for result in results) if run.spec.calibrate else None,
        relative_offset=mean_of(result.relative_offset for result in results),
        last=mean_scores([result.last for result in results]),
        oracle=mean_scores([result.best for result in results]),
        by_draw=[result.last for result in results] if len(results) > 1 else [],
        classes=class_figures(run.data, splits, chosen, shares, present),
        history=[_mean_epoch(of_each_pool) for of_each_pool in zip(*histories, strict=True)],
        spread=mean_of(result.spread for result in results),
        diagnostics=diagnostics,
        predictions_hash=text_hash(as_csv(predictions).encode()),
    )


def failure_record(run: Run, message: str, history: list[Epoch]) -> Record:
    """It has no figures, but tables can tell which row it is missing from."""
    no_answers = np.full(len(run.split.test), UNLABELLED)
    return Record(
        **_setup(run, Progress(seconds=history[-1].seconds if history else 0)),
        failure=message,
        offset=0 if run.spec.calibrate else None,
        last=Scores(),
        oracle=Scores(),
        classes=class_figures(run.data, [run.split], [(no_answers, no_answers)], [None]),
        history=history,
    )


def warn_about(run: Run, record: Record) -> None:
    """Signs that its figures should be doubted."""
    if record.spread is not None and record.spread < COLLAPSED_SPREAD:
        log.warning(
            f"{run}: its generator has collapsed: within a class, synthetic rows have "
            f"{record.spread:.1%} of the variance of real ones."
        )
    classes, t1 = record.classes, record.last.t1
    counts = [n for n, seen in zip(classes.test_rows, classes.seen, strict=True) if not seen]
    scored, chance = [n for n in counts if n], 1 / len(counts)
    if t1 is not None:
        deviation = sqrt(chance * (1 - chance) * sum(1 / n for n in scored)) / len(scored)
        if t1 / 100 < chance + GUESSING_DEVIATIONS * deviation:
            log.warning(
                f"{run}: T1 {t1:.1f} is no better than chance ({100 * chance:.1f}). "
                "Check that the rows, labels and class vectors belong together, and the settings."
            )


def _setup(run: Run, progress: Progress) -> dict[str, Any]:
    """The fields that say what ran, and on what."""
    spec = run.spec
    copied = {"preset", "seed", "name", "eval_every", "refine", "precision", "uncalibrated"}
    return {
        **spec.model_dump(include=copied),
        **asdict(spec.shape),
        **progress.model_dump(
            include={"threads", "seconds", "graphs", "random_training", "own_seed"}
        ),
        "id": run.id + files_hash(progress.files),
        "files_hash": files_hash(progress.files) or None,
        "finished": datetime.now(UTC),
        "method": run.method.name,
        "prior": run.prior_name,
        "transductive": run.transductive,
        "oracle_prior": bool(run.prior and run.prior.oracle),
        "overrides": _without_folders(spec.set),
        "settings": _without_folders(run.settings.as_json()),
        "prior_settings": _without_folders(run.prior_settings.as_json() if run.prior else {}),
        "shares_hash": digest(run.initial_shares) if run.prior and not run.prior.oracle else None,
        "source_hash": run.code.hash,
        "code": run.code.by_kind,
        "data": run.data.origin,
        "validation": [run.data.class_labels[c] for c in run.data.validation],
        "uses_shots": run.uses_shots,
        "tuned_on": run.tuned_on,
        "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
        "device": spec.device.partition(":")[0],
        "hardware": hardware_name(spec.device),
    }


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
