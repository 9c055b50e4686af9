"""Accuracy against time as image files, for a README or a paper."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from zslbench.report.compare.groups import Board, Group
from zslbench.report.plots import style
from zslbench.report.results import Results
from zslbench.report.tables.leaderboard import leaderboard
from zslbench.report.tables.notes import SELECTION, TIE_MARK, entry_labels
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
            paths = style.plot_paths(folder, "time", board.title(dataset), taken)
            title = f"Accuracy against time on {board.title(dataset)}"
            style.save_plot(paths, title, partial(_accuracy_against_time, board, groups, rule))
            yield from paths


def _accuracy_against_time(board: Board, groups: list[Group], rule: str, figure: Figure) -> str:
    axes = figure.subplots()
    methods = {name: at for at, name in enumerate(sorted({g.entry.method for g in groups}))}
    priors = style.fills({entry_labels(g.entry)[1]: g.entry.oracle_prior for g in groups})
    for group in groups:
        dot = style.dot(methods[group.entry.method], **priors[entry_labels(group.entry)[1]])
        seconds, values = max(group.seconds or 0, 0.01), group.values("t1", rule)
        style.means_and_ranges(axes, {seconds: values}, dot | {"markersize": 5.5, "mew": 0.7})
        if group.entry.variant:
            variant = style.wrapped(group.entry.variant, 24)
            point = seconds, fmean(values)
            label = axes.annotate(variant, point, (0, 6), textcoords="offset points", ha="right")
            label.set(fontsize=6, color=style.INK, in_layout=False)
    axes.set(xscale="log", xlabel="Seconds per run", ylabel="T1 (%)")
    low, high = axes.get_xlim()
    steps = (1,) if high / low > 100 else (1, 2, 5)
    axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter("{x:g}")
    style.legend(figure, style.marker_keys(methods, priors))
    return _caption(board, groups, rule)


def _caption(board: Board, groups: Sequence[Group], rule: str) -> str:
    counts = run_count(group.values("t1", rule) for group in groups).text
    hardware = ", ".join(sorted({run.hardware for group in groups for run in group.runs}))
    sentences = [
        board.caption(),
        SELECTION[rule],
        f"Mean and range over n = {counts} seeds, on {hardware}.",
    ]
    [table] = leaderboard(replace(board, groups=groups), rule, ["t1"])
    return " ".join([*sentences, *(note for note in table.notes if TIE_MARK not in note)])
