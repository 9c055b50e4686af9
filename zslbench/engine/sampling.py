"""Random draws that stay on the device and cost the same however many rows there are."""

from contextlib import AbstractContextManager

import torch
from torch import Tensor


class Rows:
    """Batches of distinct row numbers; rows repeat only if there are too few for a batch.

    A draw walks a permutation from a random start with a random stride, so it is a uniform subset
    without a permutation of its own. Call `shuffle` at the start of each epoch.
    """

    def __init__(self, count: int, batch_size: int, device: torch.device) -> None:
        self._order = torch.arange(count, device=device)
        self._offsets = torch.arange(batch_size, device=device)
        self._longest_stride = max(count // batch_size, 1)

    def shuffle(self) -> None:
        torch.randperm(len(self._order), out=self._order)

    def draw(self, batches: int) -> Tensor:
        """Batches × batch size."""
        count, device = len(self._order), self._order.device
        start = torch.randint(count, (batches, 1), device=device)
        stride = torch.randint(1, self._longest_stride + 1, (batches, 1), device=device)
        return self._order.take(start.addcmul(stride, self._offsets) % count)


class Classes:
    """Independent draws from a prior that is replaced in place, as a CUDA graph needs."""

    def __init__(self, classes: Tensor) -> None:
        self._classes = classes
        self._cumulative = torch.ones(len(classes), device=classes.device)

    def set_shares(self, shares: Tensor) -> None:
        # CUDA scans a matrix's rows in a fixed order, but not a lone vector.
        cumulative = shares.expand(2, -1).cumsum(1)[0]
        self._cumulative.copy_(cumulative / cumulative[-1])

    def draw(self, *shape: int) -> Tensor:
        chance = torch.rand(shape, device=self._classes.device)
        return self._classes.take(torch.searchsorted(self._cumulative, chance, right=True))


def own_random_stream() -> AbstractContextManager[None]:
    """torch's draws within the block move none after it."""
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    return torch.random.fork_rng(gpus)


def take_rows(x: Tensor, rows: Tensor) -> Tensor:
    """`x[rows]` for row numbers of any shape, with a gradient that sums in a fixed order."""
    return torch.embedding(x, rows)
