"""`--layout paper`: one table for each task, with data sets, pool shapes or shots side by side.

A row is a method and prior, whatever its features and tuned settings in each column group.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from statistics import multimode
from typing import Any

from zslbench.data.standard import FINGERPRINTS
from zslbench.errors import InputError
from zslbench.records import NO_PRIOR
from zslbench.report.compare.columns import ColumnGroup, SideBySide, rows_across
from zslbench.report.compare.groups import (
    Entry,
    Group,
    beyond,
    bucket,
    common,
    describe,
    listed,
    natural,
    resolved_settings,
    varying,
)
from zslbench.report.compare.names import Names
from zslbench.report.compare.protocol import dataset_name
from zslbench.report.compare.published import Cited, each_method_once
from zslbench.report.tables.blocks import by_prior, switches_in, with_ticks
from zslbench.report.tables.build import AVERAGE, Mean, Ranking, build, measured_row, metric_columns
from zslbench.report.tables.cited import cited_rows, comparability, origin, sources
from zslbench.report.tables.notes import LABELS, by_place, entry_labels, shared_notes, task_notes
from zslbench.report.tables.table import Column, Row, Table, run_count

TITLE_ENDINGS = {"shape": " by the pool's shape", "shots": " by shots", "split": " by split"}
EPOCH = {
    "last": "at the final epoch",
    "oracle": "at the best epoch by test accuracy (oracle)",
    "both": "at the final epoch, or at the best epoch by test accuracy (oracle)",
}
AVERAGE_NOTE = f"{AVERAGE}: the mean of a row's figures in the other columns, if it has them all."
SPLITS_NOTE = f"{AVERAGE}: the mean ± standard deviation over the splits, if a row has them all."
CITED_MARK = "§"
CITED_NOTE = f"{CITED_MARK} Cited, not measured here, and not ranked."
PAPERS_FEATURES = "Unless a row names others, the papers' features are ResNet-101 or unstated."

Rows = Mapping[Entry, Mapping[str, Group]]
"""Each row's groups, by the heading that they stand under."""


@dataclass(frozen=True)
class Style:
    """What was asked of a paper's table."""

    average: bool = False
    title: str | None = None
    ticks: bool = False
    by_prior: bool = False
    cited: Sequence[Cited] = ()
    names: Names = field(default_factory=Names)
    order: Mapping[str, int] = field(default_factory=dict)
    """The places of the runs, priors and data sets that come first."""

    def place(self, key: str) -> float:
        return self.order.get(key, inf)


def paper_table(
    content: SideBySide, select: str, metrics: Sequence[str] = (), style: Style | None = None
) -> Table:
    style = style or Style()
    parts = _column_groups(content, style)
    metrics = metrics or [m for m in content.metrics(("t1", "u", "s", "h")) if m != "ausuc"]
    columns = metric_columns([part.heading for part in parts], metrics, select)
    switches = switches_in([g for part in parts for g in part.groups]) if style.ticks else []
    groups = _in_order(rows_across(parts, style.names, switches), style)
    rows = [measured_row(entry, row, columns) for entry, row in groups.items()]
    cited, cited_notes = _cited(parts, columns, style.cited)
    usual = _usual([_traits(g, columns) for row in groups.values() for g in row.values()])
    is_by_split = content.across == "split"
    notes = [*cited_notes, *[SPLITS_NOTE if is_by_split else AVERAGE_NOTE] * style.average]
    notes += [note for part in parts for note in task_notes(part.board, metrics)]
    notes += [*_input_notes(parts, is_by_split), *_setting_notes(groups, columns, usual)]
    if content.task.names_only:
        notes += parts[0].board.warnings()
    datasets = listed(dict.fromkeys(part.dataset for part in parts))
    title = style.title or f"Accuracy on {datasets}{TITLE_ENDINGS.get(content.across, '')}"
    seeds = usual.get("seeds", "1")
    spread = "one seed" if seeds == "1" else f"mean ± standard deviation over {seeds} seeds"
    table = Table(
        title=", ".join([title.rstrip("."), *content.task.departures()]),
        caption=f"Percent, {EPOCH[select]}; {spread}.",
        labels=LABELS,
        columns=columns,
        rows=rows + cited,
        notes=notes,
    )
    if style.ticks:
        table = with_ticks(table, switches, style.names)
    mean: Mean = "spread" if is_by_split else "mean"
    ranking: Ranking = "blocks" if style.by_prior else "second"
    return build(_labelled(table, style), ranking, mean if style.average else None)


def _labelled(table: Table, style: Style) -> Table:
    if style.by_prior:
        return by_prior(table, style.names, style.place)
    if any(row.labels[-1] != style.names[NO_PRIOR] for row in table.rows):
        return table
    rows = [replace(row, labels=row.labels[:-1]) for row in table.rows]
    return replace(table, labels=table.labels[:-1], rows=rows)


