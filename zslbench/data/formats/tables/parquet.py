"""Parquet: typed columns, whose sizes are known before they are read."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow.parquet import ParquetFile

from zslbench.data.checks import some
from zslbench.data.formats.tables.numbers import NumberColumns
from zslbench.data.formats.tables.table import InputTable, Wanted, check_distinct, find_columns
from zslbench.data.labels import as_text
from zslbench.data.limits import check_matrix
from zslbench.errors import InputError

BLOCK_COLUMNS = 64
"""So that the file is never in memory beside the matrix."""


def read(path: Path, wanted: Wanted) -> InputTable:
    with ParquetFile(path) as file:
        fields, count = list(file.schema_arrow), file.metadata.num_rows
        at = find_columns(path, [as_text(field.name) for field in fields], wanted)
        check_matrix(str(path), count, len(at.numeric))
        table = InputTable(path)
        for name, i in at.texts.items():
            table.texts[name] = list(map(as_text, file.read([fields[i].name])[0].to_pylist()))
        others = [fields[i] for i in at.numeric]
        check_distinct(path, (as_text(field.name) for field in others))
        if vectors := [field.name for field in others if _is_vector(field.type)]:
            if len(vectors) > 1 or any(_is_number(field.type) for field in others):
                raise InputError(
                    f"{path} has vectors in {some(vectors)} beside other numbers. "
                    "Keep one column of vectors, or one column for each dimension."
                )
            table.values = _matrix(table, vectors[0], file.read(vectors)[0])
            table.left_out = [field.name for field in others if field.name not in vectors]
        else:
            _read_columns(table, file, [field.name for field in others], at.are_chosen)
    return table


def _is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def _is_vector(kind: pa.DataType) -> bool:
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and _is_number(kind.value_type)


def _matrix(table: InputTable, name: str, vectors: pa.ChunkedArray) -> NDArray:
    lengths = pc.list_value_length(vectors).fill_null(0).to_numpy()
    width = lengths.max(initial=0)
    if (bad := np.flatnonzero(lengths != width)).size:
        raise InputError(
            f"{table.where(bad[0], name)} has {lengths[bad[0]]} numbers, and others have {width}."
        )
    return pc.list_flatten(vectors).to_numpy().reshape(len(vectors), width)


def _read_columns(table: InputTable, file: ParquetFile, fields: list[str], keep_all: bool) -> None:
    values, names, left_out = np.empty((file.metadata.num_rows, len(fields)), np.float32), [], []
    for start in range(0, len(fields), BLOCK_COLUMNS):
        block = file.read(fields[start : start + BLOCK_COLUMNS], use_threads=False)
        columns = []
        for name, column in zip(map(as_text, block.column_names), block.columns, strict=True):
            if (numbers := _numbers(table, name, column, keep_all)) is None:
                left_out.append(name)
            else:
                names.append(name)
                columns.append(numbers)
        if columns:
            values[:, len(names) - len(columns) : len(names)] = np.stack(columns).T
    table.values, table.names, table.left_out = values[:, : len(names)], tuple(names), left_out


def _numbers(table: InputTable, name: str, column: pa.ChunkedArray, keep: bool) -> NDArray | None:
    """None if the column has no number in it, and need not be kept."""
    if not _is_number(column.type):
        cells = NumberColumns(table.path, [name])
        texts = pa.array(map(as_text, column.to_pylist()), pa.string())
        cells.add([texts], range(1, len(column) + 1))
        values, kept, _ = cells.finish(keep)
        return values[:, 0] if kept else None
    numbers = column.cast(pa.float32(), safe=False).to_numpy()
    if not keep and np.isnan(numbers).all():
        return None
    if (bad := np.flatnonzero(~np.isfinite(numbers))).size:
        raise InputError(f"{table.where(bad[0], name)} is empty or not finite; expected a number.")
    return numbers
