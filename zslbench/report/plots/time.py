"""Accuracy against time as image files, for a README or a paper."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from zslbench.report.compare.groups import Board, Group
from zslbench.report.plots.palette import COLOURS
from zslbench.report.plots.style import plot, plot_paths
from zslbench.report.results import Results
from zslbench.report.tables.leaderboard import SELECTION, entry_labels
from zslbench.report.tables.table import one_line

MARKERS = "osD^vP<>Xh"
INK = "#444b55"


def save_plots(results: Results, folder: Path) -> Iterator[Path]:
    """A PNG and an SVG for each data set of each board."""
    rule = results.rule
    taken: set[str] = set()
    for board in results.boards:
        for dataset in board.datasets:
            groups = [group for group in board.on(dataset) if group.values("t1", rule)]
            groups = [group for group in groups if group.seconds is not None]
            if not groups:
                continue
            paths = plot_paths(folder, "time", board.title(dataset), taken)
            with plot(*paths) as figure:
                _accuracy_against_time(figure, board, groups, rule)
            yield from paths


def _accuracy_against_time(figure: Figure, board: Board, groups: list[Group], rule: str) -> None:
    axes = figure.subplots()
    priors = [entry_labels(group.entry)[1] for group in groups]
    colours = dict(zip(sorted({group.entry.method for group in groups}), cycle(COLOURS)))
    shapes: dict[str, dict[str, Any]] = {}
    for group, prior in zip(groups, priors, strict=True):
        fill = "none" if group.entry.oracle_prior else "full"
        marker = MARKERS[len(shapes) % len(MARKERS)]
        shape = shapes.setdefault(prior, {"marker": marker, "fillstyle": fill, "linestyle": ""})
        point = max(group.seconds or 0, 0.01), group.mean("t1", rule) or 0.0
        colour, values = colours[group.entry.method], group.values("t1", rule)
        axes.vlines(point[0], min(values), max(values), colour, linewidth=1, alpha=0.5)
        axes.plot(*point, color=colour, markersize=7, **shape)
        if variant := textwrap.fill(one_line(group.entry.variant), 24):
            label = axes.annotate(variant, point, (0, 6), textcoords="offset points", ha="right")
            label.set(fontsize=6, color=INK, in_layout=False)
    title = one_line(f"Accuracy against time on {board.title(groups[0].dataset)}")
    axes.set(xscale="log", xlabel="Seconds per run", ylabel="T1 (%)")
    axes.set_title(textwrap.fill(title, 75))
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter("{x:g}")
    keys = [Line2D([], [], color=colour, linewidth=6) for colour in colours.values()]
    keys += [Line2D([], [], color=INK, **shape) for shape in shapes.values()]
    names = [*colours, *(f"prior {prior}" for prior in shapes)]
    # Matplotlib would drop a name that starts with an underscore, but not one after a space.
    names = [f" {one_line(name)}" for name in names]
    axes.legend(keys, names, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
    figure.supxlabel(_caption(board, groups, rule), fontsize=7, color=INK, x=0.01, ha="left")


def _caption(board: Board, groups: Sequence[Group], rule: str) -> str:
    counts = " or ".join(map(str, sorted({len(group.runs) for group in groups})))
    hardware = ", ".join(sorted({run.hardware for group in groups for run in group.runs}))
    sentences = [
        board.caption(),
        SELECTION[rule],
        f"Mean and range over n = {counts} seeds, on {hardware}.",
        *["† Oracle prior."] * any(group.entry.oracle_prior for group in groups),
        *board.warnings(),
    ]
    return textwrap.fill(one_line(" ".join(sentences)), 130)
