"""`--layout paper`: one table for each task, with its data sets side by side.

A row is a method and prior, whatever its features and tuned settings on each data set. Figures are
still ranked only within a data set, where they come from one board.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from statistics import multimode
from typing import Any, NamedTuple

from zslbench.records import NO_PRIOR
from zslbench.report.compare.caveats import caveat_notes
from zslbench.report.compare.groups import (
    PAPER_FEATURES,
    Board,
    Entry,
    Group,
    bucket,
    common,
    describe,
    natural,
    resolved_settings,
    variant_of,
)
from zslbench.report.compare.names import Names
from zslbench.report.compare.published import Cited
from zslbench.report.tables import cited as citing
from zslbench.report.tables import leaderboard as usual
from zslbench.report.tables.leaderboard import Measure
from zslbench.report.tables.rows import rounded
from zslbench.report.tables.table import Cell, Column, Row, Table, figure, run_count

METRICS = ("t1", "u", "s", "h")
CITED_MARK = "§"
CITED_NOTE = (
    f"{CITED_MARK} Cited, not measured here, and not ranked. Unless a row names others, the "
    "features are ResNet-101 or unstated."
)
LEGENDS = {
    "t1": "T1: per-class accuracy among the unseen classes.",
    "u": "U: per-class accuracy on unseen classes, among all classes.",
    "s": "S: per-class accuracy on seen classes, among all classes.",
    "h": "H: the harmonic mean of U and S.",
    "pb": "PB: prior bias; lower is better.",
    **usual.LEGENDS,
}
EPOCH = {
    "last": "at the final epoch",
    "oracle": "at the best epoch by test accuracy (oracle)",
    "both": "at the final epoch, or at the best epoch by test accuracy (oracle)",
}


class Line(NamedTuple):
    """A row, and what its marks stand for as plain values."""

    row: Row
    facts: Mapping[str, Any]


@dataclass(frozen=True)
class Paper:
    """Boards with one task and no data set in common."""

    boards: Sequence[Board]
    cited: Sequence[Cited]
    select: str
    columns: Sequence[str]
    names: Names
    order: Sequence[str]
    """Methods and data sets that come first, in this order."""

    def table(self, title: str | None = None) -> Table:
        rows = [line.row for line in self._lines]
        has_prior = any(line.facts["prior"] != self.names[NO_PRIOR] for line in self._lines)
        labels = usual.LABELS if has_prior else usual.LABELS[:1]
        cells = [cell for row in rows for cell in row.cells]
        title = (title or f"Accuracy on {listed(self._datasets)}").rstrip(".")
        return Table(
            title=", ".join([title, *self.boards[0].protocol.departures()]),
            caption=self._caption(),
            labels=labels,
            columns=[Column(m.heading, data) for data in self._datasets for m in self._measures],
            rows=[replace(row, labels=row.labels[: len(labels)]) for row in rows],
            notes=list(dict.fromkeys(self._notes())),
            bold="the best" if any(cell.bold for cell in cells) else "",
            second="the second best" if any(cell.second for cell in cells) else "",
        )

    def rows(self, title: str | None = None) -> list[dict[str, Any]]:
        """The table itself, with a key such as `CUB_t1` for each column."""
        table, rows = self.table(title), []
        note = " ".join([table.caption, *table.notes])
        keys = [f"{c.group}_{c.name.lower().replace(' ', '_')}" for c in table.columns]
        for row, facts in self._lines:
            figures: dict[str, Any] = {}
            for key, cell in zip(keys, row.cells, strict=True):
                figures |= {key: rounded(cell.value), f"{key}_std": rounded(cell.spread)}
            rows.append({**facts, **figures, "table": table.title, "note": note})
        return rows

    @cached_property
    def _groups(self) -> list[Group]:
        return [group for board in self.boards for group in board.groups]

    @cached_property
    def _datasets(self) -> list[str]:
        return sorted({group.dataset for group in self._groups}, key=self._place)

    def _place(self, name: str) -> tuple[int, str]:
        return self.order.index(name) if name in self.order else len(self.order), name.casefold()

    @cached_property
    def _measures(self) -> list[Measure]:
        shown = usual.shown_metrics(METRICS, self.boards[0].protocol)
        metrics = self.columns or [metric for metric in shown if metric != "ausuc"]
        return usual.measures(metrics, self.select)

    @cached_property
    def _entries(self) -> dict[Entry, dict[str, Group]]:
        """Each row's groups by data set. Only a setting that varies on one data set makes rows."""
        entries: dict[Entry, dict[str, Group]] = {}
        for alike in bucket(self._groups, lambda g: g.entry._replace(variant="")).values():
            rivals = bucket(alike, lambda group: (group.dataset, group.runs[0].refine)).values()
            telling = {key for same in rivals for key in _varying([g.traits for g in same])}
            for group in alike:
                own = {key: value for key, value in group.traits.items() if key in telling}
                variant = self.names.variant(variant_of(group.runs[0], own))
                left = {key: value for key, value in group.traits.items() if key not in telling}
                row = entries.setdefault(group.entry._replace(variant=variant), {})
                row[group.dataset] = replace(group, traits=left)

        def place(entry: Entry) -> tuple[Any, ...]:
            section = entry.oracle_prior, entry.transductive
            return section, self._place(entry.method), entry.prior, natural(entry.variant)

        return {entry: entries[entry] for entry in sorted(entries, key=place)}

    @cached_property
    def _lines(self) -> list[Line]:
        columns = [self._column(data, m) for data in self._datasets for m in self._measures]
        lines = []
        for entry in self._entries:
            cells = [column.get(entry, Cell()) for column in columns]
            heading = usual.section(entry.oracle_prior, entry.transductive)
            facts = {
                "method": entry.method,
                "prior": entry.prior,
                "variant": entry.variant,
                "setting": "transductive" if entry.transductive else "inductive",
                "oracle_prior": entry.oracle_prior,
                "external": entry.external,
                "cited": False,
            }
            lines.append(Line(Row(usual.entry_labels(entry), cells, heading), facts))
        return lines + list(self._cited_lines())

    def _column(self, dataset: str, measure: Measure) -> dict[Entry, Cell]:
        """Ranked by the figures as they are printed, so that equal ones are marked alike."""
        digits = usual.digits(measure.metric)
        groups = [
            replace(row[dataset], entry=entry)
            for entry, row in self._entries.items()
            if dataset in row
        ]
        cells = {g.entry: figure(g.values(measure.metric, measure.select), digits) for g in groups}
        places = usual.ranked(groups, measure, digits)
        if sum(map(len, places)) > 1:
            for place, equals in enumerate(places[:2]):
                for entry in (group.entry for group in equals):
                    cells[entry] = replace(cells[entry], bold=place == 0, second=place == 1)
        return cells

    def _cited_lines(self) -> Iterator[Line]:
        def kind(line: Cited) -> tuple[Any, ...]:
            inputs = [line.features, line.semantics]
            unusual = ", ".join(part for part in inputs if part not in ("", PAPER_FEATURES, "att"))
            return line.source, line.oracle_prior, line.setting, line.method, line.prior, unusual

        # The papers' figures are oracle ones, so they go in a metric's last column.
        homes = {measure.metric: measure for measure in self._measures}.values()
        for (source, oracle, setting, method, prior, inputs), lines in bucket(
            self.cited, kind
        ).items():
            printed = {
                (line.dataset, measure): citing.printed(line, measure.metric)
                for line in lines
                for measure in homes
                if line.value(measure.metric) is not None
            }
            if not printed:
                continue
            cells = [
                printed.get(column, Cell()) for column in product(self._datasets, self._measures)
            ]
            name = f"{method} ({inputs})" if inputs else method
            labels = (name + CITED_MARK, citing.cited_prior(lines[0]))
            heading = f"{citing.cited_section(lines[0])}, cited from the {source} paper"
            facts = {"method": method, "prior": prior, "variant": inputs, "setting": setting}
            facts |= {"oracle_prior": oracle, "external": False, "cited": True}
            yield Line(Row(labels, cells, heading), facts)

    @cached_property
    def _usual(self) -> dict[str, Any]:
        """The commonest preset, and the changes that every row has."""
        traits = [g.traits for row in self._entries.values() for g in row.values() if g.traits]
        shared = common(traits) if traits else {}
        presets = [own["preset"] for own in traits if "preset" in own]
        if presets:
            shared["preset"] = min(multimode(presets))
        return shared

    def _seeds(self, group: Group) -> Cell:
        return run_count(group.values(m.metric, m.select) for m in self._measures)

    @cached_property
    def _usual_seeds(self) -> Cell:
        counts = [seeds for seeds in map(self._seeds, self._groups) if seeds.value]
        return max(multimode(counts), key=lambda seeds: seeds.value or 0, default=Cell("1"))

    def _caption(self) -> str:
        seeds = self._usual_seeds.text
        spread = "one seed" if seeds == "1" else f"mean ± standard deviation over {seeds} seeds"
        return f"Percent, {EPOCH[self.select]}; {spread}."

    def _notes(self) -> Iterator[str]:
        if any(line.facts["oracle_prior"] for line in self._lines):
            yield usual.ORACLE_NOTE
        yield from usual.label_notes(self._entries)
        if any(line.facts["cited"] for line in self._lines):
            yield f"{CITED_NOTE} {citing.sources(self.cited)} {citing.ONLY_ORACLE}"
        if any(cell.mark for line in self._lines for cell in line.row.cells):
            yield f"{citing.DOUBT_MARK} Printed so, but probably wrong."
        yield from (LEGENDS[measure.metric] for measure in self._measures)
        yield from self._inputs()
        if self._usual:
            yield f"Unless stated, {describe(self._usual)}."
        yield from self._settings()
        for board in self.boards:
            yield from usual.task_notes(board, [measure.metric for measure in self._measures])
            yield from caveat_notes(board.groups)
        if self.boards[0].protocol.names_only:
            yield from self.boards[0].warnings()

    def _inputs(self) -> Iterator[str]:
        for board in self.boards:
            protocol, datasets = board.protocol, listed(sorted(board.datasets, key=self._place))
            inputs = f"features {protocol.features}, class vectors {protocol.semantics}"
            parts = ["synthetic data" if protocol.synthetic else inputs, board.content]
            yield f"{datasets}: {'; '.join(filter(None, parts))}."

    def _settings(self) -> Iterator[str]:
        """What each row's label leaves unsaid. Rows of one method that agree are named once."""
        said = {entry: self._unsaid(row) for entry, row in self._entries.items()}
        named: dict[str, list[str]] = {}
        for (method, external), own in bucket(said, lambda e: (e.method, e.external)).items():
            alike = len({said[entry] for entry in own}) == 1
            for entry in own[:1] if alike else own:
                name = method if alike else f"{entry.name} + {entry.prior}"
                if external:
                    name += usual.EXTERNAL_MARK
                named.setdefault(said[entry], []).append(name)
        yield from (f"{listed(names)}: {text}." for text, names in named.items() if text)

    def _unsaid(self, row: Mapping[str, Group]) -> str:
        groups = [row[dataset] for dataset in self._datasets if dataset in row]

        def changes(group: Group) -> str:
            own = dict(item for item in group.traits.items() if item not in self._usual.items())
            seeds = self._seeds(group)
            if seeds.value and seeds != self._usual_seeds:
                own["seeds"] = seeds.text
            return describe(own)

        parts = [
            text if len(same) == len(groups) else f"{text} on {listed(g.dataset for g in same)}"
            for text, same in bucket(groups, changes).items()
            if text
        ]
        chosen = _varying([resolved_settings(group.runs[0]) for group in groups])
        tuned = sorted(chosen - {key for group in groups for key in group.traits})
        if tuned:
            parts.append(f"the preset sets {listed(tuned)} for each data set")
        return "; ".join(parts)


def packed(boards: Sequence[Board]) -> list[list[Board]]:
    """Boards that may share a table. A data set with other features or splits starts another."""
    tables: list[list[Board]] = []
    tasks = bucket(
        boards, lambda b: b.protocol._replace(synthetic=False, features="", semantics="")
    )
    for task in tasks.values():
        own: list[list[Board]] = []
        for board in task:
            for members in own:
                if not any(set(board.datasets) & set(member.datasets) for member in members):
                    members.append(board)
                    break
            else:
                own.append([board])
        tables += own
    return tables


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def _varying(mappings: list[Mapping[str, Any]]) -> set[str]:
    return {key for mapping in mappings for key in mapping} - common(mappings).keys()
