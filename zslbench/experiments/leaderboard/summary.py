"""The leaderboard's first tables: averages over pool shapes and data sets, and by shots."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from zslbench.report.compare.columns import rows_across, side_by_side
from zslbench.report.compare.groups import Board, Entry, Group, listed
from zslbench.report.compare.names import Names
from zslbench.report.tables.build import build, entry_row, mean_cell, measured_cell
from zslbench.report.tables.notes import LABELS, LEGENDS, shared_notes
from zslbench.report.tables.table import Cell, Column, Table

Rows = Mapping[Entry, Mapping[str, Group]]
"""One data set's groups, by their row and the heading of their column."""

KINDS = ((False, "seen classes", "t1"), (True, "class names alone", "acc"))
CAPTION = "Percent, at the final epoch. Each figure is a mean over seeds and over"
SHAPES = (
    "the pool shapes that all these rows have on that data set. A row that lacks a data set is "
    "left out."
)
TUNED_NOTE = "Tuned: every method's preset was chosen on the validation classes of these sets."


def summaries(boards: Sequence[Board], tuned_on: Collection[str] = ()) -> Iterator[Table]:
    """Of the tasks with an unseen pool and no calibration."""
    plain = [b for b in boards if not (b.protocol.mixed_pool or b.protocol.calibrated)]
    for names_only, kind, metric in KINDS:
        own = [board for board in plain if board.protocol.names_only == names_only]
        title = f"Summary: {metric.upper()} with {kind}"
        without_shots = [board for board in own if not board.protocol.shots]
        tables = _by_dataset(without_shots, title, metric, tuned_on), _by_shots(own, title, metric)
        yield from filter(None, tables)


def _by_dataset(
    boards: Sequence[Board], title: str, metric: str, tuned_on: Collection[str]
) -> Table | None:
    datasets: dict[str, Rows] = {}
    for content in side_by_side(boards, "shape"):
        name = content.columns[0].dataset
        heading = content.task.title(name) if name in datasets else name
        datasets[heading] = rows_across(content.columns, Names())
    entries = _common_entries(datasets.values())
    shapes = {
        name: [shape for shape in rows[entries[0]] if all(shape in rows[e] for e in entries)]
        for name, rows in datasets.items()
        if entries
    }
    if not shapes or not all(shapes.values()):
        return None
    rows = [
        entry_row(e, [_mean([datasets[d][e][s] for s in shapes[d]], metric) for d in datasets])
        for e in entries
    ]
    columns = [Column("", f"{d} (tuned)" if d in tuned_on else d, metric) for d in datasets]
    table = build(Table(title, LABELS, columns, rows, f"{CAPTION} {SHAPES}"), "second", "mean")
    notes = [LEGENDS[metric], *shared_notes((d, "; ".join(own)) for d, own in shapes.items())]
    if any(name in tuned_on for name in datasets):
        notes.append(TUNED_NOTE)
    return replace(table, notes=[*notes, *table.notes])


def _by_shots(boards: Sequence[Board], title: str, metric: str) -> Table | None:
    contents = [content for content in side_by_side(boards, "shots") if len(content.columns) > 1]
    if not contents:
        return None
    datasets = [rows_across(content.columns, Names()) for content in contents]
    columns = [Column("", column.heading, metric) for column in contents[0].columns]
    rows = [
        entry_row(e, [_mean([own[e].get(c.group) for own in datasets], metric) for c in columns])
        for e in _common_entries(datasets)
    ]
    with_shots = [row for row in rows if any(cell.samples for cell in row.cells[1:])]
    caption = f"{CAPTION} {listed(dict.fromkeys(each.columns[0].dataset for each in contents))}."
    table = build(Table(f"{title}, by shots", LABELS, columns, with_shots, caption), "second")
    return replace(table, notes=[LEGENDS[metric], *table.notes])


def _common_entries(datasets: Collection[Rows]) -> list[Entry]:
    """The rows that every data set has, less those with an oracle prior."""
    every = sorted({entry for rows in datasets for entry in rows if not entry.oracle_prior})
    return [entry for entry in every if all(entry in rows for rows in datasets)]


def _mean(groups: Sequence[Group | None], metric: str) -> Cell:
    column = Column("", metric=metric)
    return mean_cell([measured_cell(g, column) if g else Cell() for g in groups], metric)
