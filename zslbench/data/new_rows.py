"""Rows for a trained model, from a file or from Python, laid out as its data set's were."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zslbench.data.checks import Matrix, check_distinct, check_numbers, feature_matrix, some
from zslbench.data.dataset import Layout
from zslbench.data.formats.feature_files import read_features
from zslbench.data.frames import Direction, Named, as_rows, confirmed_rows
from zslbench.data.labels import as_text, folded, is_counting
from zslbench.errors import InputError

log = logging.getLogger("zslbench")


def read_new_rows(path: Path, layout: Layout) -> tuple[Matrix, tuple[str, ...] | None]:
    """The features in a table or a file of arrays, and any ids."""
    rows, _ = read_features(path, expected=layout.names or ())
    if rows.columns and layout.names:
        order = _column_order(rows.where, layout.names, rows.columns)
        rows = rows._replace(values=rows.values[:, order]) if order else rows
    if layout.dimensions not in rows.values.shape[1:]:
        rows = rows.without_counters()
    values = rows.values
    if not rows.columns:
        # MATLAB's files have items in columns, and a table has them in rows.
        usual: Direction | None = "rows" if rows.lines or rows.rows else None
        usual = "columns" if path.suffix.casefold() == ".mat" else usual
        remedy = "Give it as a table, or in two files."
        values = as_rows(values, rows.where, (), [layout.dimensions], usual, remedy)
    _check_width(values, rows.where, layout.dimensions)
    lines = rows.lines if values is rows.values else None
    return feature_matrix(values, rows.where, lines), tuple(rows.rows) if rows.rows else None


def features_of(x: Any, layout: Layout, vectors_in: Direction | None = None) -> Matrix:
    """From an array, a tensor, lists or a data frame, whose columns are matched by name."""
    is_frame, where = hasattr(x, "columns"), "The matrix of rows"
    if is_frame and layout.names:
        order = _column_order("The data frame", layout.names, list(map(as_text, x.columns)))
        x = x[[x.columns[i] for i in order]] if order else x
    values = Named.of(x, where).values
    _check_width(values, where, layout.dimensions)
    values = values.astype(np.float32, copy=False)
    is_finite = np.isfinite(values).all(axis=1)
    if not is_finite.all():
        raise InputError(f"Row {is_finite.argmin() + 1} has a value that is not a finite number.")
    if len(values) != layout.dimensions or is_frame:
        return values
    return confirmed_rows(values, where, vectors_in, "Give a data frame, or two parts.")


def _column_order(where: str, wanted: Sequence[str], found: Sequence[str]) -> list[int]:
    """Where each of a model's columns is, or nothing if they go by position."""
    key = folded if len(set(map(folded, wanted))) == len(wanted) else str  # as for "x" and "X"
    position = {key(name): i for i, name in enumerate(found)}
    known = set(map(key, wanted))
    if known.isdisjoint(position) and (is_counting(wanted) or is_counting(found)):
        return []
    check_distinct(where, (key(name) for name in found if key(name) in known))
    if missing := [name for name in wanted if key(name) not in position]:
        raise InputError(f"{where} lacks some of the model's columns. Missing: {some(missing)}.")
    if extra := [name for name in found if key(name) not in known]:
        log.warning("%s: columns that the model does not use are left out: %s.", where, some(extra))
    return [position[key(name)] for name in wanted]


def _check_width(values: np.ndarray, where: str, width: int) -> None:
    check_numbers(values, where)
    if values.shape[1] != width:
        raise InputError(
            f"{where} has shape {values.shape}; the model takes rows × {width} features."
        )
