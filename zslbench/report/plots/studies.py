"""The kinds of plot that a study can ask for."""

import textwrap
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from zslbench.records import NO_PRIOR
from zslbench.report.compare.groups import mean
from zslbench.report.plots.palette import COLOURS
from zslbench.report.plots.style import plot, plot_paths
from zslbench.report.plots.time import INK, MARKERS
from zslbench.report.tables.leaderboard import ORACLE_MARK
from zslbench.report.tables.study import HEADINGS, Findings, Result, heading
from zslbench.report.tables.table import one_line

T = TypeVar("T")

NAMED_CLASSES = 60
"""Beyond this many, an axis of classes shows no names."""


def save_study_plots(found: Iterable[Findings], folder: Path) -> Iterator[Path]:
    """For each data set a PNG, whose path is yielded, and an SVG beside it."""
    taken: set[str] = set()
    for findings in found:
        paths = plot_paths(folder, findings.study.name, findings.subject, taken)
        with plot(*paths) as figure:
            _draw(figure, findings)
        yield paths[0]


def _draw(figure: Figure, findings: Findings) -> None:
    explanation = PLOTS[findings.study.plot](figure, findings)
    room = int(figure.get_figwidth())
    title = textwrap.fill(one_line(findings.table().title), 11 * room)
    caption = one_line(" ".join([explanation, findings.caption, *findings.notes]))
    figure.suptitle(title, x=0.01, ha="left", fontsize=11)
    figure.supxlabel(textwrap.fill(caption, 18 * room), x=0.01, ha="left", size=7, color=INK)


def scores(figure: Figure, findings: Findings) -> str:
    swept = any(result.arm.along for result in findings.results)
    (_curves if swept else _bars)(figure, findings)
    return _over_seeds(findings)


def points(figure: Figure, findings: Findings) -> str:
    """Every arm side by side at each point, for sweeps whose points have no order."""
    results, metrics = findings.results, findings.metrics
    places = _distinct(result.place for result in results)
    arms = _distinct((result.arm.label, result.prior) for result in results)
    width = max(7, 2.5 + len(places) * max(1, 0.17 * len(arms)))
    figure.set_size_inches(width, 1.8 + 3 * len(metrics))
    panels, keys = figure.subplots(len(metrics), squeeze=False)[:, 0], {}
    for metric, axes in zip(metrics, panels, strict=True):
        for result in results:
            if values := findings.values(result, metric):
                at = arms.index((result.arm.label, result.prior))
                x = places.index(result.place) + 0.7 * ((at + 0.5) / len(arms) - 0.5)
                colour, marker = COLOURS[at % len(COLOURS)], MARKERS[at % len(MARKERS)]
                name = result.arm.label + f", {result.prior}" * (result.prior != NO_PRIOR)
                axes.vlines(x, min(values), max(values), colour, linewidth=1)
                [keys[name]] = axes.plot(x, fmean(values), marker, color=colour)
        for at in range(1, len(places), 2):
            axes.axvspan(at - 0.5, at + 0.5, color="#f3f4f6", zorder=0)
        axes.set_xticks(range(len(places)), [one_line(place) for place in places])
        axes.set(ylabel=f"{heading(metric)} (%)", xlim=(-0.5, len(places) - 0.5))
        axes.grid(False, axis="x")
    _legend(panels[0], keys)
    return _over_seeds(findings)


def prior_bias(figure: Figure, findings: Findings) -> str:
    axes = figure.subplots()
    colours = dict(zip(_distinct(r.arm.label for r in findings.results), cycle(COLOURS)))
    markers = dict(zip(_distinct(r.prior for r in findings.results), cycle(MARKERS)))
    for result in findings.results:
        bias, t1 = (findings.values(result, metric) for metric in ("pb", "t1"))
        if bias and t1:
            style: dict[str, Any] = {
                "color": colours[result.arm.label],
                "marker": markers[result.prior],
            }
            axes.errorbar(fmean(bias), fmean(t1), _range(t1), _range(bias), markersize=7, **style)
    axes.set(xlabel="Prior bias (%)", ylabel="T1 (%)")
    keys = {label: Line2D([], [], color=colour, linewidth=6) for label, colour in colours.items()}
    for prior, marker in markers.items():
        keys[f"prior {prior}"] = Line2D([], [], color=INK, marker=marker, linestyle="")
    _legend(axes, keys)
    return _over_seeds(findings)


