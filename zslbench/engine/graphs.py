"""Replay a training step as one CUDA graph, so that small networks are not bound by launches."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import torch
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

Result = TypeVar("Result")

WARM_UP_CALLS = 3


class Graphed(Generic[Result]):
    """Calls `step` eagerly a few times for each set of arguments, then replays its capture.

    The step may not sync with the host, and must read whatever changes from tensors that are
    updated in place. Each replay overwrites the tensors that the last one returned.
    """

    def __init__(self, step: Callable[..., Result], device: torch.device) -> None:
        self._step, self._device = step, device
        self._stream = torch.cuda.Stream(device)
        self._calls: Counter[Hashable] = Counter()
        self._captures: dict[Hashable, tuple[torch.cuda.CUDAGraph, Result]] = {}

    def __call__(self, *arguments: Hashable) -> Result:
        if is_in_torch_dispatch_mode():  # such as an operation counter, which a replay would bypass
            return self._step(*arguments)
        self._calls[arguments] += 1
        with torch.cuda.device(self._device):
            if self._calls[arguments] <= WARM_UP_CALLS:
                return self._warm_up(arguments)
            if arguments not in self._captures:
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, stream=self._stream):
                    self._captures[arguments] = graph, self._step(*arguments)
            graph, result = self._captures[arguments]
            graph.replay()  # capturing records the work without doing it
            return result

    def state_dict(self) -> dict[str, torch.Tensor]:
        """Nothing: a resumed run captures its graphs again."""
        return {}

    def load_state_dict(self, state: object) -> None:
        pass

    def _warm_up(self, arguments: tuple[Hashable, ...]) -> Result:
        main = torch.cuda.current_stream()
        self._stream.wait_stream(main)
        with torch.cuda.stream(self._stream):
            result = self._step(*arguments)
        main.wait_stream(self._stream)
        return result
