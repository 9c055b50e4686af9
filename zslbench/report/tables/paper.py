"""`--layout paper`: one table for each task, with data sets, pool shapes or shots side by side.

A row is a method and prior, whatever its features and tuned settings in each column group.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from statistics import fmean
from typing import Any, NamedTuple

from zslbench.errors import InputError
from zslbench.records import NO_PRIOR
from zslbench.report.compare.caveats import tuned_parts
from zslbench.report.compare.columns import ColumnGroup, SideBySide
from zslbench.report.compare.groups import (
    PAPER_FEATURES,
    Entry,
    Group,
    bucket,
    listed,
    natural,
    varying,
)
from zslbench.report.compare.names import Names
from zslbench.report.compare.published import Cited
from zslbench.report.tables import cited as citing
from zslbench.report.tables import leaderboard as usual
from zslbench.report.tables.leaderboard import Measure
from zslbench.report.tables.paper_notes import PaperNotes
from zslbench.report.tables.rows import rounded
from zslbench.report.tables.table import Cell, Column, Row, Table

METRICS = ("t1", "u", "s", "h")
AVERAGE = "Average"
TITLE_ENDINGS = {"dataset": "", "shape": " by the pool's shape", "shots": " by shots"}
AVERAGE_NOTE = f"{AVERAGE}: the mean of a row's figures in the other columns, if it has them all."
CITED_MARK = "§"
CITED_NOTE = (
    f"{CITED_MARK} Cited, not measured here, and not ranked. Unless a row names others, the "
    "features are ResNet-101 or unstated."
)


class Line(NamedTuple):
    """A row, and what its marks stand for as plain values."""

    row: Row
    facts: Mapping[str, Any]
    groups: Sequence[Group] = ()


@dataclass(frozen=True)
class Paper:
    content: SideBySide
    cited: Sequence[Cited]
    select: str
    metrics: Sequence[str]
    """Those asked for, if any."""
    names: Names
    order: Sequence[str]
    """Methods and data sets that come first, in this order."""
    average: bool = False

    def table(self, title: str | None = None) -> Table:
        rows = [line.row for line in self._lines]
        has_prior = any(line.facts["prior"] != self.names[NO_PRIOR] for line in self._lines)
        labels = usual.LABELS if has_prior else usual.LABELS[:1]
        cells = [cell for row in rows for cell in row.cells]
        notes = PaperNotes(self._columns, self._entries, self._measures)
        return Table(
            title=", ".join([(title or self._title).rstrip("."), *self.content.task.departures()]),
            caption=notes.caption(self.select),
            labels=labels,
            columns=[Column(m.heading, name) for name in self._headings for m in self._measures],
            rows=[replace(row, labels=row.labels[: len(labels)]) for row in rows],
            notes=list(dict.fromkeys([*self._mark_notes(), *notes.lines()])),
            bold="the best" if any(cell.bold for cell in cells) else "",
            second="the second best" if any(cell.second for cell in cells) else "",
        )

    def rows(self, title: str | None = None) -> list[dict[str, Any]]:
        """The table itself, with a key such as `CUB_t1` for each column."""
        table, rows = self.table(title), []
        note = " ".join([table.caption, *table.notes])
        keys = [f"{c.group}_{c.name.lower().replace(' ', '_')}" for c in table.columns]
        for row, facts, groups in self._lines:
            figures: dict[str, Any] = {}
            for key, cell in zip(keys, row.cells, strict=True):
                figures |= {key: rounded(cell.value), f"{key}_std": rounded(cell.spread)}
            tuned = dict.fromkeys(group.dataset for group in groups if tuned_parts(group))
            marks = {
                "uses_shots": any(group.runs[0].uses_shots for group in groups),
                "tuned_on": "; ".join(tuned),
            }
            rows.append({**facts, **figures, "table": table.title, "note": note, **marks})
        return rows

    @property
    def _title(self) -> str:
        datasets = listed(dict.fromkeys(column.dataset for column in self._columns))
        return f"Accuracy on {datasets}{TITLE_ENDINGS[self.content.across]}"

    @cached_property
    def _columns(self) -> list[ColumnGroup]:
        columns = self.content.columns
        if self.content.across == "dataset":
            return sorted(columns, key=lambda column: self._place(column.dataset))
        return [column._replace(heading=self.names[column.heading]) for column in columns]

    @cached_property
    def _headings(self) -> list[str]:
        headings = [column.heading for column in self._columns]
        if self.average:
            headings.append(AVERAGE)
        for heading in headings:
            if headings.count(heading) > 1:
                raise InputError(f"Two columns would be called {heading!r}. Use --rename.")
        return headings

    def _place(self, name: str) -> tuple[int, str]:
        return self.order.index(name) if name in self.order else len(self.order), name.casefold()

    @cached_property
    def _measures(self) -> list[Measure]:
        shown = [usual.shown_metrics(METRICS, column.board.protocol) for column in self._columns]
        metrics = self.metrics or [metric for metric in max(shown, key=len) if metric != "ausuc"]
        return usual.measures(metrics, self.select)

    @cached_property
    def _entries(self) -> dict[Entry, dict[str, Group]]:
        rows = rows_across(self._columns, self.names)

        def place(entry: Entry) -> tuple[Any, ...]:
            method = next(iter(rows[entry].values())).runs[0].method  # which --method takes
            section = entry.oracle_prior, entry.transductive
            name = self._place(self.names[method])[0], entry.method.casefold()
            return section, name, entry.prior, natural(entry.variant)

        return {entry: rows[entry] for entry in sorted(rows, key=place)}

    @cached_property
    def _lines(self) -> list[Line]:
        rows = []
        for groups in self._entries.values():
            cells = {
                (heading, measure): usual.measured_cell(group, measure)
                for heading, group in groups.items()
                for measure in self._measures
            }
            rows.append(self._in_order(cells))
        rivals = [row for row, e in zip(rows, self._entries, strict=True) if not e.oracle_prior]
        for at, (_, measure) in enumerate(product(self._headings, self._measures)):
            mark_ranks(rivals, at, measure.metric)
        lines = []
        for (entry, groups), row in zip(self._entries.items(), rows, strict=True):
            section = usual.section(entry.oracle_prior, entry.transductive)
            facts = {
                "method": entry.method,
                "prior": entry.prior,
                "variant": entry.variant,
                "setting": "transductive" if entry.transductive else "inductive",
                "oracle_prior": entry.oracle_prior,
                "external": entry.external,
                "cited": False,
            }
            labels = usual.entry_labels(entry)
            lines.append(Line(Row(labels, row, section), facts, list(groups.values())))
        return lines + list(self._cited_lines())

    def _in_order(self, cells: Mapping[tuple[str, Measure], Cell]) -> list[Cell]:
        """A row's cells from those that it has, with its averages if they are wanted."""
        groups = [
            [cells.get((column.heading, measure), Cell()) for measure in self._measures]
            for column in self._columns
        ]
        if self.average:
            by_measure = zip(*groups, strict=True)
            groups.append(list(map(average_cell, by_measure, self._measures)))
        return [cell for group in groups for cell in group]

    def _cited_lines(self) -> Iterator[Line]:
        """In the column groups that have the papers' task."""

        def kind(line: Cited) -> tuple[Any, ...]:
            inputs = [line.features, line.semantics]
            unusual = ", ".join(part for part in inputs if part not in ("", PAPER_FEATURES, "att"))
            return line.source, line.oracle_prior, line.setting, line.method, line.prior, unusual

        headings = {c.dataset: c.heading for c in self._columns if is_standard(c)}
        # The papers' figures are oracle ones, so they go in a metric's last column.
        homes = {measure.metric: measure for measure in self._measures}.values()
        by_kind = bucket(self.cited, kind)
        for (source, oracle, setting, method, prior, inputs), lines in by_kind.items():
            printed = {
                (headings[line.dataset], measure): citing.printed(line, measure.metric)
                for line in lines
                for measure in homes
                if line.value(measure.metric) is not None
            }
            if not printed:
                continue
            name = f"{method} ({inputs})" if inputs else method
            labels = (name + CITED_MARK, citing.cited_prior(lines[0]))
            section = f"{citing.cited_section(lines[0])}, cited from the {source} paper"
            facts = {"method": method, "prior": prior, "variant": inputs, "setting": setting}
            facts |= {"oracle_prior": oracle, "external": False, "cited": True}
            yield Line(Row(labels, self._in_order(printed), section), facts)

    def _mark_notes(self) -> Iterator[str]:
        if any(line.facts["oracle_prior"] for line in self._lines):
            yield usual.ORACLE_NOTE
        yield from usual.label_notes(self._entries)
        if any(line.facts["cited"] for line in self._lines):
            yield f"{CITED_NOTE} {citing.sources(self.cited)} {citing.ONLY_ORACLE}"
        if any(citing.DOUBT_MARK in cell.mark for line in self._lines for cell in line.row.cells):
            yield f"{citing.DOUBT_MARK} Printed so, but probably wrong."
        if self.average:
            yield AVERAGE_NOTE


