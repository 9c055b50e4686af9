"""The kinds of plot that a study can ask for. Each returns a sentence for its caption."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from zslbench.report.compare.groups import by_epoch, known
from zslbench.report.plots import style
from zslbench.report.plots.diagnostics import draw_tsne
from zslbench.report.plots.style import Panel, Point, draw_points
from zslbench.report.tables.build import heading
from zslbench.report.tables.study import Findings
from zslbench.report.tables.table import run_count


def save_study_plots(found: Iterable[Findings], folder: Path) -> Iterator[Path]:
    """For each data set a PNG, whose path is yielded, and an SVG and a PDF beside it."""
    plots = [
        style.Plot(f"{each.study.name} {each.subject}", each.table().title, partial(_draw, each))
        for each in found
    ]
    return (png for png, *_ in style.save_plots(plots, folder))


def _draw(findings: Findings, figure: Figure) -> str:
    kinds = {
        "prior-bias": _prior_bias,
        "prior": _by_class,
        "ape": _by_class,
        "attribute-error": _attribute_error,
        "tsne": _tsne,
    }
    seeds = run_count(result.group.runs for result in findings.results).text
    explanation = kinds.get(findings.study.plot, _scores)(figure, findings)
    explanation = explanation or f"Mean and range of {seeds} seeds."
    return " ".join([explanation, findings.caption, *findings.table().notes])


def _scores(figure: Figure, findings: Findings) -> None:
    """The arms side by side; or a panel for each sweep, with a curve for each prior.

    An arm outside any sweep stands at every point of the others.
    """
    swept = [result for result in findings.results if result.arm.along]
    has_curves, points = bool(swept) and findings.study.plot == "scores", []
    for result, metric in product(findings.results, findings.metrics):
        is_level = bool(swept) and not result.arm.along
        series = f"{result.curve} (not swept)" if is_level else result.curve
        if has_curves and not is_level and result.group.entry.transductive:
            series = f"prior {result.prior}"
        values = result.group.values(metric, findings.select)
        for at in swept if is_level else [result]:
            panel = Panel(at.arm.along or "", f"{heading(metric)} (%)", at.arm.label * has_curves)
            points.append(Point(panel, series, at.point, values))
    draw_points(figure, points, has_curves, abreast=2 if has_curves or not swept else 1)


def _prior_bias(figure: Figure, findings: Findings) -> None:
    panel, points = Panel("Prior bias (%)", "T1 (%)"), []
    for result in findings.results:
        bias, accuracy = (result.group.values(name, findings.select) for name in ("pb", "t1"))
        points.append(Point(panel, result.name, bias, accuracy))
    draw_points(figure, points)


def _by_class(figure: Figure, findings: Findings) -> str:
    """Each arm's prior beside the true one, or its accumulated prior error."""
    first, is_prior = findings.results[0].group.runs[0], findings.study.plot == "prior"
    classes, points = first.classes, []
    pooled = [at for at, share in enumerate(classes.prior) if share is not None]
    pooled = pooled or [at for at, seen in enumerate(classes.seen) if not seen]
    order = sorted(pooled, key=lambda at: -classes.test_rows[at])
    ylabel = "Share of the pool (bars: true)" if is_prior else "Accumulated prior error"
    panel = Panel("Classes, the largest first", ylabel)
    for result in findings.results:
        run = result.group.runs[0]
        values = run.classes.prior if is_prior else run.diagnostics["ape"]
        points += [Point(panel, result.name, [x], known([values[c]])) for x, c in enumerate(order)]
    draw_points(figure, points)
    [axes] = figure.axes
    for line in axes.lines:
        line.set_fillstyle("none")  # so that equal shares do not hide each other
    if is_prior:
        axes.bar(range(len(order)), np.array(classes.true_prior, float)[order], color=style.PALE)
    if len(order) <= style.NAMED_CLASSES:
        figure.set_figheight(figure.get_figheight() + 0.9)
        names = [style.short(classes.names[at]) for at in order]
        axes.set_xticks(range(len(order)), names, rotation=90, fontsize=min(7, 220 / len(names)))
    return f"At the last epoch, seed {first.seed}."


def _attribute_error(figure: Figure, findings: Findings) -> None:
    """Methods regress on different scales, so each has panels of its own."""
    points = [
        Point(Panel("Epoch", heading(metric), result.arm.method), result.name, [epoch], values)
        for result, metric in product(findings.results, ["attribute_error", "t1"])
        for epoch, values in by_epoch(result.group.runs, metric).items()
    ]
    draw_points(figure, points, joined=True)
    for axes in figure.axes:
        axes.locator_params("x", integer=True)


def _tsne(figure: Figure, findings: Findings) -> str:
    first = findings.results[0].group.runs[0]
    views = [(r.name, r.group.runs[0].diagnostics["tsne"]) for r in findings.results]
    if "tsne-input" in first.diagnostics:
        views.insert(0, ("Input features", first.diagnostics["tsne-input"]))
    for (name, view), axes in style.panels(figure, views):
        draw_tsne(axes, first, view)
        axes.set(title=style.wrapped(name, 26))
    return f"Test rows of some classes, by marker; hollow if seen or generated; seed {first.seed}."
