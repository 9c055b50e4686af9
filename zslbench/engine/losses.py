"""An epoch's losses, gathered without waiting for the device."""

from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import Tensor


class LossLog:
    """`add` each step's losses in the order in which they were computed, then take `means`."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._steps: list[Tensor] = []

    def add(self, losses: Mapping[str, Tensor]) -> None:
        self._names += losses
        self._steps.append(torch.stack([loss.detach() for loss in losses.values()]))

    def means(self) -> dict[str, Tensor]:
        """A NaN soon spreads to every term, so only the first to go bad is left to show it."""
        values = torch.cat(self._steps)
        is_bad = ~values.isfinite()
        values = values.masked_fill(is_bad & (is_bad.cumsum(0) > 1), 0)
        by_name = defaultdict(list)
        for name, value in zip(self._names, values, strict=True):
            by_name[name].append(value)
        return {name: torch.stack(each).mean() for name, each in by_name.items()}
