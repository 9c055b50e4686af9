"""The look that every saved plot shares. No window opens and no global setting changes.

A plot is drawn for one column of a paper. For a screen, the same figure is enlarged and gets a
title and a caption. Colour never tells series apart on its own, so grey print works.
"""

import io
import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.text import Annotation

from zslbench.report.compare.groups import distinct
from zslbench.report.plots import COLOURS
from zslbench.report.tables.table import one_line
from zslbench.support.files import replacing

Sample = Sequence[float]
T = TypeVar("T")

COLUMN, SCREEN = 3.3, 5.5  # inches
INK, PALE = "#444b55", "#c9ced6"
MARKERS = "osD^vP<>Xhp*"
FILLS = ("full", "left", "bottom", "right", "top")
DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))
LONGEST_NAME = 120
NAMED_CLASSES = 60
"""Beyond this many, an axis of classes shows no names."""
STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a919c",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 7,
    "grid.color": "#e6e8ec",
    "font.size": 7,
    "legend.frameon": False,
    "savefig.dpi": 200,
    "text.parse_math": False,  # a $ in a name stays a $
    "svg.hashsalt": "zslbench",  # with no date either, the same plot gives the same bytes
    "lines.markersize": 4,
    "lines.linewidth": 1,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}


class Plot(NamedTuple):
    name: str
    """Its words name the files."""
    title: str
    draw: Callable[[Figure], str]
    """Fills an empty figure, and returns its caption."""


class Panel(NamedTuple):
    xlabel: str
    ylabel: str
    title: str = ""


class Point(NamedTuple):
    """Drawn as a marker at its samples' means, with bars from their least to their most."""

    panel: Panel
    series: str
    x: Sample | str
    """Or the name of a place along the axis."""
    y: Sample


def save_plots(plots: Iterable[Plot], folder: Path) -> Iterator[list[Path]]:
    """Yields the PNG, the SVG and the PDF of each."""
    taken, encoding = set[str](), sys.getfilesystemencoding()
    for plot in plots:
        name = "-".join(re.findall(r"\w+", plot.name.lower()))
        name = name.encode(encoding, "ignore")[:LONGEST_NAME].decode(encoding, "ignore")
        while name in taken:
            name += "_"
        taken.add(name)
        images = {folder / f"{name}.{suffix}": image for suffix, image in render(plot).items()}
        for path, image in images.items():
            with replacing(path) as partial:
                partial.write_bytes(image)
        yield list(images)


def render(plot: Plot, formats: Sequence[str] = ("png", "svg", "pdf")) -> dict[str, bytes]:
    images = {format: io.BytesIO() for format in formats}
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(COLUMN, 2.2), layout="constrained")
        title, caption = one_line(plot.title), one_line(plot.draw(figure))
        if "pdf" in formats:
            metadata = {"Title": title, "Subject": caption, "CreationDate": None}
            figure.savefig(images["pdf"], format="pdf", metadata=metadata)
        figure.set_size_inches(SCREEN, 1.25 * figure.get_figheight())
        text = figure.text(0, 1.01, wrapped(caption, 125), va="bottom", size=5.5, color=INK)
        above = Annotation(wrapped(title, 80), (0, 1.1), xycoords=text, va="bottom", size=9)
        figure.add_artist(above)
        for format in (format for format in formats if format != "pdf"):
            options: Any = {"bbox_inches": "tight", "metadata": {"Date": None}}
            figure.savefig(images[format], format=format, **options)
    return {format: image.getvalue() for format, image in images.items()}


def draw_points(
    figure: Figure, points: Sequence[Point], joined: bool = False, abreast: int = 2
) -> None:
    """Each series as a curve, or else side by side at each named place."""
    names, keys = distinct(point.series for point in points), {}
    for panel, axes in panels(figure, distinct(point.panel for point in points), abreast):
        own = [point for point in points if point.panel == panel]
        places = distinct(point.x for point in own if isinstance(point.x, str))
        for at, name in enumerate(names):
            shift = 0 if joined else 0.7 * ((at + 0.5) / len(names) - 0.5)
            samples = [
                ([places.index(x) + shift] if isinstance(x, str) else x, y)
                for _, series, x, y in own
                if series == name and y and x != []
            ]
            summaries = [[(min(v), np.mean(v), max(v)) for v in pair] for pair in samples]
            least, (x, y), most = np.array(summaries).reshape(-1, 2, 3).T
            style = look(at, markevery=1 + len(samples) // 20) if joined else dot(at)
            axes.hlines(y, least[0], most[0], style["color"])
            axes.vlines(x, least[1], most[1], style["color"])
            [keys[name]] = axes.plot(x, y, **style)
        axes.set(xlabel=panel.xlabel, ylabel=panel.ylabel, title=wrapped(panel.title, 22))
        if places:
            _name_places(axes, places)
    legend(figure, keys)


def _name_places(axes: Any, places: Sequence[str]) -> None:
    """They slant where they are crowded."""
    is_crowded = (max(map(len, places)) + 0.5) * len(places) > 57 * axes.get_position().width
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axes.set_xticks(range(len(places)), [wrapped(place, 20) for place in places], **slant)


def panels(figure: Figure, subjects: Sequence[T], abreast: int = 2) -> Iterator[tuple[T, Any]]:
    """Each subject with axes of its own."""
    rows, columns = ceil(len(subjects) / abreast), min(abreast, len(subjects))
    figure.set_figheight(0.4 + 1.6 * rows)
    for at, subject in enumerate(subjects, 1):
        yield subject, figure.add_subplot(rows, columns, at)


def look(at: int, **changes: Any) -> dict[str, Any]:
    """The colour, marker and line of the series at this position."""
    return {
        "color": COLOURS[at % len(COLOURS)],
        "marker": MARKERS[at % len(MARKERS)],
        "fillstyle": FILLS[at // len(MARKERS) % len(FILLS)],
        "linestyle": DASHES[at % len(DASHES)],
        **changes,
    }


def dot(at: int, **changes: Any) -> dict[str, Any]:
    return look(at, linestyle="", **changes)


def legend(figure: Figure, keys: Mapping[str, Any]) -> None:
    """Below everything, in room of its own."""
    # Matplotlib would drop a name that starts with an underscore, but not one after a space.
    names = [f" {wrapped(name, 48)}" for name in keys]
    columns = max(1, min(4, 58 // (6 + max(map(len, names)))))
    lines = ceil(sum(name.count("\n") + 1 for name in names) / columns)
    figure.set_figheight(figure.get_figheight() + 0.14 * lines + 0.1)
    spacing: dict[str, Any] = {"columnspacing": 0.8, "handletextpad": 0.1, "borderpad": 0}
    figure.legend(list(keys.values()), names, loc="outside lower center", ncols=columns, **spacing)


def wrapped(text: str, letters: int) -> str:
    return textwrap.fill(one_line(text), letters)


def short(name: str) -> str:
    return one_line(name)[:28]
