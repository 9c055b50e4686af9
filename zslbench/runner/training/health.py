"""Signs that a finished run's figures should be doubted."""

import logging
from math import sqrt

from zslbench.api import Method
from zslbench.api.lazy import Tensor, engine, torch
from zslbench.records import COLLAPSED_SPREAD, Record

log = logging.getLogger("zslbench")

SPREAD_ROWS = 2048
SPREAD_ROWS_PER_CLASS = 20
GUESSING_DEVIATIONS = 2.33
"""Guessing scores higher than this many standard deviations once in a hundred runs."""


def generator_spread(method: Method) -> float | None:
    """Synthetic unseen rows' variance within a class, over labelled rows', both as embedded."""
    task = method.task
    if not (method.has_generator() and len(task.x)):
        return None
    classes = task.unseen[: SPREAD_ROWS // SPREAD_ROWS_PER_CLASS]
    labels = classes.repeat_interleave(SPREAD_ROWS_PER_CLASS)
    rows = task.y.argsort(stable=True)[:SPREAD_ROWS]
    try:
        fake = _variance_within(engine.in_chunks(method.synthesize, labels.clone()), labels)
        spread = fake / _variance_within(engine.in_chunks(method.embed, task.x[rows]), task.y[rows])
    except Exception:  # nothing else may call `synthesize`, and `check` reports a faulty one
        return None
    return float(spread) if spread.isfinite() else None


def _variance_within(x: Tensor, y: Tensor) -> Tensor:
    x, (classes, y) = x.float(), torch.unique(y, return_inverse=True)
    residuals = x - engine.class_means(x, y, len(classes))[y]
    return residuals.square().sum() / (len(x) - len(classes))


def warn_about(run: object, record: Record) -> None:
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
