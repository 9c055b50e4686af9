"""The papers' figures as rows: alone, or beside measured figures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from zslbench.report.compare.groups import Board, bucket
from zslbench.report.compare.published import Cited, counterpart
from zslbench.report.tables.build import build, entry_row, measured_cell, metric_columns
from zslbench.report.tables.leaderboard import by_problem
from zslbench.report.tables.notes import DOUBT_MARK, LABELS, SELECTION, SPREAD, prior_label, section
from zslbench.report.tables.table import Cell, Column, Row, Table, figure, run_count, signed

SPARSE_NOTE = "Some runs had fewer epochs to select from than in the papers: use --eval-every 1."
ONLY_ORACLE = (
    "The papers select the epoch by test accuracy, so only oracle figures are comparable with "
    "theirs, and only with the same features, class vectors and split."
)


def cited_rows(
    lines: Sequence[Cited], columns: Sequence[Column], headings: Mapping[str, str]
) -> Iterator[Row]:
    """One for each experiment, without ablations. `headings` has each data set's column group."""
    # The papers' figures are oracle ones, so they go in a metric's last column.
    homes = {(column.group, column.metric): column for column in columns}
    main = [line for line in lines if not line.variant and line.dataset in headings]
    for same in bucket(main, lambda line: line.experiment).values():
        cells = {
            homes.get((headings[line.dataset], metric)): _printed(line, metric)
            for line in same
            for metric, value in line.scores
            if value is not None
        }
        if cells.keys() & set(columns):
            line = same[0]
            labels = line.method, prior_label(line.prior or "unstated", line.oracle_prior)
            kind = section(line.oracle_prior, line.setting == "transductive")
            row = [cells.get(column, Cell()) for column in columns]
            yield Row(labels, row, kind if line.setting else "Other setting", line)


def cited_tables(lines: Sequence[Cited], metrics: Sequence[str] = ()) -> list[Table]:
    """For each paper. Nothing in them is ranked."""
    tables = [
        _cited_table(paper, problem, own)
        for paper in bucket([c for c in lines if not c.variant], lambda c: c.source).values()
        for problem, own in by_problem(metrics or ("t1", "acc", "pb", "u", "s", "h")).items()
    ]
    return [table for table in tables if table.rows]


def against_cited(board: Board, metrics: Sequence[str] = ()) -> list[Table]:
    """Measured beside published figures, for the runs that repeat a paper's experiment."""
    headlines = [metric for metric in ("t1", "h") if metric in metrics or not metrics]
    tables = [_against(board, name, metric) for name, [metric] in by_problem(headlines).items()]
    return [table for table in tables if table.rows]


def sources(lines: Sequence[Cited]) -> str:
    sentences = []
    for source, found in bucket(lines, lambda line: line.source).items():
        tables = ", ".join(sorted({line.table for line in found} - {""}))
        sentences.append(f"Source: {source} (Table {tables})." if tables else f"Source: {source}.")
    return " ".join(sentences)


def origin(line: Cited) -> str:
    return f"cited from {line.source}" if line.is_users else f"cited from the {line.source} paper"


def comparability(lines: Sequence[Cited]) -> list[str]:
    """Nothing is known of how the figures that a user cites were made."""
    return [] if all(line.is_users for line in lines) else [ONLY_ORACLE]


def _printed(line: Cited, metric: str) -> Cell:
    value = line.value(metric)
    return Cell(str(value), value, mark=DOUBT_MARK if line.is_doubtful(metric) else "")


def _cited_table(paper: list[Cited], problem: str, metrics: list[str]) -> Table:
    filled = {(line.dataset, m): line for line in paper for m in metrics if line.value(m)}
    datasets = {name: name for name, _ in sorted(filled)}
    columns = metric_columns(datasets, metrics, "oracle")
    columns = [column for column in columns if (column.group, column.metric) in filled]
    rows = [
        replace(row, section=f"{row.section}; {inputs}")
        for inputs, lines in bucket(paper, lambda line: line.inputs).items()
        for row in cited_rows(lines, columns, datasets)
    ]
    title = f"{problem}, {origin(paper[0])}"
    used = [line for line in paper if any(map(line.value, metrics))]
    caption = f"Not measured here. Percent, as printed. {sources(used)}"
    return build(Table(title, LABELS, columns, rows, caption, comparability(paper)))


def _against(board: Board, problem: str, metric: str) -> Table:
    found = {g: counterpart(g.runs[0], metric) for g in board.groups if g.values(metric, "oracle")}
    lines = {group: line for group, line in found.items() if line}
    datasets = sorted({group.dataset for group in lines})
    columns, rows = [], []
    for ours in metric_columns(datasets, [metric], "oracle"):
        columns += [ours, *(Column(name, ours.group) for name in ("Cited", "Difference", "n"))]
    for entry, groups in bucket(lines, lambda group: group.entry).items():
        cells = {name: [Cell()] * 4 for name in datasets}
        for group in groups:
            own, cited = measured_cell(group, metric, "oracle"), lines[group].value(metric)
            gap, count = (own.value or 0) - (cited or 0), run_count([own.samples])
            cells[group.dataset] = [own, figure([cited]), Cell(signed(gap), gap), count]
        rows.append(entry_row(entry, [cell for four in cells.values() for cell in four]))
    notes = [f"Difference: measured minus cited. {sources(list(lines.values()))}", ONLY_ORACLE]
    if any(group.runs[0].eval_every != 1 for group in lines):
        notes.append(SPARSE_NOTE)
    title = f"{problem} on {board.title()}, measured against cited"
    caption = f"{board.caption()} {SELECTION['oracle']} {SPREAD}"
    return build(Table(title, LABELS, columns, rows, caption, notes))