def _column_groups(content: SideBySide, style: Style) -> list[ColumnGroup]:
    def place(part: ColumnGroup) -> tuple[float, str]:
        return style.place(dataset_name(part.groups[0].runs[0])), part.dataset.casefold()

    if content.across == "dataset":
        parts = sorted(content.columns, key=place)
    else:
        parts = [part._replace(heading=style.names[part.heading]) for part in content.columns]
    headings = [part.heading for part in parts] + [AVERAGE] * style.average
    for heading in headings:
        if headings.count(heading) > 1:
            raise InputError(f"Two columns would be called {heading!r}. Use --rename.")
    return parts


def _in_order(rows: Rows, style: Style) -> Rows:
    def place(entry: Entry) -> tuple[Any, ...]:
        asked = min(style.place(group.runs[0].id) for group in rows[entry].values())
        name = entry.method.casefold(), entry.prior, natural(entry.variant)
        return entry.oracle_prior, entry.transductive, asked, name

    return {entry: rows[entry] for entry in sorted(rows, key=place)}


def _cited(
    parts: Sequence[ColumnGroup], columns: Sequence[Column], lines: Sequence[Cited]
) -> tuple[list[Row], list[str]]:
    """Rows under the column groups that have the papers' task, and their note."""
    whole = [p for p in parts if set(p.board.protocol.departures()) <= {"calibrated", "names only"}]
    headings = {part.dataset: part.heading for part in whole if _has_usual_split(part, parts)}
    metrics = {column.metric for column in columns}
    fitting = [c for c in lines if c.dataset in headings and any(map(c.value, metrics))]
    plugins = {group.runs[0].method for part in parts for group in part.groups}
    used = each_method_once([line for line in fitting if not line.variant], plugins)
    rows = []
    for row in cited_rows(used, columns, headings):
        assert isinstance(row.key, Cited)
        labels = row.key.entry.name + CITED_MARK, row.labels[1]
        rows.append(replace(row, labels=labels, section=f"{row.section}, {origin(row.key)}"))
    limits = [f"{PAPERS_FEATURES} {note}" for note in comparability(used)]
    return rows, [" ".join([CITED_NOTE, sources(used), *limits])] if rows else []


def _has_usual_split(part: ColumnGroup, parts: Sequence[ColumnGroup]) -> bool:
    """Among several splits of a data set, cited figures are those of the standard one."""
    splits = {other.data.fingerprint for other in parts if other.dataset == part.dataset}
    return len(splits) == 1 or part.data.fingerprint in FINGERPRINTS.values()


def _traits(group: Group, columns: Sequence[Column]) -> dict[str, Any]:
    seeds = run_count(group.values(column.metric, column.select) for column in columns)
    return {**group.traits, "seeds": seeds.text} if seeds.value else dict(group.traits)


def _usual(traits: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The changes that every trained row has, and the commonest preset and number of seeds."""
    usual = common([own for own in traits if own.keys() - {"seeds"}])
    for key, choose in (("preset", min), ("seeds", max)):
        if commonest := multimode(own[key] for own in traits if key in own):
            usual[key] = choose(commonest, key=natural)
    return usual


def _input_notes(parts: Sequence[ColumnGroup], is_by_split: bool) -> list[str]:
    inputs = []
    for heading, board, dataset in parts:
        task = board.protocol
        text = f"features {task.features}, class vectors {task.semantics}"
        texts = ["synthetic data" if task.synthetic else text, board.content]
        inputs.append((heading if is_by_split else dataset, "; ".join(filter(None, texts))))
    return shared_notes(inputs)


def _setting_notes(rows: Rows, columns: Sequence[Column], usual: dict[str, Any]) -> Iterator[str]:
    """All that the rows' labels leave unsaid. Rows of one method that agree are named once."""
    if settings := {key: value for key, value in usual.items() if key != "seeds"}:
        yield f"Unless stated, {describe(settings)}."
    said = {entry: _unsaid(row, columns, usual) for entry, row in rows.items()}
    named = []
    for own in bucket(said, lambda entry: (entry.method, entry.external)).values():
        if len({said[entry] for entry in own}) == 1:
            named.append((entry_labels(own[0]._replace(variant=""))[0], said[own[0]]))
        else:
            named += [(" + ".join(entry_labels(entry)), said[entry]) for entry in own]
    yield from shared_notes(named)


def _unsaid(row: Mapping[str, Group], columns: Sequence[Column], usual: dict[str, Any]) -> str:
    changes = {name: beyond(_traits(group, columns), usual) for name, group in row.items()}
    parts = [by_place((name, describe(own)) for name, own in changes.items())]
    chosen = varying([resolved_settings(group.runs[0]) for group in row.values()])
    preset = sorted(chosen - {key for group in row.values() for key in group.traits})
    if preset and len({group.dataset for group in row.values()}) > 1:
        parts.append(f"the preset sets {listed(preset)} for each data set")
    elif preset:
        parts.append(f"the columns differ in {listed(preset)}")
    return "; ".join(filter(None, parts))
