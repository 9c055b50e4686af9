"""What `--features`, `--labels` and `--class-vectors` name: tables, or files of arrays."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from zslbench.data.formats.array_files import LOADERS, ArrayFile
from zslbench.data.formats.tables import (
    NAME_COLUMNS,
    InputTable,
    MissingColumn,
    read_lines,
    read_table,
)
from zslbench.data.frames import Named
from zslbench.data.labels import as_text, folded
from zslbench.errors import InputError


def read_features(
    path: Path, required: Sequence[str] = (), expected: Sequence[str] | None = None
) -> tuple[Named, Named | None]:
    """The matrix as it lies, with any ids, and any labels."""
    if path.suffix.casefold() in LOADERS:
        file = ArrayFile(path)
        ids = file.keys_for("ids") and list(map(as_text, file.read("ids").values.ravel()))
        labels = file.read("labels") if file.keys_for("labels") else None
        return file.read("features")._replace(rows=ids or None), labels
    table = read_table(
        path, ("label", "id"), required=required, expected=expected or (), sheet="features"
    )
    rows = table.numbers(expected)._replace(rows=table.texts.get("id"))
    if not rows.values.size:
        raise InputError(f"{path} has no numeric feature columns.")
    return rows, _labels_in(table) if "label" in table.texts else None


def _labels_in(table: InputTable) -> Named:
    labels, ids = np.array(table.texts["label"]), table.texts.get("id")
    return Named(labels, str(table.path), ids, lines=table.sheet.lines)


def read_class_vectors(path: Path, classes: Sequence[str] = ()) -> Named:
    """A table may name the `classes` in a column or in its header."""
    if path.suffix.casefold() in LOADERS:
        return ArrayFile(path).read("class vectors")
    table = read_table(path, (*NAME_COLUMNS, "id", "split", "description"))
    wanted, names, matrix = set(map(folded, classes)), table.class_names, table.numbers()
    if table.index and wanted == set(map(folded, table.index)):
        names = table.index  # any other index of numbers is left over from pandas
    elif not all(map(str.isdecimal, classes)) and wanted <= set(map(folded, matrix.columns or ())):
        return Named(matrix.values.T, str(path), matrix.columns, names)
    return matrix._replace(rows=names).without_counters()


def read_labels(path: Path) -> Named:
    """An array, a `label` column with any `id`, or one label a line. CUB numbers those lines."""
    if path.suffix.casefold() in LOADERS:
        return ArrayFile(path).read("labels")
    with suppress(MissingColumn):
        return _labels_in(read_table(path, ["label", "id"], required=["label"], numbers=False))
    lines = list(read_lines(path, " ").values())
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
