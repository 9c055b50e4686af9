"""Grade anyone's predictions by the metrics that a run uses."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zslbench.data.dataset import UNLABELLED, Dataset, Indices
from zslbench.data.formats.tables import InputTable, read_table
from zslbench.data.labels import as_text, folded, match_labels, without_exponent
from zslbench.data.split import Split, make_split
from zslbench.errors import InputError
from zslbench.records import RECORD_FILE, Scores, check_predictions, read_record
from zslbench.runner import metrics
from zslbench.runner.model.predictions import PREDICTIONS_FILE
from zslbench.runner.planning.grid import Scoring
from zslbench.support.spreadsheets import not_a_formula

log = logging.getLogger("zslbench")

COLUMNS = ("row", "zsl", "gzsl", "draw")


class Graded(NamedTuple):
    """One pool's rows, the classes chosen for them, and the figures."""

    split: Split
    zsl: Indices
    gzsl: Indices
    scores: Scores


def grade_all(source: Any, data: Dataset, flags: Mapping[str, Any]) -> tuple[list[Graded], Scoring]:
    """A file in a run's folder is graded on that run's rows, unless `flags` choose others."""
    recorded: dict[str, Any] = {}
    path = Path(source) if isinstance(source, str | Path) else None
    if path and path.is_file() and path.with_name(RECORD_FILE).exists():
        record = read_record(path.with_name(RECORD_FILE))
        recorded = record.model_dump(include=set(Scoring.model_fields))
        if path.name == PREDICTIONS_FILE:
            check_predictions(path, record)
        used, given = record.data, data.origin
        # It is no error, since the same rows may have been given labels, or other features.
        if (used.features_hash, used.fingerprint) != (given.features_hash, given.fingerprint):
            log.warning(
                f"The run beside {path} used other data: it ran on {used.name} and is scored on "
                f"{given.name}, whose features, labels or split differ. The figures hold only if "
                "both have the same rows in the same order."
            )
    table = read_predictions(source)
    task = Scoring(**recorded | {name: x for name, x in flags.items() if x is not None})
    return grade_table(table, data, task), task


def grade_table(table: InputTable, data: Dataset, task: Scoring) -> list[Graded]:
    """One for each pool that the table has."""
    split_of = partial(make_split, data, **task.model_dump())
    return [_grade(table, data, split_of(draw=draw), lines) for draw, lines in _draws(table)]


def read_predictions(source: Any) -> InputTable:
    """The cells as a file has them, from a file, a DataFrame or a dict of columns."""
    if isinstance(source, str | Path):
        return read_table(Path(source), COLUMNS, required=("row",), numbers=False)
    texts = {
        name: [not_a_formula(as_text(cell)) for cell in np.asarray(source[name], dtype=object)]
        for name in COLUMNS
        if name in source
    }
    if "row" not in texts or len({len(cells) for cells in texts.values()}) > 1:
        raise InputError("Predictions need the columns row and zsl or gzsl, of equal length.")
    return InputTable(Path("predictions"), texts)


def _draws(table: InputTable) -> list[tuple[int, Sequence[int]]]:
    """Each pool's number from 0, and its places in the table."""
    if "draw" not in table.texts:
        return [(0, range(len(table.texts["row"])))]
    places = defaultdict(list)
    for place, text in enumerate(table.texts["draw"]):
        draw = _whole_number(text)
        if not draw:
            raise InputError(f"{table.where(place, 'draw')} holds {text!r}; draws count from 1.")
        places[draw - 1].append(place)
    missing = set(range(len(places))) - places.keys()
    if missing:
        raise InputError(f"{table.path} has no row of draw {min(missing) + 1}.")
    return sorted(places.items()) or [(0, [])]


def _whole_number(text: str) -> int:
    """0 if the text is none."""
    digits = folded(without_exponent(text))
    return int(digits) if digits.isdecimal() and len(digits) < 20 else 0


