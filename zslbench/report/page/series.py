"""The figures that the page's script shows, rounded and thinned to keep the page small."""

from base64 import b64encode
from collections.abc import Sequence
from statistics import fmean
from typing import Any, TypeVar

from zslbench.records import Record, Scores
from zslbench.report.compare.groups import Group, as_text, by_epoch, means, resolved_settings
from zslbench.report.page.command import repeat_command
from zslbench.report.tables.build import digits
from zslbench.report.tables.differences import data_name, reservations, row_name

Item = TypeVar("Item")

PLOTTED = ("t1", "acc", "h", "pb")
MOST_EPOCHS = 60
MOST_CLASSES = 100


def dataset_data(groups: Sequence[Group]) -> dict[str, Any]:
    """Its classes' names, and the labels of those to plot, the easiest first."""
    lists = [run.classes for group in groups for run in group.runs]
    names = {k: v for own in lists for k, v in zip(own.labels, own.names, strict=True)}
    scored = means(group.by_class["zsl"].items() for group in groups)
    return {
        "inWords": data_name(groups[0]),
        "names": names,
        "scored": len(scored),
        "plotted": thin(sorted(scored, key=lambda label: -scored[label]), MOST_CLASSES),
    }


def group_data(group: Group, plotted: list[str], rule: str) -> dict[str, Any]:
    first, accuracy = group.runs[0], group.by_class["zsl"]
    failed = [run for run in group.left_out if run.failure]
    return {
        "inWords": row_name(group),
        "reservations": reservations([group]),
        "seconds": _brief(group.seconds),
        "scores": {key: _brief(group.mean(key, rule)) for key in PLOTTED},
        "byClass": [_brief(accuracy.get(label), 3) for label in plotted],
        "curves": _curves(group.runs),
        "settings": {key: as_text(value) for key, value in resolved_settings(first).items()},
        "runs": [_run(run) for run in [*group.runs, *failed]],
    }


def thin(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` evenly spaced items, the first and the last among them."""
    if len(items) <= most:
        return list(items)
    return [items[step * (len(items) - 1) // (most - 1)] for step in range(most)]


def _run(run: Record) -> dict[str, Any]:
    shares = zip(run.classes.true_prior, run.classes.prior, run.classes.labels, strict=True)
    prior = [(t, u, label) for t, u, label in shares if t is not None and u is not None]
    prior = [(round(100 * t, 3), round(100 * u, 3), label) for t, u, label in sorted(prior)]
    losses = {name: None for epoch in run.history for name in epoch.losses}
    return {
        "id": run.id,
        "seed": run.seed,
        "failure": run.failure,
        "last": _scores(run.last),
        "oracle": None if run.external else _scores(run.oracle),
        "curves": _curves([run]),
        "losses": {name: _loss_curve(run, name) for name in losses},
        # Means over several pools would hide how far each estimate was off.
        "prior": thin(prior, MOST_CLASSES) if run.draws == 1 else [],
        "command": None if run.external else repeat_command(run),
        **(_diagnostics(run) if run.diagnostics else {}),
        "facts": {
            "Run": run.id,
            "Finished": f"{run.finished:%Y-%m-%d %H:%M %Z}",
            "Seconds": not run.external and f"{run.seconds:.1f}",
            "Hardware": not run.external and run.hardware,
            "Versions": not run.external and ", ".join(map(" ".join, run.versions.items())),
            "Calibration offset": _brief(run.offset),
            "Generated over real variance": _brief(run.spread, 2),
        },
    }


def _diagnostics(run: Record) -> dict[str, Any]:
    from zslbench.report.plots.diagnostics import commonest_confusions, pictures  # slow to import

    images = {name: b64encode(png).decode() for name, png in pictures(run).items()}
    return {"pictures": images, "confusions": commonest_confusions(run)}


def _scores(scores: Scores) -> dict[str, str]:
    return {key: f"{value:.{digits(key)}f}" for key, value in scores if value is not None}


def _curves(runs: Sequence[Record]) -> dict[str, list[Any]]:
    """Each figure's mean over the runs."""
    found = {name: thin(list(by_epoch(runs, name).items()), MOST_EPOCHS) for name in PLOTTED}
    return {name: [(at, _brief(fmean(values))) for at, values in found[name]] for name in found}


def _loss_curve(run: Record, name: str) -> list[Any]:
    epochs = thin([epoch for epoch in run.history if name in epoch.losses], MOST_EPOCHS)
    return [(epoch.epoch, _brief(epoch.losses[name])) for epoch in epochs]


def _brief(value: float | None, digits: int = 4) -> float | None:
    return None if value is None else float(f"{value:.{digits}g}")
