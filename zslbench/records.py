"""`record.json`: all that is known about one finished run. Figures are in percent."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from zslbench.data.dataset import Origin
from zslbench.errors import InputError
from zslbench.support.hashes import text_hash

RECORD_FILE = "record.json"
FAILURE_FILE = "failure.json"
VALIDATION_FOLDER = ".validation"
PACK_ENDING = "records.jsonl"
NO_PRIOR = "none"
COLLAPSED_SPREAD = 0.2
EARLY_CLOSED_FORMS = [
    "anchormix",
    "eszsl",
    "gda",
    "moon",
    "nearest",
    "otter",
    "stata",
    "tip",
    "transclip",
    "zlap",
]
"""The methods that drew no random numbers before format 4, when a record did not say so."""

Content = TypeVar("Content", bound=BaseModel)


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Scores(Part):
    """A figure is None where the data has no labelled test row for it."""

    t1: float | None = None
    u: float | None = None
    s: float | None = None
    h: float | None = None
    pb: float | None = None
    acc: float | None = None
    """T1's choices, averaged over rows instead of classes."""
    ausuc: float | None = None
    """The area under the curve of U against S that an offset to the seen classes traces."""


class Epoch(Part):
    epoch: int
    """Counted from 1."""
    seconds: float
    """Since the run began."""
    losses: dict[str, float]
    pb: float | None = None
    scores: Scores | None = None
    """At the last classifier epoch, if this epoch was evaluated."""
    attribute_error: float | None = None


class PerClassFigures(Part):
    """Parallel lists over the run's classes, the seen ones first."""

    labels: list[str]
    names: list[str]
    seen: list[bool]
    test_rows: list[int]
    zsl: list[float | None]
    """Accuracy among the unseen classes at the last epoch."""
    gzsl: list[float | None]
    prior: list[float | None]
    """The share (0 to 1) used in the last epoch. None outside the pool's classes."""
    true_prior: list[float | None]
    present: list[float | None] | None = None
    """The method's belief (0 to 1) that the pool holds the class, if it forms one."""

    @model_validator(mode="after")
    def _parallel(self) -> Self:
        if len({len(values) for _, values in self if values is not None}) > 1:
            raise ValueError("the lists differ in length")
        return self

    def ordered(self, labels: list[str]) -> Self:
        """The same classes, in the order of `labels`."""
        place = {label: at for at, label in enumerate(self.labels)}
        lists = {name: [values[place[c]] for c in labels] for name, values in self if values}
        return self.model_copy(update=lists)


class Record(Part):
    format: Literal[1, 2, 3, 4] = 4
    id: str
    finished: datetime
    revised: datetime | None = None
    """When `run` last renamed it, or went back to its code after runs of other code."""
    failure: str | None = None
    """Why the run ended early. It is then stored as `failure.json`, with no figures."""

    method: str
    prior: str
    transductive: bool
    oracle_prior: bool
    """Whether it had the true prior. Stored files fix this name."""
    preset: str
    overrides: dict[str, Any]
    """The settings that differ from the preset, by the names that `--set` takes."""
    settings: dict[str, Any]
    prior_settings: dict[str, Any]
    shares_hash: str | None = None
    """Of the shares that a prior starts from, unless it is the true one. It may have read them."""
    files_hash: str | None = None
    """Of any files that the plugins read as they trained. The id ends in it."""
    source_hash: str
    """Of zslbench's results version, its plugins' revisions, and the source of any other code."""
    code: dict[str, str] = {}
    """The same for the `method` alone and the `prior` alone, whatever the data and the task."""

    data: Origin
    split: str
    pool: str
    skew: float
    """1 is the split as it stands."""
    seed: int
    random_training: bool = True
    """Whether training drew random numbers, so that one seed says little."""
    own_seed: bool = False
    """Whether the method's code set a seed of its own, in place of the run's."""
    eval_every: int
    validation: list[str] | None = None
    """The labels of the data set's validation classes. Format 1 does not have them."""
    present: tuple[int, int] | None = None
    """The fewest and the most unseen classes that a drawn pool keeps."""
    pool_rows: int | None = None
    draws: int = 1
    """With several pools, each figure is a mean over them."""
    shots: int = 0
    """How many rows of each unseen class left the pool with their labels, at most half of it."""
    uses_shots: bool = False
    """Whether the method was given any such rows."""
    name: str | None = None
    """What tables call the run's row, in place of its method and changed settings."""
    tuned_on: dict[str, str] = {}
    """The data sets on whose test labels `tune` chose the settings, with their features' hashes."""
    refine: bool = False
    offset: float | None = None
    """What calibration took from the seen classes' scores, or None without it."""
    relative_offset: float | None = None
    """The same in a unit that carries over to another model: see docs/reference/runs.md."""
    uncalibrated: str | None = None
    """Why the data was too small to calibrate, where the run would have been."""

    versions: dict[str, str]
    device: str
    hardware: str
    precision: str
    graphs: dict[str, str] = {}
    """For each kind of step: `replayed` as a CUDA graph, or `eager`, with any reason."""
    threads: int
    seconds: float

    last: Scores
    oracle: Scores
    """T1 and H are each the maximum on test data; U and S go with that H, and PB with that T1."""
    by_draw: list[Scores] = []
    """With several pools, the last figures of each."""
    classes: PerClassFigures
    history: list[Epoch]
    spread: float | None = None
    """A generator's variance within a class, over that of real rows."""
    diagnostics: dict[str, Any] = {}
    external: bool = False
    """Whether other code made the predictions. Then nothing is known of its training."""
    predictions_hash: str | None = None

    @property
    def updated(self) -> float:
        return (self.revised or self.finished).timestamp()


