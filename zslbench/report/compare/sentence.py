"""A difference between two rows, in words for a paper."""

from string import Template

from zslbench.records import NO_PRIOR
from zslbench.report.compare.groups import Group
from zslbench.report.compare.protocol import Protocol
from zslbench.report.compare.ties import LEVEL, Difference, difference

SMALLEST_P = 0.001


def sentence(a: Group, b: Group, metric: str, names: tuple[str, str] | None = None) -> str:
    """Both groups must have the metric, and lie on one board and data set."""
    found = difference(a, b, metric)
    names = names or (row_name(a), row_name(b))
    blanks = {"data": data_name(a), "a": names[0], "b": names[1], "metric": metric.upper()}
    blanks |= {"first": mean_text(a, metric), "second": mean_text(b, metric)}
    blanks |= {"difference": signed(found.difference), "p": p_clause(found.p)}
    if found.low is not None and found.high is not None:
        blanks |= {"low": signed(found.low), "high": signed(found.high)}
    seeds = len(a.values(metric)), len(b.values(metric))
    return Template(wording(found, seeds)).substitute(blanks)


def wording(found: Difference, seeds: tuple[int, int]) -> str:
    """The sentence with blanks for its names and figures, which many pairs of rows share."""
    evidence = found.untested or f"95% interval $low to $high, $p; {_test(found, seeds)}"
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


def row_name(group: Group) -> str:
    entry, name = group.entry, group.entry.name
    if entry.external:
        name += " (external)"
    if group.runs[0].prior != NO_PRIOR:
        name += f" with the {'oracle prior' if entry.oracle_prior else 'prior'} {entry.prior}"
    return name


def data_name(group: Group) -> str:
    protocol = Protocol.of(group.runs[0])
    task = protocol.departures()
    if protocol.synthetic:
        task.insert(0, "synthetic")
    return f"{group.dataset} ({', '.join(task)})" if task else group.dataset


def mean_text(group: Group, metric: str) -> str:
    return f"{group.mean(metric):.1f}"


def signed(points: float) -> str:
    return f"{points:+z.1f}".replace("-", "−")


def p_text(p: float) -> str:
    if p < SMALLEST_P:
        return f"< {SMALLEST_P}"
    # A p just below the level is not rounded up to it.
    return f"{min(p, LEVEL - SMALLEST_P) if p < LEVEL else p:.3f}"


def p_clause(p: float) -> str:
    return f"p {p_text(p)}" if p < SMALLEST_P else f"p = {p_text(p)}"


def _test(found: Difference, seeds: tuple[int, int]) -> str:
    text = f"t-test paired over {found.classes} classes"
    if found.draws:
        text += f" and counting {found.draws} drawn pools as random"
    several = dict.fromkeys(str(count) for count in seeds if count > 1)
    if several:
        text += f", with the variance over {' and '.join(several)} seeds"
    if 1 in seeds:
        who = ("$a", "$b")[seeds.index(1)] if several else "each"
        text += f"; {who} has one seed, so luck in training is not counted"
    return text
