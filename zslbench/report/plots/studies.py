"""The kinds of plot that a study can ask for. Each returns a sentence for its caption."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import product
from math import ceil
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

import numpy as np
from matplotlib.figure import Figure

from zslbench.records import NO_PRIOR
from zslbench.report.compare.groups import known
from zslbench.report.plots import style
from zslbench.report.plots.diagnostics import draw_tsne
from zslbench.report.plots.style import dot, legend, look, means_and_ranges, wrapped
from zslbench.report.tables.build import heading
from zslbench.report.tables.study import Findings, Result
from zslbench.report.tables.table import run_count

T = TypeVar("T")


def save_study_plots(found: Iterable[Findings], folder: Path) -> Iterator[Path]:
    """For each data set a PNG, whose path is yielded, and an SVG and a PDF beside it."""
    plots = [
        style.Plot(f"{each.study.name} {each.subject}", each.table().title, partial(_draw, each))
        for each in found
    ]
    return (png for png, *_ in style.save_plots(plots, folder))


def _draw(findings: Findings, figure: Figure) -> str:
    is_swept = any(result.arm.along for result in findings.results)
    plots = {
        "scores": _curves if is_swept else _arms,
        "points": _points,
        "prior-bias": _prior_bias,
        "prior": _by_class,
        "ape": _by_class,
        "attribute-error": _attribute_error,
        "tsne": _tsne,
    }
    seeds = (
        f"Mean and range over n = {run_count(r.group.runs for r in findings.results).text} seeds."
    )
    explanation = plots[findings.study.plot](figure, findings) or seeds
    return " ".join([explanation, findings.caption, *findings.table().notes])


def _arms(figure: Figure, findings: Findings) -> None:
    """A panel for each metric, with a line for each arm."""
    names = [wrapped(_name(result), 26) for result in findings.results]
    height = 0.45 + (0.17 + 0.11 * max(name.count("\n") for name in names)) * len(names)
    for metric, axes in _panels(figure, findings.metrics, height, sharey=True):
        for at, result in enumerate(findings.results):
            fill = "none" if result.group.entry.oracle_prior else "full"
            point = result.group.values(metric, findings.select), [at]
            means_and_ranges(axes, [point], **dot(0, fillstyle=fill))
        axes.set(title=f"{heading(metric)} (%)", xmargin=0.15, ylim=(len(names) - 0.5, -0.5))
        axes.set_yticks(range(len(names)), names)


def _curves(figure: Figure, findings: Findings) -> None:
    """A panel for each sweep and metric, a curve for each prior, a level for each other arm."""
    results, keys = findings.results, {}
    priors = _distinct(result.prior for result in results if result.arm.along)
    levels = [result for result in results if not result.arm.along]
    sweeps = _distinct((r.arm.label, r.arm.along) for r in results if r.arm.along)
    for (sweep, metric), axes in _panels(figure, list(product(sweeps, findings.metrics)), 1.5):
        own = [result for result in results if (result.arm.label, result.arm.along) == sweep]
        places = _distinct(result.point for result in own)
        for at, prior in enumerate(priors):
            curve = {places.index(r.point): r.group for r in own if r.prior == prior}
            points = [([x], group.values(metric, findings.select)) for x, group in curve.items()]
            keys[f"prior {prior}"] = means_and_ranges(axes, points, **look(at))
        for at, result in enumerate(levels, len(priors)):
            if values := result.group.values(metric, findings.select):
                keys[_name(result)] = axes.axhline(fmean(values), **look(at, marker=""))
        _name_ticks(axes, places, 20)
        axes.set(title=wrapped(sweep[0], 22), xlabel=sweep[1], ylabel=f"{heading(metric)} (%)")
    if keys.keys() - {f"prior {NO_PRIOR}"}:
        legend(figure, keys)


def _points(figure: Figure, findings: Findings) -> None:
    """Every arm side by side at each point, for sweeps whose points have no order."""
    places = _distinct(result.place for result in findings.results)
    arms, keys = _distinct(_name(r, with_place=False) for r in findings.results), {}
    for metric, axes in _panels(figure, findings.metrics, height=2, columns=1):
        for result in findings.results:
            at = arms.index(_name(result, with_place=False))
            x = places.index(result.place) + 0.7 * ((at + 0.5) / len(arms) - 0.5)
            point = [x], result.group.values(metric, findings.select)
            keys[arms[at]] = means_and_ranges(axes, [point], **dot(at))
        for at in range(1, len(places), 2):
            axes.axvspan(at - 0.5, at + 0.5, color="#f3f4f6", zorder=0)
        _name_ticks(axes, places, 44)
        axes.set(ylabel=f"{heading(metric)} (%)", xlim=(-0.5, len(places) - 0.5))
        axes.grid(False, axis="x")
    legend(figure, keys)


def _prior_bias(figure: Figure, findings: Findings) -> None:
    points = [
        (arm.label, group, group.values("pb", findings.select), group.values("t1", findings.select))
        for arm, group in findings.results
    ]
    style.scatter(figure, points).set(xlabel="Prior bias (%)", ylabel="T1 (%)")


def _by_class(figure: Figure, findings: Findings) -> str:
    """Each arm's prior beside the true one, or its accumulated prior error."""
    axes, keys, first = figure.subplots(), dict[str, Any](), findings.results[0].group.runs[0]
    classes, is_prior = first.classes, findings.study.plot == "prior"
    pooled = [at for at, share in enumerate(classes.prior) if share is not None]
    pooled = pooled or [at for at, seen in enumerate(classes.seen) if not seen]
    order = sorted(pooled, key=lambda at: -classes.test_rows[at])
    if is_prior:
        truth = np.array(classes.true_prior, float)[order]
        keys["true"] = axes.bar(range(len(order)), truth, color=style.PALE)
    for at, result in enumerate(findings.results):
        run = result.group.runs[0]
        values = np.array(run.classes.prior if is_prior else run.diagnostics["ape"], float)
        [keys[_name(result)]] = axes.plot(values[order], **dot(at, fillstyle="none"))
    if len(order) <= style.NAMED_CLASSES:
        figure.set_figheight(2.9)
        names = [style.short(classes.names[at]) for at in order]
        axes.set_xticks(range(len(order)), names, rotation=90, fontsize=min(7, 220 / len(names)))
    ylabel = "Share of the pool" if is_prior else "Accumulated prior error"
    axes.set(xlabel="Classes, the largest first", ylabel=ylabel, xmargin=0.01)
    legend(figure, keys)
    return f"At the last epoch, seed {first.seed}."


