"""Tables of the papers' figures, and of measured figures beside them."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from zslbench.report.compare.groups import Board, Group, bucket
from zslbench.report.compare.published import Cited, counterpart
from zslbench.report.compare.sentence import signed
from zslbench.report.tables.leaderboard import (
    LABELS,
    ORACLE_MARK,
    ORACLE_NOTE,
    PROBLEMS,
    SELECTION,
    SPREAD,
    Problem,
    entry_labels,
    section,
)
from zslbench.report.tables.table import Cell, Column, Row, Table, figure

DOUBT_MARK = "?"
DOUBT_NOTE = f"{DOUBT_MARK} Printed so, but probably wrong; --format csv gives the reason."
SPARSE_NOTE = "Some runs had fewer epochs to select from than in the papers: use --eval-every 1."
ONLY_ORACLE = (
    "The papers select the epoch by test accuracy, so only oracle figures are comparable with "
    "theirs, and only with the same features, class vectors and split."
)


class CitedRow(NamedTuple):
    order: tuple[bool, str, str, bool]
    section: str
    labels: tuple[str, str]


def comparisons(board: Board, columns: Sequence[str] = ()) -> list[Table]:
    """Measured beside published figures, for the runs that repeat a paper's experiment."""
    tables = [
        _comparison(board, problem)
        for problem in PROBLEMS
        if problem.headline in problem.among(columns)
    ]
    return [table for table in tables if table.rows]


def cited_tables(lines: Sequence[Cited], columns: Sequence[str] = ()) -> list[Table]:
    """The papers' main figures, without their ablations. Nothing in them is ranked."""
    papers = bucket([line for line in lines if not line.variant], lambda line: line.source)
    problems = [problem._replace(metrics=tuple(problem.among(columns))) for problem in PROBLEMS]
    tables = [_cited(paper, problem) for paper in papers.values() for problem in problems]
    return [table for table in tables if table.rows]


def printed(line: Cited, metric: str) -> Cell:
    value = line.value(metric)
    return Cell(str(value), value, mark=DOUBT_MARK * line.result_warnings(metric))


def _comparison(board: Board, problem: Problem) -> Table:
    metric = problem.headline
    matches = [(g, line) for g in board.groups if (line := counterpart(g.runs[0], metric))]
    cells = {
        (group.entry, group.dataset): _beside(group, line, metric)
        for group, line in matches
        if group.values(metric, "oracle")
    }
    datasets = sorted({dataset for _, dataset in cells})
    entries = sorted({entry for entry, _ in cells})
    names = (metric.upper(), "n", "Cited", "Difference")
    rows = [
        Row(
            entry_labels(entry),
            [cell for data in datasets for cell in cells.get((entry, data), [Cell()] * len(names))],
            section(entry.oracle_prior, entry.transductive),
        )
        for entry in entries
    ]
    return Table(
        title=f"{problem.name} on {board.title()}, measured against cited",
        caption=f"{board.caption()} {SELECTION['oracle']} {SPREAD}",
        labels=LABELS,
        columns=[Column(name, dataset) for dataset in datasets for name in names],
        rows=rows,
        notes=[
            *[ORACLE_NOTE] * any(entry.oracle_prior for entry in entries),
            f"Difference: measured minus cited. {sources([line for _, line in matches])}",
            ONLY_ORACLE,
            *[SPARSE_NOTE] * any(group.runs[0].eval_every != 1 for group, _ in matches),
        ],
    )


def _beside(group: Group, line: Cited, metric: str) -> list[Cell]:
    measured, cited = group.values(metric, "oracle"), line.value(metric) or 0.0
    difference = fmean(measured) - cited
    gap = Cell(signed(difference), difference)
    return [figure(measured), Cell(str(len(measured)), len(measured)), figure([cited]), gap]


def _cited(paper: list[Cited], problem: Problem) -> Table:
    lines = [line for line in paper if any(line.value(m) is not None for m in problem.metrics)]
    cells = {
        (_row(line), Column(metric.upper(), line.dataset)): printed(line, metric)
        for line in lines
        for metric in problem.metrics
        if line.value(metric) is not None
    }
    datasets = sorted({line.dataset for line in lines})
    columns = [Column(metric.upper(), data) for data in datasets for metric in problem.metrics]
    filled = {column for _, column in cells}
    columns = [column for column in columns if column in filled]
    rows = [
        Row(row.labels, [cells.get((row, column), Cell()) for column in columns], row.section)
        for row in sorted({row for row, _ in cells})
    ]
    return Table(
        title=f"{problem.name}, cited from the {paper[0].source} paper",
        caption=f"Not measured here. Percent, as printed. {sources(lines)}",
        labels=LABELS,
        columns=columns,
        rows=rows,
        notes=[
            *[DOUBT_NOTE] * any(cell.mark for cell in cells.values()),
            *[ORACLE_NOTE] * any(line.oracle_prior for line in lines),
            ONLY_ORACLE,
        ],
    )


def _row(line: Cited) -> CitedRow:
    known = section(line.oracle_prior, line.setting == "transductive")
    heading = (
        f"{known if line.setting else 'Other setting'}; "
        f"features {line.features or 'unstated'}, class vectors {line.semantics or 'unstated'}"
    )
    prior = (line.prior or "unstated") + ORACLE_MARK * line.oracle_prior
    order = (not line.features, line.features, line.semantics, line.oracle_prior)
    return CitedRow(order, heading, (line.method, prior))


def sources(lines: Sequence[Cited]) -> str:
    return " ".join(
        f"Source: {source} (Table {', '.join(sorted({line.table for line in found}))})."
        for source, found in bucket(lines, lambda line: line.source).items()
    )
