"""`--layout paper`: one table for each task, with its data sets side by side.

A row is a method and prior, whatever its features and tuned settings on each data set. Figures are
still ranked only within a data set, where they come from one board.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import multimode
from typing import Any, NamedTuple

from zslbench.records import NO_PRIOR
from zslbench.report.compare.groups import (
    PAPER_FEATURES,
    Board,
    Entry,
    Group,
    bucket,
    common,
    describe,
    resolved_settings,
    variant_of,
)
from zslbench.report.compare.names import Names
from zslbench.report.compare.published import Cited
from zslbench.report.tables import cited as citing
from zslbench.report.tables import leaderboard as usual
from zslbench.report.tables.rows import rounded
from zslbench.report.tables.table import Cell, Column, Row, Table, figure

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


class Measure(NamedTuple):
    """One column of each data set."""

    metric: str
    select: str
    heading: str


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
        cells = [cell for row in rows for cell in row.cells]
        title = (title or f"Accuracy on {listed(self._datasets)}").rstrip(".")
        return Table(
            title=", ".join([title, *self.boards[0].protocol.departures()]),
            caption=self._caption(),
            labels=usual.LABELS[: 1 + has_prior],
            columns=[Column(m.heading, data) for data in self._datasets for m in self._measures],
            rows=[replace(row, labels=row.labels[: 1 + has_prior]) for row in rows],
            notes=list(dict.fromkeys(self._notes())),
            bold="the best" * any(cell.bold for cell in cells),
            second="the second best" * any(cell.second for cell in cells),
        )

    def rows(self, title: str | None = None) -> list[dict[str, Any]]:
        """The table itself, with a key such as `CUB_t1` for each column."""
        table, rows = self.table(title), []
        keys = [f"{c.group}_{c.name.lower().replace(' ', '_')}" for c in table.columns]
        for row, facts in self._lines:
            figures: dict[str, Any] = {}
            for key, cell in zip(keys, row.cells, strict=True):
                figures |= {key: rounded(cell.value), f"{key}_std": rounded(cell.spread)}
            note = " ".join([table.caption, *table.notes])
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
        measures = []
        for metric in self.columns or [m for m in shown if m in (*METRICS, "acc")]:
            measures.append(Measure(metric, usual.main_rule(self.select), metric.upper()))
            if self.select == "both" and metric in ("t1", "h"):
                measures.append(Measure(metric, "oracle", f"{metric.upper()} oracle"))
        return measures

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
        order = sorted(entries, key=lambda e: (e[:2], self._place(e.method), e.prior, _natural(e)))
        return {entry: entries[entry] for entry in order}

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
        digits, sign = (2, 1) if measure.metric == "pb" else (1, -1)
        cells = {
            entry: figure(row[dataset].values(measure.metric, measure.select), digits)
            for entry, row in self._entries.items()
            if dataset in row
        }
        ranked = [
            (sign * round(cell.value, digits), entry)
            for entry, cell in cells.items()
            if cell.value is not None and not entry.oracle_prior
        ]
        places = list(bucket(ranked, lambda pair: pair[0]).values())[:2] * (len(ranked) > 1)
        for place, equals in enumerate(places):
            for _, entry in equals:
                cells[entry] = replace(cells[entry], bold=place == 0, second=place == 1)
        return cells

    def _cited_lines(self) -> Iterator[Line]:
        def kind(line: Cited) -> tuple[Any, ...]:
            inputs = [line.features, line.semantics]
            unusual = ", ".join(part for part in inputs if part not in ("", PAPER_FEATURES, "att"))
            return line.source, line.oracle_prior, line.setting, line.method, line.prior, unusual

        for key, lines in bucket(self.cited, kind).items():
            source, oracle, setting, method, prior, inputs = key
            printed = {
                (line.dataset, m.heading): citing.printed(line, m.metric)
                for line in lines
                for m in self._measures
                if line.value(m.metric) is not None
                and (m.select == "oracle" or self.select != "both" or m.metric not in ("t1", "h"))
            }
            if not printed:
                continue
            cells = [
                printed.get((data, m.heading), Cell())
                for data in self._datasets
                for m in self._measures
            ]
            name = f"{method} ({inputs})" if inputs else method
            labels = (name + CITED_MARK, (prior or "unstated") + usual.ORACLE_MARK * oracle)
            known = usual.section(oracle, setting == "transductive") if setting else "Other setting"
            facts = {"method": method, "prior": prior, "variant": inputs, "setting": setting}
            facts |= {"oracle_prior": oracle, "external": False, "cited": True}
            yield Line(Row(labels, cells, f"{known}, cited from the {source} paper"), facts)

    @cached_property
    def _usual(self) -> dict[str, Any]:
        """The commonest preset and number of seeds, and the changes that every row has."""
        traits = [g.traits for row in self._entries.values() for g in row.values() if g.traits]
        presets = [own["preset"] for own in traits if "preset" in own]
        return {
            **(common(traits) if traits else {}),
            **({"preset": min(multimode(presets))} if presets else {}),
            "seeds": max(multimode(len(group.runs) for group in self._groups)),
        }

    def _caption(self) -> str:
        seeds = self._usual["seeds"]
        spread = f"mean ± standard deviation over {seeds} seeds" if seeds > 1 else "one seed"
        return f"Percent, {EPOCH[self.select]}; {spread}."

    def _notes(self) -> Iterator[str]:
        entries, protocol = self._entries, self.boards[0].protocol
        facts = [line.facts for line in self._lines]
        yield from [usual.ORACLE_NOTE] * any(own["oracle_prior"] for own in facts)
        yield from [usual.EXTERNAL_NOTE] * any(entry.external for entry in entries)
        if any(own["cited"] for own in facts):
            yield f"{CITED_NOTE} {citing.sources(self.cited)} {citing.ONLY_ORACLE}"
            doubted = any(cell.mark for line in self._lines for cell in line.row.cells)
            yield from [f"{citing.DOUBT_MARK} Printed so, but probably wrong."] * doubted
        yield from (LEGENDS[measure.metric] for measure in self._measures)
        yield from self._inputs()
        if settings := describe({k: v for k, v in self._usual.items() if k != "seeds"}):
            yield f"Unless stated, {settings}."
        yield from self._settings()
        for board in self.boards:
            yield from usual.task_notes(board, [measure.metric for measure in self._measures])
            yield from board.collapses()
        yield from self.boards[0].warnings()[:1] * protocol.names_only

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
                named.setdefault(said[entry], []).append(name + usual.EXTERNAL_MARK * external)
        yield from (f"{listed(names)}: {text}." for text, names in named.items() if text)

    def _unsaid(self, row: Mapping[str, Group]) -> str:
        groups = [row[dataset] for dataset in self._datasets if dataset in row]

        def changes(group: Group) -> str:
            own = {**group.traits, "seeds": len(group.runs)}
            return describe(dict(item for item in own.items() if item not in self._usual.items()))

        parts = [
            text + f" on {listed(g.dataset for g in same)}" * (len(same) < len(groups))
            for text, same in bucket(groups, changes).items()
            if text
        ]
        chosen = _varying([resolved_settings(group.runs[0]) for group in groups])
        if tuned := sorted(chosen - {key for group in groups for key in group.traits}):
            parts.append(f"the preset sets {listed(tuned)} for each data set")
        return "; ".join(parts)


def packed(boards: Sequence[Board]) -> list[list[Board]]:
    """Boards that may share a table. A data set with other features or splits starts another."""
    tables: list[list[Board]] = []
    tasks = bucket(
        boards, lambda b: b.protocol._replace(synthetic=False, features="", semantics="")
    )
    for task in tasks.values():
        own: list[tuple[set[str], list[Board]]] = []
        for board in task:
            datasets = set(board.datasets)
            if not (room := [table for table in own if table[0].isdisjoint(datasets)]):
                own += (room := [(set(), [])])
            room[0][0].update(datasets)
            room[0][1].append(board)
        tables += [members for _, members in own]
    return tables


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def _varying(mappings: list[Mapping[str, Any]]) -> set[str]:
    return {key for mapping in mappings for key in mapping} - common(mappings).keys()


def _natural(entry: Entry) -> list[Any]:
    """So that rounds=2 comes before rounds=10."""
    parts = re.split(r"(\d+(?:\.\d+)?(?:e-?\d+)?)", entry.variant)
    return [float(part) if at % 2 else part for at, part in enumerate(parts)]
