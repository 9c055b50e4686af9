"""The kinds of plot that a study can ask for. Each returns a sentence for its caption."""

from collections import defaultdict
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
        "scores": _sweeps if is_swept else _arms,
        "points": _sweeps,
        "prior-bias": _prior_bias,
        "prior": _by_class,
        "ape": _by_class,
        "attribute-error": _attribute_error,
        "tsne": _tsne,
    }
    seeds = run_count(result.group.runs for result in findings.results).text
    explanation = (
        plots[findings.study.plot](figure, findings) or f"Mean and range of {seeds} seeds."
    )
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


def _sweeps(figure: Figure, findings: Findings) -> None:
    """A panel for each sweep and metric, a curve for each prior, and a level for each other arm.

    With `points`, which have no order, all the arms stand side by side in one panel.
    """
    has_curves, select, keys = findings.study.plot == "scores", findings.select, dict[str, Any]()
    levels = [result for result in findings.results if has_curves and not result.arm.along]
    sweeps: dict[tuple[str, str], list[tuple[str, str, Result]]] = defaultdict(list)
    for result in findings.results:
        if not has_curves:
            sweeps["", ""].append((_name(result, with_place=False), result.place, result))
        elif along := result.arm.along:
            sweeps[result.arm.label, along].append((f"prior {result.prior}", result.point, result))
    names = _distinct(name for sweep in sweeps.values() for name, *_ in sweep)
    panels = _panels(figure, list(product(sweeps, findings.metrics)), 1.7, 2 if has_curves else 1)
    for (sweep, metric), axes in panels:
        series: dict[str, Any] = {name: {} for name in names}
        for name, place, result in sweeps[sweep]:
            series[name][place] = result.group.values(metric, select)
        keys |= style.along(axes, _distinct(at for _, at, _ in sweeps[sweep]), series, has_curves)
        for at, result in enumerate(levels, len(names)):
            if values := result.group.values(metric, select):
                keys[_name(result)] = axes.axhline(fmean(values), **look(at, marker=""))
        axes.set(title=wrapped(sweep[0], 22), xlabel=sweep[1], ylabel=f"{heading(metric)} (%)")
    if keys.keys() - {f"prior {NO_PRIOR}"}:
        legend(figure, keys)


def _prior_bias(figure: Figure, findings: Findings) -> None:
    points = {
        _name(r): (r.group.values("pb", findings.select), r.group.values("t1", findings.select))
        for r in findings.results
    }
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


def _name(result: Result, with_place: bool = True) -> str:
    parts = [result.arm.label, result.place if with_place else "", result.prior]
    return ", ".join(filter(None, parts)).removesuffix(f", {NO_PRIOR}")


def _distinct(items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))
