"""The marks in tables, and what is said below them."""

from collections.abc import Iterable, Iterator, Sequence

from zslbench.report.compare.groups import SOURCE, Board, Entry, by_text
from zslbench.report.compare.protocol import seed_picks_rows
from zslbench.report.compare.ties import LEVEL
from zslbench.report.tables.table import Row

LABELS = ("Method", "Prior")
TIE_MARK = "≈"
DOUBT_MARK = "?"
ORACLE_MARK = "†"
EXTERNAL_MARK = "‡"
SHOTS_MARK = "¶"
ORACLE = "An oracle prior, taken from test labels."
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


def entry_labels(entry: Entry) -> tuple[str, str]:
    return entry.name + _method_marks(entry), prior_label(entry.prior, entry.oracle_prior)


def _method_marks(entry: Entry) -> str:
    return EXTERNAL_MARK * entry.external + SHOTS_MARK * entry.ignores_shots


def prior_label(prior: str, is_oracle: bool) -> str:
    return prior + ORACLE_MARK * is_oracle


def section(oracle_prior: bool, transductive: bool) -> str:
    return "Oracle prior" if oracle_prior else "Transductive" if transductive else "Inductive"


def mark_notes(rows: Sequence[Row]) -> list[str]:
    marks = "".join(cell.mark for row in rows for cell in row.cells)
    marks += "".join(ORACLE_MARK for row in rows if row.key and row.key.oracle_prior)
    marks += "".join(_method_marks(row.key) for row in rows if isinstance(row.key, Entry))
    notes = dict(MARK_NOTES)
    if any(cell.competes for row in rows if row.key and row.key.oracle_prior for cell in row.cells):
        notes[ORACLE_MARK] = ORACLE
    return [f"{mark} {note}" for mark, note in notes.items() if mark in marks]


def task_notes(board: Board, metrics: Sequence[str]) -> Iterator[str]:
    """What the task means for the figures, and what each metric is."""
    for group in board.failed:
        yield f"Every seed of {' + '.join(entry_labels(group.entry))} failed on {group.dataset}."
    protocol = board.protocol
    seeds = {tuple(run.seed for run in group.runs) for group in board.groups}
    if seed_picks_rows(board.groups[0].runs[0]) and len(seeds) > 1:
        yield "The rows do not all have the same seeds, and here the seed picks the test rows."
    if any(SOURCE in group.traits for group in board.groups):
        yield (
            f"Rows that differ in {SOURCE} come from different code: an edited plugin, or another "
            "version of zslbench."
        )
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
