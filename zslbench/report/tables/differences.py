"""What `compare` says of its pairs of rows: a table, plain rows and sentences."""

from collections.abc import Sequence
from typing import Any

from zslbench.errors import InputError
from zslbench.report.compare.groups import Group
from zslbench.report.compare.names import Names
from zslbench.report.compare.pairs import Pair
from zslbench.report.compare.sentence import p_text, row_name, sentence, signed
from zslbench.report.compare.ties import TESTABLE, difference
from zslbench.report.tables.leaderboard import shown_metrics
from zslbench.report.tables.rows import rounded
from zslbench.report.tables.table import Cell, Column, Row, Table, figure

CAPTION = (
    "Percent, at the final epoch. Classes, seeds and any drawn pools are counted as random, and "
    "their variances are added. No p is corrected for the number of comparisons."
)


def difference_rows(
    pairs: Sequence[Pair], columns: Sequence[str], names: Names
) -> list[dict[str, Any]]:
    """One for each pair and each metric that both of its rows have."""
    rows = [
        _row(pair, metric, names)
        for pair in pairs
        for metric in columns or shown_metrics(("t1", "h"), pair.board.protocol)
        if metric in TESTABLE and pair.a.values(metric) and pair.b.values(metric)
    ]
    if not rows:
        asked = " or ".join(columns or ("t1", "h")).upper()
        raise InputError(f"The two rows do not both have a figure for {asked}.")
    return rows


def difference_table(rows: Sequence[dict[str, Any]], first: str, second: str) -> Table:
    def cells(row: dict[str, Any]) -> list[Cell]:
        figures = [
            figure([row["a_mean"]]),
            figure([row["b_mean"]]),
            Cell(signed(row["difference"])),
        ]
        if row["low"] is None:
            return [*figures, Cell(), Cell()]
        interval = f"{signed(row['low'])} to {signed(row['high'])}"
        return [*figures, Cell(interval), Cell(p_text(row["p"]))]

    return Table(
        title=f"A: {first}, against B: {second}",
        caption=CAPTION,
        labels=["Metric"],
        columns=[Column(name) for name in ("A", "B", "A − B", "95% interval", "p")],
        rows=[Row([row["metric"].upper()], cells(row), row["task"]) for row in rows],
    )


def _row(pair: Pair, metric: str, names: Names) -> dict[str, Any]:
    a, b = names.group(pair.a), names.group(pair.b)
    found = difference(a, b, metric)
    return {
        "dataset": a.dataset,
        "metric": metric,
        "difference": rounded(found.difference),
        "low": rounded(found.low),
        "high": rounded(found.high),
        "p": found.p,
        **_side("a", a, metric),
        **_side("b", b, metric),
        "classes": found.classes,
        "draws": found.draws,
        "task": "; ".join(filter(None, [pair.board.title(a.dataset), pair.board.content])),
        "sentence": sentence(a, b, metric),
    }


def _side(key: str, group: Group, metric: str) -> dict[str, Any]:
    mean, seeds = rounded(group.mean(metric)), len(group.values(metric))
    return {key: row_name(group), f"{key}_mean": mean, f"{key}_n": seeds}
