"""Accuracy against time as image files, for a README or a paper."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from zslbench.report.compare.caveats import caveat_notes
from zslbench.report.compare.groups import Board, Group
from zslbench.report.plots.style import (
    INK,
    dot,
    fills,
    is_narrow,
    legend,
    marker_keys,
    plot_paths,
    save_plot,
    wrapped,
)
from zslbench.report.results import Results
from zslbench.report.tables.leaderboard import SELECTION, entry_labels, name_notes
from zslbench.report.tables.table import run_count


def save_plots(results: Results, folder: Path) -> Iterator[Path]:
    """A PNG, an SVG and a PDF for each data set of each board."""
    rule = results.rule
    taken: set[str] = set()
    for board in results.boards:
        for dataset in board.datasets:
            groups = [group for group in board.on(dataset) if group.values("t1", rule)]
            groups = [group for group in groups if group.seconds is not None]
            if not groups:
                continue
            paths = plot_paths(folder, "time", board.title(dataset), taken)
            title = f"Accuracy against time on {board.title(dataset)}"
            save_plot(paths, title, partial(_accuracy_against_time, board, groups, rule))
            yield from paths


def _accuracy_against_time(board: Board, groups: list[Group], rule: str, figure: Figure) -> str:
    axes = figure.subplots()
    methods = {name: at for at, name in enumerate(sorted({g.entry.method for g in groups}))}
    priors = fills({entry_labels(g.entry)[1]: g.entry.oracle_prior for g in groups})
    for group in groups:
        style = dot(methods[group.entry.method], **priors[entry_labels(group.entry)[1]])
        point = max(group.seconds or 0, 0.01), group.mean("t1", rule) or 0.0
        values = group.values("t1", rule)
        axes.vlines(point[0], min(values), max(values), style["color"], linewidth=1, alpha=0.5)
        axes.plot(*point, markersize=5.5 if is_narrow(figure) else 7, mew=0.7, **style)
        if group.entry.variant:
            variant = wrapped(group.entry.variant, 24)
            label = axes.annotate(variant, point, (0, 6), textcoords="offset points", ha="right")
            label.set(fontsize=6, color=INK, in_layout=False)
    axes.set(xscale="log", xlabel="Seconds per run", ylabel="T1 (%)")
    low, high = axes.get_xlim()
    steps = (1,) if high / low > (100 if is_narrow(figure) else 10_000) else (1, 2, 5)
    axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter("{x:g}")
    legend(figure, axes, marker_keys(methods, priors))
    return _caption(board, groups, rule)


def _caption(board: Board, groups: Sequence[Group], rule: str) -> str:
    counts = run_count(group.values("t1", rule) for group in groups).text
    hardware = ", ".join(sorted({run.hardware for group in groups for run in group.runs}))
    sentences = [
        board.caption(),
        SELECTION[rule],
        f"Mean and range over n = {counts} seeds, on {hardware}.",
    ]
    if any(group.entry.oracle_prior for group in groups):
        sentences.append("† Oracle prior.")
    sentences += name_notes(groups, board.shared)
    return " ".join([*sentences, *board.warnings(), *caveat_notes(groups)])
