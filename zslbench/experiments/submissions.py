"""Submitted runs: each must agree with its data and predictions, and add to the tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import cache, partial
from math import isclose
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zslbench.data import Dataset, load_dataset
from zslbench.data.formats.xlsa17.files import DEFAULT_FEATURES
from zslbench.data.labels import folded
from zslbench.data.load import DEMO, available_datasets
from zslbench.data.pool import PoolShape
from zslbench.data.standard import FINGERPRINTS, XLSA17_URL
from zslbench.errors import InputError
from zslbench.experiments.external import TRUE_PRIOR
from zslbench.experiments.scoring import Graded, grade_table, read_predictions
from zslbench.records import (
    NO_PRIOR,
    RECORD_FILE,
    Record,
    check_predictions,
    read_record,
    read_records,
)
from zslbench.report.compare.groups import known
from zslbench.report.compare.protocol import Protocol, dataset_name
from zslbench.runner.metrics import mean_scores
from zslbench.runner.model.predictions import PREDICTIONS_FILE
from zslbench.runner.planning.grid import scored_rows
from zslbench.runner.planning.identity import digest
from zslbench.runner.training.recording import class_figures
from zslbench.support.hashes import text_hash

RUN_FILES = (RECORD_FILE, PREDICTIONS_FILE)
NOTES = ".md"
CHECKED_FILE = "checked.txt"
ROUNDING = 1e-6
# These rest on a method's scores or shares, which its predictions do not hold.
NOT_IN_PREDICTIONS = {"pb", "ausuc", "prior", "present"}


class Submission(NamedTuple):
    record: Record
    """Without the figures that its predictions cannot give."""
    line: str
    """Of CHECKED_FILE. It has a hash of the record, which has one of the predictions."""
    has_data: bool


def fetch_missing_data(folder: Path, root: Path) -> None:
    """Downloads the standard sets, if a submission needs one that the data root lacks."""
    from zslbench.data.ingest.fetch import fetch

    needed = {r.data.name for r in read_records(folder)[0] if r.data.features == DEFAULT_FEATURES}
    if needed.intersection(FINGERPRINTS).difference(available_datasets(root)):
        fetch(XLSA17_URL, root)


def checked_submissions(folder: Path, own: Sequence[Record], root: Path) -> list[Submission]:
    """Every run in `folder`'s submissions, or an InputError that names each one refused."""
    files, data = list(_files(folder / "submissions")), cache(partial(_trusted_data, root))
    earlier = (folder / CHECKED_FILE).read_bytes() if (folder / CHECKED_FILE).exists() else b""
    refusals = [
        f"{file}: A submission holds {' and '.join(RUN_FILES)} and notes in {NOTES} files, "
        "and no link or other file."
        for file in files
        if not _is_allowed(file)
    ]
    accepted: list[Submission] = []
    for run in dict.fromkeys(f.parent for f in files if f.name in RUN_FILES):
        try:
            found = _checked(run, data, earlier)
            _check_is_new(found.record, own, [other.record for other in accepted])
            accepted.append(found)
        except InputError as error:
            refusals.append(f"{run}: {error}")
    if refusals:
        raise InputError("\n  ".join(["Refused, and no table was written:", *refusals]))
    return accepted


def _files(folder: Path) -> Iterator[Path]:
    """Without the hidden ones, which `table` does not read either."""
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if not is_hidden and (path.is_symlink() or not path.is_dir()):
            yield path


def _is_allowed(file: Path) -> bool:
    is_plain = file.is_file() and not file.is_symlink()
    return is_plain and (file.name in RUN_FILES or file.suffix == NOTES)


def _checked(run: Path, data: Callable[[str, str, str], Dataset], earlier: bytes) -> Submission:
    """A run is graded wherever its data is. Elsewhere it must be among those graded `earlier`."""
    for name in RUN_FILES:
        if not _is_allowed(run / name):
            raise InputError(f"It has no file {name}.")
    record = read_record(run / RECORD_FILE)
    _check_record(record)
    check_predictions(run / PREDICTIONS_FILE, record)
    line = f"{text_hash((run / RECORD_FILE).read_bytes())} {record.id}"
    last = record.last.model_copy(update={"pb": None, "ausuc": None})
    shown = record.model_copy(update={"last": last, "spread": None})
    try:
        dataset = data(record.data.name, record.data.features, record.data.semantics)
        _check_data(record, dataset)
    except InputError:
        if line.encode() not in earlier.splitlines():
            raise
        return Submission(shown, line, has_data=False)
    _check_figures(record, run / PREDICTIONS_FILE, dataset)
    return Submission(shown, line, has_data=True)


