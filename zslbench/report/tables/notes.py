"""The marks in tables, and what a reader must know before trusting their figures."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from zslbench.records import COLLAPSED_SPREAD, NO_PRIOR, Record
from zslbench.report.compare.groups import Entry, Group, bucket, by_text, known, listed
from zslbench.report.compare.protocol import seed_picks_rows
from zslbench.report.compare.ties import LEVEL
from zslbench.report.tables.table import Row

LABELS = ("Method", "Prior")
TIE_MARK = "≈"
DOUBT_MARK = "?"
ORACLE_MARK = "†"
EXTERNAL_MARK = "‡"
SHOTS_MARK = "¶"
TUNED_MARK = "◊"
FAILED_MARK = "!"
ORACLE = "The true prior, counted from test labels."
MARK_NOTES = {
    TIE_MARK: "Cannot be told apart from the best: t-test paired over classes, plus the variance "
    f"over seeds; Holm-corrected at {LEVEL}.",
    DOUBT_MARK: "Printed so, but probably wrong; --format csv gives the reason.",
    ORACLE_MARK: f"{ORACLE} Such rows are not ranked.",
    EXTERNAL_MARK: "External: other code made these predictions, and zslbench scored them. "
    "It cannot vouch for their training, and has no oracle figure or time for them.",
    SHOTS_MARK: "Does not use the shots, but is scored on the same rows as the others.",
}
LEGENDS = {
    "t1": "T1: per-class accuracy among the unseen classes.",
    "u": "U: per-class accuracy on unseen classes, among all classes.",
    "s": "S: per-class accuracy on seen classes, among all classes.",
    "h": "H: the harmonic mean of U and S.",
    "pb": "PB: prior bias; lower is better.",
    "acc": "ACC: accuracy over the unseen rows, so that large classes count for more.",
    "ausuc": "AUSUC: the area under the curve of U against S, which no offset can move.",
}
SELECTION = {
    "last": "Selection: last (the final epoch).",
    "oracle": "Selection: oracle (the best epoch by test accuracy, as in the papers).",
    "both": "Selection: last (the final epoch), beside oracle (the best epoch by test accuracy).",
}
SPREAD = "Percent; mean ± sample standard deviation over n seeds."


class Caveat(NamedTuple):
    start: str
    end: str
    """Its note is these two, with the data sets between them."""
    mark: str = ""


def entry_labels(entry: Entry) -> tuple[str, str]:
    return entry.name + _method_marks(entry), prior_label(entry.prior, entry.oracle_prior)


def joined_labels(labels: Iterable[str]) -> str:
    return " + ".join(labels).removesuffix(f" + {NO_PRIOR}")


def _method_marks(entry: Entry) -> str:
    return EXTERNAL_MARK * entry.external + SHOTS_MARK * entry.ignores_shots


def prior_label(prior: str, is_oracle: bool) -> str:
    return prior + ORACLE_MARK * is_oracle


def section(oracle_prior: bool, transductive: bool) -> str:
    return "True prior" if oracle_prior else "Transductive" if transductive else "Inductive"


def mark_notes(rows: Sequence[Row], ranks_oracles: bool) -> list[str]:
    marks = "".join(cell.mark for row in rows for cell in row.cells)
    marks += "".join(ORACLE_MARK for row in rows if row.is_oracle)
    marks += "".join(_method_marks(row.key) for row in rows if isinstance(row.key, Entry))
    notes = MARK_NOTES | {ORACLE_MARK: ORACLE} if ranks_oracles else MARK_NOTES
    return [f"{mark} {note}" for mark, note in notes.items() if mark in marks]


def task_notes(groups: Sequence[Group], metrics: Sequence[str]) -> Iterator[str]:
    """What the groups' tasks mean for the figures, and what each metric is."""
    for protocol, own in bucket(groups, lambda group: group.protocol).items():
        seeds = {tuple(run.seed for run in group.runs) for group in own}
        if seed_picks_rows(own[0].runs[0]) and len(seeds) > 1:
            yield "The rows do not all have the same seeds, and here the seed picks the test rows."
        if protocol.draws > 1:
            yield "Each seed's figures are means over its drawn pools."
        if protocol.calibrated and protocol.split == "val" and {"u", "s", "h"} & set(metrics):
            yield "The offset was chosen on these same rows, so U, S and H are optimistic."
    yield from (LEGENDS[metric] for metric in metrics if metric in LEGENDS)


def shared_notes(pairs: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{subjects}: {text}." for text, subjects in by_text(pairs).items() if text]


def by_place(pairs: Iterable[tuple[str, str]]) -> str:
    """From pairs of a place and a text. The places are named only if the texts differ."""
    places = by_text(pairs)
    if len(places) == 1:
        return next(iter(places))
    return "; ".join(f"{text} on {names}" for text, names in places.items() if text)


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
    if run.external and group.protocol.calibrated:
        start = f"zslbench did not calibrate {row}"
        yield Caveat(start, ", so its U, S and H meet only runs with --no-calibrate.")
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
        yield Caveat(start, ", so its figures there are optimistic.", TUNED_MARK)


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
