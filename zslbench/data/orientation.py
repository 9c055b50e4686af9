"""Whether a stored matrix holds its vectors in rows or in columns."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zslbench.data.checks import check_numbers
from zslbench.errors import InputError

Direction = Literal["rows", "columns"]


class Axis(NamedTuple):
    """What is known of one axis of a matrix."""

    sizes: Collection[int]
    reason: str


def direction_of(
    matrix: NDArray, where: str, count: Axis | None, width: Axis | None
) -> Direction | None:
    """The direction that gives `count` vectors of `width` dimensions, or None if it is open.

    Where the shape fits both ways, vectors of unit length in one direction alone decide.
    """
    check_numbers(matrix, where)
    readings: dict[Direction, NDArray] = {"rows": matrix, "columns": matrix.T}
    fitting = [
        direction
        for direction, rows in readings.items()
        if (not count or len(rows) in count.sizes) and (not width or rows.shape[1] in width.sizes)
    ]
    if not fitting:
        expected = " and ".join(
            f"an axis of {' or '.join(map(str, sorted(axis.sizes)))} ({axis.reason})"
            for axis in filter(None, (count, width))
        )
        raise InputError(f"{where} has shape {matrix.shape}; expected {expected}.")
    if len(fitting) == 1 or np.array_equal(matrix, matrix.T):
        return fitting[0]
    unit = [direction for direction in fitting if has_unit_rows(readings[direction])]
    return unit[0] if len(unit) == 1 else None


def could_be_columns(matrix: NDArray) -> bool:
    """For a matrix that is read by rows: whether it is square, with nothing to confirm that."""
    return len(matrix) == matrix.shape[1] and direction_of(matrix, "", None, None) != "rows"


def has_unit_rows(matrix: NDArray) -> bool:
    """To the precision of bfloat16."""
    squares = np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64, casting="unsafe")
    return bool(np.allclose(squares, 1, atol=0.02))
