"""`run`'s plots: its diagnostics, and its scores against each swept setting or list of pools."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from zslbench.api import Arm, Study
from zslbench.records import Record
from zslbench.report.compare.groups import Group, boards, bucket, varying
from zslbench.report.plots.diagnostics import save_pictures
from zslbench.report.plots.scores import pool_plots
from zslbench.report.plots.studies import save_study_plots
from zslbench.report.plots.style import save_plots
from zslbench.report.tables.study import Findings, Result, setting_value
from zslbench.runner import Grid


def save_run_plots(grids: Sequence[Grid], records: Sequence[Record], out: Path) -> Iterator[Path]:
    """Yields each plot's PNG."""
    for record in records:
        yield from save_pictures(record, out / record.id)
    keys = dict.fromkeys(key for grid in grids for key in grid.sweep)
    flags = dict.fromkeys(flag for grid in grids for flag in grid.varied_pools())
    groups = [group for board in boards(records) for group in board.groups]
    tasks = bucket(groups, lambda group: group.task).values()
    sweeps = [_sweep(key, own) for key in keys for own in tasks]
    yield from save_study_plots([sweep for sweep in sweeps if sweep.results], out / "sweeps")
    yield from (png for png, *_ in save_plots(pool_plots(groups, "last", flags), out / "sweeps"))


def _sweep(key: str, groups: Sequence[Group]) -> Findings:
    """The rows that have the setting, as the arms of a study."""

    class Sweep(Study):
        __doc__ = f"Accuracy against {key}."
        name = key
        metrics = ("t1", "h")

    groups = [group for group in groups if setting_value(group.runs[0], key) is not None]
    changed = varying([group.traits for group in groups])
    results = []
    for group in groups:
        entry, swept = group.entry, key.rpartition(".")[2]
        others = group.variant([name for name in changed if name.rpartition(".")[2] != swept])
        label = entry._replace(variant=others).name
        results.append(Result(Arm(label, entry.method, entry.prior, along=key), group))
    if all(isinstance(result.value, int | float) for result in results):
        results.sort(key=lambda result: result.value)
    return Findings(Sweep, results, "last")
