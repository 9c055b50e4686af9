"""Which results may stand side by side: those that differ only in what the columns are."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import Any

from zslbench.report.compare.groups import (
    REFINED,
    SUBMITTED,
    Entry,
    Group,
    bucket,
    natural,
    telling_traits,
)
from zslbench.report.compare.protocol import Protocol, shots_text, span

ACROSS = {
    "dataset": ("synthetic", "features", "semantics"),
    "shape": ("skew", "present", "pool_rows", "draws"),
    "shots": ("shots",),
    "split": ("semantics",),
    "inputs": ("features", "semantics"),
    "skew": ("skew",),
    "pool_rows": ("pool_rows", "draws"),
}
"""The fields of the protocol in which each kind of columns may differ."""

Columns = dict[str, list[Group]]
"""By heading, one data set's groups on one board. Figures are never ranked across two."""
Rows = dict[Entry, dict[str, Group]]
"""Each row's groups, by the heading that they stand under."""


def side_by_side(groups: Iterable[Group], across: str) -> Iterator[tuple[Protocol, Columns]]:
    """Each table's task, with the defaults in the fields that differ, and its columns."""
    defaults = {field: Protocol._field_defaults[field] for field in ACROSS[across]}

    def shared(group: Group) -> tuple[Protocol, tuple[str, ...]]:
        data = group.runs[0].data
        whole = group.dataset, data.features_hash, data.semantics_hash, data.fingerprint
        parts = {"dataset": (), "split": (data.features_hash,), "inputs": (data.fingerprint,)}
        return group.protocol._replace(**defaults), parts.get(across, whole)

    def block(group: Group) -> tuple[Any, ...]:
        # A board's data sets stay together, and the whole pool follows the smaller ones.
        task, name = group.protocol, "" if across == "dataset" else group.dataset
        return task.present, task.pool_rows or inf, task, group.content, name

    for (task, _), alike in bucket(groups, shared).items():
        tables: list[Columns] = []
        for own in bucket(alike, block).values():
            columns = bucket(own, lambda group: heading(group, across))
            # A heading that is taken, as by other features of one data set, starts another table.
            if free := [table for table in tables if table.keys().isdisjoint(columns)]:
                free[0] |= columns
            else:
                tables.append(columns)
        yield from ((task, _by_name(table) if across == "split" else table) for table in tables)


def rows_across(columns: Mapping[str, Sequence[Group]], switches: Collection[str] = ()) -> Rows:
    """Settings may differ along a row, unless they are `switches` or make rows in some column."""
    methods: dict[Entry, Columns] = defaultdict(lambda: defaultdict(list))
    for name, column in columns.items():
        for group in column:
            methods[group.entry._replace(variant="", ignores_shots=False)][name].append(group)
    rows: dict[tuple[Entry, str], dict[str, Group]] = defaultdict(dict)
    for method, own in methods.items():
        telling = {SUBMITTED, *telling_traits(own.values(), switches)}
        for name, column in own.items():
            for group in column:
                label = telling if group.given_name else {*telling, REFINED}
                rows[method, group.variant(label)][name] = replace(group, label=label)
    # The greatest of a row's entries is marked if any of them ignores shots.
    return {max(group.entry for group in row.values()): row for row in rows.values()}


def is_standard(group: Group) -> bool:
    """Whether it met the test classes' whole pool, without shots."""
    return set(group.protocol.departures()) <= {"calibrated", "names only"}


def heading(group: Group, across: str) -> str:
    task = group.protocol
    if across == "dataset":
        return group.dataset
    parts = {
        f"skew {task.skew:g}": task.skew != 1,
        f"{span(task.present)} classes": task.present,
        f"{task.pool_rows} rows": task.pool_rows,
        f"{task.draws} draws": task.draws > 1,
    }
    headings = {
        "shape": ", ".join(part for part, applies in parts.items() if applies) or "whole pool",
        "shots": shots_text(task.shots),
        "split": group.runs[0].data.fingerprint,
        "inputs": f"{task.features}, {task.semantics}",
        "skew": f"{task.skew:g}",
        "pool_rows": str(task.pool_rows or "all"),
    }
    return group.names[headings[across]]


def _by_name(splits: Columns) -> Columns:
    """Headed by their data sets' names, or else their split files', if those tell them apart."""
    by_file = {own[0].names[own[0].protocol.semantics]: own for own in splits.values()}
    for named in ({own[0].dataset: own for own in splits.values()}, by_file):
        if len(named) == len(splits):
            return {name: named[name] for name in sorted(named, key=natural)}
    return splits
