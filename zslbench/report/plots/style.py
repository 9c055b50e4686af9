"""The look that every saved plot shares. No window opens and no global setting changes.

A plot is drawn for one column of a paper. For a screen, the same figure is enlarged and gets a
title and a caption. Colour never tells series apart on its own, so grey print works.
"""

import io
import re
import sys
import textwrap
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from math import ceil
from pathlib import Path
from statistics import fmean
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler
from matplotlib.text import Annotation

from zslbench.report.plots.palette import COLOURS
from zslbench.report.tables.table import one_line
from zslbench.support.files import replacing

COLUMN, SCREEN = 3.3, 5.5  # inches
INK = "#444b55"
MARKERS = "osD^vP<>Xhp*"
FILLS = ("full", "left", "bottom", "right", "top")
DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))
HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "----")
LONGEST_NAME = 120
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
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
    "hatch.linewidth": 0.5,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}


def save_plot(paths: list[Path], title: str, draw: Callable[[Figure], str]) -> None:
    """To the paths from `plot_paths`. `draw` fills an empty figure, and returns its caption."""
    png, svg, pdf = paths
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(COLUMN, 2.2), layout="constrained")
        title, caption = one_line(title), one_line(draw(figure))
        _save(figure, pdf, metadata={"Title": title, "Subject": caption, "CreationDate": None})
        figure.set_size_inches(SCREEN, 1.25 * figure.get_figheight())
        text = figure.text(0, 1.01, textwrap.fill(caption, 125), va="bottom", size=5.5, color=INK)
        above = Annotation(textwrap.fill(title, 80), (0, 1.1), xycoords=text, va="bottom", size=9)
        figure.add_artist(above)
        _save(figure, png, bbox_inches="tight")
        _save(figure, svg, bbox_inches="tight", metadata={"Date": None})


def _save(figure: Figure, path: Path, **options: Any) -> None:
    # In memory first: when a write fails, matplotlib's PDF writer hides the cause.
    image = io.BytesIO()
    figure.savefig(image, format=path.suffix.removeprefix("."), **options)
    with replacing(path) as partial:
        partial.write_bytes(image.getvalue())


def means_and_ranges(axes: Any, points: Mapping[Any, Sequence[float]], style: Any) -> Line2D:
    """A marker at the mean of the values at each x, and a bar from their least to their most."""
    x, samples = list(points), points.values()
    axes.vlines(x, list(map(min, samples)), list(map(max, samples)), style["color"])
    line: Line2D = axes.plot(x, list(map(fmean, samples)), **style)[0]
    return line


def look(at: int) -> dict[str, Any]:
    """The colour, marker and line of the series at this position."""
    return {
        "color": COLOURS[at % len(COLOURS)],
        "marker": MARKERS[at % len(MARKERS)],
        "fillstyle": FILLS[at // len(MARKERS) % len(FILLS)],
        "linestyle": DASHES[at % len(DASHES)],
    }


def dot(at: int, **changes: Any) -> dict[str, Any]:
    return {**look(at), "linestyle": "", **changes}


def fills(priors: Mapping[str, bool]) -> dict[str, dict[str, str]]:
    """How each prior's markers are filled, given whether it is an oracle. Those are hollow."""
    pale = {"markerfacecolor": "#c9ced6", "markeredgecolor": "black"}
    styles = [{"fillstyle": fill, **tint} for tint in ({}, pale) for fill in FILLS]
    own = dict(zip([prior for prior, oracle in priors.items() if not oracle], cycle(styles)))
    return {prior: own.get(prior, {"fillstyle": "none"}) for prior in priors}


def marker_keys(shapes: Mapping[str, int], priors: Mapping[str, Any]) -> dict[str, Line2D]:
    """For a legend: each name's shape, by its position, and each prior's fill."""
    keys = {name: Line2D([], [], **dot(at)) for name, at in shapes.items()}
    for prior, fill in priors.items():
        keys[f"prior {prior}"] = Line2D([], [], **dot(0, color=INK, markersize=6, **fill))
    return keys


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


def plot_paths(folder: Path, kind: str, subject: str, taken: set[str]) -> list[Path]:
    """A PNG, an SVG and a PDF, under a name that the file system can hold and is not `taken`."""
    name = "-".join([kind, *re.findall(r"\w+", subject.lower())])
    encoding = sys.getfilesystemencoding()
    name = name.encode(encoding, "ignore")[:LONGEST_NAME].decode(encoding, "ignore")
    while name in taken:
        name += "_"
    taken.add(name)
    return [folder / f"{name}.{suffix}" for suffix in ("png", "svg", "pdf")]
