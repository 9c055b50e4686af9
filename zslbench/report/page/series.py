"""The figures that the page's script works from, rounded and thinned to keep the page small."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any, TypeVar

from zslbench.records import Record, Scores
from zslbench.registry import Registry
from zslbench.report.compare.groups import Group, as_text, mean, resolved_settings
from zslbench.report.compare.sentence import data_name, row_name
from zslbench.report.page.command import repeat_command, what_to_add

Item = TypeVar("Item")

PLOTTED = ("t1", "acc", "h", "pb")
TESTED = ("t1", "acc", "h")
MOST_EPOCHS = 60
MOST_CLASSES = 100
TESTED_DIGITS = 7


class ClassLists:
    """One data set on one board, and its classes. Every per-class list follows their order."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self._titles = {"name": groups[0].dataset, "inWords": data_name(groups[0])}
        lists = [run.classes for group in groups for run in group.runs]
        self.names = {k: v for c in lists for k, v in zip(c.labels, c.names, strict=True)}
        self.seen = {k: v for c in lists for k, v in zip(c.labels, c.seen, strict=True)}
        self.positions = {label: at for at, label in enumerate(self.names)}
        accuracy = [group.by_class("zsl", seen=False) for group in groups]
        means = {label: mean(found.get(label) for found in accuracy) for label in self.names}
        scored = {label: value for label, value in means.items() if value is not None}
        self.easiest_first = sorted(scored, key=lambda label: -scored[label])

    def as_data(self) -> dict[str, Any]:
        return {
            **self._titles,
            "names": list(self.names.values()),
            "seen": list(map(int, self.seen.values())),
            "scored": len(self.easiest_first),
            "plotted": [self.positions[k] for k in thin(self.easiest_first, MOST_CLASSES)],
        }

    def means(self, group: Group, field: str) -> list[float | None]:
        found = group.by_class(field)
        return [_rounded(found.get(label), TESTED_DIGITS) for label in self.names]


def group_data(group: Group, classes: ClassLists, rule: str, installed: Registry) -> dict[str, Any]:
    first = group.runs[0]
    return {
        "inWords": row_name(group),
        "seconds": group.seconds and float(f"{group.seconds:.3g}"),
        "scores": {key: _rounded(group.mean(key, rule)) for key in PLOTTED},
        "curves": _curves(group.runs),
        "classes": {field: classes.means(group, field) for field in ("zsl", "gzsl", "test_rows")},
        "draws": {metric: _by_draw(group, metric) for metric in TESTED},
        "settings": [(key, as_text(value)) for key, value in resolved_settings(first).items()],
        "hashes": _known(
            ("Code", not first.external and first.source_hash),
            ("Features and labels", first.data.features_hash),
            ("Class vectors", first.data.semantics_hash),
            ("Split", first.data.fingerprint),
        ),
        "toAdd": what_to_add(first, installed),
        "runs": [_run(run, classes) for run in group.runs],
    }


def thin(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` evenly spaced items, the first and the last among them."""
    if len(items) <= most:
        return list(items)
    return [items[step * (len(items) - 1) // (most - 1)] for step in range(most)]


def _run(run: Record, classes: ClassLists) -> dict[str, Any]:
    training = [
        ("Seconds", f"{run.seconds:.1f}"),
        ("Hardware", run.hardware),
        ("Versions", ", ".join(map(" ".join, run.versions.items()))),
    ]
    return {
        "id": run.id,
        "seed": run.seed,
        "last": _scores(run.last),
        "oracle": None if run.external else _scores(run.oracle),
        "curves": _curves([run]),
        "prior": _prior(run, classes),
        "command": None if run.external else repeat_command(run),
        "hashes": _known(("Run", run.id), ("Predictions", run.predictions_hash)),
        "facts": _known(
            ("Finished", f"{run.finished:%Y-%m-%d %H:%M %Z}"),
            *([] if run.external else training),
            ("Calibration offset", run.offset is not None and f"{run.offset:.4g}"),
            ("Generated over real variance", run.spread is not None and f"{run.spread:.2f}"),
        ),
    }


def _by_draw(group: Group, metric: str) -> dict[str, float]:
    pools = group.by_draw(metric).items()
    return {f"{seed}/{draw}": round(value, TESTED_DIGITS) for (seed, draw), value in pools}


def _scores(scores: Scores) -> dict[str, float]:
    return scores.model_dump(exclude_none=True)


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


def _prior(run: Record, classes: ClassLists) -> list[tuple[float, float, int]]:
    """The true and the used share in percent, and the class's position."""
    if run.draws > 1:  # means over several pools would hide how far each estimate was off
        return []
    lists = zip(run.classes.true_prior, run.classes.prior, run.classes.labels, strict=True)
    points = [
        (round(100 * true, 3), round(100 * used, 3), classes.positions[label])
        for true, used, label in lists
        if true is not None and used is not None
    ]
    return thin(sorted(points), MOST_CLASSES)


def _known(*pairs: tuple[str, Any]) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in pairs if value]


def _rounded(value: float | None, digits: int = 2) -> float | None:
    return None if value is None else round(value, digits)
