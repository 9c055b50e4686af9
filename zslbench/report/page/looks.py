"""One look for each row on the whole page: its method's colour, and its prior's shape and line."""

from collections.abc import Sequence
from itertools import chain, count, cycle

from zslbench.report.compare.groups import Entry
from zslbench.report.plots.palette import COLOURS

# SVG paths around (0, 0), each with the dashes of its line.
SHAPES = (
    ("M-5,0a5,5 0 1 0 10,0a5,5 0 1 0-10,0", "none"),
    ("M-4.3-4.3h8.6v8.6h-8.6z", "7 3"),
    ("M0-5.5l5.5,10h-11z", "2 2"),
    ("M0-6l6,6l-6,6l-6-6z", "7 2 2 2"),
    ("M0,5.5l5.5-10h-11z", "12 3"),
    ("M-2-6h4v4h4v4h-4v4h-4v-4h-4v-4h4z", "2 5"),
    ("M-5.5,0l10-5.5v11z", "12 2 2 2 2 2"),
    ("M5.5,0l-10-5.5v11z", "4 6"),
)
GOLDEN_ANGLE = 137.508


def looks(entries: Sequence[Entry]) -> dict[Entry, dict[str, str]]:
    """The entries that come first get the plainest looks."""
    priors = dict.fromkeys(e.prior for e in sorted(entries, key=lambda e: e.oracle_prior))
    names = dict.fromkeys(e.name for e in sorted(entries, key=lambda e: bool(e.variant)))
    more = (f"hsl({step * GOLDEN_ANGLE % 360:.1f} 85% {62 - step % 3 * 13}%)" for step in count())
    colours = dict(zip(names, chain(COLOURS, more), strict=False))
    shapes = dict(zip(priors, cycle({"shape": path, "dashes": dashes} for path, dashes in SHAPES)))
    return {entry: {"colour": colours[entry.name], **shapes[entry.prior]} for entry in entries}