def is_standard(column: ColumnGroup) -> bool:
    return not column.board.protocol.departures()


def rows_across(columns: Sequence[ColumnGroup], names: Names) -> dict[Entry, dict[str, Group]]:
    """Each row's groups by heading. Only a setting that varies under one heading makes rows.

    The groups keep those of their traits that the row's label leaves unsaid.
    """
    placed = [(column.heading, group) for column in columns for group in column.groups]
    by_method = bucket(placed, lambda pair: pair[1].entry._replace(variant="", ignores_shots=False))
    rows: dict[Entry, dict[str, Group]] = {}
    for method, alike in by_method.items():
        rivals = bucket(alike, lambda pair: (pair[0], pair[1].is_labelled_refined)).values()
        telling = {key for same in rivals for key in varying([group.traits for _, group in same])}
        by_variant = defaultdict(list)
        for heading, group in alike:
            by_variant[group.variant(telling)].append((heading, group))
        for variant, row in by_variant.items():
            ignores_shots = any(group.entry.ignores_shots for _, group in row)
            entry = method._replace(variant=names.variant(variant), ignores_shots=ignores_shots)
            for heading, group in row:
                left = {key: value for key, value in group.traits.items() if key not in telling}
                rows.setdefault(entry, {})[heading] = replace(group, entry=entry, traits=left)
    return rows


def average_cell(cells: Sequence[Cell], measure: Measure) -> Cell:
    """It carries the marks of all that it averages."""
    values = [cell.value for cell in cells if cell.value is not None]
    if len(values) < len(cells):
        return Cell()
    mean, marks = fmean(values), "".join(dict.fromkeys(cell.mark for cell in cells))
    return Cell(f"{mean:.{usual.digits(measure.metric)}f}", mean, mark=marks)


def mark_ranks(rows: Sequence[list[Cell]], at: int, metric: str) -> None:
    """By the figures as they are printed, so that equal ones are marked alike."""
    having = [row for row in rows if row[at].value is not None]
    if len(having) < 2:
        return
    places = usual.best_first(having, lambda row: row[at].value, metric, usual.digits(metric))
    for place, equals in enumerate(places[:2]):
        for row in equals:
            row[at] = replace(row[at], bold=place == 0, second=place == 1)
