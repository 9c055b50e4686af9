"""The test between every two rows, as texts that the page's script has only to look up."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from zslbench.report.compare.groups import Entry, Group
from zslbench.report.compare.ties import TESTABLE, Difference, differences, most_tests
from zslbench.report.tables.differences import evidence_text, p_clause, verdict, wording
from zslbench.report.tables.table import signed

MOST_PAIRS = 250_000
"""All of 500 rows. Among more rows, only the best are tested against all the others."""


class Texts(dict[tuple[Hashable, Hashable], int]):
    """Numbers the texts that many pairs share. Each has two forms: A against B, and B against A."""

    def __missing__(self, forms: tuple[Hashable, Hashable]) -> int:
        self[forms] = len(self)
        return self[forms]


def comparisons(groups: Sequence[Group], texts: Texts) -> tuple[dict[str, Any], dict[Entry, Any]]:
    """For each metric, each group against those after it; and each group's place and mean."""
    pairs, places = {}, defaultdict[Entry, Any](dict)
    for metric in TESTABLE:
        having = [group for group in groups if group.values(metric)]
        if metric not in groups[0].protocol.metrics(("t1", "h")) or not having:
            continue
        having.sort(key=lambda group: (group.entry.oracle_prior, -(group.mean(metric) or 0)))
        seeds = [len(group.values(metric)) for group in having]
        tested = range(min(len(having), MOST_PAIRS // len(having)))
        wanted = [(a, b) for a in tested for b in range(a + 1, len(having))]
        pairs[metric] = [list[Any]() for _ in tested]
        for (a, b), found in zip(wanted, differences(having, wanted, metric), strict=True):
            pairs[metric][a].append(_stored(found, evidence_text(found, seeds[a], seeds[b]), texts))
        for at, group in enumerate(having):
            places[group.entry][metric] = {"at": at, "mean": f"{group.mean(metric):.1f}"}
    return pairs, places


def _stored(found: Difference, test: str, texts: Texts) -> list[int]:
    """Among how many tests it is significant, its wording, p, difference and any interval."""
    back, p = found._replace(difference=-found.difference), p_clause(found.p)
    figures = [each for each in (found.difference, found.low, found.high) if each is not None]
    return [
        min(most_tests(found.p), MOST_PAIRS),
        texts[_wordings(found, test), _wordings(back, test)],
        texts[p, p],
        *(texts[signed(figure), signed(-figure)] for figure in figures),
    ]


def _wordings(found: Difference, test: str) -> tuple[str, str]:
    """Of a headline, and of the sentence."""
    interval = "" if found.untested else " ($low to $high)"
    headline = f"$metric on $dataset: $difference{interval}. A {verdict(found)} B."
    return headline, wording(found, test)
