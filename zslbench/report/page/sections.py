"""The parts of the page: one for each task, and one for the cited figures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from zslbench.registry import Registry
from zslbench.report.compare.columns import side_by_side
from zslbench.report.compare.groups import bucket
from zslbench.report.compare.published import Cited
from zslbench.report.formats.latex import to_latex
from zslbench.report.formats.output import to_csv
from zslbench.report.page.comparisons import Texts, comparisons
from zslbench.report.page.fields import cited_fields, measured_fields
from zslbench.report.page.series import dataset_data, group_data
from zslbench.report.results import Results
from zslbench.report.tables.build import groups_in
from zslbench.report.tables.notes import entry_labels
from zslbench.report.tables.table import Table
from zslbench.support.hashes import json_hash


class Section(NamedTuple):
    id: str
    """It follows from the task, so that a link outlasts the page that it was copied from."""
    task: str
    """Its title, after the names of its data sets."""
    tables: Sequence[Table]
    rows: dict[Any, dict[str, Any]]
    """By their keys in the tables."""
    datasets: list[dict[str, Any]]
    exports: dict[str, dict[str, str]]
    warnings: Sequence[str] = ()

    @property
    def metrics(self) -> list[str]:
        return list({c.metric: None for table in self.tables for c in table.columns if c.metric})


def sections(results: Results, installed: Registry, texts: Texts) -> Iterator[Section]:
    tasks = [(board.protocol, [board]) for board in results.boards if not board.protocol.names_only]
    # Data sets with names alone each have features of their own, and yet are one task.
    for content in side_by_side([b for b in results.boards if b.protocol.names_only], "dataset"):
        tasks.append((content.task, list({id(c.board): c.board for c in content.columns}.values())))
    namesakes = Counter(task for task, _ in tasks)
    for task, boards in tasks:
        data = [(board.protocol, board.content) for board in boards if namesakes[task] > 1]
        part = replace(results, boards=boards, cited=[])
        yield _measured(f"task-{json_hash([task, data], 8)}", part, installed, texts)
    cited = replace(results, boards=[])
    if tables := cited.tables():
        lines = [row.key for table in tables for row in table.rows if isinstance(row.key, Cited)]
        rows = {line: {"fields": cited_fields(line), "groups": []} for line in lines}
        names = sorted({column.group for table in tables for column in table.columns})
        datasets = [{"name": name} for name in names]
        yield Section("cited", " (cited figures)", tables, rows, datasets, _exports(cited, names))


def _measured(anchor: str, results: Results, installed: Registry, texts: Texts) -> Section:
    protocol, tables = results.boards[0].protocol, results.tables()
    names = sorted(name for board in results.boards for name in board.datasets)
    task, exports = protocol.title(""), _exports(results, names)
    if protocol.names_only and len(names) > 1:
        [table] = replace(results, columns=("t1", "acc", "pb")).papers(average=True)
        task, tables = ", ".join(["", *protocol.departures()]), [_average_first(table)]
        exports[""]["tex"] = to_latex([table])
    groups = groups_in(tables[0].rows)
    rows: dict[Any, dict[str, Any]] = {}
    for entry, own in bucket(groups, lambda group: group.entry).items():
        name = " + ".join(entry_labels(entry))
        is_taken = any(row["name"] == name for row in rows.values())
        rows[entry] = {
            "name": f"{name} (transductive)" if is_taken else name,
            "fields": measured_fields(own[0].runs[0]),
            "oracle": entry.oracle_prior,
            "groups": [None] * len(names),
        }
    datasets = []
    for at, (name, own) in enumerate(bucket(groups, lambda group: group.dataset).items()):
        dataset, (pairs, tested) = dataset_data(own), comparisons(own, texts)
        datasets.append({"name": name, "pairs": pairs, **dataset})
        for group in own:
            figures = group_data(group, dataset["plotted"], results.rule, installed)
            rows[group.entry]["groups"][at] = {**figures, "tested": tested[group.entry]}
    return Section(anchor, task, tables, rows, datasets, exports, results.boards[0].warnings())


def _average_first(table: Table) -> Table:
    """Where it shows without scrolling. The page marks ties, and no second best."""
    at = table.spans()[-1][1].start
    rows = [replace(row, cells=[*row.cells[at:], *row.cells[:at]]) for row in table.rows]
    columns = [*table.columns[at:], *table.columns[:at]]
    return replace(table, title="Accuracy", columns=columns, rows=rows, second="")


def _exports(results: Results, datasets: Sequence[str]) -> dict[str, dict[str, str]]:
    """What `zslbench table` writes for each data set and, under no name, for several together."""
    parts = {"": results} if len(datasets) > 1 else {}
    for name in datasets:
        boards = [
            replace(b, groups=b.on(name), failed=[g for g in b.failed if g.dataset == name])
            for b in results.boards
            if name in b.datasets
        ]
        cited = [line for line in results.cited if line.dataset == name]
        parts[name] = replace(results, boards=boards, cited=cited)
    return {at: {"tex": to_latex(p.tables()), "csv": to_csv(p.rows())} for at, p in parts.items()}
