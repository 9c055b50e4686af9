"""What `compare` says of its pairs of rows: a table, plain rows and sentences."""

from collections.abc import Sequence

from zslbench.errors import InputError
from zslbench.report.compare.groups import Group, listed, mean
from zslbench.report.compare.names import Names
from zslbench.report.compare.pairs import Pair
from zslbench.report.compare.sentence import p_text, row_name, sentence, signed
from zslbench.report.compare.ties import TESTABLE, average_difference
from zslbench.report.tables.build import AVERAGE
from zslbench.report.tables.rows import Plain, rounded
from zslbench.report.tables.table import Cell, Column, Row, Table, figure

CAPTION = (
    "Percent, at the final epoch. Classes, seeds and any drawn pools are counted as random, and so "
    "are the data sets of an average. No p is corrected for the number of comparisons."
)


def difference_rows(
    tests: Sequence[Sequence[Pair]], columns: Sequence[str], names: Names
) -> list[Plain]:
    """For each test, one for each metric that both rows have."""
    rows = []
    for together in tests:
        for metric in columns or together[0].board.protocol.metrics(("t1", "h")):
            having = [pair for pair in together if pair.a.values(metric) and pair.b.values(metric)]
            if metric in TESTABLE and having:
                rows.append(_row(having, metric, names))
    if not rows:
        asked = " or ".join(columns or ("t1", "h")).upper()
        raise InputError(f"The two rows do not both have a figure for {asked}.")
    return rows


def difference_table(rows: Sequence[Plain], first: str, second: str) -> Table:
    def cells(row: Plain) -> list[Cell]:
        means = [figure([row["a_mean"]]), figure([row["b_mean"]]), Cell(signed(row["difference"]))]
        if row["low"] is None:
            return [*means, Cell(), Cell()]
        interval = f"{signed(row['low'])} to {signed(row['high'])}"
        return [*means, Cell(interval), Cell(p_text(row["p"]))]

    return Table(
        title=f"A: {first}, against B: {second}",
        caption=CAPTION,
        labels=["Metric"],
        columns=[Column(name) for name in ("A", "B", "A − B", "95% interval", "p")],
        rows=[Row([row["metric"].upper()], cells(row), row["task"]) for row in rows],
    )


def _row(pairs: Sequence[Pair], metric: str, names: Names) -> Plain:
    groups = [(names.group(pair.a), names.group(pair.b)) for pair in pairs]
    firsts, seconds = zip(*groups, strict=True)
    found = average_difference(groups, metric)
    board, datasets = pairs[0].board, [a.dataset for a in firsts]
    if len(pairs) == 1:
        task = "; ".join(filter(None, [board.title(datasets[0]), board.content]))
    else:
        task = ", ".join([f"{AVERAGE} over {listed(datasets)}", *board.protocol.departures()])
    return {
        "dataset": datasets[0] if len(pairs) == 1 else AVERAGE,
        "metric": metric,
        "difference": rounded(found.difference),
        "low": rounded(found.low),
        "high": rounded(found.high),
        "p": found.p,
        **_side("a", firsts, metric),
        **_side("b", seconds, metric),
        "classes": found.classes,
        "draws": found.draws,
        "task": task,
        "sentence": sentence(groups, metric, found),
        "datasets": len(pairs),
    }


def _side(key: str, groups: Sequence[Group], metric: str) -> Plain:
    return {
        key: row_name(*groups),
        f"{key}_mean": rounded(mean(group.mean(metric) for group in groups)),
        f"{key}_n": min(len(group.values(metric)) for group in groups),
    }
