"""One submitted record, held against its data and its predictions."""

from collections.abc import Iterator
from dataclasses import asdict
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np

from zslbench.data import Dataset
from zslbench.data.labels import folded
from zslbench.data.pool import PoolShape
from zslbench.data.standard import FINGERPRINTS
from zslbench.errors import InputError
from zslbench.experiments.external import TRUE_PRIOR
from zslbench.experiments.scoring import Graded, grade_table, read_predictions
from zslbench.records import NO_PRIOR, Record, check_predictions
from zslbench.report.compare.groups import known
from zslbench.runner.metrics import mean_scores
from zslbench.runner.planning.grid import scored_rows
from zslbench.runner.planning.identity import digest
from zslbench.runner.training.recording import class_figures

ROUNDING = 1e-6
FIGURES = {"last", "by_draw", "classes"}
# These rest on a method's scores or shares, which its predictions do not hold.
NOT_IN_PREDICTIONS = {"pb", "ausuc", "prior", "present"}


def check_claims(record: Record) -> None:
    """What can be refused without the data."""
    if record.split != "test":
        raise InputError(
            "It scores validation classes, and the tables are of test classes. Leave out such runs."
        )
    if record.predictions_hash is None:
        raise InputError("Its record has no hash of its predictions. Repeat it with this version.")
    if not record.transductive and (record.prior != NO_PRIOR or record.refine):
        raise InputError("It is marked as inductive, but a prior or --refine uses the pool.")


def verified(record: Record, predictions: Path, data: Dataset) -> Record:
    """The record, with no figure but those that its predictions give. Raises InputError."""
    _check_data(record, data)
    graded = _graded(record, predictions, data)
    scores = [each.scores for each in graded]
    splits, chosen = [each.split for each in graded], [(each.zsl, each.gzsl) for each in graded]
    found = record.model_copy(
        update={
            "last": mean_scores(scores),
            "oracle": mean_scores([]),
            "by_draw": scores if len(scores) > 1 else [],
            "classes": class_figures(data, splits, chosen, [None] * len(graded)),
            "history": [],
            "spread": None,
        }
    )
    if sorted(record.classes.labels) == sorted(found.classes.labels):
        # Releases have listed the classes in different orders.
        found = found.model_copy(update={"classes": found.classes.ordered(record.classes.labels)})
    claimed, recomputed = record.model_dump(include=FIGURES), found.model_dump(include=FIGURES)
    for where, claim, truth in _differences(claimed, recomputed):
        raise InputError(
            f"Its record has {claim!r} for {where}, but its predictions and data give {truth!r}."
        )
    sign = _sign_of_an_oracle(record)
    if sign and not record.oracle_prior:
        raise InputError(f"It is not marked as using an oracle prior, but {sign}.")
    return found


def _check_data(record: Record, data: Dataset) -> None:
    # Saving a file again changes the first two, and early records lack the third.
    claimed, found = (
        origin.model_dump(exclude={"file_hashes", "generation", "dimensions"})
        for origin in (record.data, data.origin)
    )
    for where, claim, truth in _differences(claimed, found):
        raise InputError(
            f"It was run on other data: its {where} is {claim!r}, and that of "
            f"{data.origin.name} here is {truth!r}."
        )
    if sorted(record.validation or ()) != sorted(data.class_labels[c] for c in data.validation):
        raise InputError(f"Its validation classes are not those of {data.origin.name} here.")
    if FINGERPRINTS.get(found["standard"], found["fingerprint"]) != found["fingerprint"]:
        raise InputError(f"Its split is not the standard split of {found['standard']}.")


def _graded(record: Record, predictions: Path, data: Dataset) -> list[Graded]:
    check_predictions(predictions, record)
    table = read_predictions(predictions)
    shape, seed = scored_rows(data, record.seed, **asdict(PoolShape.of(record)))  # checks them
    graded = grade_table(table, data, shape, seed)
    if len(graded) != record.draws:
        raise InputError(f"Its record has {record.draws} draws, and its predictions {len(graded)}.")
    # `score` leaves an inductive method's spare rows out, but a stored file has none.
    given, wanted = len(table.texts["row"]), sum(len(each.split.test) for each in graded)
    if given != wanted:
        raise InputError(
            f"It predicts {given:,} rows, but the split, seed, skew and pool of its record "
            f"have {wanted:,}."
        )
    return graded


def _differences(claim: Any, truth: Any, where: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each place where two dumps of one kind disagree, with both values."""
    if isinstance(truth, dict):
        for key in truth:
            if key not in NOT_IN_PREDICTIONS:
                yield from _differences(claim[key], truth[key], f"{where}.{key}".lstrip("."))
    elif isinstance(truth, list):
        if len(claim) != len(truth):
            yield f"the length of {where}", len(claim), len(truth)
        for at, pair in enumerate(zip(claim, truth, strict=False)):
            yield from _differences(*pair, where=f"{where}[{at}]")
    elif not alike(claim, truth):
        yield where, claim, truth


def alike(one: Any, other: Any) -> bool:
    are_figures = isinstance(one, float) and isinstance(other, float)
    return isclose(one, other, abs_tol=ROUNDING) if are_figures else one == other


def _sign_of_an_oracle(record: Record) -> str | None:
    if folded(record.prior) == TRUE_PRIOR:
        return f"its prior is {TRUE_PRIOR}"
    truth, used = known(record.classes.true_prior), known(record.classes.prior)
    count = len(truth)
    has_prior = record.prior != NO_PRIOR and not record.external
    if count and has_prior and record.shares_hash != digest([1 / count] * count):
        return "its prior did not start from even shares"
    is_true = len(used) == count and np.allclose(used, truth, rtol=0, atol=ROUNDING)
    is_even = np.allclose(truth, 1 / max(count, 1), rtol=0, atol=ROUNDING)
    if (is_true or alike(record.last.pb, 0.0)) and not is_even:
        return "its class shares are exactly the pool's true ones"
    return None
