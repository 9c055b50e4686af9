"""Loops of like steps, which an estimate of a run's time may cut short."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import torch

LONGEST_TO_REPEAT = 2
"""In seconds."""


@dataclass
class Stopwatch:
    """The time that the code would have taken so far, had no loop been cut short."""

    device: torch.device
    seconds_per_loop: float
    skipped: float = 0

    def now(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        return time.perf_counter() + self.skipped

    def total(self, work: Callable[[], object], repeats: int) -> float:
        """The time of so many calls. The first may be slow, so a second stands for the others.

        A CPU is spared a long second call. On a GPU, a long first one is mostly loading kernels.
        """
        began = time.perf_counter()
        first = self._time(work)
        is_long = self.device.type == "cpu" and time.perf_counter() - began > LONGEST_TO_REPEAT
        if repeats == 1 or is_long:
            return first * repeats
        return first + self._time(work) * (repeats - 1)

    def _time(self, work: Callable[[], object]) -> float:
        start = self.now()
        work()
        return self.now() - start


_stopwatch: ContextVar[Stopwatch | None] = ContextVar("stopwatch", default=None)


@contextmanager
def short_loops(device: torch.device, seconds_per_loop: float) -> Iterator[Stopwatch]:
    """Within the block, `steps` stops early, and so nothing is trained properly."""
    stopwatch = Stopwatch(device, seconds_per_loop)
    token = _stopwatch.set(stopwatch)
    try:
        yield stopwatch
    finally:
        _stopwatch.reset(token)


def steps(count: int) -> Iterator[int]:
    """`range(count)`. `zslbench run --estimate` takes only a few, and infers the others' time."""
    stopwatch = _stopwatch.get()
    if stopwatch is None or count < 2:
        yield from range(count)
        return
    yield 0  # which fills caches, and so is not typical
    start = stopwatch.now()
    for index in range(1, count):
        yield index
        spent = stopwatch.now() - start
        if spent > stopwatch.seconds_per_loop:
            stopwatch.skipped += spent / index * (count - 1 - index)
            return
