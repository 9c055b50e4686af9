"""What the page's plots show of one data set, rounded and thinned to keep the page small."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any, TypeVar

from zslbench.report.compare.groups import Group, mean
from zslbench.report.tables.leaderboard import entry_labels

Item = TypeVar("Item")

PLOTTED = ("t1", "acc", "h", "pb")
MOST_EPOCHS = 60
MOST_CLASSES = 100


def plot_data(groups: Sequence[Group], select: str) -> dict[str, Any]:
    accuracy = [group.by_class("zsl", seen=False) for group in groups]
    names = {
        label: name
        for group in groups
        for run in group.runs
        for label, name in zip(run.classes.labels, run.classes.names, strict=True)
    }
    scored = [label for label in names if any(label in found for found in accuracy)]
    scored.sort(key=lambda label: mean(found.get(label) for found in accuracy) or 0, reverse=True)
    shown = thin(scored, MOST_CLASSES)
    return {
        "classes": [names[label] for label in shown],
        "classCount": len(scored),
        "series": [
            {
                "name": " · ".join(entry_labels(group.entry)),
                "oracle": group.entry.oracle_prior,
                "seconds": float(f"{group.seconds:.3g}"),
                "scores": {key: _rounded(group.mean(key, select)) for key in PLOTTED},
                "curves": {key: _curve(group, key) for key in PLOTTED},
                "prior": _prior(group),
                "accuracy": [_rounded(found.get(label), 1) for label in shown],
            }
            for group, found in zip(groups, accuracy, strict=True)
        ],
    }


def thin(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` evenly spaced items, the first and the last among them."""
    if len(items) <= most:
        return list(items)
    return [items[step * (len(items) - 1) // (most - 1)] for step in range(most)]


def _curve(group: Group, metric: str) -> list[tuple[int, float]]:
    """The mean at each epoch that every seed measured."""
    by_epoch = defaultdict(list)
    for run in group.runs:
        for epoch in run.history:
            value = epoch.pb if metric == "pb" else getattr(epoch.scores, metric, None)
            if value is not None:
                by_epoch[epoch.epoch].append(value)
    complete = [epoch for epoch in sorted(by_epoch) if len(by_epoch[epoch]) == len(group.runs)]
    return [(epoch, round(fmean(by_epoch[epoch]), 2)) for epoch in thin(complete, MOST_EPOCHS)]


def _prior(group: Group) -> list[tuple[float, float]]:
    """True and used shares in percent. Under skew each seed has its own, so one seed is shown."""
    classes = group.runs[0].classes
    pairs = [
        (round(100 * true, 3), round(100 * used, 3))
        for true, used in zip(classes.true_prior, classes.prior, strict=True)
        if true is not None and used is not None
    ]
    # Means over several pools would hide how far each estimate was off.
    is_moot = group.entry.oracle_prior or group.runs[0].draws > 1
    return [] if is_moot else thin(sorted(pairs), MOST_CLASSES)


def _rounded(value: float | None, digits: int = 2) -> float | None:
    return None if value is None else round(value, digits)
