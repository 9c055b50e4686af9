"""What `compare` says of two rows: a table, plain rows and sentences for a paper."""

from collections.abc import Iterator, Sequence
from string import Template

from zslbench.errors import InputError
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
    a, b = (
        bucket(
            matching(groups, typed), lambda group: (group.protocol, group.content, group.dataset)
        )
        for typed in (first, second)
    )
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


def difference_rows(tests: Iterator[list[Pair]], columns: Sequence[str]) -> list[Plain]:
    """For each test, one for each metric that both rows have."""
    rows = []
    for pairs in tests:
        for metric in columns or pairs[0][0].protocol.metrics(("t1", "h")):
            having = [(a, b) for a, b in pairs if a.values(metric) and b.values(metric)]
            if metric in TESTABLE and having:
                rows.append(_row(having, metric))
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
        notes=[row["sentence"] for row in rows],
    )


def _row(pairs: Sequence[Pair], metric: str) -> Plain:
    firsts, seconds = zip(*pairs, strict=True)
    found, group = average_difference(pairs, metric), firsts[0]
    if len(pairs) == 1:
        task = "; ".join(filter(None, [group.protocol.title(group.dataset), group.content]))
    else:
        datasets = listed(each.dataset for each in firsts)
        task = ", ".join([f"{AVERAGE} over {datasets}", *group.protocol.departures()])
    return {
        "dataset": group.dataset if len(pairs) == 1 else AVERAGE,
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
        "sentence": sentence(pairs, metric, found),
        "datasets": len(pairs),
    }


def _side(key: str, groups: Sequence[Group], metric: str) -> Plain:
    return {
        key: row_name(*groups),
        f"{key}_mean": rounded(mean(group.mean(metric) for group in groups)),
        f"{key}_n": min(len(group.values(metric)) for group in groups),
    }


def sentence(pairs: Sequence[Pair], metric: str, found: Difference) -> str:
    """Of the same two rows on one data set, or on several."""
    firsts, seconds = zip(*pairs, strict=True)
    if len(pairs) == 1:
        seeds = len(firsts[0].values(metric)), len(seconds[0].values(metric))
        test = evidence_text(found, seeds)
    else:
        wins = sum((a.mean(metric) or 0) > (b.mean(metric) or 0) for a, b in pairs)
        test = f"t-test paired over the data sets; $a is ahead on {wins} of them"
    blanks = {"data": data_name(*firsts), "a": row_name(*firsts), "b": row_name(*seconds)}
    blanks |= {"first": _mean_text(firsts, metric), "second": _mean_text(seconds, metric)}
    blanks |= {"difference": signed(found.difference), "p": p_clause(found.p)}
    if found.low is not None and found.high is not None:
        blanks |= {"low": signed(found.low), "high": signed(found.high)}
    claim = Template(wording(found, test)).substitute(blanks, metric=metric.upper())
    return " ".join(dict.fromkeys([claim, *reservations(firsts), *reservations(seconds)]))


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
        f"On $data, $a {verdict(found)} $b in $metric: $first against $second, "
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


def _mean_text(groups: Sequence[Group], metric: str) -> str:
    return f"{mean(group.mean(metric) for group in groups):.1f}"


def p_text(p: float) -> str:
    if p < SMALLEST_P:
        return f"< {SMALLEST_P}"
    # A p just below the level is not rounded up to it.
    return f"{min(p, LEVEL - SMALLEST_P) if p < LEVEL else p:.3f}"


def p_clause(p: float) -> str:
    return f"p {p_text(p)}" if p < SMALLEST_P else f"p = {p_text(p)}"


def evidence_text(found: Difference, seeds: tuple[int, int]) -> str:
    text = f"t-test paired over {found.classes} classes"
    if found.draws:
        text += f" and counting {found.draws} drawn pools as random"
    several = dict.fromkeys(str(count) for count in seeds if count > 1)
    if several:
        text += f", with the variance over {' and '.join(several)} seeds"
    return text
