"""The runs and published figures that a table or report was asked to show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zslbench.errors import InputError
from zslbench.records import Record, Scores, latest_code, latest_copies, read_records
from zslbench.report.compare.choosing import check_distinct, chosen_rows, read_names
from zslbench.report.compare.columns import side_by_side
from zslbench.report.compare.filters import filtered_by, wanted_values
from zslbench.report.compare.groups import Board, Group, Names, all_groups, boards, log
from zslbench.report.compare.protocol import CITED_FILTERS, FILTERS, dataset_name
from zslbench.report.compare.published import Cited, cited_figures, read_cited
from zslbench.report.tables.build import main_rule
from zslbench.report.tables.cited import against_cited, cited_tables
from zslbench.report.tables.leaderboard import leaderboard
from zslbench.report.tables.paper import Paper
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

    @property
    def groups(self) -> list[Group]:
        return [group for board in self.boards for group in board.groups]

    @property
    def rule(self) -> str:
        """The selection to show where there is room for only one."""
        return main_rule(self.select)

    def tables(self) -> list[Table]:
        tables = []
        for board in self.boards:
            tables += leaderboard(board, self.select, self.columns)
            tables += against_cited(board, self.columns) if self.published else []
        return tables + cited_tables(self.cited, self.columns)

    def rows(self) -> list[Plain]:
        rows = [group_row(group, self.select, self.published) for group in each_once(self.groups)]
        return [only_columns(row, self.columns) for row in [*rows, *map(cited_row, self.cited)]]

    def papers(self, across: str = "dataset", **asked: Any) -> list[Table]:
        """The paper layout, with the other fields of `Paper`."""
        if not self.boards:
            raise InputError("--layout paper needs a measured run to set the cited rows beside.")
        paper = Paper(
            across, self.select, self.columns, cited=self.cited, order=self.order, **asked
        )
        return [paper.table(task, parts) for task, parts in side_by_side(self.groups, across)]


def load_results(
    folders: Sequence[Path],
    filters: Mapping[str, Any],
    select: str = "last",
    published: bool = False,
    cite: Sequence[Path] = (),
    rename: Sequence[str] = (),
    columns: Sequence[str] = (),
    ticks: bool = False,
) -> Results:
    """`filters` holds comma lists under the name of each filter in use, and perhaps `all_code`.

    With `ticks`, a setting's bare name is one to rename.
    """
    metrics = wanted_values("column", columns, set(Scores.model_fields))
    validation, oracle = bool(filters.get("split")), select != "last" or published
    read = [run for path in dict.fromkeys(folders) for run in _read(path, published, validation)]
    stored = latest_copies(read)
    lines = [line for path in cite for line in read_cited(path, map(dataset_name, stored))]
    lines = [*cited_figures(), *lines] if published else lines
    every = all_groups(stored, oracle) if rename or filters.get("method") else []
    runs, cited, order = _filtered(stored, every, lines, filters)
    if not filters.get("all_code"):
        current = {run.id for run in latest_code(stored)}
        if earlier := sum(run.id not in current for run in runs):
            log.warning(f"Runs of earlier code left out: {earlier}. --all-code shows them.")
        runs = [run for run in runs if run.id in current]
    if not filters.get("dataset"):
        measured = {dataset_name(run) for run in runs}
        cited = [line for line in cited if line.dataset in measured] or cited
    parts = [key for group in every for key in group.traits if ticks]
    names = read_names(rename, every, [*parts, *(line.method for line in lines)])
    cited = [line.renamed(names) for line in cited]
    order = {names[key]: place for key, place in order.items()}
    results = Results(boards(runs, oracle, names), cited, select, published, metrics, names, order)
    if not results.boards and not cited:
        places = ", ".join(map(str, folders))
        raise InputError(f"No finished run in {places} passes all the filters together.")
    check_distinct(names, results.groups)
    return results


def _filtered(
    stored: list[Record], groups: Sequence[Group], lines: list[Cited], filters: Mapping[str, Any]
) -> tuple[list[Record], list[Cited], dict[str, int]]:
    """What passes the filters, and the order in which it was asked for."""
    runs, cited, order = stored, lines, dict[str, int]()
    if filters.get("method"):
        names = {name for line in lines for name in (line.plugin, line.method) if name}
        chosen = set()
        for place, (name, ids) in enumerate(chosen_rows(groups, filters["method"], names)):
            chosen.add(name)
            order = dict.fromkeys(ids, place) | order
        runs = [run for run in runs if run.id in order]
        cited = [line for line in cited if line.is_users or chosen & {line.plugin, line.method}]
    for name in filter(filters.get, FILTERS[1:]):
        values = {run.id: filtered_by(run)[name] for run in stored}
        stated = {getattr(line, name) for line in lines if name in CITED_FILTERS} - {""}
        wanted = wanted_values(name, filters[name], stated | set(values.values()))
        runs = [run for run in runs if values[run.id] in wanted]
        if name in CITED_FILTERS:
            order |= {value: wanted.index(value) for value in wanted}
            cited = [line for line in cited if line.passes(name, wanted)]
    return runs, cited, order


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
