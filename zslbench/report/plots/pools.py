"""Accuracy against the pool's size, its skew and the shots, with a curve for each row."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from zslbench.records import NO_PRIOR
from zslbench.report.compare.columns import SideBySide, rows_across, side_by_side
from zslbench.report.compare.groups import Board, Entry
from zslbench.report.compare.names import Names
from zslbench.report.plots.style import legend, look, means_and_ranges, plot_paths, save_plot
from zslbench.report.tables.notes import entry_labels
from zslbench.report.tables.paper import paper_table

AXES = {"pool_rows": "Rows in the pool", "skew": "Skew", "shots": "Shots"}


def save_pool_plots(
    boards: Sequence[Board], rule: str, folder: Path, flags: Collection[str] = AXES
) -> Iterator[list[Path]]:
    """The files of one plot for each flag, data set and task in which that flag alone varies."""
    taken: set[str] = set()
    for flag in flags:
        for content in side_by_side(boards, flag):
            rows = rows_across(content.columns, Names()).values()
            scored = [[group for group in row.values() if group.values("t1", rule)] for row in rows]
            if not any(len(points) > 1 for points in scored):
                continue
            subject = content.task.title(content.columns[0].dataset)
            paths = plot_paths(folder, flag.replace("_", "-"), subject, taken)
            title = f"Accuracy against {AXES[flag].lower()} on {subject}"
            save_plot(paths, title, partial(_curves, content, rule))
            yield paths


def _curves(content: SideBySide, rule: str, figure: Figure) -> str:
    axes, keys = figure.subplots(), {}
    headings = [column.heading for column in content.columns]
    rows = rows_across(content.columns, Names())
    shows_acc = all(column.board.protocol.shows_acc for column in content.columns)
    # Under skew, accuracy over rows would hide the rare classes.
    metric = "acc" if shows_acc and content.across != "skew" else "t1"
    for at, (entry, row) in enumerate(rows.items()):
        points = {headings.index(name): group.values(metric, rule) for name, group in row.items()}
        points = {x: values for x, values in points.items() if values}
        keys[_name(entry)] = means_and_ranges(axes, points, look(at))
    axes.set_xticks(range(len(headings)), [name.split()[0] for name in headings])
    axes.set(xlabel=AXES[content.across], ylabel=f"{metric.upper()} (%)")
    legend(figure, keys)
    table = paper_table(content, rule, [metric])
    return " ".join([table.caption, "The bars are ranges.", *table.notes])


def _name(entry: Entry) -> str:
    method, prior = entry_labels(entry)
    return method if entry.prior == NO_PRIOR else f"{method} + {prior}"
