"""Two other ways to label a paper's rows: a block for each prior, and a tick for each part."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from zslbench.errors import InputError
from zslbench.records import NO_PRIOR
from zslbench.report.compare.caveats import FAILED_MARK
from zslbench.report.compare.groups import Entry, Group, bucket, describe, resolved_settings
from zslbench.report.compare.names import Names, settings_in
from zslbench.report.tables.build import groups_in
from zslbench.report.tables.notes import entry_labels
from zslbench.report.tables.table import Row, Table

TICK, CROSS = "✓", "×"
REFINED = "refined"


def by_prior(table: Table, names: Names, place: Callable[[str], float]) -> Table:
    """The prior, which is the last label, becomes a heading."""
    originals = {new: old for old, new in names.items()}

    def order(row: Row) -> tuple[Any, ...]:
        assert row.key is not None
        prior = originals.get(row.key.prior, row.key.prior)
        return prior != NO_PRIOR, row.key.oracle_prior, place(prior), row.labels[-1]

    rows = []
    for (has_prior, *_, prior), block in bucket(table.rows, order).items():
        section = f"Prior: {prior}" if has_prior else "No prior"
        for row in block:
            # Within its block, an oracle prior is no advantage.
            cells = [
                replace(c, competes=bool(c.samples) and FAILED_MARK not in c.mark)
                for c in row.cells
            ]
            rows.append(replace(row, labels=row.labels[:-1], cells=cells, section=section))
    return replace(table, labels=table.labels[:-1], rows=rows)


def switches_in(groups: Sequence[Group]) -> list[str]:
    """The changed settings that are false or 0 in some of the groups, and not in others."""
    settings = [_settings(group) for group in groups]
    changed = sorted({key for group in groups for key in group.runs[0].overrides})
    return [
        key
        for key in [*changed, REFINED]
        if {bool(own[key]) for own in settings if isinstance(own.get(key), int | float)} == {0, 1}
    ]


def with_ticks(table: Table, parts: Sequence[str], names: Names) -> Table:
    """A label for each part. Rows with fewer parts come first."""
    if not parts:
        raise InputError(
            f"{table.title}: no row switches a part off. --layout ablation needs runs with and "
            "without one, as `run --set NAME=false` or `--set NAME=0` makes."
        )
    rows = []
    for row in table.rows:
        assert isinstance(row.key, Entry)
        own = _settings(groups_in([row])[0])
        # A weight's size stays in the label, since a tick cannot tell two of them apart.
        said = {describe({key: own[key]}) for key in parts if own.get(key) in (True, False)}
        said = {names[setting] for setting in (*said, REFINED)}
        variant = ", ".join(part for part in settings_in(row.key.variant) if part not in said)
        method, prior = entry_labels(row.key._replace(variant=variant))
        ticks = [TICK if own.get(key) else CROSS for key in parts]
        rows.append(replace(row, labels=[method, *ticks, prior], section=""))
    rows.sort(key=lambda row: (row.key and row.key.oracle_prior, row.labels.count(TICK)))
    method, prior = table.labels
    return replace(table, labels=[method, *(names[key] for key in parts), prior], rows=rows)


def _settings(group: Group) -> dict[str, Any]:
    run = group.runs[0]
    return {**resolved_settings(run), **run.overrides, REFINED: run.refine}
