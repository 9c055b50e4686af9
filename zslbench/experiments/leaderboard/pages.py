"""The leaderboard's files, from a folder's `records/`, `submissions/` and `claims/`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from zslbench.errors import InputError
from zslbench.experiments.claims import claim_files, claimed_arms
from zslbench.experiments.leaderboard.submissions import checked_submissions
from zslbench.experiments.leaderboard.summary import summaries
from zslbench.records import Record, latest_copies, whole_records
from zslbench.registry import load_registry
from zslbench.report.compare.filters import latest_code
from zslbench.report.compare.groups import SUBMITTED, Board, Group, boards
from zslbench.report.formats.markdown import to_markdown
from zslbench.report.formats.output import to_csv
from zslbench.report.tables.claims import judge, match_arms
from zslbench.report.tables.leaderboard import leaderboard
from zslbench.report.tables.rows import Plain, each_once, group_row
from zslbench.report.tables.table import Table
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
        tables += _tables(replace(board, groups=groups))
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


def _tables(board: Board) -> list[Table]:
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