class PackHeader(Part):
    """The first line of a *pack*: a file in which each further line is a record."""

    format: Literal[1] = 1
    records: int


class Stored(Record):
    written: dict[str, Any]
    """Its values as they were written, without the defaults of later formats. A pack keeps them."""


AnyRecord = TypeVar("AnyRecord", bound=Record)
Found = tuple[Record, dict[str, Any]]


def sealed(content: BaseModel) -> bytes:
    """As a JSON file, with a checksum of its values that reformatting it does not change."""
    values = with_checksum(json.loads(content.model_dump_json()))
    return f"{json.dumps(values, indent=1, ensure_ascii=False)}\n".encode()


def with_checksum(values: dict[str, Any]) -> dict[str, Any]:
    return {**values, "checksum": _checksum(json.dumps(values))}


def _checksum(text: str | bytes) -> str:
    # Other programs write 1.0 as 1, so whole numbers are read as floats.
    values = json.loads(text, parse_int=float)
    values.pop("checksum", None)
    return text_hash(json.dumps(values, sort_keys=True).encode())


def read_sealed(path: Path, kind: type[Content]) -> Content:
    return _parse(_read(path), kind, str(path))[0]


def read_record(path: Path) -> Record:
    return _migrated(read_sealed(path, Record))


def check_predictions(path: Path, record: Record) -> None:
    """Raises InputError unless the file is the one that the record's run wrote."""
    found = text_hash(_read(path))
    if record.predictions_hash not in (None, found):
        raise InputError(
            f"{path} is damaged or edited: it is not the file that its run wrote. Repeat the run, "
            "or give an edited copy another name."
        )


def read_records(
    path: Path, *, failures: bool = False, validation: bool = False
) -> tuple[list[Record], list[str]]:
    """Every finished run in a file or below a folder, and a message for each that is damaged.

    Only if asked does it add the runs that failed, or those that were made to calibrate others.
    """
    problems: list[str] = []
    records = [record for record, _ in _stored_records(path, problems, validation)]
    return [record for record in records if failures or not record.failure], problems


def whole_records(path: Path, validation: bool = False) -> list[Stored]:
    """With the runs that failed. Raises InputError if any is damaged."""
    problems: list[str] = []
    found = list(_stored_records(path, problems, validation))
    if problems:
        raise InputError("\n".join(problems))
    return [Stored(**dict(record), written=values) for record, values in found]


def latest_copies(runs: Iterable[AnyRecord]) -> list[AnyRecord]:
    """A run that is found twice counts once, in the copy that takes precedence."""
    return list({run.id: run for run in sorted(runs, key=precedence)}.values())


def precedence(run: Record) -> tuple[bool, float]:
    """A finished run replaces a failed one, and a later one an earlier."""
    return not run.failure, run.updated


