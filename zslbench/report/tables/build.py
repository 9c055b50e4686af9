"""The one builder of tables. A layout chooses the rows and columns, and this does the rest."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from statistics import fmean
from typing import Literal

from zslbench.report.compare.groups import Entry, Group, bucket, distinct, known
from zslbench.report.compare.ties import TESTABLE, tied_with
from zslbench.report.tables import notes
from zslbench.report.tables.table import Cell, Column, Row, Table, figure, run_count

AVERAGE = "Average"
COUNT = ""
"""In place of a metric, the number of runs behind the columns before it."""
HEADINGS = {"attribute_error": "Attribute error", COUNT: "n"}
DIGITS = {"pb": 2, "ape": 3, "attribute_error": 4}

Ranking = Literal["ties", "second", "blocks"]
"""Beside the best, it marks the rows that cannot be told from it, or the second best, or that
within each section."""
Mean = Literal["mean", "spread"]
"""An average alone, or with the standard deviation of what it averages."""


def build(table: Table, ranking: Ranking | None = None, average: Mean | None = None) -> Table:
    """Adds any averages, its ranks and the notes for its marks."""
    if average:
        _add_average(table, average)
    if ranking:
        _rank(table, ranking)
    marks = notes.mark_notes(table.rows, ranks_oracles=ranking == "blocks")
    caveats = notes.caveat_notes(groups_in(table.rows), marked=True)
    return replace(table, notes=distinct([*marks, *table.notes, *caveats]))


def metric_columns(groups: Iterable[str], metrics: Sequence[str], select: str) -> list[Column]:
    """Each metric under each of the headings `groups`."""
    columns = []
    for group, metric in product(groups, metrics):
        columns.append(Column(heading(metric), group, metric, main_rule(select)))
        if select == "both" and metric in ("t1", "h"):
            columns.append(Column(f"{heading(metric)} oracle", group, metric, "oracle"))
    return columns


def measured_row(entry: Entry, groups: Mapping[str, Group], columns: Sequence[Column]) -> Row:
    """From its groups, by the heading that each stands under."""
    cells: list[Cell] = []
    for column in columns:
        group = groups.get(column.group)
        if group and column.metric == COUNT:
            cells.append(run_count(cell.samples for cell in cells if group in cell.groups))
        else:
            cells.append(measured_cell(group, column.metric, column.select))
    return entry_row(entry, cells)


def entry_row(entry: Entry, cells: Sequence[Cell]) -> Row:
    section = notes.section(entry.oracle_prior, entry.transductive)
    return Row(notes.entry_labels(entry), cells, section, entry)


def measured_cell(group: Group | None, metric: str, select: str = "last") -> Cell:
    if not group:
        return Cell()
    cell = figure(group.values(metric, select), digits(metric))
    mark = "".join(dict.fromkeys(caveat.mark for caveat in notes.caveats(group) if cell.samples))
    return replace(cell, mark=mark, groups=[group])


def mean_cell(cells: Sequence[Cell], metric: str, kind: Mean = "mean") -> Cell:
    """Empty unless they all have a figure. It carries all their marks."""
    values = known(cell.value for cell in cells)
    if len(values) < len(cells):
        return Cell()
    return replace(
        figure(values if kind == "spread" else [fmean(values)], digits(metric)),
        mark="".join(dict.fromkeys(mark for cell in cells for mark in cell.mark)),
        groups=[group for cell in cells for group in cell.groups],
    )


def groups_in(rows: Iterable[Row]) -> list[Group]:
    return distinct(group for row in rows for cell in row.cells for group in cell.groups)


def heading(metric: str) -> str:
    return HEADINGS.get(metric, metric.upper())


def digits(metric: str) -> int:
    return DIGITS.get(metric, 1)


def main_rule(select: str) -> str:
    """The selection to show where there is room for only one."""
    return "last" if select == "both" else select


def _add_average(table: Table, kind: Mean) -> None:
    width = len(table.spans()[0][1])  # every group has the same columns
    means = [replace(column, group=AVERAGE) for column in table.columns[:width]]
    table.columns = [*table.columns, *means]
    for row in table.rows:
        cells = [mean_cell(row.cells[at::width], c.metric, kind) for at, c in enumerate(means)]
        row.cells = [*row.cells, *cells]


def _rank(table: Table, ranking: Ranking) -> None:
    # Within its own block, the true prior is no advantage.
    unaided = [row for row in table.rows if not row.is_oracle]
    blocks = [rows for _, rows in table.sections()] if ranking == "blocks" else [unaided]
    for rows, (at, column) in product(blocks, enumerate(table.columns)):
        _mark([row.cells[at] for row in rows if row.cells[at].competes], column, ranking == "ties")
    cells = [cell for row in table.rows for cell in row.cells]
    among = {"ties": " without the true prior", "second": "", "blocks": " in its block"}[ranking]
    table.bold = f"the best{among}" if any(cell.bold for cell in cells) else ""
    table.second = f"the second best{among}" if any(cell.second for cell in cells) else ""


def _mark(rivals: list[Cell], column: Column, has_ties: bool) -> None:
    """Without ties it goes by the printed figures, so that equal ones are marked alike."""
    if len(rivals) < (1 if has_ties else 2):
        return
    sign, decimals = 1 if column.metric == "pb" else -1, 9 if has_ties else digits(column.metric)
    leaders, *lower = bucket(rivals, lambda c: sign * round(c.value or 0, decimals)).values()
    for cell in leaders:
        cell.bold = True
    if lower and not has_ties:
        for cell in lower[0]:
            cell.second = True
    elif lower and column.metric in TESTABLE and column.select == "last":
        others = [cell for place in lower for cell in place]
        ties = tied_with(leaders[0].groups[0], [cell.groups[0] for cell in others], column.metric)
        for cell, is_tied in zip(others, ties, strict=True):
            cell.mark = notes.TIE_MARK * is_tied + cell.mark
