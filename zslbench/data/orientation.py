"""Whether a stored matrix holds its vectors in rows or in columns."""

from collections.abc import Collection
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from zslbench.data.checks import check_numbers
from zslbench.errors import InputError

Direction = Literal["rows", "columns"]
SAY_WHICH = 'Say which with --vectors-in rows or columns (in Python, vectors_in="rows").'


def as_rows(
    matrix: NDArray,
    where: str,
    counts: Collection[int] = (),
    widths: Collection[int] = (),
    given: Direction | None = None,
    remedy: str = SAY_WHICH,
) -> NDArray:
    """With one of `counts` rows and one of `widths` columns, where those are known.

    If it fits both ways, vectors of unit length in one direction alone decide, and then `given`.
    """
    check_numbers(matrix, where)
    readings = {"rows": matrix, "columns": matrix.T}
    fitting = [
        rows
        for rows in readings.values()
        if (not counts or len(rows) in counts) and (not widths or rows.shape[1] in widths)
    ]
    if not fitting:
        count, width = (" or ".join(map(str, sizes)) or "any" for sizes in (counts, widths))
        raise InputError(f"{where} has shape {matrix.shape}; expected {count} × {width}.")
    if len(fitting) == 1 or np.array_equal(matrix, matrix.T):
        return fitting[0]
    unit = list(filter(_has_unit_rows, fitting))
    if len(unit) == 1:
        return unit[0]
    if given is None:
        raise InputError(f"{where} has shape {matrix.shape}, which fits either way round. {remedy}")
    return readings[given]


def confirmed_rows(
    matrix: NDArray, where: str, given: Direction | None, remedy: str = SAY_WHICH
) -> NDArray:
    """For a matrix from Python that fits both ways. It is never transposed unasked."""
    if given:
        return matrix if given == "rows" else matrix.T
    if as_rows(matrix, where, remedy=remedy) is not matrix:
        raise InputError(f"{where} has its vectors of unit length in columns: transpose it.")
    return matrix


def _has_unit_rows(matrix: NDArray) -> bool:
    """To the precision of bfloat16."""
    squares = np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64, casting="unsafe")
    return bool(np.allclose(squares, 1, atol=0.02))
