"""The usual layout: the TZSL and TGZSL tables of a board."""

from collections.abc import Iterator, Sequence

from zslbench.report.compare.groups import Board, Group, beyond, bucket, describe
from zslbench.report.compare.ties import ONE_POOL, ONE_SEED, obstacle_of
from zslbench.report.tables.build import COUNT, build, measured_row, metric_columns
from zslbench.report.tables.notes import LABELS, SELECTION, SPREAD, by_place, task_notes
from zslbench.report.tables.table import Table

PROBLEMS = {"TZSL": ("t1", "acc", "pb"), "TGZSL": ("u", "s", "h", "ausuc")}


def leaderboard(board: Board, select: str, metrics: Sequence[str] = ()) -> list[Table]:
    """The TZSL table, and the TGZSL table if there are figures for it."""
    problems = by_problem(metrics or board.protocol.metrics(("t1", "pb", "u", "s", "h")))
    if not any(group.values("h") for group in board.groups):
        problems.pop("TGZSL", None)
    return [_table(board, problem, own, select) for problem, own in problems.items()]


def by_problem(metrics: Sequence[str]) -> dict[str, list[str]]:
    found = {name: [m for m in metrics if m in own] for name, own in PROBLEMS.items()}
    return {name: own for name, own in found.items() if own}


def _table(board: Board, problem: str, metrics: list[str], select: str) -> Table:
    columns = metric_columns(board.datasets, [*metrics, COUNT], select)
    rows = [
        measured_row(entry, {group.dataset: group for group in groups}, columns)
        for entry, groups in bucket(board.groups, lambda group: group.entry).items()
    ]
    notes = list(tie_notes(board.groups, select)) if len(rows) > 1 else []
    notes += [*_name_notes(board), *task_notes(board.groups, metrics), *board.protocol.warnings()]
    caption = f"{board.caption()} {SELECTION[select]} {SPREAD}"
    title = f"{problem} on {board.title()}"
    return build(Table(title, LABELS, columns, rows, caption, notes), "ties")


def tie_notes(groups: Sequence[Group], select: str) -> Iterator[str]:
    if select == "oracle":
        yield "Ties are not marked: per-class accuracy is kept for the last epoch only."
        return
    for obstacle in sorted(set(map(obstacle_of, groups)) & {ONE_SEED, ONE_POOL}):
        yield f"Some rows cannot be tested, and so count as ties: {obstacle}."


def _name_notes(board: Board) -> Iterator[str]:
    """What each name from `run --name` stands for."""
    named = [group for group in board.groups if group.given_name]
    for name, row in bucket(named, lambda group: group.entry.name).items():
        meanings = [(group.dataset, describe(beyond(group.traits, board.shared))) for group in row]
        yield f"{name}: {by_place(meanings)}."
