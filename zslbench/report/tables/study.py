"""A study's records as a table and as plain rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

from zslbench.api.study import SKEW, Arm, Study, flag_name
from zslbench.records import Record
from zslbench.registry import summary
from zslbench.report.compare.groups import (
    Board,
    Group,
    as_text,
    boards,
    common,
    resolved_settings,
    usual,
)
from zslbench.report.compare.protocol import Protocol, run_flags
from zslbench.report.tables.build import COUNT, build, measured_row, metric_columns
from zslbench.report.tables.notes import (
    SELECTION,
    SPREAD,
    entry_labels,
    joined_labels,
    shared_notes,
    task_notes,
)
from zslbench.report.tables.rows import Plain, group_row
from zslbench.report.tables.table import Table

DIAGNOSTICS = ("ape", "attribute_error")


class Result(NamedTuple):
    """An arm and its finished runs, which differ only in their seeds."""

    arm: Arm
    group: Group

    @property
    def prior(self) -> str:
        return entry_labels(self.group.entry)[1]

    @property
    def curve(self) -> str:
        """What the points of one sweep are called together."""
        return joined_labels([self.arm.label, self.prior])

    @property
    def name(self) -> str:
        return f"{self.curve}, {self.place}" if self.place else self.curve

    @property
    def value(self) -> Any:
        """Where the arm lies in its sweep."""
        run, along = self.group.runs[0], self.arm.along
        if self.arm.point or not along:
            return self.arm.point
        flags = {**run_flags(run), "seeds": self.arm.settings.get(along)}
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
        results = [Result(arm, board.groups[0]) for arm, runs in arms for board in boards(runs)]
        return cls(study, results, select)

    @property
    def subject(self) -> str:
        """The data set, and how it was split."""
        return self._shared.title()

    @property
    def caption(self) -> str:
        return f"{self._shared.caption()} {SELECTION[self.select]}"

    @property
    def metrics(self) -> list[str]:
        return self._shared.protocol.metrics(self.study.metrics) or ["t1", "acc"]

    def table(self) -> Table:
        """A row for each arm; but curves over one setting are rows, with its values across."""
        curves = {(result.arm.label, result.prior) for result in self.results}
        [along, *others] = {result.arm.along for result in self.results}
        across = bool(along) and not others and len(curves) > 1
        arms: dict[tuple[str, ...], dict[str, Group]] = {}
        for result in self.results:
            key = (result.arm.label, result.prior, "" if across else result.place)
            arms.setdefault(key, {})[result.place if across else ""] = result.group
        places = dict.fromkeys(place for arm in arms.values() for place in arm)
        columns = metric_columns(places, [*self.metrics, *self._diagnostics, COUNT], self.select)
        shown = [True, any(r.group.entry.transductive for r in self.results)]
        shown.append(any(setting for *_, setting in arms))
        rows = []
        for (label, _, setting), groups in arms.items():
            entry = max(group.entry for group in groups.values())
            row = measured_row(entry._replace(method=label, variant=""), groups, columns)
            labels = list(compress([*row.labels, setting], shown))
            rows.append(replace(row, labels=labels, section=""))
        title = f"{summary(self.study).rstrip('.') or self.study.name}: {self.subject}"
        labels = list(compress(["Arm", "Prior", "Setting"], shown))
        caption = f"{self.caption} {SPREAD}"
        return build(Table(title, labels, columns, rows, caption, self._notes()))

    def rows(self) -> list[Plain]:
        return [
            {
                "study": self.study.name,
                "arm": result.arm.label,
                "along": result.arm.along,
                "value": as_text(result.value) if isinstance(result.value, dict) else result.value,
                **group_row(result.group, self.select),
                **{name: result.group.mean(name) for name in self._diagnostics},
            }
            for result in self.results
        ]

    @property
    def _diagnostics(self) -> list[str]:
        return [name for name in DIAGNOSTICS if name == self.study.plot.replace("-", "_")]

    def _notes(self) -> list[str]:
        """First how each arm's task differs from the one in the title."""
        task, points = self._shared.protocol, []
        for arm, group in self.results:
            own = [part for part in group.protocol.departures() if part not in task.departures()]
            points += [(arm.point, ", ".join(own))] if arm.point else []
        notes = task_notes(self._shared.groups, self.metrics)
        return [*shared_notes(points), *notes, *task.warnings()]

    @cached_property
    def _shared(self) -> Board:
        """What holds for every arm."""
        groups = [result.group for result in self.results]
        protocol = Protocol(**common([group.protocol._asdict() for group in groups]))
        return Board(protocol, usual([group.traits for group in groups]), groups)


def setting_value(run: Record, key: str, default: Any = None) -> Any:
    """Of the method or the prior, by any name that `--set` takes."""
    values = {**run.prior_settings, **resolved_settings(run)}
    return values.get(key.removeprefix(f"{run.method}."), default)
