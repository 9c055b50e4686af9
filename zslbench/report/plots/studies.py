"""The kinds of plot that a study can ask for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from math import ceil
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

import numpy as np
from matplotlib.figure import Figure

from zslbench.records import NO_PRIOR
from zslbench.report.compare.groups import mean
from zslbench.report.plots.palette import COLOURS
from zslbench.report.plots.style import (
    HATCHES,
    dot,
    fills,
    legend,
    look,
    marker_keys,
    means_and_ranges,
    plot_paths,
    save_plot,
    wrapped,
)
from zslbench.report.tables.build import heading
from zslbench.report.tables.notes import prior_label
from zslbench.report.tables.study import Findings, Result
from zslbench.report.tables.table import one_line, run_count

T = TypeVar("T")

NAMED_CLASSES = 60
"""Beyond this many, an axis of classes shows no names."""


def save_study_plots(found: Iterable[Findings], folder: Path) -> Iterator[Path]:
    """For each data set a PNG, whose path is yielded, and an SVG and a PDF beside it."""
    taken: set[str] = set()
    for findings in found:
        paths = plot_paths(folder, findings.study.name, findings.subject, taken)
        save_plot(paths, findings.table().title, partial(_draw, findings))
        yield paths[0]


def _draw(findings: Findings, figure: Figure) -> str:
    explanation = PLOTS[findings.study.plot](figure, findings)
    return " ".join([explanation, findings.caption, *findings.table().notes])


def scores(figure: Figure, findings: Findings) -> str:
    swept = any(result.arm.along for result in findings.results)
    (_curves if swept else _bars)(figure, findings)
    return _over_seeds(findings)


def points(figure: Figure, findings: Findings) -> str:
    """Every arm side by side at each point, for sweeps whose points have no order."""
    results, metrics = findings.results, findings.metrics
    places = _distinct(result.place for result in results)
    arms = _distinct((result.arm.label, result.prior) for result in results)
    keys = {}
    for metric, axes in _panels(figure, metrics, height=2, columns=1):
        for result in results:
            values = result.group.values(metric, findings.select)
            if not values:
                continue
            at = arms.index((result.arm.label, result.prior))
            x = places.index(result.place) + 0.7 * ((at + 0.5) / len(arms) - 0.5)
            name = result.arm.label
            if result.prior != NO_PRIOR:
                name += f", {result.prior}"
            keys[name] = means_and_ranges(axes, {x: values}, dot(at))
        for at in range(1, len(places), 2):
            axes.axvspan(at - 0.5, at + 0.5, color="#f3f4f6", zorder=0)
        _name_ticks(axes, places, 44)
        axes.set(ylabel=f"{heading(metric)} (%)", xlim=(-0.5, len(places) - 0.5))
        axes.grid(False, axis="x")
    legend(figure, keys)
    return _over_seeds(findings)


def prior_bias(figure: Figure, findings: Findings) -> str:
    axes = figure.subplots()
    arms = {label: at for at, label in enumerate(_distinct(r.arm.label for r in findings.results))}
    priors = fills({r.prior: r.group.entry.oracle_prior for r in findings.results})
    for result in findings.results:
        bias, t1 = (result.group.values(metric, findings.select) for metric in ("pb", "t1"))
        if bias and t1:
            style = dot(arms[result.arm.label], **priors[result.prior])
            axes.errorbar(fmean(bias), fmean(t1), _range(t1), _range(bias), markersize=6, **style)
    axes.set(xlabel="Prior bias (%)", ylabel="T1 (%)")
    legend(figure, marker_keys(arms, priors))
    return _over_seeds(findings)


def prior(figure: Figure, findings: Findings) -> str:
    axes, first = figure.subplots(), findings.results[0].group.runs[0]
    order = _class_axis(figure, axes, findings)
    truth = 100 * np.array(first.classes.true_prior, float)[order]
    keys: dict[str, Any] = {"true": axes.bar(range(len(order)), truth, color="#c9ced6")}
    for at, result in enumerate(findings.results):
        shares = 100 * np.array(result.group.runs[0].classes.prior, float)[order]
        [keys[_name(findings, result)]] = axes.plot(shares, **dot(at, fillstyle="none"))
    axes.set(ylabel="Share of the pool (%)")
    legend(figure, keys)
    return f"The prior of the last epoch, seed {first.seed}."


def ape(figure: Figure, findings: Findings) -> str:
    axes, keys = figure.subplots(), {}
    order = _class_axis(figure, axes, findings)
    width = 0.8 / len(findings.results)
    for at, result in enumerate(findings.results):
        errors = np.array(result.group.runs[0].diagnostics["ape"], float)[order]
        places = np.arange(len(order)) - 0.4 + width * (at + 0.5)
        hatch = HATCHES[at % len(HATCHES)]
        keys[_name(findings, result)] = axes.bar(places, errors, width, hatch=hatch, ec="w", lw=0)
    axes.set(ylabel="Accumulated prior error")
    legend(figure, keys)
    return f"Lower is better; seed {findings.results[0].group.runs[0].seed}."


def attribute_error(figure: Figure, findings: Findings) -> str:
    methods = _distinct(result.arm.method for result in findings.results)
    figure.set_figheight(1.5 * len(methods))
    panels = figure.subplots(len(methods), 2, squeeze=False)
    for method, (first, second) in zip(methods, panels, strict=True):
        own = [result for result in findings.results if result.arm.method == method]
        for at, result in enumerate(own):
            histories = [[e for e in run.history if e.scores] for run in result.group.runs]
            epochs = list(zip(*histories, strict=True))
            x = [same[0].epoch for same in epochs]
            errors = [mean(e.attribute_error for e in same) for same in epochs]
            t1 = [mean(e.scores and e.scores.t1 for e in same) for same in epochs]
            style = look(at) | {"markersize": 3, "markevery": ceil(len(x) / 10)}
            name = _name(findings, result, with_prior=False).removeprefix(f"{method} ")
            first.plot(x, errors, label=f" {wrapped(name, 16)}", **style)
            second.plot(x, t1, **style)
        first.set(title=method, ylabel=heading("attribute_error"))
        second.set(ylabel="T1 (%)")
        first.legend(fontsize=6)
        for axes in (first, second):
            axes.set(xlabel="Epoch")
            axes.xaxis.get_major_locator().set_params(integer=True)
    return "Mean over seeds. Methods regress on different scales: compare within a method."


def tsne(figure: Figure, findings: Findings) -> str:
    first = findings.results[0].group.runs[0]
    views = [(_name(findings, r), r.group.runs[0].diagnostics["tsne"]) for r in findings.results]
    if "tsne-input" in first.diagnostics:
        views.insert(0, ("Input features", first.diagnostics["tsne-input"]))
    for (name, view), axes in _panels(figure, views, height=1.8, subplot_kw={"projection": "3d"}):
        points, classes = np.array(view["points"]), np.array(view["classes"])
        for place, label in enumerate(np.unique(classes)):
            style = dot(place, fillstyle="none" if first.classes.seen[label] else "full")
            axes.plot(*points[classes == label].T, markersize=2, mew=0.4, **style)
        axes.set(title=wrapped(name, 26), xticklabels=[], yticklabels=[], zticklabels=[])
    return f"Test rows of some classes, by marker; hollow if seen; seed {first.seed}."


PLOTS: dict[str, Callable[[Figure, Findings], str]] = {
    "scores": scores,
    "prior-bias": prior_bias,
    "prior": prior,
    "ape": ape,
    "attribute-error": attribute_error,
    "tsne": tsne,
    "points": points,
}
"""Each draws on the figure, and returns a sentence for its caption."""


def _bars(figure: Figure, findings: Findings) -> None:
    results = findings.results
    names = [wrapped(_name(findings, result), 26) for result in results]
    lines = 1 + max(name.count("\n") for name in names)
    height = 0.45 + (0.06 + 0.11 * lines) * len(results)
    for metric, axes in _panels(figure, findings.metrics, height, sharey=True):
        for at, result in enumerate(results):
            values = result.group.values(metric, findings.select)
            if values:
                oracle = int(result.group.entry.oracle_prior)
                style = {"color": COLOURS[oracle], "hatch": HATCHES[oracle], "ec": "w", "lw": 0}
                spread = _range(values) if len(values) > 1 else None
                bar = axes.barh(at, fmean(values), 0.6, xerr=spread, **style)
                axes.bar_label(bar, fmt="%.2f" if metric == "pb" else "%.1f", padding=3)
        axes.set(title=f"{heading(metric)} (%)", xmargin=0.5, ylim=(len(results) - 0.5, -0.5))
        axes.set_xlim(left=0)
        axes.set_yticks(range(len(results)), names)
        axes.grid(False, axis="y")


def _curves(figure: Figure, findings: Findings) -> None:
    """A panel for each sweep and metric, a curve for each prior, a level for each other arm."""
    results = findings.results
    sweeps = _distinct((r.arm.label, r.arm.along) for r in results if r.arm.along)
    subjects = [(*sweep, metric) for sweep in sweeps for metric in findings.metrics]
    names = [f"prior {r.prior}" if r.arm.along else _name(findings, r) for r in results]
    looks, keys = {name: look(at) for at, name in enumerate(_distinct(names))}, {}
    for (label, along, metric), axes in _panels(figure, subjects, height=1.5):
        own = [r for r in results if (r.arm.label, r.arm.along) == (label, along)]
        points = _distinct(result.point for result in own)
        curves: dict[str, dict[int, list[float]]] = {}
        for result, name in zip(results, names, strict=True):
            values = result.group.values(metric, findings.select)
            if values and not result.arm.along:
                keys[name] = axes.axhline(fmean(values), **(looks[name] | {"marker": ""}))
            elif values and result in own:
                curves.setdefault(name, {})[points.index(result.point)] = values
        for name, curve in curves.items():
            keys[name] = means_and_ranges(axes, curve, looks[name])
        _name_ticks(axes, points, 20)
        axes.set(title=wrapped(label, 22), xlabel=along, ylabel=f"{heading(metric)} (%)")
    if keys.keys() - {f"prior {NO_PRIOR}"}:
        legend(figure, keys)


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


def _class_axis(figure: Figure, axes: Any, findings: Findings) -> list[int]:
    """Label an axis with the pool's classes, the largest first, and return their order."""
    classes = findings.results[0].group.runs[0].classes
    pooled = [at for at, share in enumerate(classes.prior) if share is not None]
    pooled = pooled or [at for at, seen in enumerate(classes.seen) if not seen]
    order = sorted(pooled, key=lambda at: -classes.test_rows[at])
    if len(order) <= NAMED_CLASSES:
        figure.set_figheight(2.9)
        names = [one_line(classes.names[at])[:28] for at in order]
        axes.set_xticks(range(len(order)), names, rotation=90, fontsize=min(7, 220 / len(names)))
    axes.set(xlabel="Classes, the largest first", xmargin=0.01)
    axes.grid(False, axis="x")
    return order


def _name(findings: Findings, result: Result, with_prior: bool = True) -> str:
    name = ", ".join(filter(None, [result.arm.label, result.place]))
    if with_prior and len({other.prior for other in findings.results}) > 1:
        return f"{name}, {result.prior}"
    return prior_label(name, result.group.entry.oracle_prior)


def _over_seeds(findings: Findings) -> str:
    seeds = run_count(result.group.runs for result in findings.results)
    return f"Mean and range over n = {seeds.text} seeds."


def _range(values: list[float]) -> list[list[float]]:
    middle = fmean(values)
    return [[max(0, middle - min(values))], [max(0, max(values) - middle)]]


def _distinct(items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))
