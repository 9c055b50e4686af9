"""Matching by name whatever has names: columns, ids, and a data frame's index."""

import logging
from collections.abc import Sequence
from typing import Any

from zslbench.data.checks import check_distinct, some
from zslbench.data.labels import as_text, folded, is_counting
from zslbench.errors import InputError

log = logging.getLogger("zslbench")


def column_names(values: Any) -> tuple[str, ...] | None:
    """Those of a data frame, if they tell its columns apart."""
    if not _is_frame(values):
        return None
    names = tuple(map(as_text, values.columns))
    return names if len(set(names)) == len(names) else None


def index_names(values: Any) -> list[str] | None:
    """The index of a pandas frame or series."""
    return list(map(as_text, values.index)) if hasattr(values, "iloc") else None


def columns_in_order(rows: Any, names: Sequence[str] | None) -> Any:
    """A data frame with just a model's columns, in the model's order. Other input is unchanged."""
    if not names or not _is_frame(rows):
        return rows
    order = column_order("The data frame", names, list(map(as_text, rows.columns)))
    return rows[[rows.columns[i] for i in order]] if order else rows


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
) -> list[int] | None:
    """Where each of `wanted` is in `found`, or None if they go by position.

    They do if they have no name in common, or if one side is merely numbered. `both` says what
    the two lists are. Unequal lengths are left to the caller's own check.
    """
    if not found or not wanted or len(found) != len(wanted):
        return None
    for key in (str, folded):
        ours, theirs = list(map(key, wanted)), list(map(key, found))
        if ours == theirs:
            return None
        position = {name: i for i, name in enumerate(theirs)}
        if len(position) == len(ours) and position.keys() == set(ours):
            return [position[name] for name in ours]
    if position.keys().isdisjoint(ours) or is_counting(found) or is_counting(wanted):
        return None
    unmatched = sorted(position.keys() ^ set(ours))
    problem = f"only one of them has {some(unmatched, 4)}" if unmatched else "names are repeated"
    raise InputError(f"{both} cannot be matched: {problem}. Give both the same names, or one none.")


def _is_frame(values: Any) -> bool:
    """Told by its methods, so that neither pandas nor Polars is imported."""
    return hasattr(values, "columns") and hasattr(values, "to_numpy")
