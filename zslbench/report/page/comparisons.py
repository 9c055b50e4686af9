"""The test between every two rows, as texts that the page's script has only to look up."""

from collections.abc import Hashable, Sequence
from itertools import islice

from zslbench.report.compare.groups import Group
from zslbench.report.compare.sentence import evidence_text, p_clause, signed, verdict, wording
from zslbench.report.compare.ties import Difference, most_tests, pairwise

MOST_PAIRS = 250_000
"""All of 500 rows. Among more rows, only the best are tested against all the others."""


class Texts(dict[tuple[Hashable, Hashable], int]):
    """Numbers the texts that many pairs share. Each has two forms: A against B, and B against A."""

    def __missing__(self, forms: tuple[Hashable, Hashable]) -> int:
        self[forms] = len(self)
        return self[forms]


def best_first(groups: Sequence[Group], metric: str) -> list[Group]:
    having = [group for group in groups if group.values(metric)]
    return sorted(having, key=lambda group: (group.entry.oracle_prior, -(group.mean(metric) or 0)))


def comparisons(groups: Sequence[Group], metric: str, texts: Texts) -> list[list[list[int]]]:
    """For each group in turn, an entry for each group after it."""
    if not groups:
        return []
    seeds = [len(group.values(metric)) for group in groups]
    lines = islice(pairwise(groups, metric), MOST_PAIRS // len(groups))
    return [
        [
            [min(most_tests(found.p), len(groups)), *_numbered(found, (seeds[a], seeds[b]), texts)]
            for b, found in enumerate(line, a + 1)
        ]
        for a, line in enumerate(lines)
    ]


def _numbered(found: Difference, seeds: tuple[int, int], texts: Texts) -> list[int]:
    """The wording, the p, the difference and any ends of its interval."""
    back = found._replace(difference=-found.difference)
    p = p_clause(found.p)
    figures = [each for each in (found.difference, found.low, found.high) if each is not None]
    return [
        texts[_wordings(found, seeds), _wordings(back, (seeds[1], seeds[0]))],
        texts[p, p],
        *(texts[signed(figure), signed(-figure)] for figure in figures),
    ]


def _wordings(found: Difference, seeds: tuple[int, int]) -> tuple[str, str]:
    """Of a headline, and of the sentence."""
    interval = "" if found.untested else " ($low to $high)"
    headline = f"$metric on $dataset: $difference{interval}. A {verdict(found)} B."
    return headline, wording(found, evidence_text(found, seeds))
