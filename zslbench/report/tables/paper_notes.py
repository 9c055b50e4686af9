"""What the paper layout says below its table: all in which the rows and columns differ."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import multimode
from typing import Any

from zslbench.report.compare.caveats import caveat_notes
from zslbench.report.compare.columns import ColumnGroup
from zslbench.report.compare.groups import (
    Entry,
    Group,
    bucket,
    common,
    describe,
    listed,
    resolved_settings,
    varying,
)
from zslbench.report.tables import leaderboard as usual
from zslbench.report.tables.leaderboard import Measure
from zslbench.report.tables.table import Cell, run_count

EPOCH = {
    "last": "at the final epoch",
    "oracle": "at the best epoch by test accuracy (oracle)",
    "both": "at the final epoch, or at the best epoch by test accuracy (oracle)",
}


@dataclass(frozen=True)
class PaperNotes:
    columns: Sequence[ColumnGroup]
    rows: Mapping[Entry, Mapping[str, Group]]
    """Each row's groups, by their columns' headings."""
    measures: Sequence[Measure]

    def caption(self, select: str) -> str:
        seeds = self.usual_seeds.text
        spread = "one seed" if seeds == "1" else f"mean ± standard deviation over {seeds} seeds"
        return f"Percent, {EPOCH[select]}; {spread}."

    def lines(self) -> Iterator[str]:
        metrics = [measure.metric for measure in self.measures]
        yield from (usual.LEGENDS[metric] for metric in metrics)
        yield from self._inputs()
        if self._usual:
            yield f"Unless stated, {describe(self._usual)}."
        yield from self._settings()
        for column in self.columns:
            yield from usual.task_notes(column.board, metrics)
        yield from caveat_notes(self._groups, marked=True)
        if self.columns[0].board.protocol.names_only:
            yield from self.columns[0].board.warnings()

    @cached_property
    def _groups(self) -> list[Group]:
        return [group for row in self.rows.values() for group in row.values()]

    @cached_property
    def _usual(self) -> dict[str, Any]:
        """The commonest preset, and the changes that every row has."""
        traits = [group.traits for group in self._groups if group.traits]
        shared = common(traits)
        presets = [own["preset"] for own in traits if "preset" in own]
        if presets:
            shared["preset"] = min(multimode(presets))
        return shared

    def _seeds(self, group: Group) -> Cell:
        return run_count(group.values(m.metric, m.select) for m in self.measures)

    @cached_property
    def usual_seeds(self) -> Cell:
        counts = [seeds for seeds in map(self._seeds, self._groups) if seeds.value]
        return max(multimode(counts), key=lambda seeds: seeds.value or 0, default=Cell("1"))

    def _inputs(self) -> Iterator[str]:
        datasets: dict[str, list[str]] = {}
        for _, board, dataset in self.columns:
            protocol = board.protocol
            inputs = f"features {protocol.features}, class vectors {protocol.semantics}"
            parts = ["synthetic data" if protocol.synthetic else inputs, board.content]
            datasets.setdefault("; ".join(filter(None, parts)), []).append(dataset)
        yield from (f"{listed(dict.fromkeys(names))}: {text}." for text, names in datasets.items())

    def _settings(self) -> Iterator[str]:
        """What each row's label leaves unsaid. Rows of one method that agree are named once."""
        said = {entry: self._unsaid(row) for entry, row in self.rows.items()}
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
        changes = []
        for heading, group in row.items():
            own, seeds = usual.beyond(group.traits, self._usual), self._seeds(group)
            if seeds.value and seeds != self.usual_seeds:
                own["seeds"] = seeds.text
            changes.append((heading, describe(own)))
        parts = [usual.by_place(changes)]
        chosen = varying([resolved_settings(group.runs[0]) for group in row.values()])
        preset = sorted(chosen - {key for group in row.values() for key in group.traits})
        if preset and len({group.dataset for group in row.values()}) > 1:
            parts.append(f"the preset sets {listed(preset)} for each data set")
        elif preset:
            parts.append(f"the columns differ in {listed(preset)}")
        return "; ".join(filter(None, parts))
