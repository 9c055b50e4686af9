"""What a reader must know before trusting a row's figures on one data set."""

import csv
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from zslbench.records import COLLAPSED_SPREAD
from zslbench.report.compare.groups import Group


class Caveat(NamedTuple):
    brief: str
    """To stand beside the row's name."""
    note: str


def caveats(group: Group) -> Iterator[Caveat]:
    entry, run, dataset = group.entry, group.runs[0], group.dataset
    spread = min(group.facts("spread"), default=1)
    if spread < COLLAPSED_SPREAD:
        yield Caveat(
            f"generator collapsed on {dataset}",
            f"The generator of {entry.name} with prior {entry.prior} has collapsed on {dataset}: "
            f"within a class, its rows have {spread:.1%} of real rows' variance.",
        )
    for line in _development_sets():
        kind = line["kind"]
        is_that_data = line["dataset"] == run.data.name or line["hash"] == run.data.features_hash
        if is_that_data and getattr(run, kind) == line["name"] and not run.external:
            yield Caveat(
                f"constants chosen on {dataset}",
                f"The constants of the {kind} {getattr(entry, kind)} were chosen on {dataset}, "
                "so its figures there are optimistic.",
            )


def caveat_notes(groups: Sequence[Group]) -> list[str]:
    return list(dict.fromkeys(caveat.note for group in groups for caveat in caveats(group)))


@cache
def _development_sets() -> list[dict[str, str]]:
    """The data sets on whose test labels a method's or a prior's constants were chosen."""
    text = files(__package__).joinpath("development.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))
