"""The leaderboard's first tables: averages over pool shapes and data sets, and by shots."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from zslbench.report.compare.caveats import caveat_notes
from zslbench.report.compare.columns import side_by_side
from zslbench.report.compare.groups import Board, Entry, Group, listed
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

Rows = dict[Entry, dict[str, Group]]
"""One data set's groups, by their row and the heading of their column."""

KINDS = ((False, "seen classes", "t1"), (True, "class names alone", "acc"))
SHAPES_CAPTION = (
    "Percent, at the final epoch. Each figure is a mean over seeds and over the pool shapes that "
    "all these rows have on that data set. A row that lacks a data set is left out."
)
TUNED_NOTE = "Tuned: every method's preset was chosen on the validation classes of these sets."


def summaries(boards: Sequence[Board], tuned_on: Collection[str] = ()) -> Iterator[Table]:
    """Of the tasks with an unseen pool and no calibration."""
    plain = [b for b in boards if not (b.protocol.mixed_pool or b.protocol.calibrated)]
    for names_only, kind, metric in KINDS:
        own = [board for board in plain if board.protocol.names_only == names_only]
        title, measure = f"{metric.upper()} with {kind}", Measure(metric, "last", metric.upper())
        without_shots = [board for board in own if not board.protocol.shots]
        by_dataset = _by_dataset(without_shots, title, measure, tuned_on)
        yield from filter(None, [by_dataset, _by_shots(own, title, measure)])


def _by_dataset(
    boards: Sequence[Board], title: str, measure: Measure, tuned_on: Collection[str]
) -> Table | None:
    datasets: dict[str, Rows] = {}
    for content in side_by_side(boards, "shape"):
        name = content.columns[0].dataset
        heading = content.task.title(name) if name in datasets else name
        datasets[heading] = rows_across(content.columns, Names())
    entries = _common_entries(datasets.values())
    if not entries:
        return None
    cells: dict[Entry, list[Cell]] = {entry: [] for entry in entries}
    groups: list[Group] = []
    datasets_by_shapes: dict[str, list[str]] = {}
    for name, rows in datasets.items():
        shapes = [shape for shape in rows[entries[0]] if all(shape in rows[e] for e in entries)]
        if not shapes:
            return None
        datasets_by_shapes.setdefault("; ".join(shapes), []).append(name)
        for entry in entries:
            used = [rows[entry][shape] for shape in shapes]
            cells[entry].append(_mean_cell(used, measure))
            groups += used
    for own in cells.values():
        own.append(average_cell(own, measure))
    notes = [f"{listed(names)}: {shapes}." for shapes, names in datasets_by_shapes.items()]
    if any(name in tuned_on for name in datasets):
        notes.append(TUNED_NOTE)
    headings = [f"{name} (tuned)" if name in tuned_on else name for name in datasets]
    return _table(title, SHAPES_CAPTION, [*headings, AVERAGE], cells, measure, notes, groups)


def _by_shots(boards: Sequence[Board], title: str, measure: Measure) -> Table | None:
    contents = [content for content in side_by_side(boards, "shots") if len(content.columns) > 1]
    datasets = [rows_across(content.columns, Names()) for content in contents]
    if not datasets:
        return None
    headings = [column.heading for column in contents[0].columns]
    cells: dict[Entry, list[Cell]] = {}
    groups: list[Group] = []
    for entry in _common_entries(datasets):
        line = []
        for heading in headings:
            used = [rows[entry][heading] for rows in datasets if heading in rows[entry]]
            line.append(_mean_cell(used, measure) if len(used) == len(datasets) else Cell())
            groups += used
        if any(cell.value is not None for cell in line[1:]):
            cells[entry] = line
    names = listed(dict.fromkeys(content.columns[0].dataset for content in contents))
    caption = f"Percent, at the final epoch. Each figure is a mean over seeds and over {names}."
    return _table(f"{title}, by shots", caption, headings, cells, measure, [], groups)


def _common_entries(datasets: Collection[Rows]) -> list[Entry]:
    """The rows that every data set has, less those with an oracle prior."""
    every = sorted({entry for rows in datasets for entry in rows if not entry.oracle_prior})
    return [entry for entry in every if all(entry in rows for rows in datasets)]


def _mean_cell(groups: Sequence[Group], measure: Measure) -> Cell:
    return average_cell([measured_cell(group, measure) for group in groups], measure)


def _table(
    title: str,
    caption: str,
    headings: Sequence[str],
    cells: Mapping[Entry, list[Cell]],
    measure: Measure,
    notes: Sequence[str],
    groups: Sequence[Group],
) -> Table:
    for at in range(len(headings)):
        mark_ranks(list(cells.values()), at, measure.metric)
    return Table(
        title=f"Summary: {title}",
        caption=caption,
        labels=LABELS,
        columns=[Column(heading) for heading in headings],
        rows=[
            Row(entry_labels(entry), line, section(False, entry.transductive))
            for entry, line in cells.items()
        ],
        notes=[
            LEGENDS[measure.metric],
            *notes,
            *label_notes(cells),
            *caveat_notes(groups, marked=True),
        ],
        bold="the best",
        second="the second best",
    )
