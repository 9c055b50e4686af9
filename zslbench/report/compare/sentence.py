"""A difference between two rows, in words for a paper. The report page fills in the same text."""

from statistics import fmean

from zslbench.records import NO_PRIOR
from zslbench.report.compare.groups import Group
from zslbench.report.compare.protocol import Protocol
from zslbench.report.compare.ties import LEVEL, difference

SENTENCE = (
    "On {data}, {a} {verdict} {b} in {metric}: {first} against {second}, a difference of "
    "{difference} points ({evidence})."
)
VERDICTS = {
    "better": "is significantly better than",
    "worse": "is significantly worse than",
    "tie": "does not differ significantly from",
    "untested": "cannot be tested against",
}
EVIDENCE = "95% interval {low} to {high}, {p}; t-test paired over {classes} classes{draws}{seeds}"
TOO_FEW_CLASSES = "a test needs at least two classes"
DRAWS = " and counting {draws} drawn pools as random"
SEEDS = ", with the variance over {seeds} seeds"
ONE_SEED = "; {who} one seed, so luck in training is not counted"
SMALLEST_P = 0.001


def sentence(a: Group, b: Group, metric: str, names: tuple[str, str] | None = None) -> str:
    """Both groups must have the metric, and lie on one board and data set."""
    found = difference(a, b, metric)
    names = names or (row_name(a), row_name(b))
    if found.low is None or found.high is None:
        verdict, evidence = "untested", TOO_FEW_CLASSES
    else:
        verdict = "tie" if found.p >= LEVEL else "better" if found.difference > 0 else "worse"
        evidence = EVIDENCE.format(
            low=signed(found.low),
            high=signed(found.high),
            p=f"p {'<' if found.p < SMALLEST_P else '='} {p_text(max(found.p, SMALLEST_P))}",
            classes=found.classes,
            draws=DRAWS.format(draws=found.draws) * bool(found.draws),
            seeds=_seeds([len(group.values(metric)) for group in (a, b)], names),
        )
    return SENTENCE.format(
        data=data_name(a),
        a=names[0],
        b=names[1],
        verdict=VERDICTS[verdict],
        metric=metric.upper(),
        first=f"{fmean(a.values(metric)):.1f}",
        second=f"{fmean(b.values(metric)):.1f}",
        difference=signed(found.difference),
        evidence=evidence,
    )


def row_name(group: Group) -> str:
    entry = group.entry
    prior = f" with the {'oracle ' * entry.oracle_prior}prior {entry.prior}"
    return entry.name + " (external)" * entry.external + prior * (group.runs[0].prior != NO_PRIOR)


def data_name(group: Group) -> str:
    protocol = Protocol.of(group.runs[0])
    task = ", ".join(["synthetic"] * protocol.synthetic + protocol.departures())
    return group.dataset + f" ({task})" * bool(task)


def signed(points: float) -> str:
    return f"{points:+z.1f}".replace("-", "−")


def p_text(p: float) -> str:
    if p < SMALLEST_P:
        return f"< {SMALLEST_P}"
    # A p just below the level is not rounded up to it.
    return f"{min(p, LEVEL - SMALLEST_P) if p < LEVEL else p:.3f}"


def _seeds(counts: list[int], names: tuple[str, str]) -> str:
    several = " and ".join(dict.fromkeys(str(count) for count in counts if count > 1))
    text = SEEDS.format(seeds=several) * bool(several)
    if 1 in counts:
        text += ONE_SEED.format(who=f"{names[counts.index(1)] if several else 'each'} has")
    return text
