"""The look that every saved plot shares. No window opens and no global setting changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from zslbench.report.formats.output import writing
from zslbench.report.plots.palette import COLOURS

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
            with writing(path):
                figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
