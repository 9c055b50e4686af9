"""The look that every saved plot shares. No window opens and no global setting changes.

Each plot is drawn twice: for a screen, with its title and caption, and for one column of a paper,
which has a caption of its own. Colour never tells series apart on its own, so grey print works.
"""

import re
import sys
import textwrap
from collections.abc import Callable, Mapping
from itertools import cycle
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler

from zslbench.report.plots.palette import COLOURS
from zslbench.report.tables.table import one_line
from zslbench.support.files import replacing

COLUMN = 3.3  # inches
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
    "axes.titlesize": 10,
    "grid.color": "#e6e8ec",
    "font.size": 9,
    "legend.frameon": False,
    "savefig.dpi": 160,
    "text.parse_math": False,  # a $ in a name stays a $
    "svg.hashsalt": "zslbench",  # with no date either, the same plot gives the same bytes
}
PRINT_STYLE: dict[Any, Any] = {
    "font.size": 7,
    "axes.titlesize": 7,
    "lines.markersize": 4,
    "lines.linewidth": 1,
    "hatch.linewidth": 0.5,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}


def save_plot(paths: list[Path], title: str, draw: Callable[[Figure], str]) -> None:
    """To the paths from `plot_paths`. `draw` fills an empty figure, and returns its caption."""
    png, svg, pdf = paths
    title = one_line(title)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(7.0, 4.2), layout="constrained")
        caption, room = one_line(draw(figure)), int(figure.get_figwidth())
        figure.suptitle(textwrap.fill(title, 11 * room), x=0.01, ha="left", fontsize=11)
        figure.supxlabel(textwrap.fill(caption, 18 * room), x=0.01, ha="left", size=7, color=INK)
        _save(figure, png, None)
        figure.set_layout_engine("none")  # it is laid out now
        _save(figure, svg, {"Date": None})
    with matplotlib.rc_context(STYLE | PRINT_STYLE):
        figure = Figure(figsize=(COLUMN, 2.2), layout="constrained")
        draw(figure)
        _save(figure, pdf, {"Title": title, "Subject": caption, "CreationDate": None})


def _save(figure: Figure, path: Path, metadata: dict[str, Any] | None) -> None:
    with replacing(path) as partial:
        figure.savefig(partial, metadata=metadata)


def is_narrow(figure: Figure) -> bool:
    return figure.get_figwidth() == COLUMN


def resize(figure: Figure, width: float, height: float, narrow_height: float) -> None:
    figure.set_size_inches(
        *(COLUMN, narrow_height) if is_narrow(figure) else (max(7, width), height)
    )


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


def legend(figure: Figure, axes: Any, keys: Mapping[str, Any]) -> None:
    """Beside `axes`; or, in a narrow figure, below everything, in room of its own."""
    # Matplotlib would drop a name that starts with an underscore, but not one after a space.
    names = [f" {wrapped(name, 48)}" for name in keys]
    if not is_narrow(figure):
        axes.legend(list(keys.values()), names, loc="upper left", bbox_to_anchor=(1, 1))
        return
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
