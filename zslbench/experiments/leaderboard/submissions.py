"""A folder of submitted runs: each must be sound, and add a result that the tables lack."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from zslbench.data import Dataset, load_dataset
from zslbench.data.formats.xlsa17.files import DEFAULT_FEATURES
from zslbench.data.labels import folded
from zslbench.data.load import DEMO, available_datasets
from zslbench.data.standard import FINGERPRINTS, XLSA17_URL
from zslbench.errors import InputError
from zslbench.experiments.leaderboard.verifying import alike, check_claims, verified
from zslbench.records import RECORD_FILE, Record, read_record, read_records
from zslbench.report.compare.protocol import Protocol, dataset_name
from zslbench.runner.model.predictions import PREDICTIONS_FILE

RUN_FILES = (RECORD_FILE, PREDICTIONS_FILE)
NOTES = ".md"


def fetch_missing_data(folder: Path, root: Path) -> None:
    """Downloads the standard sets, if a submission needs one that the data root lacks."""
    from zslbench.data.ingest.fetch import fetch

    needed = {r.data.name for r in read_records(folder)[0] if r.data.features == DEFAULT_FEATURES}
    if needed.intersection(FINGERPRINTS).difference(available_datasets(root)):
        fetch(XLSA17_URL, root)


def checked_submissions(folder: Path, own: Sequence[Record], root: Path) -> list[Record]:
    """Every run below `folder`, verified, or an InputError that names each one refused."""
    files, data = list(_files(folder)), cache(partial(_trusted_data, root))
    refusals = [
        f"{file}: A submission holds {' and '.join(RUN_FILES)} and notes in {NOTES} files, "
        "and no link or other file."
        for file in files
        if not _is_allowed(file)
    ]
    accepted: list[Record] = []
    for run in dict.fromkeys(f.parent for f in files if f.name in RUN_FILES):
        try:
            record = _checked(run, data)
            _check_is_new(record, own, accepted)
            accepted.append(record)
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


def _checked(run: Path, data: Callable[[str, str, str], Dataset]) -> Record:
    for name in RUN_FILES:
        if not _is_allowed(run / name):
            raise InputError(f"It has no file {name}.")
    record = read_record(run / RECORD_FILE)
    check_claims(record)
    dataset = data(record.data.name, record.data.features, record.data.semantics)
    return verified(record, run / PREDICTIONS_FILE, dataset)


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
    return all(figure is None or alike(figure, same) for figure, same in pairs)