def prior(figure: Figure, findings: Findings) -> str:
    axes, first = figure.subplots(), findings.results[0].group.runs[0]
    order = _class_axis(figure, axes, findings)
    truth = 100 * np.array(first.classes.true_prior, float)[order]
    keys: dict[str, Any] = {"true": axes.bar(range(len(order)), truth, color="#c9ced6")}
    for result, marker in zip(findings.results, cycle(MARKERS)):
        shares = 100 * np.array(result.group.runs[0].classes.prior, float)[order]
        [keys[_name(findings, result)]] = axes.plot(shares, marker, ms=5, mew=1.3, mfc="none")
    axes.set(ylabel="Share of the pool (%)")
    _legend(axes, keys)
    return f"The prior of the last epoch, seed {first.seed}."


def ape(figure: Figure, findings: Findings) -> str:
    axes, keys = figure.subplots(), {}
    order = _class_axis(figure, axes, findings)
    width = 0.8 / len(findings.results)
    for at, result in enumerate(findings.results):
        errors = np.array(result.group.runs[0].diagnostics["ape"], float)[order]
        places = np.arange(len(order)) - 0.4 + width * (at + 0.5)
        keys[_name(findings, result)] = axes.bar(places, errors, width)
    axes.set(ylabel="Accumulated prior error")
    _legend(axes, keys)
    return f"Lower is better; seed {findings.results[0].group.runs[0].seed}."


def attribute_error(figure: Figure, findings: Findings) -> str:
    methods = _distinct(result.arm.method for result in findings.results)
    figure.set_size_inches(max(7, 2.8 * len(methods)), 5.5)
    panels = figure.subplots(2, len(methods), sharex="col", squeeze=False)
    for method, (above, below) in zip(methods, panels.T, strict=True):
        keys = {}
        for result in (result for result in findings.results if result.arm.method == method):
            histories = [[e for e in run.history if e.scores] for run in result.group.runs]
            epochs = list(zip(*histories, strict=True))
            x = [same[0].epoch for same in epochs]
            errors = [mean(e.attribute_error for e in same) for same in epochs]
            t1 = [mean(e.scores and e.scores.t1 for e in same) for same in epochs]
            [keys[_name(findings, result, with_prior=False)]] = above.plot(x, errors, ".-")
            below.plot(x, t1, ".-")
        above.set(title=method)
        below.set(xlabel="Epoch")
        below.xaxis.get_major_locator().set_params(integer=True)
        _legend(above, keys, outside=False)
    panels[0, 0].set(ylabel=HEADINGS["attribute_error"])
    panels[1, 0].set(ylabel="T1 (%)")
    return "Mean over seeds. Methods regress on different scales: compare within a column."


def tsne(figure: Figure, findings: Findings) -> str:
    first = findings.results[0].group.runs[0]
    views = [(_name(findings, r), r.group.runs[0].diagnostics["tsne"]) for r in findings.results]
    if "tsne-input" in first.diagnostics:
        views.insert(0, ("Input features", first.diagnostics["tsne-input"]))
    figure.set_size_inches(max(7, 3.8 * len(views)), 4.8)
    for at, (name, view) in enumerate(views):
        axes: Any = figure.add_subplot(1, len(views), at + 1, projection="3d")
        points, classes = np.array(view["points"]), np.array(view["classes"])
        for label, colour in zip(np.unique(classes), cycle(COLOURS)):
            marker = "x" if first.classes.seen[label] else "o"
            axes.scatter(*points[classes == label].T, s=12, color=colour, marker=marker)
        axes.set(title=one_line(name), xticklabels=[], yticklabels=[], zticklabels=[])
    return f"Test rows of some classes, by colour; × seen, ● unseen; seed {first.seed}."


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
    results, metrics = findings.results, findings.metrics
    figure.set_size_inches(max(7, 2.5 + 1.8 * len(metrics)), 1.8 + 0.35 * len(results))
    panels = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    for metric, axes in zip(metrics, panels, strict=True):
        for at, result in enumerate(results):
            if values := findings.values(result, metric):
                colour = COLOURS[1 if result.group.entry.oracle_prior else 0]
                spread = _range(values) if len(values) > 1 else None
                bar = axes.barh(at, fmean(values), 0.6, xerr=spread, color=colour)
                axes.bar_label(bar, fmt="%.2f" if metric == "pb" else "%.1f", padding=3)
        axes.set(title=f"{heading(metric)} (%)", xmargin=0.3)
        axes.set_xlim(left=0)
        axes.grid(False, axis="y")
    panels[0].set_yticks(range(len(results)), [one_line(_name(findings, r)) for r in results])
    panels[0].invert_yaxis()


