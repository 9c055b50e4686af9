"""The runs and published figures that a table or report was asked to show."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from zslbench.errors import InputError
from zslbench.records import Record, read_records
from zslbench.report.compare.columns import heading, side_by_side
from zslbench.report.compare.filters import FILTERS, wanted_values
from zslbench.report.compare.groups import Board, boards, log
from zslbench.report.compare.names import Names, names_in
from zslbench.report.compare.protocol import dataset_name
from zslbench.report.compare.published import Cited, cited_figures
from zslbench.report.tables.cited import cited_tables, comparisons
from zslbench.report.tables.leaderboard import leaderboard, main_rule
from zslbench.report.tables.paper import Paper, is_standard
from zslbench.report.tables.rows import cited_row, in_order, measured_row, only_columns
from zslbench.report.tables.table import Table


@dataclass(frozen=True)
class Results:
    boards: Sequence[Board]
    cited: Sequence[Cited]
    select: str
    published: bool
    columns: Sequence[str] = ()
    """The metrics to show, if not the usual ones."""
    names: Names = field(default_factory=Names)
    order: Sequence[str] = ()
    """The methods and data sets that were asked for, in that order."""
    known: Collection[str] = ()
    """The methods, priors and data sets that there were before filtering."""

    def renamed(self, pairs: Sequence[str]) -> "Results":
        """With each OLD=NEW applied."""
        names = self.read_names(pairs)
        return replace(
            self,
            boards=[names.board(board) for board in self.boards],
            cited=[names.cited(line) for line in self.cited],
            names=names,
            order=[names[name] for name in self.order],
        )

    def read_names(self, pairs: Sequence[str]) -> Names:
        groups = [group for board in self.boards for group in board.groups]
        known = {*self.known, *(name for group in groups for _, name in names_in(group))}
        known |= {heading(b.protocol, across) for b in self.boards for across in ("shape", "shots")}
        settings = [setting for group in groups for setting in group.traits.items()]
        names = Names.read(pairs, known | {line.method for line in self.cited}, settings)
        names.check_distinct(self.boards)
        return names

    @property
    def rule(self) -> str:
        """The selection to show where there is room for only one."""
        return main_rule(self.select)

    def tables_of(self, board: Board) -> list[Table]:
        beside = comparisons(board, self.columns) if self.published else []
        return leaderboard(board, self.select, self.columns) + beside

    def tables(self) -> list[Table]:
        measured = [table for board in self.boards for table in self.tables_of(board)]
        return measured + cited_tables(self.cited, self.columns)

    def rows(self) -> list[dict[str, Any]]:
        groups = [group for board in self.boards for group in board.groups]
        measured = [measured_row(group, self.select, self.published) for group in groups]
        rows = measured + [cited_row(line) for line in self.cited]
        return in_order([only_columns(row, self.columns) for row in rows])

    def papers(self, across: str = "dataset", average: bool = False) -> list[Paper]:
        """Cited rows join each table that has the papers' task and their data set."""
        papers = []
        for content in side_by_side(self.boards, across):
            datasets = {column.dataset for column in content.columns if is_standard(column)}
            cited = [line for line in self.cited if line.dataset in datasets and not line.variant]
            shown = self.select, self.columns, self.names, self.order, average
            papers.append(Paper(content, cited, *shown))
        if not papers:
            raise InputError("--layout paper needs a measured run to set the cited rows beside.")
        if self.published and not any(paper.cited for paper in papers):
            log.warning("No table has a paper's task and data set, so no row is cited.")
        return papers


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
    order: list[str] = []
    for name, (read, stated) in FILTERS.items():
        lists = filters.get(name)
        if not lists:
            continue
        present = {read(run) for run in all_runs}
        present |= {getattr(line, stated) for line in all_cited if stated} - {""}
        wanted = dict.fromkeys(wanted_values(name, lists, present))
        if name in ("method", "dataset"):
            order += wanted
        runs = [run for run in runs if read(run) in wanted]
        cited = [line for line in cited if not stated or getattr(line, stated) in wanted]
    if not runs and not cited:
        places = ", ".join(map(str, folders))
        raise InputError(f"No run in {places} passes all the filters together.")
    if not filters.get("dataset"):
        measured = {dataset_name(run) for run in runs}
        cited = [line for line in cited if line.dataset in measured] or cited
    found = boards(runs, oracle=select != "last" or published)
    if published and found and not any(map(comparisons, found)):
        log.warning("No run repeats a published experiment, so no difference is shown.")
    known = {name for run in all_runs for name in (run.method, run.prior, dataset_name(run))}
    return Results(found, cited, select, published, order=order, known=known)


def _read(folders: Sequence[Path], may_be_empty: bool) -> list[Record]:
    """A run that is found twice counts once, in its later copy."""
    runs = [run for folder in dict.fromkeys(folders) for run in _runs_in(folder, may_be_empty)]
    runs.sort(key=lambda run: run.finished.timestamp())
    return list({run.id: run for run in runs}.values())


def _runs_in(folder: Path, may_be_empty: bool) -> list[Record]:
    runs, problems = read_records(folder)
    for problem in problems:
        log.warning(f"Skipped a run: {problem}")
    if not runs:
        lack = f"No finished run in {folder}" if folder.exists() else f"There is no folder {folder}"
        if not may_be_empty:
            raise InputError(f"{lack}. `zslbench run --out DIR` makes runs.")
        log.warning(f"{lack}, so nothing measured is shown from it.")
    return runs
