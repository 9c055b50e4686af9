"""The one builder of tables. A layout chooses the rows and columns, and this does the rest."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from statistics import fmean
from typing import Literal

from zslbench.report.compare.caveats import caveat_notes, caveats
from zslbench.report.compare.groups import Entry, Group, bucket, known
from zslbench.report.compare.ties import TESTABLE, tied_with
from zslbench.report.tables.notes import TIE_MARK, entry_labels, mark_notes, section
from zslbench.report.tables.table import Cell, Column, Row, Table, figure, run_count

AVERAGE = "Average"
HEADINGS = {"attribute_error": "Attribute error"}
DIGITS = {"pb": 2, "ape": 3, "attribute_error": 4}

Ranking = Literal["ties", "second", "blocks"]
"""Beside the best, it marks the rows that cannot be told from it, or the second best, or that
within each section."""
Mean = Literal["mean", "spread"]
"""An average alone, or with the standard deviation of what it averages."""


def build(
    table: Table, ranking: Ranking | None = None, average: Mean | None = None, counts: bool = False
) -> Table:
    """With its ranks and the notes for its marks, and any averages and numbers of seeds."""
    if average:
        table = _with_average(table, average)
    if ranking:
        table = _with_ranks(table, ranking)
    if counts:
        table = _with_counts(table)
    notes = [*mark_notes(table.rows), *table.notes, *caveat_notes(groups_in(table.rows), True)]
    return replace(table, notes=list(dict.fromkeys(notes)))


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
    cells = [measured_cell(groups[c.group], c) if c.group in groups else Cell() for c in columns]
    return entry_row(entry, cells)


def entry_row(entry: Entry, cells: Sequence[Cell]) -> Row:
    return Row(entry_labels(entry), cells, section(entry.oracle_prior, entry.transductive), entry)


def measured_cell(group: Group, column: Column) -> Cell:
    cell = figure(group.values(column.metric, column.select), digits(column.metric))
    mark = "".join(dict.fromkeys(caveat.mark for caveat in caveats(group) if cell.samples))
    competes = bool(cell.samples) and not group.entry.oracle_prior and not group.failed_seeds
    return replace(cell, mark=mark, groups=[group], competes=competes)


def mean_cell(cells: Sequence[Cell], metric: str, kind: Mean = "mean") -> Cell:
    """Empty unless they all have a figure. It carries all their marks."""
    values = known(cell.value for cell in cells)
    if len(values) < len(cells):
        return Cell()
    return replace(
        figure(values if kind == "spread" else [fmean(values)], digits(metric)),
        mark="".join(dict.fromkeys(mark for cell in cells for mark in cell.mark)),
        groups=[group for cell in cells for group in cell.groups],
        competes=all(cell.competes for cell in cells),
    )


def groups_in(rows: Iterable[Row]) -> list[Group]:
    return list({id(g): g for row in rows for cell in row.cells for g in cell.groups}.values())


def heading(metric: str) -> str:
    return HEADINGS.get(metric, metric.upper())


def digits(metric: str) -> int:
    return DIGITS.get(metric, 1)


def main_rule(select: str) -> str:
    """The selection to show where there is room for only one."""
    return "last" if select == "both" else select


def _with_average(table: Table, kind: Mean) -> Table:
    width = len(table.spans()[0][1])  # every group has the same columns
    means = [replace(column, group=AVERAGE) for column in table.columns[:width]]
    rows = []
    for row in table.rows:
        cells = [mean_cell(row.cells[at::width], c.metric, kind) for at, c in enumerate(means)]
        rows.append(replace(row, cells=[*row.cells, *cells]))
    return replace(table, columns=[*table.columns, *means], rows=rows)


def _with_counts(table: Table) -> Table:
    """A column n ends each group of columns."""
    columns, lines = list(table.columns), [list(row.cells) for row in table.rows]
    for name, span in reversed(table.spans()):
        if name == AVERAGE:
            continue
        columns.insert(span.stop, Column("n", name))
        for cells in lines:
            measured = [cells[at].samples for at in span if cells[at].groups]
            cells.insert(span.stop, run_count(measured) if measured else Cell())
    return _with_cells(replace(table, columns=columns), lines)


def _with_ranks(table: Table, ranking: Ranking) -> Table:
    lines = [list(row.cells) for row in table.rows]
    sections = [row.section if ranking == "blocks" else "" for row in table.rows]
    for (at, column), name in product(enumerate(table.columns), set(sections)):
        block = [cells for cells, own in zip(lines, sections, strict=True) if own == name]
        _rank([cells for cells in block if cells[at].competes], at, column, ranking)
    cells = [cell for line in lines for cell in line]
    among = {"ties": " without an oracle prior", "second": "", "blocks": " in its block"}[ranking]
    return replace(
        _with_cells(table, lines),
        bold=f"the best{among}" if any(cell.bold for cell in cells) else "",
        second=f"the second best{among}" if any(cell.second for cell in cells) else "",
    )


def _rank(rivals: list[list[Cell]], at: int, column: Column, ranking: Ranking) -> None:
    """Without ties it goes by the printed figures, so that equal ones are marked alike."""
    has_ties = ranking == "ties"
    if len(rivals) < (1 if has_ties else 2):
        return
    sign, decimals = 1 if column.metric == "pb" else -1, 9 if has_ties else digits(column.metric)
    places = bucket(rivals, lambda cells: sign * round(cells[at].value or 0, decimals))
    leaders, *lower = places.values()
    for cells in leaders:
        cells[at] = replace(cells[at], bold=True)
    if lower and not has_ties:
        for cells in lower[0]:
            cells[at] = replace(cells[at], second=True)
    elif lower and column.metric in TESTABLE and column.select == "last":
        others = [cells for place in lower for cells in place]
        best, *groups = (cells[at].groups for cells in [leaders[0], *others])
        for cells, is_tied in zip(others, tied_with(best, groups, column.metric), strict=True):
            if is_tied:
                cells[at] = replace(cells[at], mark=TIE_MARK + cells[at].mark)


def _with_cells(table: Table, lines: Sequence[Sequence[Cell]]) -> Table:
    rows = [replace(row, cells=cells) for row, cells in zip(table.rows, lines, strict=True)]
    return replace(table, rows=rows)
