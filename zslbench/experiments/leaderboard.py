"""The leaderboard's files, from a folder's `records/`, `submissions/` and `claims/`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from zslbench.errors import InputError
from zslbench.experiments.claims import claim_files, claimed_arms, judge, match_arms
from zslbench.experiments.leaderboard_page import page
from zslbench.experiments.submissions import CHECKED_FILE, Submission, checked_submissions
from zslbench.records import Record, latest_code, latest_copies, whole_records
from zslbench.registry import load_registry
from zslbench.report.compare.groups import SUBMITTED, Group, boards
from zslbench.report.formats.output import to_csv
from zslbench.report.tables.rows import Plain, each_once, group_row
from zslbench.runner.planning.grid import read_flags

SELECT = "last"


def read_runs(folder: Path, data_root: Path) -> tuple[list[Record], list[Submission]]:
    """The project's own runs on test classes, and the submitted ones, checked."""
    own = latest_copies(run for run in whole_records(folder / "records") if run.split == "test")
    submitted = checked_submissions(folder, own, data_root)
    if not own and not submitted:
        raise InputError(
            f"There is no run on test classes in {folder / 'records'} or {folder / 'submissions'}. "
            "Give the folder that holds those two."
        )
    return list(own), submitted


def pages(folder: Path, own: list[Record], submitted: list[Submission]) -> dict[str, str]:
    """Each file's text, by its name."""
    records = {each.record.id: each.record for each in submitted}
    groups = [
        _marked(group) if any(run.id in records for run in group.runs) else group
        for board in boards([*own, *records.values()])
        for group in board.groups
    ]
    grids = read_flags({}, folder / "grid.toml")[0] if (folder / "grid.toml").exists() else []
    order = [str(dataset) for grid in grids for dataset in grid.dataset]
    texts = {
        "tables.md": page(groups, order, names_only=False),
        "names-only.md": page(groups, order, names_only=True),
        "results.csv": to_csv([_row(group) for group in each_once(groups)]),
        CHECKED_FILE: "".join(f"{each.line}\n" for each in submitted),
    }
    if (folder / "claims").is_dir():
        runs = latest_code([run for run in whole_records(folder / "claims") if not run.failure])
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


def _marked(group: Group) -> Group:
    return replace(group, traits={SUBMITTED: True, **group.traits}, label={SUBMITTED, *group.label})


def _row(group: Group) -> Plain:
    row = group_row(group, SELECT, submitted=SUBMITTED in group.traits)
    if row[SUBMITTED]:  # predictions cannot confirm these
        row |= {"seconds": None, "offset": None}
    if not row["failed_seeds"]:
        del row["failed_seeds"]
    return row
