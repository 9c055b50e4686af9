"""An array with the names of its rows and columns, and matching by those names."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zslbench.data.checks import check_distinct, some
from zslbench.data.labels import as_text, folded, is_counting, without_exponent
from zslbench.errors import InputError

log = logging.getLogger("zslbench")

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
        array, columns = (
            as_array(values, where),
            tuple(map(as_text, getattr(values, "columns", ()))),
        )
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
    return span == count or (is_sorted and span <= 2 * count)  # shuffled, or with rows taken out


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


def column_order(where: str, wanted: Sequence[str], found: Sequence[str]) -> list[int]:
    """Where each of a model's columns is, or nothing if they go by position.

    Letter case counts only where it tells two of them apart.
    """
    key = folded if len(set(map(folded, wanted))) == len(wanted) else str
    position = {key(name): i for i, name in enumerate(found)}
    known = set(map(key, wanted))
    if known.isdisjoint(position) and (is_counting(wanted) or is_counting(found)):
        log.warning("%s has none of the model's column names, so its order is used.", where)
        return []
    check_distinct(where, (key(name) for name in found if key(name) in known))
    extra = [name for name in found if key(name) not in known]
    missing = [name for name in wanted if key(name) not in position]
    if missing:
        raise InputError(
            f"{where} does not have the {len(wanted):,} feature columns that the model was trained "
            f"on. Missing: {some(missing)}. Unexpected: {some(extra)}."
        )
    if extra:
        log.warning("%s: columns that the model does not use are left out: %s.", where, some(extra))
    return [position[key(name)] for name in wanted]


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
