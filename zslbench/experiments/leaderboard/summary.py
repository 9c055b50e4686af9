"""The leaderboard's first tables: averages over pool shapes and data sets, and by shots."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from zslbench.report.compare.columns import Rows, rows_across, side_by_side
from zslbench.report.compare.groups import Entry, Group, listed
from zslbench.report.tables.build import Mean, build, entry_row, mean_cell, measured_cell
from zslbench.report.tables.notes import LABELS, LEGENDS, shared_notes
from zslbench.report.tables.table import Column, Table

KINDS = ((False, "seen classes", "t1"), (True, "class names alone", "acc"))
CAPTION = "Percent, at the final epoch. Each figure is a mean over seeds and over"
SHAPES = (
    "the pool shapes that all these rows have on that data set. A row that lacks a data set is "
    "left out."
)
TUNED_NOTE = "Tuned: every method's preset was chosen on the validation classes of these sets."


def summaries(groups: Sequence[Group], tuned_on: Collection[str] = ()) -> Iterator[Table]:
    """Of the tasks with an unseen pool and no calibration."""
    plain = [g for g in groups if not (g.protocol.mixed_pool or g.protocol.calibrated)]
    for names_only, kind, metric in KINDS:
        own = [group for group in plain if group.protocol.names_only == names_only]
        title = f"Summary: {metric.upper()} with {kind}"
        yield from _by_dataset([g for g in own if not g.protocol.shots], title, metric, tuned_on)
        yield from _by_shots(own, f"{title}, by shots", metric)


def _by_dataset(
    groups: Sequence[Group], title: str, metric: str, tuned_on: Collection[str]
) -> Iterator[Table]:
    datasets: dict[str, Rows] = {}
    for task, columns in side_by_side(groups, "shape"):
        name = next(iter(columns.values()))[0].dataset
        datasets[task.title(name) if name in datasets else name] = rows_across(columns)
    entries, places, shapes = _common_entries(datasets.values()), {}, []
    for name, rows in datasets.items() if entries else ():
        own = [shape for shape in rows[entries[0]] if all(shape in rows[e] for e in entries)]
        places[f"{name} (tuned)" if name in tuned_on else name] = [(rows, shape) for shape in own]
        shapes.append((name, "; ".join(own)))
    if places and all(places.values()):
        table = _means(title, f"{CAPTION} {SHAPES}", metric, entries, places)
        notes = [LEGENDS[metric], *shared_notes(shapes)]
        notes += [] if datasets.keys().isdisjoint(tuned_on) else [TUNED_NOTE]
        yield _built(table, notes, "mean")


def _by_shots(groups: Sequence[Group], title: str, metric: str) -> Iterator[Table]:
    if found := [columns for _, columns in side_by_side(groups, "shots") if len(columns) > 1]:
        datasets = [rows_across(columns) for columns in found]
        names = dict.fromkeys(own[0].dataset for columns in found for own in columns.values())
        places = {shots: [(rows, shots) for rows in datasets] for shots in found[0]}
        caption = f"{CAPTION} {listed(names)}."
        table = _means(title, caption, metric, _common_entries(datasets), places)
        table.rows = [row for row in table.rows if any(cell.samples for cell in row.cells[1:])]
        yield _built(table, [LEGENDS[metric]])


def _common_entries(datasets: Collection[Rows]) -> list[Entry]:
    """The rows that every data set has, less those with an oracle prior."""
    every = sorted({entry for rows in datasets for entry in rows if not entry.oracle_prior})
    return [entry for entry in every if all(entry in rows for rows in datasets)]


def _means(
    title: str,
    caption: str,
    metric: str,
    entries: Sequence[Entry],
    places: Mapping[str, Sequence[tuple[Rows, str]]],
) -> Table:
    """A column is the mean over its places, each a data set's rows and one of their headings."""
    lines = []
    for entry in entries:
        cells = [
            mean_cell([measured_cell(rows[entry].get(at), metric) for rows, at in own], metric)
            for own in places.values()
        ]
        lines.append(entry_row(entry, cells))
    return Table(title, LABELS, [Column("", name, metric) for name in places], lines, caption)


def _built(table: Table, notes: Sequence[str], average: Mean | None = None) -> Table:
    table = build(table, "second", average)
    table.notes = [*notes, *table.notes]
    return table
