"""What `compare` says of two rows: a table, plain rows and sentences for a paper."""

from collections.abc import Iterable, Iterator, Sequence
from string import Template
from typing import Any

from zslbench.errors import InputError, unknown
from zslbench.records import NO_PRIOR
from zslbench.report.compare.choosing import matching, only_match
from zslbench.report.compare.columns import rows_across, side_by_side
from zslbench.report.compare.groups import Group, bucket, listed, mean
from zslbench.report.compare.ties import LEVEL, TESTABLE, Difference, average_difference
from zslbench.report.tables.build import AVERAGE
from zslbench.report.tables.notes import caveat_notes
from zslbench.report.tables.rows import Plain, rounded
from zslbench.report.tables.table import Cell, Column, Row, Table, figure, signed

Pair = tuple[Group, Group]

SMALLEST_P = 0.001
CAPTION = (
    "Percent, at the final epoch. Classes, seeds and any drawn pools are counted as random, and so "
    "are the data sets of an average. No p is corrected for the number of comparisons."
)


def tests(groups: Sequence[Group], first: str, second: str, average: bool) -> Iterator[list[Pair]]:
    """The pairs of each test. An average is over what the paper layout sets side by side."""
    a, b = (bucket(matching(groups, typed), lambda group: group.task) for typed in (first, second))
    rivals = {only_match(a[at], first): only_match(b[at], second) for at in a if at in b}
    paired = [group for group, rival in rivals.items() if group is not rival]
    if not paired:
        raise InputError(
            f"{first} and {second} are not two rows with the same data and task. "
            "`zslbench table` shows where each ran."
        )
    for _, columns in side_by_side(paired, "dataset"):
        pairs = [(group, rivals[group]) for [group] in columns.values()]
        for side in zip(*pairs, strict=True):
            rows = rows_across({group.dataset: [group] for group in side}).values()
            if average and len(rows) > 1:
                mixed = "; ".join(f"{row_name(*row.values())} on {listed(row)}" for row in rows)
                raise InputError(f"An average would mix {mixed}. Write the row more fully.")
        yield from [pairs] if average else ([pair] for pair in pairs)


def difference_rows(tests: Iterable[list[Pair]], columns: Sequence[str]) -> list[Plain]:
    """For each test, one for each metric that both rows have."""
    for metric in set(columns) - set(TESTABLE):
        raise unknown("column", metric, TESTABLE)
    rows = []
    for pairs in tests:
        for metric in columns or pairs[0][0].protocol.metrics(("t1", "h")):
            having = [(a, b) for a, b in pairs if a.values(metric) and b.values(metric)]
            if metric in TESTABLE and having:
                rows.append(difference_row(having, metric))
    if not rows:
        asked = " or ".join(columns or ("t1", "h")).upper()
        raise InputError(f"The two rows do not both have a figure for {asked}.")
    return rows


def difference_row(pairs: Sequence[Pair], metric: str) -> Plain:
    """Of the same two rows on one data set, or on several."""
    found, (firsts, seconds) = average_difference(pairs, metric), zip(*pairs, strict=True)
    group, row = firsts[0], dict[str, Any]()
    blanks = {"data": data_name(*firsts), "metric": metric.upper(), "p": p_clause(found.p)}
    for key in ("difference", "low", "high"):
        row[key], blanks[key] = rounded(getattr(found, key)), signed(getattr(found, key) or 0)
    for key, side in (("a", firsts), ("b", seconds)):
        average, seeds = (
            mean(g.mean(metric) for g in side),
            min(len(g.values(metric)) for g in side),
        )
        row |= {key: row_name(*side), f"{key}_mean": rounded(average), f"{key}_n": seeds}
        blanks |= {key: row[key], f"{key}_mean": f"{average:.1f}"}
    if len(pairs) == 1:
        task = "; ".join(filter(None, [group.protocol.title(group.dataset), group.content]))
        test = evidence_text(found, row["a_n"], row["b_n"])
    else:
        datasets = listed(each.dataset for each in firsts)
        task = ", ".join([f"{AVERAGE} over {datasets}", *group.protocol.departures()])
        wins = sum((a.mean(metric) or 0) > (b.mean(metric) or 0) for a, b in pairs)
        test = f"t-test paired over the data sets; $a is ahead on {wins} of them"
    claim = Template(wording(found, test)).substitute(blanks)
    return {
        "dataset": group.dataset if len(pairs) == 1 else AVERAGE,
        "metric": metric,
        **row,
        **{key: getattr(found, key) for key in ("p", "classes", "draws")},
        "task": task,
        "sentence": " ".join(dict.fromkeys([claim, *reservations(firsts), *reservations(seconds)])),
        "datasets": len(pairs),
    }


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
        notes=[row["sentence"] for row in rows],
    )


def reservations(row: Sequence[Group]) -> list[str]:
    """What a table would mark, so that the sentence claims no more than the table."""
    notes = caveat_notes(row)
    if row[0].entry.ignores_shots:
        notes.append(f"{row[0].entry.method} does not use the shots.")
    return notes


def wording(found: Difference, test: str) -> str:
    """The sentence with blanks for its names and figures, which many pairs of rows share."""
    evidence = found.untested or f"95% interval $low to $high, $p; {test}"
    return (
        f"On $data, $a {verdict(found)} $b in $metric: $a_mean against $b_mean, "
        f"a difference of $difference points ({evidence})."
    )


def verdict(found: Difference) -> str:
    if found.untested:
        return "cannot be tested against"
    if found.p >= LEVEL:
        return "does not differ significantly from"
    return f"is significantly {'better' if found.difference > 0 else 'worse'} than"


def row_name(group: Group, *elsewhere: Group) -> str:
    """With the row's groups on other data sets, it leaves out a variant that they do not share."""
    entry = group.entry
    is_same = all(other.entry.variant == entry.variant for other in elsewhere)
    name = entry.name if is_same else entry.method
    if entry.external:
        name += " (external)"
    if group.runs[0].prior != NO_PRIOR:
        name += f" with the {'true prior' if entry.oracle_prior else 'prior'} {entry.prior}"
    return name


def data_name(*row: Group) -> str:
    protocol = row[0].protocol
    data = row[0].dataset if len(row) == 1 else f"average over {len(row)} data sets"
    task = ["synthetic"] * protocol.synthetic + protocol.departures()
    return f"{data} ({', '.join(task)})" if task else data


def p_text(p: float) -> str:
    if p < SMALLEST_P:
        return f"< {SMALLEST_P}"
    # A p just below the level is not rounded up to it.
    return f"{min(p, LEVEL - SMALLEST_P) if p < LEVEL else p:.3f}"


def p_clause(p: float) -> str:
    return f"p {p_text(p)}" if p < SMALLEST_P else f"p = {p_text(p)}"


def evidence_text(found: Difference, *seeds: int) -> str:
    text = f"t-test paired over {found.classes} classes"
    if found.draws:
        text += f" and counting {found.draws} drawn pools as random"
    if several := [str(count) for count in sorted(set(seeds) - {1})]:
        text += f", with the variance over {' and '.join(several)} seeds"
    return text