def _grade(table: InputTable, data: Dataset, split: Split, lines: Sequence[int]) -> Graded:
    """T1 needs a `zsl` for each unseen test row, U a `gzsl` for each, and S one for each seen."""
    given = [name for name in ("zsl", "gzsl") if any(table.texts.get(name, ()))]
    if not given:
        raise InputError(f"{table.path} has no prediction in a column 'zsl' or 'gzsl'.")
    if (split.test_labels == UNLABELLED).all():
        raise InputError(f"{data.origin.name} has no labelled test row to score.")
    places = _places(table, data, lines)[split.test]
    extra = len(lines) - np.count_nonzero(places >= 0)
    if extra:
        log.warning("%d rows of %s are not test rows, and are left out.", extra, table.path)

    unseen = split.test_labels >= split.n_seen
    seen = (split.test_labels != UNLABELLED) & ~unseen
    zsl, gzsl = Scores(), Scores()
    among_unseen = predicted = np.full(len(places), UNLABELLED)
    if "zsl" in given:
        among_unseen = _choices(table, "zsl", data, split, np.where(unseen, places, -1))
        _require(table, "zsl", split.test[unseen & (among_unseen == UNLABELLED)])
        zsl = metrics.zsl_scores(split, among_unseen)
    if "gzsl" in given and (split.n_seen or "zsl" not in given):
        predicted = _choices(table, "gzsl", data, split, places)
        absent = predicted == UNLABELLED
        without_seen = absent[seen].all() and unseen.any()
        _require(table, "gzsl", split.test[absent & (unseen if without_seen else unseen | seen)])
        gzsl = metrics.gzsl_scores(split, predicted)
        gzsl = Scores(u=gzsl.u) if without_seen else gzsl
    return Graded(split, among_unseen, predicted, metrics.joined(zsl, gzsl))


def _places(table: InputTable, data: Dataset, lines: Sequence[int]) -> Indices:
    """Where each row of the data set is in the table, or -1."""
    count = len(data.labels)
    places = np.full(count, -1)
    for place in lines:
        text = table.texts["row"][place]
        row = _whole_number(text)
        if not 1 <= row <= count:
            raise InputError(
                f"{table.where(place, 'row')} holds {text!r}; expected a row of "
                f"{data.origin.name}, from 1 to {count}."
            )
        if places[row - 1] >= 0:
            raise InputError(f"{table.where(place, 'row')}: row {row} is listed twice.")
        places[row - 1] = place
    return places


def _choices(
    table: InputTable, column: str, data: Dataset, split: Split, places: Indices
) -> Indices:
    """The run's class that the table has at each of `places`, or UNLABELLED."""
    originals = {not_a_formula(text): text for text in (*data.class_names, *data.class_labels)}
    # Only these are read, since a cell that is not scored may hold anything, such as NA.
    lines = places[places >= 0].tolist()
    cells = [table.texts[column][line] for line in lines]
    cells = [originals.get(cell) or without_exponent(cell) for cell in cells]
    # `predict` answers with names, which in the standard sets are not the labels.
    used = set(cells) - {""}
    by_name = len(used & set(data.class_names)) > len(used & set(data.class_labels))
    spellings = data.class_names if by_name else data.class_labels
    classes = match_labels(cells, spellings, lambda at: table.where(lines[at], column))

    first = split.n_seen if column == "zsl" else 0
    allowed = {c: first + i for i, c in enumerate(split.classes[first:].tolist())}
    allowed[UNLABELLED] = UNLABELLED
    for line, cell, c in zip(lines, cells, classes, strict=True):
        if c not in allowed:
            kind = "an unseen class" if first else "a class"
            raise InputError(f"{table.where(line, column)}: {cell!r} is not {kind} of this split.")
    choices = np.full(len(places), UNLABELLED)
    choices[places >= 0] = [allowed[c] for c in classes]
    return choices


def _require(table: InputTable, column: str, missing: Indices) -> None:
    if len(missing):
        raise InputError(
            f"{table.path} has no {column} prediction for {len(missing):,} of the test rows, the "
            f"first being row {missing.min() + 1}. Rows count from 1. If the run used --split, "
            "--skew, --present, --pool-rows or --shots, give the same here, with its --seed."
        )
