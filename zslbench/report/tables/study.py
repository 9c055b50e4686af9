"""A study's records as a table and as plain rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from zslbench.api.study import SKEW, Arm, Study, flag_name
from zslbench.records import Record
from zslbench.registry import summary
from zslbench.report.compare.caveats import caveat_notes
from zslbench.report.compare.groups import (
    Board,
    Group,
    as_text,
    boards,
    common,
    known,
    listed,
    mean,
    resolved_settings,
)
from zslbench.report.compare.protocol import Protocol, run_flags
from zslbench.report.tables.leaderboard import (
    LEGENDS,
    ORACLE_MARK,
    SELECTION,
    SPREAD,
    entry_labels,
    shown_metrics,
)
from zslbench.report.tables.rows import measured_row
from zslbench.report.tables.table import Cell, Column, Row, Table, figure, run_count

HEADINGS = {"ape": "APE", "attribute_error": "Attribute error"}
DIGITS = {"pb": 2, "ape": 3, "attribute_error": 4}


class Result(NamedTuple):
    """An arm and its finished runs, which differ only in their seeds."""

    arm: Arm
    group: Group

    @property
    def prior(self) -> str:
        return entry_labels(self.group.entry)[1]

    @property
    def value(self) -> Any:
        """Where the arm lies in its sweep."""
        run, along = self.group.runs[0], self.arm.along
        if self.arm.point or not along:
            return self.arm.point
        flags = {**run_flags(run), SKEW: run.skew, "seeds": self.arm.settings.get(along)}
        return run.skew if along == SKEW else setting_value(run, along, flags.get(flag_name(along)))

    @property
    def point(self) -> str:
        if not self.arm.along:
            return ""
        return f"{self.value:g}" if isinstance(self.value, float) else as_text(self.value)

    @property
    def place(self) -> str:
        """The point with what it lies along, unless it has a name of its own."""
        return self.arm.point or (f"{self.arm.along}={self.point}" if self.arm.along else "")


@dataclass(frozen=True)
class Findings:
    """One study on one data set."""

    study: type[Study]
    results: Sequence[Result]
    select: str

    @classmethod
    def of(
        cls, study: type[Study], arms: Sequence[tuple[Arm, Sequence[Record]]], select: str
    ) -> "Findings":
        """An arm with no finished run is left out."""
        results = [Result(arm, boards(runs)[0].groups[0]) for arm, runs in arms if runs]
        return cls(study, results, select)

    @property
    def subject(self) -> str:
        """The data set, and how it was split."""
        return self._shared.title()

    @property
    def caption(self) -> str:
        return f"{self._shared.caption()} {SELECTION[self.select]}"

    @property
    def notes(self) -> list[str]:
        notes = []
        if any(result.group.entry.oracle_prior for result in self.results):
            notes.append(f"{ORACLE_MARK} An oracle prior, taken from test labels.")
        notes += [LEGENDS[metric] for metric in ("acc", "ausuc") if metric in self.metrics]
        refined = [result for result in self.results if result.group.runs[0].refine]
        if refined:
            names = (" ".join(filter(None, [r.arm.label, r.place])) for r in refined)
            every = len(refined) == sum(r.group.entry.transductive for r in self.results)
            notes.append(f"Refined: {'every transductive arm' if every else ', '.join(names)}.")
        ignoring = dict.fromkeys(r.arm.label for r in self.results if r.group.entry.ignores_shots)
        if ignoring:
            notes.append(f"The shots are not used by {listed(ignoring)}.")
        shared = self._shared.protocol.departures()
        points = {r.arm.point: Protocol.of(r.group.runs[0]) for r in self.results if r.arm.point}
        for point, protocol in points.items():
            task = [part for part in protocol.departures() if part not in shared]
            if task:
                notes.append(f"{point}: {', '.join(task)}.")
        notes += [warning for board in self._boards for warning in board.warnings()]
        notes += caveat_notes([result.group for result in self.results])
        return list(dict.fromkeys(notes))

    @property
    def metrics(self) -> list[str]:
        return shown_metrics(self.study.metrics, self._shared.protocol) or ["t1", "acc"]

    @property
    def measures(self) -> list[str]:
        extra = self.study.plot.replace("-", "_")
        return [*self.metrics, extra] if extra in HEADINGS else self.metrics

    def values(self, result: Result, measure: str) -> list[float]:
        """One figure for each seed that has it."""
        runs = result.group.runs
        if measure == "ape":
            return known(mean(run.diagnostics["ape"]) for run in runs)
        if measure == "attribute_error":
            return known(run.history[-1].attribute_error for run in runs)
        return result.group.values(measure, self.select)

    def run_count(self, results: Iterable[Result]) -> Cell:
        return run_count(self.values(r, measure) for r in results for measure in self.measures)

    def table(self) -> Table:
        """A row for each arm; but curves over one setting are rows, with its values across."""
        curves = {(result.arm.label, result.prior) for result in self.results}
        [along, *others] = {result.arm.along for result in self.results}
        across = bool(along) and not others and len(curves) > 1
        rows: dict[tuple[str, ...], dict[str, Result]] = {}
        for result in self.results:
            labels = (result.arm.label, result.prior, "" if across else result.place)
            rows.setdefault(labels, {})[result.place if across else ""] = result
        groups = list(dict.fromkeys(group for row in rows.values() for group in row))
        shown = [0]
        if any(result.group.entry.transductive for result in self.results):
            shown.append(1)
        if any(setting for _, _, setting in rows):
            shown.append(2)
        columns = [Column(heading(name), group) for group in groups for name in self.measures]
        return Table(
            title=f"{summary(self.study).rstrip('.') or self.study.name}: {self.subject}",
            labels=[("Arm", "Prior", "Setting")[at] for at in shown],
            columns=[*columns, Column("n")],
            rows=[
                Row([labels[at] for at in shown], self._cells(row, groups))
                for labels, row in rows.items()
            ],
            caption=self.caption,
            notes=[SPREAD, *self.notes],
        )

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                "study": self.study.name,
                "arm": result.arm.label,
                "along": result.arm.along,
                "value": as_text(result.value) if isinstance(result.value, dict) else result.value,
                **measured_row(result.group, self.select, published=False),
                **{m: mean(self.values(result, m)) for m in self.measures if m in HEADINGS},
            }
            for result in self.results
        ]

    def _cells(self, row: dict[str, Result], groups: list[str]) -> list[Cell]:
        cells = [
            figure(self.values(row[group], name) if group in row else [], DIGITS.get(name, 1))
            for group in groups
            for name in self.measures
        ]
        return [*cells, self.run_count(row.values())]

    @cached_property
    def _boards(self) -> list[Board]:
        runs = {run.id: run for result in self.results for run in result.group.runs}
        return boards(runs.values())

    @cached_property
    def _shared(self) -> Board:
        """What holds for every arm."""
        protocol = common([board.protocol._asdict() for board in self._boards])
        if any(result.arm.along == SKEW for result in self.results):
            protocol.pop(SKEW, None)
        settings = common([dict(board.shared) for board in self._boards])
        return replace(self._boards[0], protocol=Protocol(**protocol), shared=settings)


def setting_value(run: Record, key: str, default: Any = None) -> Any:
    """Of the method or the prior, by any name that `--set` takes."""
    values = {**run.prior_settings, **resolved_settings(run)}
    return values.get(key.removeprefix(f"{run.method}."), default)


def heading(measure: str) -> str:
    return HEADINGS.get(measure, measure.upper())