def _curves(figure: Figure, findings: Findings) -> None:
    """A panel for each sweep and metric, a curve for each prior, a level for each other arm."""
    results, metrics = findings.results, findings.metrics
    sweeps = _distinct((r.arm.label, r.arm.along) for r in results if r.arm.along)
    if len(sweeps) == 1:
        figure.set_size_inches(max(7, 3 * len(metrics)), 4)
        panels = figure.subplots(1, len(metrics), squeeze=False).T
    else:
        figure.set_size_inches(max(7, 1 + 2.5 * len(sweeps)), 1.3 + 2.2 * len(metrics))
        panels = figure.subplots(len(metrics), len(sweeps), sharey="row", squeeze=False)
    names = [f"prior {r.prior}" if r.arm.along else _name(findings, r) for r in results]
    colours, keys = dict(zip(_distinct(names), cycle(COLOURS))), {}
    for (row, column), axes in np.ndenumerate(panels):
        metric, (label, along) = metrics[row], sweeps[column]
        own = [r for r in results if (r.arm.label, r.arm.along) == (label, along)]
        points = _distinct(result.point for result in own)
        curves: dict[str, list[tuple[int, list[float]]]] = {}
        for result, name in zip(results, names, strict=True):
            if not (values := findings.values(result, metric)):
                continue
            if not result.arm.along:
                keys[name] = axes.axhline(fmean(values), color=colours[name], linestyle="--")
            elif result in own:
                curves.setdefault(name, []).append((points.index(result.point), values))
        for name, curve in curves.items():
            x, figures = [at for at, _ in curve], [values for _, values in curve]
            [keys[name]] = axes.plot(x, list(map(fmean, figures)), "o-", color=colours[name], ms=4)
            axes.vlines(x, list(map(min, figures)), list(map(max, figures)), colours[name])
        axes.set_xticks(range(len(points)), [one_line(point) for point in points])
        axes.set(
            xlabel=along, title=one_line(label) if axes.get_subplotspec().is_first_row() else ""
        )
        if column == 0:
            axes.set(ylabel=f"{heading(metric)} (%)")
    if not any(result.group.entry.transductive for result in results):
        keys.pop("prior none", None)
    if keys:
        _legend(panels[-1, -1] if len(sweeps) == 1 else panels[0, -1], keys)


def _class_axis(figure: Figure, axes: Any, findings: Findings) -> list[int]:
    """Label an axis with the pool's classes, the largest first, and return their order."""
    classes = findings.results[0].group.runs[0].classes
    pooled = [at for at, share in enumerate(classes.prior) if share is not None]
    pooled = pooled or [at for at, seen in enumerate(classes.seen) if not seen]
    order = sorted(pooled, key=lambda at: -classes.test_rows[at])
    if len(order) <= NAMED_CLASSES:
        names = [one_line(classes.names[at])[:28] for at in order]
        axes.set_xticks(range(len(order)), names, rotation=90, fontsize=7)
    axes.set(xlabel="Classes, the largest first", xmargin=0.01)
    axes.grid(False, axis="x")
    figure.set_size_inches(10, 5.5)
    return order


def _name(findings: Findings, result: Result, with_prior: bool = True) -> str:
    priors_differ = with_prior and len({other.prior for other in findings.results}) > 1
    name = ", ".join(filter(None, [result.arm.label, result.place, result.prior * priors_differ]))
    return name + ORACLE_MARK * (result.group.entry.oracle_prior and not priors_differ)


def _legend(axes: Any, keys: dict[str, Any], outside: bool = True) -> None:
    # Matplotlib would drop a name that starts with an underscore, but not one after a space.
    names = [f" {one_line(name)}" for name in keys]
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if outside else {}
    axes.legend(list(keys.values()), names, **place)


def _over_seeds(findings: Findings) -> str:
    counts = sorted({len(result.group.runs) for result in findings.results})
    return f"Mean and range over n = {' or '.join(map(str, counts))} seeds."


def _range(values: list[float]) -> list[list[float]]:
    middle = fmean(values)
    return [[max(0, middle - min(values))], [max(0, max(values) - middle)]]


def _distinct(items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))
