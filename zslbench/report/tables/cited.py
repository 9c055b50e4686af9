"""Tables of the papers' figures, and of measured figures beside them."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from zslbench.report.compare.groups import Board, Entry, bucket
from zslbench.report.compare.published import Cited, counterpart
from zslbench.report.compare.sentence import signed
from zslbench.report.tables.leaderboard import (
    LABELS,
    ORACLE_NOTE,
    PROBLEMS,
    SELECTION,
    SPREAD,
    Problem,
    entry_rows,
    label_notes,
    prior_label,
    section,
)
from zslbench.report.tables.table import Cell, Column, Row, Table, figure, run_count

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
    """Nothing in them is ranked."""
    problems = [problem._replace(metrics=tuple(problem.among(columns))) for problem in PROBLEMS]
    tables = [_cited(paper, problem) for paper in main_lines(lines) for problem in problems]
    return [table for table in tables if table.rows]


def main_lines(lines: Sequence[Cited]) -> list[list[Cited]]:
    """Each paper's, without its ablations."""
    return list(bucket([line for line in lines if not line.variant], lambda x: x.source).values())


def printed(line: Cited, metric: str) -> Cell:
    value = line.value(metric)
    return Cell(str(value), value, mark=DOUBT_MARK if line.is_doubtful(metric) else "")


def _comparison(board: Board, problem: Problem) -> Table:
    metric = problem.headline
    columns: dict[Column, dict[Entry, Cell]] = defaultdict(dict)
    groups, lines = [], []
    for group in sorted(board.groups, key=lambda group: group.dataset):
        measured, line = group.values(metric, "oracle"), counterpart(group.runs[0], metric)
        if not (measured and line):
            continue
        groups.append(group)
        lines.append(line)
        gap = fmean(measured) - (line.value(metric) or 0.0)
        cells = {
            metric.upper(): figure(measured),
            "n": run_count([measured]),
            "Cited": figure([line.value(metric)]),
            "Difference": Cell(signed(gap), gap),
        }
        for name, cell in cells.items():
            columns[Column(name, group.dataset)][group.entry] = cell
    notes = list(label_notes([group.entry for group in groups]))
    notes += [f"Difference: measured minus cited. {sources(lines)}", ONLY_ORACLE]
    if any(group.runs[0].eval_every != 1 for group in groups):
        notes.append(SPARSE_NOTE)
    return Table(
        title=f"{problem.name} on {board.title()}, measured against cited",
        caption=f"{board.caption()} {SELECTION['oracle']} {SPREAD}",
        labels=LABELS,
        columns=list(columns),
        rows=entry_rows(columns),
        notes=notes,
    )


def _cited(paper: list[Cited], problem: Problem) -> Table:
    lines = [line for line in paper if any(line.value(m) is not None for m in problem.metrics)]
    cells = {
        (row_of(line), Column(metric.upper(), line.dataset)): printed(line, metric)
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
    notes = []
    if any(cell.mark for cell in cells.values()):
        notes.append(DOUBT_NOTE)
    if any(line.oracle_prior for line in lines):
        notes.append(ORACLE_NOTE)
    return Table(
        title=f"{problem.name}, cited from the {paper[0].source} paper",
        caption=f"Not measured here. Percent, as printed. {sources(lines)}",
        labels=LABELS,
        columns=columns,
        rows=rows,
        notes=[*notes, ONLY_ORACLE],
    )


def cited_section(line: Cited) -> str:
    if not line.setting:
        return "Other setting"
    return section(line.oracle_prior, line.setting == "transductive")


def cited_prior(line: Cited) -> str:
    return prior_label(line.prior or "unstated", line.oracle_prior)


def row_of(line: Cited) -> CitedRow:
    inputs = f"features {line.features or 'unstated'}, class vectors {line.semantics or 'unstated'}"
    order = (not line.features, line.features, line.semantics, line.oracle_prior)
    return CitedRow(order, f"{cited_section(line)}; {inputs}", (line.method, cited_prior(line)))


def sources(lines: Sequence[Cited]) -> str:
    return " ".join(
        f"Source: {source} (Table {', '.join(sorted({line.table for line in found}))})."
        for source, found in bucket(lines, lambda line: line.source).items()
    )
