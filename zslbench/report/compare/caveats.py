"""What a reader must know before trusting a row's figures on one data set."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from zslbench.records import COLLAPSED_SPREAD, Record
from zslbench.report.compare.groups import Group, known, listed

TUNED_MARK = "◊"


class Caveat(NamedTuple):
    brief: str
    """To stand beside the row's name."""
    note: str


def caveats(group: Group) -> Iterator[Caveat]:
    for note in _collapse_notes([group]):
        yield Caveat(f"generator collapsed on {group.dataset}", note)
    for (kind, _), note in zip(tuned_parts(group), tuning_notes([group]), strict=True):
        yield Caveat(f"{kind} chosen on {group.dataset}", note)


def caveat_notes(groups: Sequence[Group], marked: bool = False) -> list[str]:
    """`marked` is for a table, whose figures carry the mark."""
    tuning = [f"{TUNED_MARK} {note}" if marked else note for note in tuning_notes(groups)]
    return [*dict.fromkeys(_collapse_notes(groups)), *tuning]


def tuned_parts(group: Group) -> list[tuple[str, str]]:
    """What was chosen on the very labels that score the group, and whose it is."""
    first, entry = group.runs[0], group.entry
    parts = []
    for line in _development_sets():
        kind = line["kind"]
        is_its_plugin = getattr(first, kind) == line["name"] and not first.external
        if is_its_plugin and _ran_on(first, line["dataset"], line["hash"]):
            parts.append(("constants", f"the {kind} {getattr(entry, kind)}"))
    if any(_ran_on(run, *data) for run in group.runs for data in run.tuned_on.items()):
        parts.append(("settings", entry.name))
    return list(dict.fromkeys(parts))


def tuning_notes(groups: Iterable[Group]) -> list[str]:
    datasets = defaultdict(list)
    for group in groups:
        for part in tuned_parts(group):
            datasets[part].append(group.dataset)
    return [
        f"The {kind} of {owner} were chosen on {listed(dict.fromkeys(names))}, "
        "so its figures there are optimistic."
        for (kind, owner), names in datasets.items()
    ]


def _ran_on(run: Record, name: str, features_hash: str) -> bool:
    return name == run.data.name or features_hash == run.data.features_hash


def _collapse_notes(groups: Iterable[Group]) -> Iterator[str]:
    for group in groups:
        spread = min(known(run.spread for run in group.runs), default=1)
        if spread < COLLAPSED_SPREAD:
            yield (
                f"The generator of {group.entry.name} with prior {group.entry.prior} has collapsed "
                f"on {group.dataset}: within a class, its rows have {spread:.1%} of real rows' "
                "variance."
            )


@cache
def _development_sets() -> list[dict[str, str]]:
    """The data sets on whose test labels a method's or a prior's constants were chosen."""
    text = files(__package__).joinpath("development.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))
