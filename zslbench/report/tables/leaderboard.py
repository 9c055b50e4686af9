"""The TZSL and TGZSL tables of a board."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from zslbench.report.compare.caveats import TUNED_MARK, caveat_notes, tuned_parts
from zslbench.report.compare.groups import (
    SOURCE,
    Board,
    Entry,
    Group,
    Item,
    bucket,
    describe,
    listed,
)
from zslbench.report.compare.protocol import Protocol
from zslbench.report.compare.ties import LEVEL, TESTABLE, tied_with
from zslbench.report.tables.table import Cell, Column, Row, Table, figure, run_count

ORACLE_MARK = "†"
EXTERNAL_MARK = "‡"
TIE_MARK = "≈"
SHOTS_MARK = "¶"
LABELS = ("Method", "Prior")


class Problem(NamedTuple):
    name: str
    metrics: tuple[str, ...]
    headline: str
    companion: str
    """The metric that some tasks add."""

    def among(self, columns: Sequence[str]) -> list[str]:
        """Its metrics among those asked for. With none asked for, its usual ones."""
        return [m for m in columns or self.metrics if m in (*self.metrics, self.companion)]


class Measure(NamedTuple):
    """One column of each data set."""

    metric: str
    select: str
    heading: str


PROBLEMS = (
    Problem("TZSL", ("t1", "pb"), "t1", "acc"),
    Problem("TGZSL", ("u", "s", "h"), "h", "ausuc"),
)
SELECTION = {
    "last": "Selection: last (the final epoch).",
    "oracle": "Selection: oracle (the best epoch by test accuracy, as in the papers).",
    "both": "Selection: last (the final epoch), beside oracle (the best epoch by test accuracy).",
}
SPREAD = "Percent; mean ± sample standard deviation over n seeds."
ORACLE_NOTE = f"{ORACLE_MARK} An oracle prior, taken from test labels. Such rows are not ranked."
EXTERNAL_NOTE = (
    f"{EXTERNAL_MARK} External: other code made these predictions, and zslbench scored them. "
    "It cannot vouch for their training, and has no oracle figure or time for them."
)
SHOTS_NOTE = f"{SHOTS_MARK} Does not use the shots, but is scored on the same rows as the others."
TIE_NOTE = (
    f"{TIE_MARK} Cannot be told apart from the best: t-test paired over classes, plus the variance "
    f"over seeds; Holm-corrected at {LEVEL}."
)
SKEW_NOTE = "The rows do not all have the same seeds, and here the seed picks the test rows."
SOURCE_NOTE = (
    f"Rows that differ in {SOURCE} come from different code: an edited plugin, or another version "
    "of zslbench."
)
DRAWS_NOTE = "Each seed's figures are means over its drawn pools."
OWN_OFFSET_NOTE = "The offset was chosen on these same rows, so U, S and H are optimistic."
LEGENDS = {
    "t1": "T1: per-class accuracy among the unseen classes.",
    "u": "U: per-class accuracy on unseen classes, among all classes.",
    "s": "S: per-class accuracy on seen classes, among all classes.",
    "h": "H: the harmonic mean of U and S.",
    "pb": "PB: prior bias; lower is better.",
    "acc": "ACC: accuracy over the unseen rows, so that large classes count for more.",
    "ausuc": "AUSUC: the area under the curve of U against S, which no offset can move.",
}
UNTESTED_NOTE = "Ties are not marked: per-class accuracy is kept for the last epoch only."


def leaderboard(board: Board, select: str, columns: Sequence[str] = ()) -> list[Table]:
    """The TZSL table, and the TGZSL table if there are figures for it."""
    tables = []
    for problem in PROBLEMS:
        usual = shown_metrics(problem.metrics, board.protocol)
        metrics = problem.among(columns) if columns else usual
        has_figures = any(group.values(problem.headline) for group in board.groups)
        if metrics and (has_figures or problem is PROBLEMS[0]):
            tables.append(_table(board, problem, metrics, select))
    return tables


def shown_metrics(usual: Sequence[str], protocol: Protocol) -> list[str]:
    """The usual columns, with those that the task adds and without those that it lacks."""
    metrics = []
    for metric in usual:
        metrics.append(metric)
        if metric == "t1" and protocol.shows_acc:
            metrics.append("acc")
        if metric == "h" and protocol.calibrated:
            metrics.append("ausuc")
    if protocol.names_only:
        metrics = [metric for metric in metrics if metric in ("t1", "acc", "pb")]
    return list(dict.fromkeys(metrics))


def measures(metrics: Sequence[str], select: str) -> list[Measure]:
    """The columns of each data set."""
    found = []
    for metric in metrics:
        found.append(Measure(metric, main_rule(select), metric.upper()))
        if select == "both" and metric in ("t1", "h"):
            found.append(Measure(metric, "oracle", f"{metric.upper()} oracle"))
    return found


def digits(metric: str) -> int:
    return 2 if metric == "pb" else 1


def main_rule(select: str) -> str:
    return "last" if select == "both" else select


def entry_labels(entry: Entry) -> tuple[str, str]:
    method = entry.name
    if entry.external:
        method += EXTERNAL_MARK
    if entry.ignores_shots:
        method += SHOTS_MARK
    return method, prior_label(entry.prior, entry.oracle_prior)


def prior_label(prior: str, is_oracle: bool) -> str:
    return prior + ORACLE_MARK if is_oracle else prior


def section(oracle_prior: bool, transductive: bool) -> str:
    return "Oracle prior" if oracle_prior else "Transductive" if transductive else "Inductive"


def best_first(
    items: Iterable[Item], value: Callable[[Item], Any], metric: str, decimals: int = 9
) -> list[list[Item]]:
    """Those whose values round alike share a place."""
    sign = 1 if metric == "pb" else -1
    return list(bucket(items, lambda item: sign * round(value(item), decimals)).values())


def entry_rows(cells: Mapping[Column, Mapping[Entry, Cell]]) -> list[Row]:
    """A row for each entry that any column has."""
    return [
        Row(
            entry_labels(entry),
            [column.get(entry, Cell()) for column in cells.values()],
            section(entry.oracle_prior, entry.transductive),
        )
        for entry in sorted({entry for column in cells.values() for entry in column})
    ]


def label_notes(entries: Collection[Entry]) -> Iterator[str]:
    if any(entry.oracle_prior for entry in entries):
        yield ORACLE_NOTE
    if any(entry.external for entry in entries):
        yield EXTERNAL_NOTE
    if any(entry.ignores_shots for entry in entries):
        yield SHOTS_NOTE


def name_notes(groups: Iterable[Group], stated: Mapping[str, Any]) -> Iterator[str]:
    """What each name from `run --name` stands for, beyond what is `stated` for all rows."""
    named = [group for group in groups if group.given_name]
    for name, row in bucket(named, lambda group: group.entry.name).items():
        yield f"{name}: {by_place([(g.dataset, describe(beyond(g.traits, stated))) for g in row])}."


def beyond(traits: Mapping[str, Any], stated: Mapping[str, Any]) -> dict[str, Any]:
    return dict(item for item in traits.items() if item not in stated.items())


def by_place(texts: Sequence[tuple[str, str]]) -> str:
    """From pairs of a place and a text. Each text comes once, with its places if they differ."""
    parts = []
    for text, same in bucket(texts, lambda pair: pair[1]).items():
        places = listed(dict.fromkeys(place for place, _ in same))
        if text:
            parts.append(text if len(same) == len(texts) else f"{text} on {places}")
    return "; ".join(parts)


def measured_cell(group: Group, measure: Measure) -> Cell:
    cell = figure(group.values(measure.metric, measure.select), digits(measure.metric))
    is_optimistic = cell.value is not None and tuned_parts(group)
    return replace(cell, mark=TUNED_MARK) if is_optimistic else cell


def task_notes(board: Board, metrics: Sequence[str]) -> Iterator[str]:
    protocol = board.protocol
    seeds = {tuple(run.seed for run in group.runs) for group in board.groups}
    if (protocol.skew != 1 or protocol.is_drawn or protocol.shots) and len(seeds) > 1:
        yield SKEW_NOTE
    if any(SOURCE in group.traits for group in board.groups):
        yield SOURCE_NOTE
    if protocol.draws > 1:
        yield DRAWS_NOTE
    if protocol.calibrated and protocol.split == "val" and {"u", "s", "h"} & set(metrics):
        yield OWN_OFFSET_NOTE


def _table(board: Board, problem: Problem, metrics: list[str], select: str) -> Table:
    shown = measures(metrics, select)
    columns: dict[Column, dict[Entry, Cell]] = {}
    for dataset in board.datasets:
        groups = board.on(dataset)
        for measure in shown:
            columns[Column(measure.heading, dataset)] = _cells(groups, measure)
        columns[Column("n", dataset)] = {
            group.entry: run_count(group.values(m.metric, m.select) for m in shown)
            for group in groups
        }
    rows = entry_rows(columns)
    cells = [cell for row in rows for cell in row.cells]
    notes = []
    if any(TIE_MARK in cell.mark for cell in cells):
        notes.append(TIE_NOTE)
    if select == "oracle" and len(rows) > 1:
        notes.append(UNTESTED_NOTE)
    notes += label_notes([group.entry for group in board.groups])
    notes += name_notes(board.groups, board.shared)
    notes += task_notes(board, metrics)
    notes += [LEGENDS[metric] for metric in metrics]
    return Table(
        title=f"{problem.name} on {board.title()}",
        caption=f"{board.caption()} {SELECTION[select]} {SPREAD}",
        labels=LABELS,
        columns=list(columns),
        rows=rows,
        notes=[*notes, *board.warnings(), *caveat_notes(board.groups, marked=True)],
        bold="the best without an oracle prior" if any(cell.bold for cell in cells) else "",
    )


def _cells(groups: list[Group], measure: Measure) -> dict[Entry, Cell]:
    metric, select, _ = measure
    cells = {group.entry: measured_cell(group, measure) for group in groups}
    rivals = [g for g in groups if g.values(metric, select) and not g.entry.oracle_prior]
    places = best_first(rivals, lambda group: group.mean(metric, select), metric)
    if not places:
        return cells
    leaders, others = places[0], [group for place in places[1:] for group in place]
    for group in leaders:
        cells[group.entry] = replace(cells[group.entry], bold=True)
    if metric in TESTABLE and select == "last":
        for group in tied_with(leaders[0], others, metric):
            cell = cells[group.entry]
            cells[group.entry] = replace(cell, mark=TIE_MARK + cell.mark)
    return cells
