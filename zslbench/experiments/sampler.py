"""Choose the settings that a search tries next.

It uses only `Random.random`, whose numbers Python keeps the same from version to version. A
library's sampler changes its trials between releases, so a search could not be repeated.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

RANDOM_TRIALS = 4
ATTEMPTS = 20


@dataclass(frozen=True)
class SettingChoices:
    choices: Sequence[Any]

    def draw(self, random: Random, centre: Any, reach: float) -> Any:
        """Any choice with the probability `reach`, and otherwise `centre`."""
        if centre in self.choices and random.random() >= reach:
            return centre
        return self.choices[int(random.random() * len(self.choices))]


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    whole_numbers: bool

    def draw(self, random: Random, centre: Any, reach: float) -> float | str:
        """A value that differs from `centre` by at most the share `reach` of the range."""
        if isinstance(centre, str) and reach < 1:  # no number is near a rule such as `auto`
            return centre
        is_logarithmic = 0 < 10 * self.low <= self.high
        scale, unscale = (math.log, math.exp) if is_logarithmic else (float, float)
        # Each whole number stands for all that rounds to it, so that the ends get a full share.
        margin = 0.5 if self.whole_numbers else 0
        low, high = scale(self.low - margin), scale(self.high + margin)
        if isinstance(centre, int | float) and self.low <= centre <= self.high:
            step = reach * (high - low)
            low, high = max(low, scale(centre) - step), min(high, scale(centre) + step)
        value = unscale(low + random.random() * (high - low))
        # Three digits, for people who copy the result.
        rounded = round(value) if self.whole_numbers else float(f"{value:.3g}")
        return rounded if self.low <= rounded <= self.high else value


def next_values(
    space: Mapping[str, SettingChoices | Range],
    tried: Sequence[Mapping[str, Any]],
    best: Mapping[str, Any],
) -> dict[str, Any]:
    """Random values at first and in every fourth trial, and otherwise ever nearer to `best`."""
    number = len(tried)
    random = Random(number)
    explores = number <= RANDOM_TRIALS or number % 4 == 0
    reach = 1 if explores else 2 / (number + 2)
    for _ in range(ATTEMPTS):
        values = {name: kind.draw(random, best.get(name), reach) for name, kind in space.items()}
        if values not in tried:
            break
        reach *= 1.5
    return values
