"""Whether the replay of a captured step does all that the step does."""

import random
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zslbench.engine.sampling import own_random_stream

TOLERANCE = 0.01
"""Of the step's own effect on a tensor. Atomic additions on a GPU round in no fixed order."""
ROUNDING = 1e-6
"""Of the tensor's size."""


def python_values(state: object) -> dict[str, Any]:
    """What a step can change outside the device, by name. A tensor counts by its identity."""
    _, numpy_keys, numpy_position, *_ = np.random.get_state()
    values: dict[str, Any] = {
        "the generator of `random`": random.getstate(),
        "NumPy's generator": (np.asarray(numpy_keys).tobytes(), numpy_position),
    }
    for name, part in _parts(state, "", set()):
        if isinstance(part, Tensor):
            values[name] = id(part)
        elif isinstance(part, np.random.Generator):
            values[name] = repr(part.bit_generator.state)
        elif isinstance(part, int | float | str | np.generic | random.Random):
            values[name] = part.getstate() if isinstance(part, random.Random) else repr(part)
    return values


class ReplayCheck:
    """One replay, after which the tensors of `state` and torch's generators are as before it."""

    def __init__(self, replay: Callable[[], object], state: object) -> None:
        self._tensors = _tensors(state)
        self._before = _copies(self._tensors)
        try:
            with own_random_stream():
                self._result = _copies(_tensors(replay()))
            self._replayed = _copies(self._tensors)
        finally:
            for name, tensor in self._tensors.items():
                tensor.data.copy_(self._before[name])  # `data` leaves its version number alone

    def difference_from(self, result: object) -> str | None:
        """After the eager step that returned `result`: the first tensor that differs, if any."""
        for name, tensor in _tensors(result).items():
            if not _agree(self._result[name], tensor, torch.zeros_like(tensor)):
                return f"the result {name}".strip()
        for name, tensor in self._tensors.items():
            if not _agree(self._replayed[name], tensor, self._before[name]):
                return name
        return None


def _agree(replayed: Tensor, eager: Tensor, before: Tensor) -> bool:
    if torch.equal(replayed, eager):
        return True
    replayed, eager, before = (tensor.detach().float() for tensor in (replayed, eager, before))
    allowed = TOLERANCE * (eager - before).norm() + ROUNDING * eager.norm()
    return bool((replayed - eager).norm() <= allowed)


def _tensors(state: object) -> dict[str, Tensor]:
    """Views are left out in favour of the tensors that they look into."""
    wholes: dict[int, tuple[str, Tensor]] = {}
    for name, part in _parts(state, "", set()):
        if isinstance(part, Tensor):
            whole = part if part._base is None else part._base
            wholes.setdefault(id(whole), (name, whole))
    return dict(wholes.values())


def _copies(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().clone() for name, tensor in tensors.items()}


def _parts(value: Any, name: str, met: set[int]) -> Iterator[tuple[str, Any]]:
    """`value` and all that it holds, each with its dotted name."""
    yield name, value
    if id(value) in met or isinstance(value, Tensor | type | ModuleType):
        return
    met.add(id(value))
    children: Any
    if isinstance(value, Mapping):
        children = value.items()
    elif isinstance(value, list | tuple | deque):
        children = enumerate(value)
    elif hasattr(value, "capture_again"):  # the checker itself, which counts its calls
        children = ()
    else:
        children = getattr(value, "__dict__", {}).items()
    for key, child in children:
        yield from _parts(child, f"{name}.{key}".lstrip("."), met)
