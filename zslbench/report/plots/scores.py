"""Accuracy against time, and against the pool's size, its skew and the shots."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from zslbench.report.compare.columns import side_by_side
from zslbench.report.compare.groups import Board
from zslbench.report.plots.style import Plot, along, legend, scatter
from zslbench.report.tables.leaderboard import leaderboard
from zslbench.report.tables.notes import SELECTION, TIE_MARK, entry_labels, joined_labels
from zslbench.report.tables.paper import Paper
from zslbench.report.tables.table import Table

AXES = {"pool_rows": "Rows in the pool", "skew": "Skew", "shots": "Shots"}


def time_plots(boards: Sequence[Board], rule: str) -> Iterator[Plot]:
    """One for each data set of each board."""
    for board in boards:
        for dataset in board.datasets:
            groups = [g for g in board.on(dataset) if g.values("t1", rule) and not g.entry.external]
            if groups:
                draw = partial(_against_time, replace(board, groups=groups), rule)
                subject = board.protocol.title(dataset)
                yield Plot(f"time {subject}", f"Accuracy against time on {subject}", draw)


def pool_plots(boards: Sequence[Board], rule: str, flags: Collection[str] = AXES) -> Iterator[Plot]:
    """One for each flag, data set and task in which that flag alone varies."""
    for flag in flags:
        for task, parts in side_by_side([g for board in boards for g in board.groups], flag):
            firsts = [group for group, *_ in parts.values()]
            # Under skew, accuracy over rows would hide the rare classes.
            has_acc = flag != "skew" and all(group.protocol.shows_acc for group in firsts)
            table = Paper(flag, rule, ["acc" if has_acc else "t1"]).table(task, parts)
            if any(sum(bool(cell.samples) for cell in row.cells) > 1 for row in table.rows):
                subject = task.title(firsts[0].dataset)
                title = f"Accuracy against {AXES[flag].lower()} on {subject}"
                name = f"{flag.replace('_', ' ')} {subject}"
                yield Plot(name, title, partial(_against_pools, table, AXES[flag]))


def _against_time(board: Board, rule: str, figure: Figure) -> str:
    points = {}
    for group in board.groups:
        seconds = [max(run.seconds, 0.01) for run in group.runs]
        points[joined_labels(entry_labels(group.entry))] = seconds, group.values("t1", rule)
    axes = scatter(figure, points)
    axes.set(xscale="log", xlabel="Seconds per run", ylabel="T1 (%)")
    low, high = axes.get_xlim()
    steps = (1,) if high / low > 100 else (1, 2, 5)
    axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter("{x:g}")
    [table] = leaderboard(board, rule, ["t1"])
    hardware = ", ".join(sorted({run.hardware for group in board.groups for run in group.runs}))
    notes = [note for note in table.notes if TIE_MARK not in note]
    seeds = f"Mean and range over seeds, on {hardware}."
    return " ".join([board.caption(), SELECTION[rule], seeds, *notes])


def _against_pools(table: Table, xlabel: str, figure: Figure) -> str:
    axes, places = figure.subplots(), [column.group.split()[0] for column in table.columns]
    series = {
        joined_labels(row.labels): {at: c.samples for at, c in zip(places, row.cells, strict=True)}
        for row in table.rows
    }
    axes.set(xlabel=xlabel, ylabel=f"{table.columns[0].name} (%)")
    legend(figure, along(axes, places, series))
    return " ".join([table.caption.replace("± standard deviation", "and range"), *table.notes])
