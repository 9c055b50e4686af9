"""Replay a training step as one CUDA graph, so that small networks are not bound by launches."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import TypeVar

import torch

from zslbench.engine import capturing
from zslbench.errors import RunError, first_line

Result = TypeVar("Result")

_paths: ContextVar[dict[str, str]] = ContextVar("paths")


@contextmanager
def noting_graphs(paths: dict[str, str]) -> Iterator[None]:
    """Within the block, `graphed` notes in `paths` whether it replays its steps."""
    token = _paths.set(paths)
    try:
        yield
    finally:
        _paths.reset(token)


@contextmanager
def graphed(
    step: Callable[..., Result], device: torch.device, enabled: bool
) -> Iterator[Callable[..., Result]]:
    """`step`, taken once as usual for each set of arguments, and then captured and replayed.

    It may not sync with the host, and must read whatever changes within the block from tensors
    that are updated in place. Each replay overwrites the tensors that the last one returned.
    No graph outlives the block. Off CUDA, `step` is left as it is.
    """
    enabled = enabled and capturing.has_graphs(device)
    _paths.get({})["iteration"] = "replayed" if enabled else "eager"
    warm: set[Hashable] = set()
    replays: dict[Hashable, Callable[[], Result]] = {}

    def replayed(*arguments: Hashable) -> Result:
        if arguments not in warm:
            warm.add(arguments)
            return capturing.warm_up(partial(step, *arguments), device)
        if arguments not in replays:
            try:
                replays[arguments] = capturing.capture(partial(step, *arguments), device)
            except RuntimeError as error:
                cause = first_line(error)
                raise RunError(f"A step cannot be captured ({cause}): set graphs=false.") from error
        return replays[arguments]()

    try:
        yield replayed if enabled else step
    finally:
        replays.clear()