def _attribute_error(figure: Figure, findings: Findings) -> None:
    """Methods regress on different scales, so each has panels of its own."""
    methods, keys = _distinct(result.arm.method for result in findings.results), {}
    subjects = list(product(methods, ["attribute_error", "t1"]))
    for (method, measure), axes in _panels(figure, subjects, height=1.5):
        for at, result in enumerate(findings.results):
            if result.arm.method != method:
                continue
            histories = [[e for e in run.history if e.scores] for run in result.group.runs]
            points = []
            for same in zip(*histories, strict=True):
                values = [getattr(e.scores if measure == "t1" else e, measure) for e in same]
                points.append(([same[0].epoch], known(values)))
            line = look(at, markersize=3, markevery=ceil(len(points) / 10))
            keys[_name(result)] = means_and_ranges(axes, points, **line)
        axes.set(title=method, xlabel="Epoch", ylabel=heading(measure))
        axes.xaxis.get_major_locator().set_params(integer=True)
    legend(figure, keys)


def _tsne(figure: Figure, findings: Findings) -> str:
    first = findings.results[0].group.runs[0]
    views = [(_name(r), r.group.runs[0].diagnostics["tsne"]) for r in findings.results]
    if "tsne-input" in first.diagnostics:
        views.insert(0, ("Input features", first.diagnostics["tsne-input"]))
    for (name, view), axes in _panels(figure, views, height=1.6):
        draw_tsne(axes, first, view)
        axes.set(title=wrapped(name, 26))
    return f"Test rows of some classes, by marker; hollow if seen or generated; seed {first.seed}."


def _panels(
    figure: Figure, subjects: Sequence[T], height: float, columns: int = 2, **options: Any
) -> Iterable[tuple[T, Any]]:
    """Each subject with a panel of its own, `height` inches tall."""
    rows = ceil(len(subjects) / columns)
    figure.set_figheight(rows * height)
    panels = figure.subplots(rows, min(columns, len(subjects)), squeeze=False, **options).flatten()
    for spare in panels[len(subjects) :]:
        spare.remove()
    return zip(subjects, panels, strict=False)


def _name_ticks(axes: Any, names: list[str], room: int) -> None:
    """Slanted, if they would not fit side by side in `room` letters."""
    crowded = (max(map(len, names)) + 0.5) * len(names) > room
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(range(len(names)), [wrapped(name, 20) for name in names], **slant)


def _name(result: Result, with_place: bool = True) -> str:
    parts = [result.arm.label, result.place if with_place else "", result.prior]
    return ", ".join(filter(None, parts)).removesuffix(f", {NO_PRIOR}")


def _distinct(items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))
