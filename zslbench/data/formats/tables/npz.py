"""NumPy's npz: columns of text are vectors under their names, and the numbers are one matrix."""

import logging
from pathlib import Path

from numpy.typing import NDArray

from zslbench.data.checks import some
from zslbench.data.formats.numpy_files import npz_headers, read_npz_array
from zslbench.data.formats.tables.table import InputTable, Wanted, find_columns
from zslbench.data.labels import as_text, folded
from zslbench.data.limits import check_matrix
from zslbench.data.orientation import direction_of
from zslbench.errors import InputError

log = logging.getLogger("zslbench")


def read(path: Path, wanted: Wanted) -> InputTable:
    headers = npz_headers(path)
    keys = list(headers)
    plurals = {f"{name}s": name for name in wanted.texts}
    singular = [plurals.get(folded(key), key) for key in keys]
    at = find_columns(path, singular, wanted._replace(choose=None))
    others = [keys[i] for i in at.numeric]
    numeric = [key for key in others if headers[key].dtype.kind in "biuf"]
    matrices = [key for key in numeric if len(headers[key].shape) == 2]
    matrices = [key for key in matrices if key in ("features", "image_features")] or matrices
    if numeric and len(matrices) != 1:
        found = some([f"{key!r} {headers[key].shape}" for key in others])
        raise InputError(
            f"{path} holds {found}; beside {some(wanted.texts)}, expected one matrix of numbers."
        )
    table = InputTable(path)
    for name, i in at.texts.items():
        table.texts[name] = list(map(as_text, read_npz_array(path, keys[i]).ravel()))
    lengths = {name: len(cells) for name, cells in table.texts.items()}
    for key in matrices:
        check_matrix(str(path), *sorted(headers[key].shape, reverse=True))
        table.values = read_npz_array(path, key)
        if lengths:
            table.values = _with_rows(table.values, max(lengths.values()), f"{path}, key {key!r}")
        lengths[key] = len(table.values)
    if len(set(lengths.values())) > 1:
        raise InputError(f"{path}: the arrays must have the same number of rows, not {lengths}.")
    unused = [repr(key) for key in others if key not in matrices]
    if unused:
        log.warning("%s: these arrays are left out: %s.", path, some(unused))
    return table


def _with_rows(matrix: NDArray, count: int, where: str) -> NDArray:
    if matrix.shape[1] != count:
        return matrix
    direction = direction_of(matrix, where, None, None) if len(matrix) == count else "columns"
    if direction != "rows":
        read_as = direction or "rows"
        log.warning("%s has shape %s; its %s are read as the items.", where, matrix.shape, read_as)
    return matrix.T if direction == "columns" else matrix
