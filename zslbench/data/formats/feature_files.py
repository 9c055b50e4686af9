"""What `--features` and `--labels` name: tables, or files of arrays."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from zslbench.data.formats.array_files import ArrayFile, is_table_file
from zslbench.data.formats.tables import read_filled_rows, read_table
from zslbench.data.formats.tables.table import MissingColumn
from zslbench.data.frames import Named
from zslbench.data.labels import as_text
from zslbench.errors import InputError


def read_features(path: Path, **options: Any) -> tuple[Named, Named | None]:
    """The matrix as it lies, with any ids, and any labels. The options are `read_table`'s."""
    if not is_table_file(path):
        file = ArrayFile(path)
        ids = file.keys_for("ids") and list(map(as_text, file.read("ids").values.ravel()))
        labels = file.read("labels") if file.keys_for("labels") else None
        return file.read("features")._replace(rows=ids or None), labels
    table = read_table(path, ("label", "id"), sheet="features", **options)
    if not table.values.shape[1]:
        raise InputError(f"{path} has no numeric feature columns.")
    rows = Named(table.values, str(path), table.texts.get("id"), table.names, table.lines)
    if "label" not in table.texts:
        return rows, None
    return rows, Named(np.array(table.texts["label"]), str(path), lines=table.lines)


def read_labels(path: Path) -> Named:
    """An array, a `label` column with any `id`, or one label a line. CUB numbers those lines."""
    if not is_table_file(path):
        return ArrayFile(path).read("labels")
    with suppress(MissingColumn):
        table = read_table(path, ["label", "id"], required=["label"], numbers=False)
        labels, ids = np.array(table.texts["label"]), table.texts.get("id")
        return Named(labels, str(path), ids, lines=table.lines)
    lines = [" ".join(cells) for cells in read_filled_rows(path).values()]
    numbered = [re.fullmatch(rf"{n}\s+(\d+)", line) for n, line in enumerate(lines, 1)]
    if all(numbered):
        lines = [match[1] for match in numbered if match]
    return Named(np.array(lines), str(path))


def as_vector(labels: Named) -> Named:
    """One-hot labels, in rows or in columns, become positions from 0."""
    matrix = np.squeeze(labels.values)
    if matrix.ndim < 2:
        return labels._replace(values=matrix.ravel())
    if matrix.ndim == 2 and np.isin(matrix, [0, 1]).all():
        for rows in (matrix, matrix.T):
            if (rows.sum(axis=1) == 1).all():
                return labels._replace(values=rows.argmax(axis=1))
    raise InputError(
        f"{labels.where} holds {matrix.dtype} of shape {matrix.shape}; expected one label for "
        "each row, or one-hot rows that have exactly one 1 among zeros."
    )
