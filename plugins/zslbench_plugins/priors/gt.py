from collections.abc import Sequence

from zslbench import Prior


class GroundTruth(Prior):
    """The pool's true class shares, counted from the test labels."""

    name = "gt"
    revision = 2
    oracle = True

    def from_counts(self, counts: Sequence[int]) -> list[float]:
        total = sum(counts)
        return [count / total for count in counts]
