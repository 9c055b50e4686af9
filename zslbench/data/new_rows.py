"""Rows for a trained model, from a file or from Python, laid out as its data set's were."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from zslbench.data.checks import Matrix, check_numbers, feature_matrix
from zslbench.data.dataset import Layout
from zslbench.data.formats.feature_files import read_features
from zslbench.data.frames import Named, column_order
from zslbench.data.labels import as_text
from zslbench.data.orientation import Direction, as_rows, confirmed_rows
from zslbench.errors import InputError


def read_new_rows(path: Path, layout: Layout) -> tuple[Matrix, tuple[str, ...] | None]:
    """The features in a table or a file of arrays, and any ids."""
    choose = partial(column_order, str(path), layout.names) if layout.names else None
    rows, labels = read_features(path, expected=layout.names or (), choose=choose)
    if layout.dimensions not in rows.values.shape[1:]:
        rows = rows.without_counters()
    if not rows.columns:
        counts = [len(each.values) for each in [labels] if each and each.values.ndim == 1]
        # MATLAB's files have items in columns, and a table has them in rows.
        usual: Direction | None = "rows" if rows.lines or rows.rows else None
        usual = "columns" if path.suffix.casefold() == ".mat" else usual
        remedy = "Give it as a table, or in two files."
        values = as_rows(rows.values, rows.where, counts, [layout.dimensions], usual, remedy)
        rows = rows._replace(values=values, lines=rows.lines if values is rows.values else None)
    _check_width(rows, layout)
    ids = tuple(rows.rows) if rows.rows else None
    return feature_matrix(rows.values, rows.where, rows.lines), ids


def features_of(x: Any, layout: Layout, vectors_in: Direction | None = None) -> Matrix:
    """From an array, a tensor, lists or a data frame, whose columns are matched by name."""
    is_frame = hasattr(x, "columns")
    if is_frame and layout.names:
        order = column_order("The data frame", layout.names, list(map(as_text, x.columns)))
        x = x[[x.columns[i] for i in order]] if order else x
    rows = Named.of(x, "The matrix of rows")
    check_numbers(rows.values, rows.where)
    _check_width(rows, layout)
    values = rows.values.astype(np.float32, copy=False)
    is_finite = np.isfinite(values).all(axis=1)
    if not is_finite.all():
        raise InputError(f"Row {is_finite.argmin() + 1} has a value that is not a finite number.")
    if len(values) != layout.dimensions or is_frame:
        return values
    return confirmed_rows(values, rows.where, vectors_in, "Give a data frame, or two parts.")


def _check_width(rows: Named, layout: Layout) -> None:
    if rows.values.shape[1] != layout.dimensions:
        raise InputError(
            f"{rows.where} has shape {rows.values.shape}; "
            f"the model takes rows × {layout.dimensions} features."
        )
