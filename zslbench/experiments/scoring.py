"""Grade anyone's predictions by the metrics that a run uses."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zslbench.data.dataset import UNLABELLED, Dataset, Indices, Origin
from zslbench.data.formats.tables import InputTable, read_table
from zslbench.data.labels import all_matched, as_text, folded, match_labels, without_exponent
from zslbench.data.load import load_dataset
from zslbench.data.pool import PoolShape
from zslbench.data.split import Split, split_rows
from zslbench.errors import InputError
from zslbench.experiments.export import TASK_FILE, ExportedTask
from zslbench.records import (
    RECORD_FILE,
    Record,
    Scores,
    check_predictions,
    read_record,
    read_sealed,
)
from zslbench.runner import metrics
from zslbench.runner.model.predictions import PREDICTIONS_FILE
from zslbench.runner.planning.grid import DATA_FLAGS, scored_rows
from zslbench.support.spreadsheets import not_a_formula

COLUMNS = ("row", "zsl", "gzsl", "draw", "id")
ABSENT = -1


class Graded(NamedTuple):
    """One pool's rows, the classes chosen for them, and the figures."""

    split: Split
    zsl: Indices
    gzsl: Indices
    scores: Scores
    spare: int
    """How many rows of unseen classes the table answers that are not in this pool."""


class Answers(NamedTuple):
    """A table of predictions, graded on the rows that it was made for."""

    data: Dataset
    shape: PoolShape
    seed: int
    pools: list[Graded]

    @property
    def scores(self) -> Scores:
        return metrics.mean_scores([each.scores for each in self.pools])


def score(predictions: Any, dataset: Dataset | str | Path, **flags: Any) -> Scores:
    """Grade a predictions.csv, or a DataFrame like it. With a column `draw`, give the means.

    `flags` are those of `zslbench score`, such as `skew`, `seed` and `inductive`.
    """
    return grade(predictions, dataset, **flags).scores


def grade(
    source: Any, dataset: Dataset | str | Path, inductive: bool = False, **flags: Any
) -> Answers:
    """The pool is that of an exported folder, or else of `flags` over any run beside the file."""
    table = read_predictions(source)
    record = _record_beside(table.path) if isinstance(source, str | Path) else None
    flags = {name: value for name, value in flags.items() if value is not None}
    files = {name: flags.pop(name) for name in flags.keys() & DATA_FLAGS}
    task = _exported(dataset, record)
    if task:
        data, earlier = task.dataset(), {**asdict(task.shape), "seed": task.seed}
    else:
        data = dataset if isinstance(dataset, Dataset) else load_dataset(dataset, **files)
        earlier = {**asdict(PoolShape.of(record)), "seed": record.seed} if record else {}
    shape, seed = scored_rows(data, **earlier | flags)
    if task and (files or (shape, seed) != (task.shape, task.seed)):
        raise InputError(f"{dataset} fixes the data, the pool and the seed. Leave those flags out.")
    if task and not record:
        _number_to_label(table, data)
    if record and not (_is_same(record.data, data.origin) or (data.ids and "id" in table.texts)):
        raise InputError(
            f"{table.path} was made on other features, labels or rows than those of "
            f"{data.origin.name}, and there are no ids to match its rows by. If they are the same "
            "rows in the same order, score a copy of the file that is outside the run's folder."
        )
    pools = grade_table(table, data, shape, seed)
    spare = sum(each.spare for each in pools)
    if spare and (record.transductive if record else not inductive):
        raise InputError(
            f"{table.path} was made on another pool: it answers {spare:,} rows of unseen classes "
            "that this one lacks. If the method never saw the pool, add --inductive."
        )
    return Answers(data, replace(shape, draws=len(pools)), seed, pools)


def _record_beside(path: Path) -> Record | None:
    if not path.with_name(RECORD_FILE).exists():
        return None
    record = read_record(path.with_name(RECORD_FILE))
    if path.name == PREDICTIONS_FILE:
        check_predictions(path, record)
    return record


def _exported(dataset: Dataset | str | Path, record: Record | None) -> ExportedTask | None:
    """None also where a run was made on the exported folder, as on any other data set."""
    if isinstance(dataset, Dataset) or not (file := Path(dataset, TASK_FILE).expanduser()).exists():
        return None
    task = read_sealed(file, ExportedTask)
    return None if record and not _is_same(record.data, task.origin) else task


def _is_same(one: Origin, other: Origin) -> bool:
    return (one.features_hash, one.fingerprint) == (other.features_hash, other.fingerprint)


def _number_to_label(table: InputTable, data: Dataset) -> None:
    """An exported folder numbers the classes from 1, whatever the data set calls them."""
    labels = {str(c + 1): not_a_formula(label) for c, label in enumerate(data.class_labels)}
    for column in table.texts.keys() & {"zsl", "gzsl"}:
        cells = table.texts[column]
        table.texts[column] = [labels.get(folded(without_exponent(cell)), cell) for cell in cells]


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


