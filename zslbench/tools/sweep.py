"""`run`'s plots of the scores against each swept setting, and each list of pools."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from zslbench.api import Arm, Study
from zslbench.records import Record
from zslbench.report.compare.groups import boards
from zslbench.runner import Grid, Outcome, Run
from zslbench.runner.planning.grid import setting_keys


def plot_sweeps(grids: Sequence[Grid], outcomes: Sequence[Outcome], out: Path) -> Iterator[Path]:
    """Yields each plot's PNG. Matplotlib is imported only if there is one."""
    for key in dict.fromkeys(key for grid in grids for key in grid.sweep):
        yield from _plot_setting(key, outcomes, out / "sweeps")
    flags = dict.fromkeys(flag for grid in grids for flag in _flags_with_lists(grid))
    if flags:
        from zslbench.report.plots.pools import save_pool_plots

        found = boards(outcome.record for outcome in outcomes if outcome.record)
        yield from (paths[0] for paths in save_pool_plots(found, "last", out / "sweeps", flags))


def _flags_with_lists(grid: Grid) -> list[str]:
    lists = {"pool_rows": grid.pool_sizes, "skew": grid.skew, "shots": grid.shots}
    return [flag for flag, values in lists.items() if len(values) > 1]


def _plot_setting(key: str, outcomes: Sequence[Outcome], folder: Path) -> Iterator[Path]:
    """One for each task, drawn as a study's sweep is."""
    from zslbench.report.plots.studies import save_study_plots
    from zslbench.report.tables.study import Findings

    class Sweep(Study):
        __doc__ = f"Accuracy against {key}."
        name = key
        metrics = ("t1", "h")

    found = [Findings.of(Sweep, arms, "last") for arms in _arms(key, outcomes)]
    return save_study_plots(found, folder)


def _arms(key: str, outcomes: Sequence[Outcome]) -> Iterator[list[tuple[Arm, list[Record]]]]:
    """For each task, the runs that have the setting, with their seeds together."""
    tasks: dict[Any, dict[Any, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for outcome in outcomes:
        run = outcome.run
        if outcome.record and _value(run, key) is not None:
            alike = (_label(run, key), run.prior_name, run.grid.preset, repr(_value(run, key)))
            tasks[id(run.data), run.data_label][alike].append(outcome)
    for task in tasks.values():
        arms: list[tuple[Arm, list[Record]]] = []
        for (label, prior, *_), same in task.items():
            run = same[0].run
            arm = Arm(label, run.method.name, prior, {key: _value(run, key)}, along=key)
            arms.append((arm, [outcome.record for outcome in same if outcome.record]))
        if all(isinstance(arm.settings[key], int | float) for arm, _ in arms):
            arms.sort(key=lambda pair: pair[0].settings[key])
        yield arms


def _value(run: Run, key: str) -> Any:
    for plugin, settings in ((run.method, run.settings), (run.prior, run.prior_settings)):
        names = setting_keys(plugin) if plugin else {}
        if key in names:
            return getattr(settings, names[key])
    return None


def _label(run: Run, key: str) -> str:
    """The method, and whatever else was changed."""
    swept = key.rpartition(".")[2]
    others = [f"{k}={v}" for k, v in run.grid.set.items() if k.rpartition(".")[2] != swept]
    method = f"{run.method.name}, refined" if run.grid.refine else run.method.name
    return ", ".join([method, *others])
