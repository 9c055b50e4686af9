"""A finished run as a Record."""

import platform
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from zslbench.data.dataset import UNLABELLED
from zslbench.records import PerClassFigures, Record
from zslbench.runner import metrics
from zslbench.runner.hardware import hardware_name
from zslbench.runner.planning.planner import Run
from zslbench.runner.training.checkpoint import Progress
from zslbench.runner.training.evaluation import Evaluation

PACKAGES = ("zslbench", "torch", "numpy", "scikit-learn")


def make_record(
    run: Run,
    progress: Progress,
    evaluation: Evaluation,
    shares: list[float] | None,
    diagnostics: dict[str, Any],
) -> Record:
    grid = run.grid
    assert grid.preset is not None and grid.eval_every is not None
    prior_settings = run.prior_settings.model_dump(mode="json") if run.prior else {}
    return Record(
        id=run.id,
        finished=datetime.now(UTC).replace(microsecond=0),
        method=run.method.name,
        prior=run.prior_name,
        transductive=run.transductive,
        oracle_prior=bool(run.prior and run.prior.oracle),
        preset=grid.preset,
        overrides=_without_folders(grid.set),
        settings=_without_folders(run.settings.model_dump(mode="json")),
        prior_settings=_without_folders(prior_settings),
        source_hash=run.source_hash,
        data=run.data.origin,
        split=grid.split,
        pool=grid.pool,
        skew=grid.skew[0],
        seed=run.seed,
        eval_every=grid.eval_every,
        versions={"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
        device=grid.device.partition(":")[0],
        hardware=hardware_name(grid.device),
        precision=grid.precision,
        threads=progress.threads,
        seconds=progress.history[-1].seconds,
        last=evaluation.last,
        oracle=progress.best,
        classes=_classes(run, evaluation, shares),
        history=progress.history,
        diagnostics=diagnostics,
    )


def _classes(run: Run, evaluation: Evaluation, shares: list[float] | None) -> PerClassFigures:
    split, count = run.split, len(run.split.classes)
    labels = split.test_labels

    def over_all_classes(pool_shares: Any) -> list[float | None]:
        values = np.full(count, np.nan)
        if pool_shares is not None:
            values[split.pool_classes] = pool_shares
        return _optional(values)

    zsl = metrics.class_accuracy(labels, evaluation.zsl, count)
    zsl[: split.n_seen] = np.nan
    return PerClassFigures(
        labels=[run.data.class_labels[c] for c in split.classes],
        names=[run.data.class_names[c] for c in split.classes],
        seen=[c < split.n_seen for c in range(count)],
        test_rows=np.bincount(labels[labels != UNLABELLED], minlength=count).tolist(),
        zsl=_optional(zsl),
        gzsl=_optional(metrics.class_accuracy(labels, evaluation.gzsl, count)),
        prior=over_all_classes(shares),
        true_prior=over_all_classes(metrics.true_shares(split)),
    )


def _optional(values: Iterable[float]) -> list[float | None]:
    return [None if np.isnan(value) else float(value) for value in values]


def _without_folders(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Records are shared, so a setting that is an absolute path keeps its last part alone."""
    return {
        name: Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
        for name, value in settings.items()
    }