def _trusted_data(root: Path, name: str, features: str, semantics: str) -> Dataset:
    """It never comes from the submission: a name is looked up, and never opened as a path."""
    place = DEMO if name == DEMO else available_datasets(root).get(name)
    if not place:
        raise InputError(
            f"It cannot be checked, since the data set {name!r} is not in {root}. --fetch "
            "downloads the standard sets there; get any other from whoever made it."
        )
    return load_dataset(place, features=features, semantics=semantics)


def _check_is_new(record: Record, own: Sequence[Record], submitted: Sequence[Record]) -> None:
    row, name = _row(record), folded(record.method)
    for other in own:
        if record.id == other.id or row == _row(other):
            raise InputError(
                f"The project already has this row, as {other.id}. Submit another method, "
                "other settings or another task."
            )
        if record.external and name == folded(other.method):
            raise InputError(f"{other.method} is the project's own row. Give it another --name.")
        if _repeats(record, other):
            raise InputError(f"It repeats every per-class figure of the project's {other.id}.")
    for other in submitted:
        if record.id == other.id or (row, record.seed) == (_row(other), other.seed):
            raise InputError(f"The submission {other.id} already has this row and seed.")
        # One method may well answer alike under two priors or pools.
        if (record.method, record.seed) != (other.method, other.seed) and _repeats(record, other):
            raise InputError(
                f"It repeats every per-class figure of the submission {other.id}. If the seed "
                "changes nothing in this method, submit one seed."
            )


def _row(run: Record) -> tuple[object, ...]:
    """Runs that agree in this would be shown as seeds of one row, or under one name."""
    asked = () if run.external else (run.preset, sorted(run.overrides.items()))
    return dataset_name(run), Protocol.of(run), folded(run.method), run.prior, run.refine, asked


def _repeats(run: Record, other: Record) -> bool:
    """Unlike a file's hash, these figures survive reordering its rows or dropping a column."""
    ours, theirs = run.classes, other.classes
    if dataset_name(run) != dataset_name(other) or sorted(ours.labels) != sorted(theirs.labels):
        return False
    theirs = theirs.ordered(ours.labels)
    if ours.test_rows != theirs.test_rows:
        return False
    pairs = zip(ours.zsl + ours.gzsl, theirs.zsl + theirs.gzsl, strict=True)
    return all(figure is None or _alike(figure, same) for figure, same in pairs)


def _check_record(record: Record) -> None:
    """What can be refused without the data."""
    if record.split != "test":
        raise InputError(
            "It scores validation classes, and the tables are of test classes. Leave out such runs."
        )
    if record.predictions_hash is None:
        raise InputError("Its record has no hash of its predictions. Repeat it with this version.")
    if not record.transductive and (record.prior != NO_PRIOR or record.refine):
        raise InputError("It is marked as inductive, but a prior or --refine uses the pool.")
    sign = _sign_of_the_true_prior(record)
    if sign and not record.oracle_prior:
        raise InputError(f"It is not marked as using the true prior, but {sign}.")


def _check_figures(record: Record, predictions: Path, data: Dataset) -> None:
    graded = _graded(record, predictions, data)
    scores = [each.scores for each in graded]
    splits, chosen = [each.split for each in graded], [(each.zsl, each.gzsl) for each in graded]
    classes = class_figures(data, splits, chosen, [None] * len(graded))
    if sorted(record.classes.labels) == sorted(classes.labels):
        classes = classes.ordered(record.classes.labels)  # releases have differed in their order
    by_draw = scores if len(scores) > 1 else []
    figures = {"last": mean_scores(scores), "by_draw": by_draw, "classes": classes}
    claimed = record.model_dump(include=set(figures))
    recomputed = record.model_copy(update=figures).model_dump(include=set(figures))
    for where, claim, truth in _differences(claimed, recomputed):
        raise InputError(
            f"Its record has {claim!r} for {where}, but its predictions and data give {truth!r}."
        )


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
    elif not _alike(claim, truth):
        yield where, claim, truth


def _alike(one: Any, other: Any) -> bool:
    are_figures = isinstance(one, float) and isinstance(other, float)
    return isclose(one, other, abs_tol=ROUNDING) if are_figures else one == other


def _sign_of_the_true_prior(record: Record) -> str | None:
    if folded(record.prior) == TRUE_PRIOR:
        return f"its prior is {TRUE_PRIOR}"
    truth, used = known(record.classes.true_prior), known(record.classes.prior)
    count = len(truth)
    has_prior = record.prior != NO_PRIOR and not record.external
    if count and has_prior and record.shares_hash != digest([1 / count] * count):
        return "its prior did not start from even shares"
    is_true = len(used) == count and np.allclose(used, truth, rtol=0, atol=ROUNDING)
    is_even = np.allclose(truth, 1 / max(count, 1), rtol=0, atol=ROUNDING)
    if (is_true or _alike(record.last.pb, 0.0)) and not is_even:
        return "its class shares are exactly the pool's true ones"
    return None
