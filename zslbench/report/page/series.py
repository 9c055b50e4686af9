"""The figures that the page's script shows, rounded and thinned to keep the page small."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any, TypeVar

from zslbench.records import Record, Scores
from zslbench.registry import Registry
from zslbench.report.compare.groups import Group, as_text, mean, resolved_settings
from zslbench.report.compare.sentence import data_name, mean_text, reservations, row_name
from zslbench.report.page.command import repeat_command, what_to_add
from zslbench.report.page.comparisons import Texts, best_first, comparisons
from zslbench.report.tables.build import digits

Item = TypeVar("Item")

PLOTTED = ("t1", "acc", "h", "pb")
MOST_EPOCHS = 60
MOST_CLASSES = 100


def dataset_data(
    groups: Sequence[Group], tested: Sequence[str], rule: str, installed: Registry, texts: Texts
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Of one data set on one board, and of each of its groups."""
    lists = [run.classes for group in groups for run in group.runs]
    names = {k: v for own in lists for k, v in zip(own.labels, own.names, strict=True)}
    positions = {label: at for at, label in enumerate(names)}
    accuracies = [group.by_class("zsl", seen=False) for group in groups]
    means = {label: mean(found.get(label) for found in accuracies) for label in names}
    scored = {label: value for label, value in means.items() if value is not None}
    plotted = thin(sorted(scored, key=lambda label: -scored[label]), MOST_CLASSES)
    by_entry = {
        group.entry: {
            **_group(group, rule, installed),
            "byClass": [_rounded(found.get(label), 1) for label in plotted],
            "runs": [_run(run, positions) for run in group.runs],
            "tested": {},
        }
        for group, found in zip(groups, accuracies, strict=True)
    }
    pairs = {}
    for metric in tested:
        order = best_first(groups, metric)
        pairs[metric] = comparisons(order, metric, texts)
        for at, group in enumerate(order):
            by_entry[group.entry]["tested"][metric] = {"at": at, "mean": mean_text([group], metric)}
    dataset = {
        "name": groups[0].dataset,
        "inWords": data_name(groups[0]),
        "names": list(names.values()),
        "scored": len(scored),
        "plotted": [positions[label] for label in plotted],
        "pairs": pairs,
    }
    return dataset, list(by_entry.values())


def thin(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` evenly spaced items, the first and the last among them."""
    if len(items) <= most:
        return list(items)
    return [items[step * (len(items) - 1) // (most - 1)] for step in range(most)]


def _group(group: Group, rule: str, installed: Registry) -> dict[str, Any]:
    first = group.runs[0]
    return {
        "inWords": row_name(group),
        "reservations": reservations([group]),
        "seconds": group.seconds and _brief(group.seconds),
        "scores": {key: _rounded(group.mean(key, rule), 2) for key in PLOTTED},
        "curves": _curves(group.runs),
        "settings": [(key, as_text(value)) for key, value in resolved_settings(first).items()],
        "hashes": _known(
            ("Code", not first.external and first.source_hash),
            ("Features and labels", first.data.features_hash),
            ("Class vectors", first.data.semantics_hash),
            ("Split", first.data.fingerprint),
        ),
        "toAdd": what_to_add(first, installed),
    }


def _run(run: Record, positions: dict[str, int]) -> dict[str, Any]:
    training = [
        ("Seconds", f"{run.seconds:.1f}"),
        ("Hardware", run.hardware),
        ("Versions", ", ".join(map(" ".join, run.versions.items()))),
    ]
    curves = _curves([run])
    return {
        "id": run.id,
        "seed": run.seed,
        "last": _scores(run.last),
        "oracle": None if run.external else _scores(run.oracle),
        "curves": curves,
        "losses": _losses(run) if len(curves["t1"]) < 2 else None,
        "prior": _prior(run, positions),
        "command": None if run.external else repeat_command(run),
        "hashes": _known(("Run", run.id), ("Predictions", run.predictions_hash)),
        "facts": _known(
            ("Finished", f"{run.finished:%Y-%m-%d %H:%M %Z}"),
            *([] if run.external else training),
            ("Calibration offset", run.offset is not None and f"{run.offset:.4g}"),
            ("Generated over real variance", run.spread is not None and f"{run.spread:.2f}"),
        ),
    }


def _scores(scores: Scores) -> dict[str, str]:
    return {key: f"{value:.{digits(key)}f}" for key, value in scores if value is not None}


def _curves(runs: Sequence[Record]) -> dict[str, list[tuple[int, float]]]:
    """The mean at each epoch that every run measured."""
    curves = {}
    for metric in PLOTTED:
        by_epoch = defaultdict(list)
        for run in runs:
            for epoch in run.history:
                value = epoch.pb if metric == "pb" else getattr(epoch.scores, metric, None)
                if value is not None:
                    by_epoch[epoch.epoch].append(value)
        complete = [epoch for epoch in sorted(by_epoch) if len(by_epoch[epoch]) == len(runs)]
        curves[metric] = [(e, round(fmean(by_epoch[e]), 2)) for e in thin(complete, MOST_EPOCHS)]
    return curves


def _losses(run: Record) -> list[tuple[str, list[tuple[int, float]]]]:
    """Those that were reported often enough to make a curve."""
    curves = defaultdict(list)
    for epoch in thin(run.history, MOST_EPOCHS):
        for name, value in epoch.losses.items():
            curves[name].append((epoch.epoch, _brief(value)))
    return [(name, points) for name, points in curves.items() if len(points) > 1]


def _prior(run: Record, positions: dict[str, int]) -> list[tuple[float, float, int]]:
    """The true and the used share in percent, and the class's position."""
    if run.draws > 1:  # means over several pools would hide how far each estimate was off
        return []
    lists = zip(run.classes.true_prior, run.classes.prior, run.classes.labels, strict=True)
    points = [
        (round(100 * true, 3), round(100 * used, 3), positions[label])
        for true, used, label in lists
        if true is not None and used is not None
    ]
    return thin(sorted(points), MOST_CLASSES)


def _known(*pairs: tuple[str, Any]) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in pairs if value]


def _rounded(value: float | None, decimals: int) -> float | None:
    return None if value is None else round(value, decimals)


def _brief(value: float) -> float:
    return float(f"{value:.4g}")
