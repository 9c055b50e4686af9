"""The runs and published figures that a table or report was asked to show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zslbench.errors import InputError
from zslbench.records import Record, read_records
from zslbench.report.compare.filters import FILTERS, wanted_values
from zslbench.report.compare.groups import Board, boards, log
from zslbench.report.compare.protocol import dataset_name
from zslbench.report.compare.published import Cited, cited_figures
from zslbench.report.tables.cited import cited_tables, comparisons
from zslbench.report.tables.leaderboard import leaderboard, main_rule
from zslbench.report.tables.rows import cited_row, in_order, measured_row
from zslbench.report.tables.table import Table


@dataclass(frozen=True)
class Results:
    boards: Sequence[Board]
    cited: Sequence[Cited]
    select: str
    published: bool

    @property
    def rule(self) -> str:
        """The selection to show where there is room for only one."""
        return main_rule(self.select)

    def tables_of(self, board: Board) -> list[Table]:
        return leaderboard(board, self.select) + (comparisons(board) if self.published else [])

    def tables(self) -> list[Table]:
        measured = [table for board in self.boards for table in self.tables_of(board)]
        return measured + cited_tables(self.cited)

    def rows(self) -> list[dict[str, Any]]:
        groups = [group for board in self.boards for group in board.groups]
        measured = [measured_row(group, self.select, self.published) for group in groups]
        return in_order(measured + [cited_row(line) for line in self.cited])


def load_results(
    folders: Sequence[Path],
    select: str,
    published: bool,
    filters: Mapping[str, Sequence[str] | None],
) -> Results:
    """`filters` holds, under the name of each filter in use, one or more comma lists."""
    runs = _read(folders, may_be_empty=published)
    cited = cited_figures() if published else []
    all_runs, all_cited = runs, cited
    for name, (read, field) in FILTERS.items():
        if not (lists := filters.get(name)):
            continue
        present = {read(run) for run in all_runs}
        present |= {getattr(line, field) for line in all_cited if field} - {""}
        wanted = wanted_values(name, lists, present)
        runs = [run for run in runs if read(run) in wanted]
        cited = [line for line in cited if not field or getattr(line, field) in wanted]
    if not runs and not cited:
        places = ", ".join(map(str, folders))
        raise InputError(f"No run in {places} passes all the filters together.")
    if not filters.get("dataset"):
        measured = {dataset_name(run) for run in runs}
        cited = [line for line in cited if line.dataset in measured] or cited
    found = boards(runs, oracle=select != "last" or published)
    if published and found and not any(map(comparisons, found)):
        log.warning("No run repeats a published experiment, so no difference is shown.")
    return Results(found, cited, select, published)


def _read(folders: Sequence[Path], may_be_empty: bool) -> list[Record]:
    """A run that is found twice counts once, in its later copy."""
    runs = [run for folder in dict.fromkeys(folders) for run in _runs_in(folder, may_be_empty)]
    return list(
        {run.id: run for run in sorted(runs, key=lambda r: r.finished.timestamp())}.values()
    )


def _runs_in(folder: Path, may_be_empty: bool) -> list[Record]:
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give the folder that holds the runs.")
    runs, problems = read_records(folder)
    for problem in problems:
        log.warning(f"Skipped a run: {problem}")
    if not runs:
        lack = f"No finished run in {folder}" if folder.exists() else f"There is no folder {folder}"
        if not may_be_empty:
            raise InputError(f"{lack}. `zslbench run --out DIR` makes runs.")
        log.warning(f"{lack}, so nothing measured is shown from it.")
    return runs
