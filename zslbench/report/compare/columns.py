"""Which results may stand side by side: those that differ only in what the columns are."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from math import inf
from typing import Any, NamedTuple

from zslbench.data.dataset import Origin
from zslbench.report.compare.groups import (
    PLUGIN,
    SOURCE,
    Board,
    Entry,
    Group,
    bucket,
    natural,
    varying,
)
from zslbench.report.compare.names import Names
from zslbench.report.compare.protocol import Protocol, shots_text

ACROSS = {
    "dataset": ("synthetic", "features", "semantics"),
    "shape": ("skew", "present", "pool_rows", "draws"),
    "shots": ("shots",),
    "split": ("semantics",),
    "skew": ("skew",),
    "pool_rows": ("pool_rows", "draws"),
}
"""The fields of the protocol in which each kind of columns may differ."""


class ColumnGroup(NamedTuple):
    """One data set of one board. Figures are ranked within it, and never across two."""

    heading: str
    board: Board
    dataset: str

    @property
    def groups(self) -> list[Group]:
        return self.board.on(self.dataset)

    @property
    def data(self) -> Origin:
        return self.groups[0].runs[0].data


class SideBySide(NamedTuple):
    across: str
    task: Protocol
    """With the defaults in the fields that differ."""
    columns: list[ColumnGroup]

    def metrics(self, usual: Sequence[str]) -> list[str]:
        return max((column.board.protocol.metrics(usual) for column in self.columns), key=len)


def side_by_side(boards: Sequence[Board], across: str) -> list[SideBySide]:
    """A second column group with the same heading, such as other features, starts another."""
    defaults = {field: Protocol._field_defaults[field] for field in ACROSS[across]}
    found = []
    for task, alike in bucket(boards, lambda board: board.protocol._replace(**defaults)).items():
        if across == "dataset":
            blocks = [[ColumnGroup(name, b, name) for name in b.datasets] for b in alike]
            found += [SideBySide(across, task, columns) for columns in _packed(blocks)]
            continue
        if across == "split":
            every = [ColumnGroup("", board, name) for board in alike for name in board.datasets]
            for same_rows in bucket(every, lambda column: column.data.features_hash).values():
                splits = _packed([[c._replace(heading=c.data.fingerprint)] for c in same_rows])
                found += [SideBySide(across, task, _by_file(columns)) for columns in splits]
            continue
        every = [
            ColumnGroup(heading(board.protocol, across), board, name)
            for board in sorted(alike, key=_pool_order)
            for name in board.datasets
        ]
        for same_data in bucket(every, _data).values():
            blocks = [[column] for column in same_data]
            found += [SideBySide(across, task, columns) for columns in _packed(blocks)]
    return found


def rows_across(
    columns: Sequence[ColumnGroup], names: Names, switches: Collection[str] = ()
) -> dict[Entry, dict[str, Group]]:
    """Each row's groups by heading, with those of their traits that its label leaves unsaid.

    Other code and `switches` always make rows, and other settings if they vary under one heading.
    """
    placed = [(column.heading, group) for column in columns for group in column.groups]
    by_method = bucket(placed, lambda pair: pair[1].entry._replace(variant="", ignores_shots=False))
    rows: dict[Entry, dict[str, Group]] = {}
    for method, alike in by_method.items():
        rivals = bucket(alike, lambda pair: (pair[0], pair[1].is_labelled_refined)).values()
        telling = {key for same in rivals for key in varying([group.traits for _, group in same])}
        telling |= varying([group.traits for _, group in alike]) & {PLUGIN, SOURCE, *switches}
        by_variant = defaultdict(list)
        for heading, group in alike:
            by_variant[group.variant(telling)].append((heading, group))
        for variant, row in by_variant.items():
            ignores_shots = any(group.entry.ignores_shots for _, group in row)
            entry = method._replace(variant=names.variant(variant), ignores_shots=ignores_shots)
            for heading, group in row:
                left = {key: value for key, value in group.traits.items() if key not in telling}
                rows.setdefault(entry, {})[heading] = replace(group, entry=entry, traits=left)
    return rows


def heading(protocol: Protocol, across: str) -> str:
    if across == "shots":
        return shots_text(protocol.shots)
    if across == "skew":
        return f"{protocol.skew:g}"
    if across == "pool_rows":
        return str(protocol.pool_rows or "all")
    parts = {
        f"skew {protocol.skew:g}": protocol.skew != 1,
        f"{protocol.classes_present} classes": protocol.present,
        f"{protocol.pool_rows} rows": protocol.pool_rows,
        f"{protocol.draws} draws": protocol.draws > 1,
    }
    return ", ".join(part for part, applies in parts.items() if applies) or "whole pool"


def _packed(blocks: list[list[ColumnGroup]]) -> list[list[ColumnGroup]]:
    """Each block joins the first table that has none of its headings."""
    tables: list[list[ColumnGroup]] = []
    for block in blocks:
        headings = {column.heading for column in block}
        for table in tables:
            if not any(column.heading in headings for column in table):
                table += block
                break
        else:
            tables.append(block)
    return tables


def _by_file(splits: list[ColumnGroup]) -> list[ColumnGroup]:
    """Headed by their split files' names, or else their data sets', if those tell them apart."""
    for names in ([c.data.semantics for c in splits], [c.dataset for c in splits]):
        if len(set(names)) == len(names):
            named = [c._replace(heading=name) for c, name in zip(splits, names, strict=True)]
            return sorted(named, key=lambda column: natural(column.heading))
    return splits


def _pool_order(board: Board) -> tuple[Any, ...]:
    """Among pools of the same classes, the whole one follows the smaller ones."""
    task = board.protocol
    return task.present, task.pool_rows or inf, task.skew, task.draws, task.shots


def _data(column: ColumnGroup) -> tuple[str, ...]:
    data = column.data
    return column.dataset, data.features_hash, data.semantics_hash, data.fingerprint
