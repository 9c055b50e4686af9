"""Parquet and npz: typed columns, whose sizes are known before they are read."""

import math
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from zslbench.data.checks import some
from zslbench.data.labels import as_text, folded
from zslbench.data.limits import check_matrix, check_unpacked
from zslbench.data.tables.table import InputTable, Wanted, check_archive, find_columns
from zslbench.errors import InputError


def read_parquet(path: Path, wanted: Wanted) -> InputTable:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        fields, count = file.schema_arrow.names, file.metadata.num_rows
        header = [as_text(name) for name in fields]
        texts, numeric = find_columns(path, header, wanted)
        check_matrix(str(path), count, len(numeric))
        table = InputTable(path, names=tuple(header[i] for i in numeric))
        for name, i in texts.items():
            table.texts[name] = list(map(as_text, file.read([fields[i]])[0].to_pylist()))
        table.values = np.empty((count, len(numeric)), np.float32)
        # A few columns at a time, so that the file is never in memory beside the matrix.
        for start in range(0, len(numeric), 64):
            block = file.read([fields[i] for i in numeric[start : start + 64]], use_threads=False)
            columns = []
            for name, column in zip(block.column_names, block.columns, strict=True):
                try:
                    columns.append(column.cast(pa.float32(), safe=False).to_numpy())
                except pa.ArrowException:
                    raise InputError(
                        f"{path}, column {name!r} holds {column.type}; expected numbers."
                    ) from None
                if (bad := np.flatnonzero(~np.isfinite(columns[-1]))).size:
                    raise InputError(
                        f"{table.where(bad[0], name)} is empty or not finite; expected a number."
                    )
            table.values[:, start : start + 64] = np.stack(columns).T
    return table


def read_npz(path: Path, wanted: Wanted) -> InputTable:
    """Text columns are vectors under their names, and the numbers are one matrix."""
    check_archive(path)
    with zipfile.ZipFile(path) as archive:
        shapes = {}
        for member in archive.namelist():
            with archive.open(member) as file:
                shapes[member.removesuffix(".npy")] = npy_shape(file, f"{path}, array {member!r}")
    keys = list(shapes)
    singular = [
        key[:-1] if folded(key[:-1]) in wanted.texts and key[-1] == "s" else key for key in keys
    ]
    texts, numeric = find_columns(path, singular, wanted)
    others = [keys[i] for i in numeric]
    if len(others) > 1 or any(len(shapes[key]) != 2 for key in others):
        found = some([f"{key!r} {shapes[key]}" for key in others])
        raise InputError(
            f"{path} holds {found}; beside {some(wanted.texts)}, expected one matrix of numbers."
        )
    table = InputTable(path)
    with np.load(path, allow_pickle=False) as arrays:
        for key in others:
            check_matrix(str(path), *shapes[key])
            table.values = arrays[key]
        table.texts = {
            name: list(map(as_text, arrays[keys[i]].ravel())) for name, i in texts.items()
        }
    lengths = {name: len(cells) for name, cells in table.texts.items()}
    lengths |= dict.fromkeys(others, len(table.values))
    if len(set(lengths.values())) > 1:
        raise InputError(f"{path}: the arrays must have the same number of rows, not {lengths}.")
    return table


def npy_shape(file: IO[bytes], where: str) -> tuple[int, ...]:
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(
            f"{where} holds pickled objects, which are never opened. Save it with `.astype(str)`."
        )
    check_unpacked(where, dtype.itemsize * math.prod(shape))
    return shape
