"""The runs and published figures that a table or report was asked to show."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from zslbench.errors import InputError
from zslbench.records import Record, latest_copies, read_records
from zslbench.report.compare.choosing import parse_row, row_names, rows_in, runs_of
from zslbench.report.compare.columns import heading, side_by_side
from zslbench.report.compare.filters import FILTERS, latest_code, wanted_values
from zslbench.report.compare.groups import Board, Group, all_groups, boards, log
from zslbench.report.compare.names import Names, names_in
from zslbench.report.compare.protocol import dataset_name
from zslbench.report.compare.published import Cited, cited_figures, read_cited
from zslbench.report.tables.build import main_rule
from zslbench.report.tables.cited import against_cited, cited_tables
from zslbench.report.tables.leaderboard import leaderboard
from zslbench.report.tables.paper import Style, paper_table
from zslbench.report.tables.rows import Plain, cited_row, each_once, group_row, only_columns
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
    order: Mapping[str, int] = field(default_factory=dict)
    """The place in which each run's id, prior and data set was asked for."""
    known: Collection[str] = ()
    """The methods, priors and data sets that there were before filtering."""

    def renamed(self, pairs: Sequence[str], parts: bool = False) -> "Results":
        """With each OLD=NEW applied. With `parts`, a setting's bare name is one to change."""
        names = self.read_names(pairs, parts)
        renamed = [names.board(board) for board in self.boards]
        return replace(self, boards=renamed, cited=list(map(names.cited, self.cited)), names=names)

    def read_names(self, pairs: Sequence[str], parts: bool = False) -> Names:
        groups = [group for board in self.boards for group in board.groups]
        known = {*self.known, *(name for group in groups for _, name in names_in(group))}
        known |= {heading(b.protocol, across) for b in self.boards for across in ("shape", "shots")}
        settings = [setting for group in groups for setting in group.traits.items()]
        known |= {board.protocol.semantics for board in self.boards}
        known |= {key for key, _ in settings if parts}
        names = Names.read(pairs, known | {line.method for line in self.cited}, settings)
        names.check_distinct(self.boards)
        return names

    @property
    def rule(self) -> str:
        """The selection to show where there is room for only one."""
        return main_rule(self.select)

    def tables_of(self, board: Board) -> list[Table]:
        beside = against_cited(board, self.columns) if self.published else []
        return leaderboard(board, self.select, self.columns) + beside

    def tables(self) -> list[Table]:
        measured = [table for board in self.boards for table in self.tables_of(board)]
        return measured + cited_tables(self.cited, self.columns)

    def rows(self) -> list[Plain]:
        groups = each_once(group for board in self.boards for group in board.groups)
        rows = [group_row(group, self.select, self.published) for group in groups]
        return [only_columns(row, self.columns) for row in [*rows, *map(cited_row, self.cited)]]

    def papers(self, across: str = "dataset", **asked: Any) -> list[Table]:
        """The paper layout, with the fields of its `Style`."""
        style = Style(cited=self.cited, names=self.names, order=self.order, **asked)
        contents = side_by_side(self.boards, across)
        tables = [paper_table(content, self.select, self.columns, style) for content in contents]
        if not tables:
            raise InputError("--layout paper needs a measured run to set the cited rows beside.")
        if self.cited and not any(isinstance(row.key, Cited) for t in tables for row in t.rows):
            log.warning("No table has a paper's task and data set, so no row is cited.")
        return tables


def load_results(
    folders: Sequence[Path],
    select: str,
    published: bool,
    filters: Mapping[str, Any],
    cite: Sequence[Path] = (),
) -> Results:
    """`filters` holds comma lists under the name of each filter in use, and perhaps `all_code`."""
    validation, oracle = bool(filters.get("split")), select != "last" or published
    read = [run for path in dict.fromkeys(folders) for run in _read(path, published, validation)]
    stored = latest_copies(read)
    lines = [line for path in cite for line in read_cited(path, map(dataset_name, stored))]
    lines = [*cited_figures(), *lines] if published else lines
    runs, cited, order = _filtered(stored, lines, filters, oracle)
    if not filters.get("all_code"):
        current = {run.id for run in latest_code(stored)}
        if earlier := sum(run.id not in current for run in runs):
            log.warning(f"Runs of earlier code left out: {earlier}. --all-code shows them.")
        runs = [run for run in runs if run.id in current]
    found = boards(runs, oracle)
    if not found and not cited:
        places = ", ".join(map(str, folders))
        raise InputError(f"No finished run in {places} passes all the filters together.")
    if not filters.get("dataset"):
        measured = {dataset_name(run) for run in runs}
        cited = [line for line in cited if line.dataset in measured] or cited
    if published and found and not any(map(against_cited, found)):
        log.warning("No run repeats a published experiment, so no difference is shown.")
    known = {name for run in stored for name in (run.method, run.prior, dataset_name(run))}
    return Results(found, cited, select, published, order=order, known=known)


def _filtered(
    stored: Sequence[Record], lines: Sequence[Cited], filters: Mapping[str, Any], oracle: bool
) -> tuple[Sequence[Record], Sequence[Cited], dict[str, int]]:
    """What passes the filters, and the order in which it was asked for."""
    runs, cited, order = stored, lines, dict[str, int]()
    if filters.get("method"):
        order, cited = _chosen_rows(all_groups(stored, oracle), lines, filters["method"])
        runs = [run for run in stored if run.id in order]
    for name, (read, stated) in FILTERS.items():
        if name == "method" or not filters.get(name):
            continue
        present = {read(run) for run in stored}
        present |= {getattr(line, stated) for line in lines if stated} - {""}
        wanted = wanted_values(name, filters[name], present)
        if name in ("prior", "dataset"):
            order |= {value: wanted.index(value) for value in wanted}
        runs = [run for run in runs if read(run) in wanted]
        cited = [line for line in cited if not stated or _passes(line, stated, wanted)]
    return runs, cited, order


def _passes(line: Cited, field_name: str, wanted: Collection[str]) -> bool:
    """What a user's own line leaves unstated does not rule it out."""
    value = getattr(line, field_name)
    return value in wanted or (line.is_users and not value)


def _chosen_rows(
    groups: Sequence[Group], lines: Sequence[Cited], lists: Sequence[str]
) -> tuple[dict[str, int], list[Cited]]:
    """The runs' ids with their rows' places, and the cited lines of these methods or names."""
    measured = row_names(groups)
    names = measured | {name for line in lines for name in (line.plugin, line.method) if name}
    order, chosen = dict[str, int](), set()
    for place, typed in enumerate(rows_in(lists, names)):
        name, wanted = parse_row(typed, names)
        if name in measured:
            order = dict.fromkeys(runs_of(groups, typed), place) | order
        own = [line for line in lines if name in (line.plugin, line.method)]
        chosen |= {line for line in own if wanted.items() <= {("prior", line.prior)}}
    return order, [line for line in lines if line in chosen or line.is_users]


def _read(folder: Path, may_be_empty: bool, validation: bool) -> list[Record]:
    runs, problems = read_records(folder, failures=True, validation=validation)
    for problem in problems:
        log.warning(f"Skipped a run: {problem}")
    if not runs:
        lack = f"No finished run in {folder}" if folder.exists() else f"There is no folder {folder}"
        if not may_be_empty:
            raise InputError(f"{lack}. `zslbench run --out DIR` makes runs.")
        log.warning(f"{lack}, so nothing measured is shown from it.")
    return runs