def grade_table(table: InputTable, data: Dataset, shape: PoolShape, seed: int) -> list[Graded]:
    """One for each pool that the table has."""
    if not any(any(table.texts.get(name, ())) for name in ("zsl", "gzsl")):
        raise InputError(f"{table.path} has no prediction in a column 'zsl' or 'gzsl'.")
    by_id = data.ids and "id" in table.texts
    rows = _rows_by_id(table, data) if by_id else _counted(table, "row", len(data.labels))
    draws = _counted(table, "draw", len(rows)) if "draw" in table.texts else np.zeros_like(rows)
    graded = []
    for draw in range(draws.max() + 1):
        places = np.full(len(data.labels), ABSENT)
        for place in np.flatnonzero(draws == draw).tolist():
            if places[rows[place]] != ABSENT:
                where = table.where(place, "row")
                raise InputError(f"{where}: row {rows[place] + 1} is listed twice.")
            places[rows[place]] = place
        graded.append(_grade(table, data, split_rows(data, shape, seed, draw), places))
    return graded


def _rows_by_id(table: InputTable, data: Dataset) -> Indices:
    """An id still names its row once the data set's rows are in another order."""
    rows = {text: row for row, id in enumerate(data.ids or ()) for text in (id, not_a_formula(id))}
    where, what = partial(table.where, column="id"), f"ids of {data.origin.name}"
    if "" in table.texts["id"]:
        raise InputError(f"{where(table.texts['id'].index(''))} is empty.")
    return all_matched(table.texts["id"], rows, data.ids or (), where, what)


def _counted(table: InputTable, column: str, most: int) -> Indices:
    """A column that counts from 1, as numbers from 0."""
    digits = [folded(without_exponent(text)) for text in table.texts[column]]
    for place, text in enumerate(digits):
        if not (text.isdecimal() and 1 <= float(text) <= most):
            raise InputError(
                f"{table.where(place, column)} holds {table.texts[column][place]!r}; expected a "
                f"{column} from 1 to {most}."
            )
    return np.array(list(map(int, digits))) - 1


def _grade(table: InputTable, data: Dataset, split: Split, places: Indices) -> Graded:
    """T1 needs a `zsl` for each unseen test row, U a `gzsl` for each, and S one for each seen.

    `places` says where each row of the data set is in the table.
    """
    labelled, unseen = split.test_labels != UNLABELLED, split.test_labels >= split.n_seen
    if not labelled.any():
        raise InputError(f"{data.origin.name} has no labelled test row to score.")
    others = np.setdiff1d(np.flatnonzero(places != ABSENT), np.union1d(split.test, split.known))
    spare = np.isin(data.labels[others], split.classes[split.n_seen :]).sum()
    places = places[split.test]
    has_zsl, has_gzsl = (any(table.texts.get(name, ())) for name in ("zsl", "gzsl"))
    zsl, gzsl = Scores(), Scores()
    among_unseen = among_all = np.full(len(places), UNLABELLED)
    if has_zsl:
        among_unseen = _choices(table, "zsl", data, split, np.where(unseen, places, ABSENT))
        _require(table, "zsl", split.test[unseen & (among_unseen == UNLABELLED)])
        zsl = metrics.zsl_scores(split, among_unseen)
    if has_gzsl and (split.n_seen or not has_zsl):
        among_all = _choices(table, "gzsl", data, split, places)
        missing = labelled & (among_all == UNLABELLED)
        only_unseen = unseen.any() and missing[labelled & ~unseen].all()
        _require(table, "gzsl", split.test[missing & unseen if only_unseen else missing])
        gzsl = metrics.gzsl_scores(split, among_all)
        gzsl = Scores(u=gzsl.u) if only_unseen else gzsl
    return Graded(split, among_unseen, among_all, metrics.joined(zsl, gzsl), int(spare))


def _choices(
    table: InputTable, column: str, data: Dataset, split: Split, places: Indices
) -> Indices:
    """The run's class at each of `places`, or UNLABELLED. Other cells may hold anything."""
    originals = {not_a_formula(text): text for text in (*data.class_names, *data.class_labels)}
    cells = ["" if place == ABSENT else table.texts[column][place] for place in places]
    cells = [originals.get(cell) or without_exponent(cell) for cell in cells]
    # `predict` answers with names, which in the standard sets are not the labels.
    spellings = max(data.class_labels, data.class_names, key=lambda own: len({*own} & {*cells}))
    classes = match_labels(cells, spellings, lambda at: table.where(places[at], column))

    first = split.n_seen if column == "zsl" else 0
    allowed = {UNLABELLED: UNLABELLED} | {
        c: at for at, c in enumerate(split.classes) if at >= first
    }
    for place, cell, c in zip(places, cells, classes, strict=True):
        if c not in allowed:
            kind = "an unseen class" if first else "a class"
            raise InputError(f"{table.where(place, column)}: {cell!r} is not {kind} of this split.")
    return np.array([allowed[c] for c in classes])


def _require(table: InputTable, column: str, missing: Indices) -> None:
    if len(missing):
        raise InputError(
            f"{table.path} has no {column} prediction for {len(missing):,} of the test rows, the "
            f"first being row {missing.min() + 1}. Rows count from 1. If the run used --split, "
            "--skew, --present, --pool-rows or --shots, give the same here, with its --seed."
        )
