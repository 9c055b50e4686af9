"""The TZSL and TGZSL tables of a board."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from zslbench.report.compare.groups import Board, Entry, Group, bucket
from zslbench.report.compare.protocol import Protocol
from zslbench.report.compare.ties import LEVEL, tied_with
from zslbench.report.tables.table import Cell, Column, Row, Table, figure

ORACLE_MARK = "†"
EXTERNAL_MARK = "‡"
TIE_MARK = "≈"
LABELS = ("Method", "Prior")


class Problem(NamedTuple):
    name: str
    metrics: tuple[str, ...]
    headline: str
    legend: str
    companion: str
    """The metric that some tasks add."""

    def among(self, columns: Sequence[str]) -> list[str]:
        """Its metrics among those asked for. With none asked for, its usual ones."""
        return [m for m in columns or self.metrics if m in (*self.metrics, self.companion)]


PROBLEMS = (
    Problem(
        "TZSL",
        ("t1", "pb"),
        "t1",
        "T1: per-class accuracy among the unseen classes. PB: prior bias; lower is better.",
        "acc",
    ),
    Problem(
        "TGZSL",
        ("u", "s", "h"),
        "h",
        "U, S: per-class accuracy on unseen and seen rows, among all classes. H: harmonic mean.",
        "ausuc",
    ),
)
SELECTION = {
    "last": "Selection: last (the final epoch).",
    "oracle": "Selection: oracle (the best epoch by test accuracy, as in the papers).",
    "both": "Selection: last (the final epoch), beside oracle (the best epoch by test accuracy).",
}
SPREAD = "Percent; mean ± sample standard deviation over n seeds."
ORACLE_NOTE = f"{ORACLE_MARK} An oracle prior, taken from test labels. Such rows are not ranked."
EXTERNAL_NOTE = (
    f"{EXTERNAL_MARK} External: other code made these predictions, and zslbench scored them. "
    "It cannot vouch for their training, and has no oracle figure or time for them."
)
TIE_NOTE = (
    f"{TIE_MARK} Cannot be told apart from the best: t-test paired over classes, plus the variance "
    f"over seeds; Holm-corrected at {LEVEL}."
)
SKEW_NOTE = "The rows do not all have the same seeds, and here the seed picks the test rows."
DRAWS_NOTE = "Each seed's figures are means over its drawn pools."
OWN_OFFSET_NOTE = "The offset was chosen on these same rows, so U, S and H are optimistic."
LEGENDS = {
    "acc": "ACC: accuracy over the unseen rows, so that large classes count for more.",
    "ausuc": "AUSUC: the area under the curve of U against S, which no offset can move.",
}
UNTESTED_NOTE = "Ties are not marked: per-class accuracy is kept for the last epoch only."


def leaderboard(board: Board, select: str, columns: Sequence[str] = ()) -> list[Table]:
    """The TZSL table, and the TGZSL table if there are figures for it."""
    return [
        _table(board, problem, metrics, select)
        for problem in PROBLEMS
        if problem is PROBLEMS[0] or any(g.values(problem.headline) for g in board.groups)
        if (
            metrics := problem.among(columns)
            if columns
            else shown_metrics(problem.metrics, board.protocol)
        )
    ]


def shown_metrics(usual: Sequence[str], protocol: Protocol) -> list[str]:
    """The usual columns, with those that the task adds and without those that it lacks."""
    companions = {"t1": ["acc"] * protocol.shows_acc, "h": ["ausuc"] * protocol.calibrated}
    metrics = dict.fromkeys(m for metric in usual for m in (metric, *companions.get(metric, ())))
    return [m for m in metrics if not protocol.names_only or m in ("t1", "acc", "pb")]


def main_rule(select: str) -> str:
    return "last" if select == "both" else select


def entry_labels(entry: Entry) -> tuple[str, str]:
    return (
        entry.name + EXTERNAL_MARK * entry.external,
        entry.prior + ORACLE_MARK * entry.oracle_prior,
    )


def section(oracle_prior: bool, transductive: bool) -> str:
    return "Oracle prior" if oracle_prior else "Transductive" if transductive else "Inductive"


def best(groups: Sequence[Group], metric: str, select: str) -> list[Group]:
    """The groups without an oracle prior that share the best mean."""
    sign = 1 if metric == "pb" else -1
    ranked = [g for g in groups if not g.entry.oracle_prior and g.values(metric, select)]
    by_mean = bucket(ranked, lambda group: round(sign * (group.mean(metric, select) or 0), 9))
    return next(iter(by_mean.values()), [])


def task_notes(board: Board, metrics: Sequence[str]) -> list[str]:
    protocol = board.protocol
    seeds = {tuple(run.seed for run in group.runs) for group in board.groups}
    is_generalised = bool({"u", "s", "h"} & set(metrics))
    return [
        *[SKEW_NOTE] * ((protocol.skew != 1 or protocol.is_drawn) and len(seeds) > 1),
        *[DRAWS_NOTE] * (protocol.draws > 1),
        *[OWN_OFFSET_NOTE] * (protocol.calibrated and protocol.split == "val" and is_generalised),
    ]


def _table(board: Board, problem: Problem, metrics: list[str], select: str) -> Table:
    columns: dict[Column, dict[Entry, Cell]] = {}
    for dataset in board.datasets:
        groups = board.on(dataset)
        for metric in metrics:
            tested = metric in (problem.headline, "acc") and select != "oracle"
            columns[Column(metric.upper(), dataset)] = _cells(
                groups, metric, main_rule(select), tested
            )
            if metric == problem.headline and select == "both":
                heading = Column(f"{metric.upper()} oracle", dataset)
                columns[heading] = _cells(groups, metric, "oracle", tested=False)
        counts = {group.entry: Cell(str(len(group.runs)), len(group.runs)) for group in groups}
        columns[Column("n", dataset)] = counts
    entries = sorted({group.entry for group in board.groups})
    rows = [
        Row(
            entry_labels(entry),
            [cells.get(entry, Cell()) for cells in columns.values()],
            section(entry.oracle_prior, entry.transductive),
        )
        for entry in entries
    ]
    cells = [cell for row in rows for cell in row.cells]
    notes = [
        *[TIE_NOTE] * any(cell.mark for cell in cells),
        *[UNTESTED_NOTE] * (select == "oracle" and len(rows) > 1),
        *[ORACLE_NOTE] * any(entry.oracle_prior for entry in entries),
        *[EXTERNAL_NOTE] * any(entry.external for entry in entries),
        *task_notes(board, metrics),
        problem.legend,
        *filter(None, map(LEGENDS.get, metrics)),
        *board.warnings(),
    ]
    return Table(
        title=f"{problem.name} on {board.title()}",
        caption=f"{board.caption()} {SELECTION[select]} {SPREAD}",
        labels=LABELS,
        columns=list(columns),
        rows=rows,
        notes=notes,
        bold="the best without an oracle prior" * any(cell.bold for cell in cells),
    )


def _cells(groups: list[Group], metric: str, select: str, tested: bool) -> dict[Entry, Cell]:
    digits = 2 if metric == "pb" else 1
    cells = {group.entry: figure(group.values(metric, select), digits) for group in groups}
    leaders = best(groups, metric, select)
    for group in leaders:
        cells[group.entry] = replace(cells[group.entry], bold=True)
    if tested and leaders:
        others = [
            group
            for group in groups
            if group.values(metric) and not (group.entry.oracle_prior or cells[group.entry].bold)
        ]
        for group in tied_with(leaders[0], others, metric):
            cells[group.entry] = replace(cells[group.entry], mark=TIE_MARK)
    return cells
