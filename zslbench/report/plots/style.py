"""The look that every saved plot shares. No window opens and no global setting changes."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from zslbench.files import replacing
from zslbench.report.plots.palette import COLOURS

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


@contextmanager
def plot(*paths: Path, size: tuple[float, float] = (7.0, 4.2)) -> Iterator[Figure]:
    """An empty figure of `size` inches, saved to each .png, .svg or .pdf path when it is drawn."""
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=size, layout="constrained")
        yield figure
        for path in paths:
            with replacing(path) as partial:
                figure.savefig(partial, metadata={"Date": None} if path.suffix == ".svg" else None)


def plot_paths(folder: Path, kind: str, subject: str, taken: set[str]) -> list[Path]:
    """A PNG and an SVG, under a name that the file system can hold and that is not yet `taken`."""
    name = "-".join([kind, *re.findall(r"\w+", subject.lower())])
    encoding = sys.getfilesystemencoding()
    name = name.encode(encoding, "ignore")[:LONGEST_NAME].decode(encoding, "ignore")
    while name in taken:
        name += "_"
    taken.add(name)
    return [folder / f"{name}.png", folder / f"{name}.svg"]
