"""Which results may stand side by side: those that differ only in what the columns are."""

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

from zslbench.report.compare.groups import Board, Group, bucket
from zslbench.report.compare.protocol import Protocol, shots_text

ACROSS = {
    "dataset": ("synthetic", "features", "semantics"),
    "shape": ("skew", "present", "pool_rows", "draws"),
    "shots": ("shots",),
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


class SideBySide(NamedTuple):
    across: str
    task: Protocol
    """With the defaults in the fields that differ."""
    columns: list[ColumnGroup]


def side_by_side(boards: Sequence[Board], across: str) -> list[SideBySide]:
    """A second column group with the same heading, such as other features, starts another."""
    defaults = {field: Protocol._field_defaults[field] for field in ACROSS[across]}
    found = []
    for task, alike in bucket(boards, lambda board: board.protocol._replace(**defaults)).items():
        if across == "dataset":
            blocks = [[ColumnGroup(name, b, name) for name in b.datasets] for b in alike]
            found += [SideBySide(across, task, columns) for columns in _packed(blocks)]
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


def _pool_order(board: Board) -> tuple[Any, ...]:
    """Among pools of the same classes, the whole one follows the smaller ones."""
    task = board.protocol
    return task.present, task.pool_rows or inf, task.skew, task.draws, task.shots


def _data(column: ColumnGroup) -> tuple[str, ...]:
    data = column.groups[0].runs[0].data
    return column.dataset, data.features_hash, data.semantics_hash, data.fingerprint
