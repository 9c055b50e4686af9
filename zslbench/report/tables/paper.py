"""`--layout paper`: one table for each task, with data sets, pool shapes or shots side by side.

A row is a method and prior, whatever its features and tuned settings in each column group.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from statistics import mode
from typing import Any

from zslbench.data.standard import FINGERPRINTS
from zslbench.errors import InputError
from zslbench.records import NO_PRIOR
from zslbench.report.compare.columns import Columns, Rows, is_standard, rows_across
from zslbench.report.compare.groups import (
    REFINED,
    SUBMITTED,
    Entry,
    Group,
    beyond,
    describe,
    listed,
    natural,
    resolved_settings,
    usual,
    varying,
)
from zslbench.report.compare.protocol import Protocol
from zslbench.report.compare.published import Cited, each_method_once
from zslbench.report.tables.build import AVERAGE, Mean, Ranking, build, measured_row, metric_columns
from zslbench.report.tables.cited import cited_rows, comparability, origin, sources
from zslbench.report.tables.notes import (
    LABELS,
    by_place,
    entry_labels,
    joined_labels,
    shared_notes,
    task_notes,
)
from zslbench.report.tables.table import Column, Row, Table, run_count

TITLE_ENDINGS = {
    "shape": " by the pool's shape",
    "shots": " by shots",
    "split": " by split",
    "inputs": " by features and class vectors",
}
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
TICK, CROSS = "✓", "×"


@dataclass(frozen=True)
class Paper:
    """What was asked of a paper's tables."""

    across: str = "dataset"
    select: str = "last"
    metrics: Sequence[str] = ()
    average: bool = False
    title: str | None = None
    ticks: bool = False
    by_prior: bool = False
    ties: bool = False
    states_inputs: bool = True
    cited: Sequence[Cited] = ()
    order: Mapping[str, int] = field(default_factory=dict)
    """The places of the runs, priors and data sets that come first."""

    def table(self, task: Protocol, parts: Columns) -> Table:
        if self.average and AVERAGE in parts:
            raise InputError(f"Two columns would be called {AVERAGE!r}. Use --rename.")
        if self.cited and self.across == "inputs":
            raise InputError("--across inputs cannot cite figures, which were made on other files.")
        headings = list(parts)
        if self.across == "dataset":
            headings.sort(key=lambda name: (self.order.get(name, inf), name.casefold()))
        groups = [group for name in headings for group in parts[name]]
        offered = max((g.protocol.metrics(("t1", "u", "s", "h")) for g in groups), key=len)
        metrics = self.metrics or [metric for metric in offered if metric != "ausuc"]
        columns = metric_columns(headings, metrics, self.select)
        switches = _switches(groups) if self.ticks else []
        rows = dict(sorted(rows_across(parts, switches).items(), key=self._place))
        cited, notes = _cited(parts, columns, self.cited)
        seeds = mode([n for group in groups if (n := _seeds(group, columns)) != "0"] or ["1"])
        is_by_split = self.across == "split"
        notes += [SPLITS_NOTE if is_by_split else AVERAGE_NOTE] if self.average else []
        notes += task_notes(groups, metrics)
        notes += shared_notes(
            (name if is_by_split else own[0].dataset, inputs(own[0]))
            for name, own in parts.items()
            if self.states_inputs
        )
        notes += _setting_notes(rows, columns, seeds)
        notes += groups[0].protocol.warnings() if task.names_only else []
        datasets = listed(dict.fromkeys(group.dataset for group in groups))
        title = self.title or f"Accuracy on {datasets}{TITLE_ENDINGS.get(self.across, '')}"
        spread = "one seed" if seeds == "1" else f"mean ± standard deviation over {seeds} seeds"
        table = Table(
            title=", ".join([title.rstrip("."), *task.departures()]),
            caption=f"Percent, {EPOCH[self.select]}; {spread}.",
            labels=LABELS,
            columns=columns,
            rows=[*(measured_row(entry, row, columns) for entry, row in rows.items()), *cited],
            notes=notes,
        )
        if self.ticks:
            _add_ticks(table, rows, switches)
        self._place_priors(table, groups[0].names[NO_PRIOR])
        mean: Mean = "spread" if is_by_split else "mean"
        ranking: Ranking = "blocks" if self.by_prior else "ties" if self.ties else "second"
        return build(table, ranking, mean if self.average else None)

    def _place(self, row: tuple[Entry, dict[str, Group]]) -> tuple[Any, ...]:
        entry, groups = row
        asked = min(self.order.get(group.runs[0].id, inf) for group in groups.values())
        name = entry.method.casefold(), entry.prior, natural(entry.variant)
        return entry.oracle_prior, entry.transductive, asked, name

    def _place_priors(self, table: Table, no_prior: str) -> None:
        """The prior is the last label. It goes if it heads a block, or if no row has one."""

        def place(row: Row) -> tuple[Any, ...]:
            asked = self.order.get(row.key.prior if row.key else "", inf)
            return row.labels[-1] != no_prior, row.is_oracle, asked, row.labels[-1]

        if self.by_prior:
            table.rows = sorted(table.rows, key=place)
            for row in table.rows:
                prior = row.labels[-1]
                row.section = "No prior" if prior == no_prior else f"Prior: {prior}"
        if self.by_prior or all(row.labels[-1] == no_prior for row in table.rows):
            table.labels = table.labels[:-1]
            for row in table.rows:
                row.labels = row.labels[:-1]


