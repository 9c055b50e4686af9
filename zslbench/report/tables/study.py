"""A study's records as a table and as plain rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from zslbench.api.study import SKEW, Arm, Study
from zslbench.records import Record
from zslbench.registry import summary
from zslbench.report.compare.groups import Board, Group, as_text, boards, mean, resolved_settings
from zslbench.report.tables.leaderboard import ORACLE_MARK, SELECTION, SPREAD
from zslbench.report.tables.rows import measured_row
from zslbench.report.tables.table import Cell, Column, Row, Table, figure

HEADINGS = {"ape": "APE", "attribute_error": "Attribute error"}
DIGITS = {"pb": 2, "ape": 3, "attribute_error": 4}


class Result(NamedTuple):
    """An arm and its finished runs, which differ only in their seeds."""

    arm: Arm
    group: Group

    @property
    def prior(self) -> str:
        entry = self.group.entry
        return entry.prior + ORACLE_MARK * entry.oracle_prior

    @property
    def value(self) -> Any:
        """Where the arm lies in its sweep."""
        run = self.group.runs[0]
        values = {**run.prior_settings, **resolved_settings(run), SKEW: run.skew}
        along = (self.arm.along or "").removeprefix(f"{run.method}.")
        return values[along] if along else None

    @property
    def point(self) -> str:
        if not self.arm.along:
            return ""
        return f"{self.value:g}" if isinstance(self.value, float) else as_text(self.value)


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
        [board, *other_skews] = self._boards()
        if other_skews or any(result.arm.along == SKEW for result in self.results):
            board = replace(board, protocol=board.protocol._replace(skew=1))
        return board.title()

    @property
    def caption(self) -> str:
        return f"{self._boards()[0].caption()} {SELECTION[self.select]}"

    @property
    def notes(self) -> list[str]:
        oracle = any(result.group.entry.oracle_prior for result in self.results)
        notes = [f"{ORACLE_MARK} An oracle prior, taken from test labels."] * oracle
        return notes + self._boards()[0].warnings()

    @property
    def measures(self) -> list[str]:
        extra = self.study.plot.replace("-", "_")
        return [*self.study.metrics, *[extra] * (extra in HEADINGS)]

    def values(self, result: Result, measure: str) -> list[float]:
        """One figure for each seed that has it."""
        runs = result.group.runs
        if measure == "ape":
            found = [mean(run.diagnostics["ape"]) for run in runs]
        elif measure == "attribute_error":
            found = [run.history[-1].attribute_error for run in runs]
        else:
            return result.group.values(measure, self.select)
        return [value for value in found if value is not None]

    def table(self) -> Table:
        """A row for each arm; but curves over one setting are rows, with its values across."""
        curves = {(result.arm.label, result.prior) for result in self.results}
        [along, *others] = {result.arm.along for result in self.results}
        across = bool(along) and not others and len(curves) > 1
        rows: dict[tuple[str, ...], dict[str, Result]] = {}
        for result in self.results:
            point = f"{result.arm.along}={result.point}" if result.arm.along else ""
            labels = (result.arm.label, result.prior, "" if across else point)
            rows.setdefault(labels, {})[point if across else ""] = result
        groups = list(dict.fromkeys(group for row in rows.values() for group in row))
        has_prior = any(result.group.entry.transductive for result in self.results)
        shown = [0, *[1] * has_prior, *[2] * any(labels[2] for labels in rows)]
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
        counts = sorted({len(result.group.runs) for result in row.values()})
        return [*cells, Cell(", ".join(map(str, counts)))]

    def _boards(self) -> list[Board]:
        runs = {run.id: run for result in self.results for run in result.group.runs}
        return boards(runs.values())


def heading(measure: str) -> str:
    return HEADINGS.get(measure, measure.upper())
