"""Parquet: typed columns, whose sizes are known before they are read."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow.parquet import ParquetFile

from zslbench.data.checks import check_distinct, some
from zslbench.data.formats.tables.numbers import NumberColumns
from zslbench.data.formats.tables.table import InputTable, Wanted, find_columns
from zslbench.data.labels import as_text
from zslbench.data.limits import check_matrix
from zslbench.errors import InputError

BLOCK_COLUMNS = 64
"""So that the file is never in memory beside the matrix."""


def read(path: Path, wanted: Wanted) -> InputTable:
    with ParquetFile(path) as file:
        fields = list(file.schema_arrow)
        at = find_columns(path, [as_text(field.name) for field in fields], wanted)
        check_matrix(str(path), file.metadata.num_rows, len(at.numeric))
        table = InputTable(path)
        for name, i in at.texts.items():
            table.texts[name] = list(map(as_text, file.read([fields[i].name])[0].to_pylist()))
        others = [fields[i] for i in at.numeric]
        names = [field.name for field in others]
        check_distinct(path, map(as_text, names))
        vectors = [field.name for field in others if _is_vector(field.type)]
        if vectors:
            if len(vectors) > 1 or any(_is_number(field.type) for field in others):
                raise InputError(
                    f"{path} has vectors in {some(vectors)} beside other numbers. "
                    "Keep one column of vectors, or one column for each dimension."
                )
            table.values = _matrix(table, vectors[0], file.read(vectors)[0])
            table.left_out = [name for name in names if name not in vectors]
        else:
            _read_columns(table, file, names, at.are_chosen)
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
    bad = np.flatnonzero(lengths != width)
    if bad.size:
        raise InputError(
            f"{table.where(bad[0], name)} has {lengths[bad[0]]} numbers, and others have {width}."
        )
    return pc.list_flatten(vectors).to_numpy().reshape(len(vectors), width)


def _read_columns(table: InputTable, file: ParquetFile, fields: list[str], keep_all: bool) -> None:
    count = file.metadata.num_rows
    values = np.empty((count, len(fields)), np.float32)
    names: list[str] = []
    for start in range(0, len(fields), BLOCK_COLUMNS):
        block = file.read(fields[start : start + BLOCK_COLUMNS], use_threads=False)
        numbers = NumberColumns(table.path, list(map(as_text, block.column_names)))
        numbers.add(list(map(_floats_or_texts, block.columns)), range(1, count + 1))
        matrix, kept, left_out = numbers.finish(keep_all)
        values[:, len(names) : len(names) + len(kept)] = matrix
        names += kept
        table.left_out += left_out
    table.values, table.names = values[:, : len(names)], tuple(names)


def _floats_or_texts(cells: pa.ChunkedArray) -> pa.Array:
    if _is_number(cells.type):
        return cells.cast(pa.float32(), safe=False).combine_chunks()
    return pa.array(map(as_text, cells.to_pylist()), pa.string())
