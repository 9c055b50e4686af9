"""Accuracy against time, and against the pool's size, its skew and the shots.

Each plot shows the figures of a paper's table, and its caption has that table's notes.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from zslbench.report.compare.columns import side_by_side
from zslbench.report.compare.groups import Group, bucket
from zslbench.report.plots.style import Panel, Plot, Point, draw_points
from zslbench.report.tables.build import groups_in
from zslbench.report.tables.notes import joined_labels
from zslbench.report.tables.paper import Paper
from zslbench.report.tables.table import Table

AXES = {"pool_rows": "Rows in the pool", "skew": "Skew", "shots": "Shots"}


def time_plots(groups: Sequence[Group], rule: str) -> Iterator[Plot]:
    """One for each data set and task."""
    timed = [group for group in groups if group.values("t1", rule) and not group.entry.external]
    for (task, _, dataset), own in bucket(timed, lambda group: group.task).items():
        draw = partial(
            _against_time, Paper(select=rule, metrics=["t1"]).table(task, {dataset: own})
        )
        subject = task.title(dataset)
        yield Plot(f"time {subject}", f"Accuracy against time on {subject}", draw)


def pool_plots(groups: Sequence[Group], rule: str, flags: Collection[str] = AXES) -> Iterator[Plot]:
    """One for each flag, data set and task in which that flag alone varies."""
    for flag in flags:
        for task, parts in side_by_side(groups, flag):
            firsts = [group for group, *_ in parts.values()]
            # Under skew, accuracy over rows would hide the rare classes.
            has_acc = flag != "skew" and all(group.protocol.shows_acc for group in firsts)
            table = Paper(flag, rule, ["acc" if has_acc else "t1"]).table(task, parts)
            if any(sum(bool(cell.samples) for cell in row.cells) > 1 for row in table.rows):
                subject = task.title(firsts[0].dataset)
                title = f"Accuracy against {AXES[flag].lower()} on {subject}"
                name = f"{flag.replace('_', ' ')} {subject}"
                yield Plot(name, title, partial(_against_pools, table, AXES[flag]))


def _against_time(table: Table, figure: Figure) -> str:
    panel, points = Panel("Seconds per run", "T1 (%)"), []
    for row, group in zip(table.rows, groups_in(table.rows), strict=True):
        seconds = [max(run.seconds, 0.01) for run in group.runs]
        points.append(Point(panel, joined_labels(row.labels), seconds, row.cells[0].samples))
    draw_points(figure, points)
    [axes] = figure.axes
    axes.set(xscale="log")
    low, high = axes.get_xlim()
    steps = (1,) if high / low > 100 else (1, 2, 5)
    axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter("{x:g}")
    hardware = sorted({run.hardware for group in groups_in(table.rows) for run in group.runs})
    return f"{_caption(table)} Timed on {', '.join(hardware)}."


def _against_pools(table: Table, xlabel: str, figure: Figure) -> str:
    panel = Panel(xlabel, f"{table.columns[0].name} (%)")
    points = [
        Point(panel, joined_labels(row.labels), column.group.split()[0], cell.samples)
        for row in table.rows
        for column, cell in zip(table.columns, row.cells, strict=True)
    ]
    draw_points(figure, points, joined=True)
    return _caption(table)


def _caption(table: Table) -> str:
    return " ".join([table.caption.replace("± standard deviation", "and range"), *table.notes])
