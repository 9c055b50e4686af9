"""Pictures of what `run --diagnostics` recorded, for the run's folder and the report page."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from zslbench.records import Record
from zslbench.report.plots.style import NAMED_CLASSES, Plot, dot, legend, render, short
from zslbench.support.files import replacing

TASKS = {"zsl": "Among the unseen classes", "gzsl": "Among all classes"}
COMMONEST = 8


def pictures(run: Record) -> dict[str, bytes]:
    """A PNG for each of the run's diagnostics that has one."""
    kinds = {"tsne": ("t-SNE", _tsne), "confusion": ("Confusions", _confusion)}
    subject = f"{run.name or run.method} on {run.data.name}, seed {run.seed}"
    return {
        name: render(Plot(name, f"{title} of {subject}", partial(draw, run)), ["png"])["png"]
        for name, (title, draw) in kinds.items()
        if name in run.diagnostics
    }


def save_pictures(run: Record, folder: Path) -> Iterator[Path]:
    for name, png in pictures(run).items():
        with replacing(folder / f"{name}.png") as file:
            file.write_bytes(png)
        yield folder / f"{name}.png"


def commonest_confusions(run: Record) -> dict[str, list[str]]:
    """For each task, the mistakes that take the largest shares of a class's rows."""
    names, sizes, found = run.classes.names, run.classes.test_rows, {}
    for task, counts in run.diagnostics.get("confusion", {}).items():
        mistakes = [(true, answer, rows) for true, answer, rows in counts if true != answer]
        mistakes.sort(key=lambda each: (-each[2] / sizes[each[0]], -each[2]))
        found[TASKS[task]] = [
            f"{names[true]} → {names[answer]}: {rows} of {sizes[true]} rows"
            for true, answer, rows in mistakes[:COMMONEST]
        ]
    return found


def draw_tsne(axes: Any, run: Record, view: dict[str, Any]) -> dict[str, Any]:
    """A marker for each class, hollow for generated rows and seen classes. Returns their keys."""
    points, classes, keys = np.array(view["points"]), np.array(view["classes"], int), {}
    is_real = np.arange(len(classes)) < len(classes) - view.get("generated", 0)
    for at, label in enumerate(np.unique(classes)):
        style = partial(dot, at, markersize=3, mew=0.4)
        axes.plot(*points[(classes == label) & ~is_real, :2].T, **style(fillstyle="none"))
        real = style(fillstyle="none" if run.classes.seen[label] else "full")
        name = short(run.classes.names[label])
        [keys[name]] = axes.plot(*points[(classes == label) & is_real, :2].T, **real)
    axes.set(xticks=[], yticks=[])
    return keys


def _tsne(run: Record, figure: Figure) -> str:
    view = run.diagnostics["tsne"]
    figure.set_figheight(3.6)
    if keys := draw_tsne(figure.subplots(), run, view):
        legend(figure, keys)
    if not view.get("generated"):
        return "Test rows of some classes, hollow if the class is seen. No row is generated."
    return (
        "Filled markers are real test rows, and hollow ones are generated, for the unseen classes "
        "that are confused most. A class's generated rows should lie among its real ones."
    )


def _confusion(run: Record, figure: Figure) -> str:
    classes, tasks = run.classes, run.diagnostics["confusion"]
    figure.set_figheight(4 * len(tasks))
    for task, [axes] in zip(tasks, figure.subplots(len(tasks), squeeze=False), strict=True):
        shares = np.zeros((len(classes.names), len(classes.names)))
        for true, answer, rows in tasks[task]:
            shares[true, answer] = 100 * rows / classes.test_rows[true]
        first = sum(classes.seen) if task == "zsl" else 0
        image = axes.imshow(shares[first:, first:], cmap="Blues", vmin=0, vmax=100)
        names = [short(name) for name in classes.names[first:]]
        if len(names) <= NAMED_CLASSES:
            size = min(7, 250 / len(names))
            axes.set_xticks(range(len(names)), names, rotation=90, fontsize=size)
            axes.set_yticks(range(len(names)), names, fontsize=size)
        axes.set(title=TASKS[task], xlabel="Answer", ylabel="True class")
        axes.grid(False)
        figure.colorbar(image, shrink=0.5, label="Percent of the class's rows")
    return "The last epoch's answers. The seen classes come first."
