"""An array with the names of its rows and columns: which way round, and in which order, it lies."""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zslbench.data.checks import check_numbers, some
from zslbench.data.labels import as_text, folded, is_counting, match_labels, without_exponent
from zslbench.errors import InputError

log = logging.getLogger("zslbench")

Direction = Literal["rows", "columns"]

SAY_WHICH = 'Say which with --vectors-in rows or columns (in Python, vectors_in="rows").'
COUNTER_NAMES = {"no", "no.", "nr", "nr.", "#", "index", "idx", "row", "level 0", "id", "class id"}


class Named(NamedTuple):
    """What a file or a Python object holds, on its way into a data set."""

    values: NDArray
    where: str
    rows: Sequence[str] | None = None
    columns: Sequence[str] | None = None
    lines: Sequence[int] | None = None
    """The rows' numbers in a table's file."""

    @classmethod
    def of(cls, values: Any, where: str) -> "Named":
        """Data frames are told by their methods, so that neither pandas nor Polars is imported."""
        array = as_array(values, where)
        columns = tuple(map(as_text, getattr(values, "columns", ())))
        if array.dtype == object:  # as a frame with columns of several types gives
            with suppress(TypeError, ValueError):
                array = array.astype(float)
        are_distinct = 0 < len(set(columns)) == len(columns)
        return cls(array, where, index_of(values), columns if are_distinct else None)

    def texts(self) -> list[str]:
        """Of a vector, such as the labels."""
        return [without_exponent(as_text(value)) for value in self.values]

    def place(self, row: int) -> str:
        return f"{self.where}, row {self.lines[row]}" if self.lines else f"{self.where}[{row}]"

    def rows_of(self, classes: Sequence[str]) -> NDArray:
        """Of class vectors, which go by position if they have no names."""
        if not self.rows or list(self.rows) == list(classes):
            return self.values
        return self.values[match_labels(classes, self.rows, lambda _: f"Looking in {self.where}")]

    def without_counters(self) -> "Named":
        """A table's column that only counts its rows says nothing about them."""
        if not (self.columns or self.lines) or self.values.dtype.kind not in "iuf":
            return self
        names = self.columns or [str(i + 1) for i in range(self.values.shape[1])]
        counters = [i for i, name in enumerate(names) if _is_counter(name, self.values[:, i])]
        if len(counters) in (0, len(names)):
            return self
        shown = some([repr(names[i]) for i in counters])
        log.warning("%s: columns that only count the rows are left out: %s.", self.where, shown)
        columns = self.columns and tuple(x for i, x in enumerate(names) if i not in counters)
        return self._replace(values=np.delete(self.values, counters, axis=1), columns=columns)


def _is_counter(name: str, column: NDArray) -> bool:
    """The fewer the rows, the plainer it must be, since a few ratings may happen to count."""
    if column[0] % 1 or (column % 1).any() or len(np.unique(column)) < len(column):
        return False
    count, span, steps = len(column), int(np.ptp(column)) + 1, np.diff(column)
    is_sorted = bool((steps > 0).all() or (steps < 0).all())
    if folded(name) in COUNTER_NAMES:
        return count >= 3 or is_sorted
    if count < 10:
        return count >= 4 and is_sorted and span == count
    # Shuffled, or with rows taken out. So many measurements in so short a span would repeat.
    return span == count or (span <= 2 * count and (is_sorted or count >= 30))


def index_of(values: Any) -> list[str] | None:
    return list(map(as_text, values.index)) if hasattr(values, "iloc") else None


def as_array(values: Any, what: str) -> NDArray:
    try:
        return np.asarray(on_host(values))
    except ValueError:
        raise InputError(f"{what}: the rows differ in length.") from None


def on_host(values: Any) -> Any:
    """Tensors, told by their methods so that torch is not imported, become arrays."""
    if isinstance(values, list | tuple):
        return [on_host(item) for item in values]
    if hasattr(values, "toarray"):  # SciPy's sparse matrices
        return values.toarray()
    if not hasattr(values, "detach"):
        return values
    tensor = values.detach().cpu().to_dense()
    try:
        return tensor.numpy()
    except TypeError:  # NumPy lacks bfloat16 and the 8-bit floats
        return tensor.float().numpy()


def matching_order(
    found: Sequence[str] | None, wanted: Sequence[str] | None, both: str
) -> list[int] | slice:
    """Where each of `wanted` is in `found`, or a whole slice if they go by position.

    They do if they have no name in common, or if one side is merely numbered. `both` says what
    the two lists are. Unequal lengths are left to the caller's own check.
    """
    if not found or not wanted or len(found) != len(wanted) or list(found) == list(wanted):
        return slice(None)
    for key in (str, folded):
        ours = list(map(key, wanted))
        position = {key(name): i for i, name in enumerate(found)}
        if len(position) == len(ours) and position.keys() == set(ours):
            return [position[name] for name in ours]
    if position.keys().isdisjoint(ours) or is_counting(found) or is_counting(wanted):
        return slice(None)
    unmatched = sorted(position.keys() ^ set(ours))
    problem = f"only one of them has {some(unmatched, 4)}" if unmatched else "names are repeated"
    raise InputError(f"{both} cannot be matched: {problem}. Give both the same names, or one none.")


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