def _switches(groups: Sequence[Group]) -> list[str]:
    """The changed settings that are false or 0 in some of the groups, and not in others."""
    settings = [_settings(group) for group in groups]
    changed = sorted({key for group in groups for key in group.runs[0].overrides})
    return [
        key
        for key in [*changed, REFINED]
        if {bool(own[key]) for own in settings if isinstance(own.get(key), int | float)} == {0, 1}
    ]


def _add_ticks(table: Table, rows: Rows, switches: Sequence[str]) -> None:
    """A label for each part. Rows with fewer parts come first."""
    if not switches:
        raise InputError(
            f"{table.title}: no row switches a part off. --layout ablation needs runs with and "
            "without one, as `run --set NAME=false` or `--set NAME=0` makes."
        )
    for row, (entry, groups) in zip(table.rows, rows.items(), strict=True):
        group, *_ = groups.values()
        own = _settings(group)
        # A weight's size stays in the label, since a tick cannot tell two of them apart.
        said = {key for key in switches if own.get(key) in (True, False)}
        method, prior = entry_labels(entry._replace(variant=group.variant({*group.label} - said)))
        row.labels = [method, *(TICK if own.get(key) else CROSS for key in switches), prior]
        row.section = ""
    table.rows = sorted(table.rows, key=lambda row: (row.is_oracle, row.labels.count(TICK)))
    table.labels = [LABELS[0], *(group.names[key] for key in switches), LABELS[1]]


def _settings(group: Group) -> dict[str, Any]:
    run = group.runs[0]
    return {**resolved_settings(run), **run.overrides, REFINED: run.refine}


def _cited(
    parts: Columns, columns: Sequence[Column], lines: Sequence[Cited]
) -> tuple[list[Row], list[str]]:
    """Rows under the headings that have the papers' task, and their note."""
    firsts, headings = {name: own[0] for name, own in parts.items()}, {}
    for name, group in firsts.items():
        splits = {g.runs[0].data.fingerprint for g in firsts.values() if g.dataset == group.dataset}
        # Among several splits of a data set, cited figures are those of the standard one.
        is_usual = len(splits) == 1 or group.runs[0].data.fingerprint in FINGERPRINTS.values()
        if is_usual and is_standard(group):
            headings[group.dataset] = name
    metrics = {column.metric for column in columns}
    fitting = [c for c in lines if c.dataset in headings and any(map(c.value, metrics))]
    plugins = {group.runs[0].method for own in parts.values() for group in own}
    used = each_method_once([line for line in fitting if not line.variant], plugins)
    rows = []
    for row in cited_rows(used, columns, headings):
        assert isinstance(row.key, Cited)
        labels = row.key.entry.name + CITED_MARK, row.labels[1]
        rows.append(replace(row, labels=labels, section=f"{row.section}, {origin(row.key)}"))
    limits = [f"{PAPERS_FEATURES} {note}" for note in comparability(used)]
    return rows, [" ".join([CITED_NOTE, sources(used), *limits])] if rows else []


def inputs(group: Group) -> str:
    task = group.protocol
    text = f"features {task.features}, class vectors {task.semantics}"
    return "; ".join(filter(None, ["synthetic data" if task.synthetic else text, group.content]))


def _seeds(group: Group, columns: Sequence[Column]) -> str:
    return run_count(group.values(column.metric, column.select) for column in columns).text


def _setting_notes(rows: Rows, columns: Sequence[Column], seeds: str) -> Iterator[str]:
    """All that the caption and the rows' labels leave unsaid."""
    stated = usual([group.traits for row in rows.values() for group in row.values()])
    stated.pop(SUBMITTED, None)  # which every such row's label says
    if stated:
        yield f"Unless stated, {describe(stated)}."
    said = []
    for entry, row in rows.items():
        changes = []
        for name, group in row.items():
            traits = group.traits | {"seeds": _seeds(group, columns)}
            own = beyond(traits, stated | {"seeds": seeds})
            changes.append((name, describe({k: v for k, v in own.items() if k not in group.label})))
        texts = [by_place(changes)]
        resolved = varying([resolved_settings(group.runs[0]) for group in row.values()])
        if others := resolved.difference(*(group.traits for group in row.values())):
            texts.append(f"the preset sets {listed(sorted(others))} for each column")
        said.append((joined_labels(entry_labels(entry)), "; ".join(filter(None, texts))))
    yield from shared_notes(said)
