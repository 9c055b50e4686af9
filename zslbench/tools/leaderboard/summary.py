"""The leaderboard's first tables: each row's average over pool shapes and data sets."""

from collections.abc import Iterator, Sequence

from zslbench.report.compare.caveats import caveat_notes
from zslbench.report.compare.columns import side_by_side
from zslbench.report.compare.groups import Board, Entry, Group
from zslbench.report.compare.names import Names
from zslbench.report.tables.leaderboard import (
    LABELS,
    LEGENDS,
    Measure,
    entry_labels,
    label_notes,
    measured_cell,
    section,
)
from zslbench.report.tables.paper import AVERAGE, average_cell, mark_ranks, rows_across
from zslbench.report.tables.table import Cell, Column, Row, Table

KINDS = ((False, "seen classes", "t1"), (True, "class names alone", "acc"))
CAPTION = (
    "Percent, at the final epoch. Each figure is a mean over seeds and over the pool shapes that "
    "all these rows have on that data set. A row that lacks a data set is left out."
)


def summaries(boards: Sequence[Board]) -> Iterator[Table]:
    """Of the tasks with an unseen pool, and without shots or calibration."""
    plain = [
        board
        for board in boards
        if not (board.protocol.mixed_pool or board.protocol.shots or board.protocol.calibrated)
    ]
    for names_only, kind, metric in KINDS:
        own = [board for board in plain if board.protocol.names_only == names_only]
        table = _summary(own, kind, Measure(metric, "last", metric.upper()))
        if table:
            yield table


def _summary(boards: Sequence[Board], kind: str, measure: Measure) -> Table | None:
    datasets: dict[str, dict[Entry, dict[str, Group]]] = {}
    for content in side_by_side(boards, "shape"):
        name = content.columns[0].dataset
        heading = content.task.title(name) if name in datasets else name
        datasets[heading] = rows_across(content.columns, Names())
    every = sorted({entry for rows in datasets.values() for entry in rows})
    entries = [entry for entry in every if all(entry in rows for rows in datasets.values())]
    entries = [entry for entry in entries if not entry.oracle_prior]
    if not entries:
        return None
    cells: dict[Entry, list[Cell]] = {entry: [] for entry in entries}
    groups, notes = [], [LEGENDS[measure.metric]]
    for name, rows in datasets.items():
        shapes = [shape for shape in rows[entries[0]] if all(shape in rows[e] for e in entries)]
        if not shapes:
            return None
        notes.append(f"{name}: {'; '.join(shapes)}.")
        for entry in entries:
            used = [rows[entry][shape] for shape in shapes]
            cells[entry].append(average_cell([measured_cell(g, measure) for g in used], measure))
            groups += used
    lines = [[*own, average_cell(own, measure)] for own in cells.values()]
    columns = [Column(name) for name in [*datasets, AVERAGE]]
    for at in range(len(columns)):
        mark_ranks(lines, at, measure.metric)
    return Table(
        title=f"Summary: {measure.heading} with {kind}",
        caption=CAPTION,
        labels=LABELS,
        columns=columns,
        rows=[
            Row(entry_labels(entry), line, section(False, entry.transductive))
            for entry, line in zip(entries, lines, strict=True)
        ],
        notes=[*notes, *label_notes(entries), *caveat_notes(groups, marked=True)],
        bold="the best",
        second="the second best",
    )
