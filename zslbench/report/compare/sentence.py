"""A difference between two rows, in words for a paper."""

from collections.abc import Sequence
from string import Template

from zslbench.records import NO_PRIOR
from zslbench.report.compare.caveats import caveat_notes
from zslbench.report.compare.groups import Group, mean
from zslbench.report.compare.protocol import Protocol
from zslbench.report.compare.ties import LEVEL, Difference

SMALLEST_P = 0.001


def sentence(pairs: Sequence[tuple[Group, Group]], metric: str, found: Difference) -> str:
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
        name += f" with the {'oracle prior' if entry.oracle_prior else 'prior'} {entry.prior}"
    return name


def data_name(*row: Group) -> str:
    protocol = Protocol.of(row[0].runs[0])
    data = row[0].dataset if len(row) == 1 else f"average over {len(row)} data sets"
    task = ["synthetic"] * protocol.synthetic + protocol.departures()
    return f"{data} ({', '.join(task)})" if task else data


def _mean_text(groups: Sequence[Group], metric: str) -> str:
    return f"{mean(group.mean(metric) for group in groups):.1f}"


def signed(points: float) -> str:
    return f"{points:+z.1f}".replace("-", "−")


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
