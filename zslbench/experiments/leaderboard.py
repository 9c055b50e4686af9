"""The leaderboard's files, from a folder's `records/`, `submissions/` and `claims/`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from zslbench.errors import InputError
from zslbench.experiments.claims import claim_files, claimed_arms, judge, match_arms
from zslbench.experiments.submissions import checked_submissions
from zslbench.records import Record, latest_copies, whole_records
from zslbench.registry import load_registry
from zslbench.report.compare.columns import Rows, rows_across, side_by_side
from zslbench.report.compare.filters import latest_code
from zslbench.report.compare.groups import SUBMITTED, Board, Entry, Group, boards, listed
from zslbench.report.formats.markdown import to_markdown
from zslbench.report.formats.output import to_csv
from zslbench.report.tables.build import Mean, build, entry_row, mean_cell, measured_cell
from zslbench.report.tables.leaderboard import leaderboard
from zslbench.report.tables.notes import LABELS, LEGENDS, shared_notes
from zslbench.report.tables.rows import Plain, each_once, group_row
from zslbench.report.tables.table import Column, Table
from zslbench.runner.planning.grid import read_flags

SELECT = "last"
FULL_SEEDS = 3
HEADING = (
    "# Leaderboard tables\n\n"
    "`zslbench leaderboard` writes this page and `results.csv` from the runs on test classes in\n"
    "`records/` and `submissions/`. Do not edit either by hand.\n\n"
)
SUBMITTED_NOTE = (
    "A row marked as submitted was not run by the project. Its accuracies are recomputed from its "
    "predictions, and figures that those cannot give are left out. How it was trained, with what "
    "prior and calibration, is its submitter's word."
)
KINDS = ((False, "seen classes", "t1"), (True, "class names alone", "acc"))
CAPTION = "Percent, at the final epoch. Each figure is a mean over seeds and over"
SHAPES = (
    "the pool shapes that all these rows have on that data set. A row that lacks a data set is "
    "left out."
)
TUNED_NOTE = "Tuned: every method's preset was chosen on the validation classes of these sets."


def read_runs(folder: Path, data_root: Path) -> tuple[list[Record], list[Record]]:
    """The project's own runs on test classes, and the submitted ones, checked."""
    own = latest_copies(run for run, _ in whole_records(folder / "records") if run.split == "test")
    submitted = checked_submissions(folder / "submissions", own, data_root)
    if not own and not submitted:
        raise InputError(
            f"There is no run on test classes in {folder / 'records'} or {folder / 'submissions'}. "
            "Give the folder that holds those two."
        )
    return own, submitted


def pages(folder: Path, own: list[Record], submitted: list[Record]) -> dict[str, str]:
    """Each file's text, by its name."""
    tables, shown = (
        list(summaries([g for board in boards(own) for g in board.groups], _tuning_sets(folder))),
        [],
    )
    ids = {run.id for run in submitted}
    for board in boards(own + submitted):
        groups = [_marked(g) if any(run.id in ids for run in g.runs) else g for g in board.groups]
        tables += _board_tables(replace(board, groups=groups))
        shown += groups
    rows = [_row(group) for group in each_once(shown)]
    texts = {"tables.md": HEADING + to_markdown(tables), "results.csv": to_csv(rows)}
    if (folder / "claims").is_dir():
        runs = latest_code([run for run, _ in whole_records(folder / "claims") if not run.failure])
        studies = load_registry().studies.values()
        texts |= claim_files(judge(studies, match_arms(claimed_arms(studies), runs), SELECT))
    return texts


def check_pages(folder: Path, texts: Mapping[str, str]) -> None:
    """Line endings aside, which git may change."""
    stale = []
    for name, text in texts.items():
        path = folder / name
        if not path.is_file() or path.read_bytes().splitlines() != text.encode().splitlines():
            stale.append(str(path))
    if stale:
        raise InputError(
            f"Out of step with the runs: {' and '.join(stale)}. "
            "Give the command without --check, and commit what it writes."
        )


def _tuning_sets(folder: Path) -> set[str]:
    file = folder / "tuning/grid.toml"
    grids = read_flags({}, file)[0] if file.is_file() else []
    return {str(dataset) for grid in grids for dataset in grid.dataset}


def _marked(group: Group) -> Group:
    return replace(group, traits={SUBMITTED: True, **group.traits}, label={SUBMITTED, *group.label})


def _board_tables(board: Board) -> list[Table]:
    notes = [SUBMITTED_NOTE] if any(SUBMITTED in group.traits for group in board.groups) else []
    for dataset in board.datasets:
        short = [len(group.runs) < FULL_SEEDS for group in board.on(dataset)]
        if any(short):
            rows = "every row has" if all(short) else "some rows have"
            notes.append(f"On {dataset}, {rows} fewer than three seeds: n counts them.")
    return [replace(table, notes=[*notes, *table.notes]) for table in leaderboard(board, SELECT)]


def _row(group: Group) -> Plain:
    row = group_row(group, SELECT, submitted=SUBMITTED in group.traits)
    if row[SUBMITTED]:  # predictions cannot confirm these
        row |= {"seconds": None, "offset": None}
    if not row["failed_seeds"]:
        del row["failed_seeds"]
    return row


def summaries(groups: Sequence[Group], tuned_on: Collection[str] = ()) -> Iterator[Table]:
    """The first tables: means over the tasks with an unseen pool and no calibration."""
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
    """The rows that every data set has, less those with the true prior."""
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
