"""What a reader must know before trusting a row's figures on one data set."""

import csv
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from zslbench.records import COLLAPSED_SPREAD, NO_PRIOR, Record
from zslbench.report.compare.groups import Group, by_text, known, listed

TUNED_MARK = "◊"
FAILED_MARK = "!"
OPTIMISTIC = ", so its figures there are optimistic."


class Caveat(NamedTuple):
    start: str
    end: str
    """Its note is these two, with the data sets between them."""
    mark: str = ""


def caveats(group: Group) -> Iterator[Caveat]:
    entry, run = group.entry, group.runs[0]
    row = entry.name if entry.prior == NO_PRIOR else f"{entry.name} with prior {entry.prior}"
    if failed := group.failed_seeds:
        start = f"{'Seeds' if failed[1:] else 'Seed'} {listed(map(str, failed))} of {row} failed"
        end = ". Its figures there are of the other seeds alone, and are not ranked."
        yield Caveat(start, end, FAILED_MARK)
    if len(group.left_out) > len(failed):
        start = f"The code of {row} sets a seed of its own, so several seeds gave the same run"
        yield Caveat(start, ". It counts once.")
    if run.uncalibrated:
        start = "There is too little data for calibration"
        yield Caveat(start, f". {run.uncalibrated}")
    spread = min(known(each.spread for each in group.runs), default=1)
    if spread < COLLAPSED_SPREAD:
        start = f"The generator of {row} has collapsed"
        end = f": within a class, its rows have {spread:.1%} of real rows' variance."
        yield Caveat(start, end)
    chosen = [
        ("constants", f"the {kind} {getattr(entry, kind)}")
        for kind, name, *data in _development_sets()
        if getattr(run, kind) == name and not run.external and _ran_on(run, *data)
    ]
    if any(_ran_on(run, *data) for each in group.runs for data in each.tuned_on.items()):
        chosen.append(("settings", entry.name))
    for kind, owner in dict.fromkeys(chosen):
        start = f"The {kind} of {owner} were chosen"
        yield Caveat(start, OPTIMISTIC, TUNED_MARK)


def is_tuned(group: Group) -> bool:
    """Whether anything was chosen on the very labels that score the group."""
    return any(caveat.mark == TUNED_MARK for caveat in caveats(group))


def caveat_notes(groups: Iterable[Group], marked: bool = False) -> list[str]:
    """`marked` is for a table, whose figures carry the marks."""
    found = by_text((g.dataset, caveat) for g in groups for caveat in caveats(g))
    return [
        f"{caveat.mark * marked} {caveat.start} on {datasets}{caveat.end}".strip()
        for caveat, datasets in found.items()
    ]


def _ran_on(run: Record, name: str, features_hash: str) -> bool:
    return name == run.data.name or features_hash == run.data.features_hash


@cache
def _development_sets() -> list[list[str]]:
    """Each kind and name of a plugin whose constants were chosen on a set, and that set."""
    text = files(__package__).joinpath("development.csv").read_text(encoding="utf-8")
    return list(csv.reader(text.splitlines()))[1:]