def latest_code(runs: Sequence[AnyRecord]) -> list[AnyRecord]:
    """Without the runs of a method or a prior that has since run with other code."""

    def codes(run: Record) -> dict[tuple[str, ...], str]:
        parts: dict[tuple[str, ...], str] = {
            (kind, getattr(run, kind)): code for kind, code in run.code.items()
        }
        if run.files_hash:  # a file that a plugin reads is as much its code
            parts["files", run.id.removesuffix(run.files_hash)] = run.files_hash
        return {} if run.external else {("both", run.method, run.prior): run.source_hash, **parts}

    finished = sorted((run for run in runs if not run.failure), key=lambda run: run.updated)
    latest = {
        plugin: (code, run.updated) for run in finished for plugin, code in codes(run).items()
    }

    def is_current(run: Record) -> bool:
        known = [(code, *latest[plugin]) for plugin, code in codes(run).items() if plugin in latest]
        return all(own == code or run.updated >= since for own, code, since in known)

    return list(filter(is_current, runs))


def is_pack(name: str) -> bool:
    return name.endswith(PACK_ENDING) and not name.startswith(".")


def _stored_records(path: Path, problems: list[str], validation: bool) -> Iterator[Found]:
    """What cannot be read is added to `problems`."""
    for file in [path] if path.is_file() else _record_files(path, validation):
        try:
            if file.suffix == ".json":
                yield _stored(_read(file), str(file))
            else:
                yield from _packed_records(file, problems)
        except InputError as error:
            problems.append(str(error))


def _record_files(folder: Path, validation: bool) -> list[Path]:
    """The packs and then the records below a folder, and below those that it links to."""
    files, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        place = Path(parent).resolve()
        if place in visited:
            folders.clear()
            continue
        visited.add(place)
        # Runs in progress live in hidden folders.
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") or (validation and name == VALIDATION_FOLDER)
        )
        files += [Path(parent, n) for n in names if n in (RECORD_FILE, FAILURE_FILE) or is_pack(n)]
    return sorted(files, key=lambda file: (not is_pack(file.name), file))


def _stored(text: bytes, where: str) -> Found:
    record, values = _parse(text, Record, where)
    return _migrated(record), values


def _migrated(record: Record) -> Record:
    """As today's format would have it. A field that is only missing takes its default."""
    if record.format >= 4:
        return record
    changes: dict[str, Any] = {}
    if record.method in EARLY_CLOSED_FORMS and record.prior != "cpe" and not record.external:
        changes["random_training"] = False
    if record.classes.seen.count(False) == 1:  # with nothing to choose among, T1 was always 100
        for rule in ("last", "oracle"):
            changes[rule] = getattr(record, rule).model_copy(update={"t1": None, "acc": None})
    return record.model_copy(update=changes)


def _packed_records(file: Path, problems: list[str]) -> Iterator[Found]:
    lines = _read(file).splitlines()
    try:
        header, _ = _parse(lines[0] if lines else b"", PackHeader, f"The first line of {file}")
    except InputError:
        if file.suffix == ".jsonl":
            raise
        raise InputError(f"{file} is neither a record nor a pack of records.") from None
    if len(lines) - 1 != header.records:
        problems.append(f"{file} is damaged: it has {len(lines) - 1} of {header.records} records.")
    for number, line in enumerate(lines[1:], start=2):
        where = f"Line {number} of {file}"
        try:
            record, values = _stored(line, where)
            if "checksum" not in values:
                raise InputError(f"{where} is damaged: it has no checksum.")
            yield record, values
        except InputError as error:
            problems.append(str(error))


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _parse(text: bytes, kind: type[Content], where: str) -> tuple[Content, dict[str, Any]]:
    """The content, and the JSON values that gave it. Files of format 1 have no checksum."""
    try:
        values = {**json.loads(text)}
        # The format comes first, since a later one's checksum may be of another kind.
        content = kind.model_validate({k: v for k, v in values.items() if k != "checksum"})
        if "checksum" in values and values["checksum"] != _checksum(text):
            raise ValueError("its checksum has changed")
        return content, values
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("format",) and isinstance(first["input"], int):
            raise InputError(f"{where} has format {first['input']}: upgrade zslbench.") from None
        field = "".join(f"{part}: " for part in first["loc"])
        reason = field + first["msg"].removeprefix("Value error, ")
    except (ValueError, TypeError, RecursionError) as error:
        reason = str(error)
    raise InputError(f"{where} is damaged: {reason}.")
