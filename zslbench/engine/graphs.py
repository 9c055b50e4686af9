"""Replay a training step as one CUDA graph, so that small networks are not bound by launches."""

import logging
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, Literal, TypeVar

import torch
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from zslbench.engine import capturing, replay_checks

log = logging.getLogger("zslbench")

Result = TypeVar("Result")

WARM_UP_CALLS = 3
REPLAYED, EAGER = "replayed", "eager"


@dataclass
class GraphUse:
    """Whether a run allows graphs, and the path that each of its steps took, by the step's name."""

    allowed: bool = True
    paths: dict[str, str] = field(default_factory=dict)
    """`replayed`, `eager`, or `eager: ` and the reason why graphs were given up."""


_current: ContextVar[GraphUse] = ContextVar("graph use")


@contextmanager
def using_graphs(allowed: bool, paths: dict[str, str]) -> Iterator[None]:
    """The steps made within the block write the path that they take into `paths`."""
    token = _current.set(GraphUse(allowed, paths))
    try:
        yield
    finally:
        _current.reset(token)


class Graphed(Generic[Result]):
    """Calls `step` eagerly a few times for each set of arguments, then replays its capture.

    The step may not sync with the host, and must read whatever changes from tensors that are
    updated in place. Each replay overwrites the tensors that the last one returned.

    In the mode `auto`, a step that breaks these rules goes on eagerly. For that check, `state`
    returns an object that holds all that the step changes. Off CUDA, every mode is eager.
    """

    def __init__(
        self,
        step: Callable[..., Result],
        device: torch.device,
        mode: bool | Literal["auto"] = True,
        state: Callable[[], object] = tuple,
        name: str = "step",
    ) -> None:
        self._step, self._device, self._state, self._name = step, device, state, name
        self._use = _current.get(GraphUse())
        self._is_checked = mode == "auto"
        path = self._use.paths.setdefault(name, EAGER)
        was_given_up = path not in (EAGER, REPLAYED)
        is_possible = self._use.allowed and capturing.has_graphs(device) and not was_given_up
        self._is_eager = not (mode and is_possible)
        self._calls: Counter[Hashable] = Counter()
        self._replays: dict[Hashable, Callable[[], Result]] = {}

    def __call__(self, *arguments: Hashable) -> Result:
        if self._is_eager:
            return self._step(*arguments)
        step = partial(self._step, *arguments)
        if is_in_torch_dispatch_mode():
            self._report("another tool is watching torch's operations, which a replay would skip")
            return step()
        if arguments in self._replays:
            return self._replays[arguments]()
        self._calls[arguments] += 1
        if self._calls[arguments] <= WARM_UP_CALLS:
            return self._warm_up(step, is_last=self._calls[arguments] == WARM_UP_CALLS)
        if self._is_checked:
            return self._capture_and_check(step, arguments)
        self._keep(capturing.capture(step, self._device), arguments)
        return self._replays[arguments]()

    def capture_again(self) -> None:
        """Call this when a Python value that the step reads may have changed."""
        self._calls.clear()
        self._replays.clear()

    def state_dict(self) -> dict[str, torch.Tensor]:
        """Nothing: a resumed run captures its graphs again."""
        return {}

    def load_state_dict(self, state: object) -> None:
        pass

    def _warm_up(self, step: Callable[[], Result], is_last: bool) -> Result:
        if not (self._is_checked and is_last):  # the first calls may still fill caches
            return capturing.warm_up(step, self._device)
        before = replay_checks.python_values(self._state())
        result = capturing.warm_up(step, self._device)
        after = replay_checks.python_values(self._state())
        changed = [name for name in after if after[name] != before.get(name)]
        if changed:
            self._give_up(f"it changes {changed[0]} in Python, which a replay would skip")
        return result

    def _capture_and_check(self, step: Callable[[], Result], arguments: Hashable) -> Result:
        """Training goes on from the eager step, whatever becomes of the trial replay."""
        try:
            replay = capturing.capture(step, self._device)
            trial = replay_checks.ReplayCheck(replay, self._state())
        except Exception as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
            self._give_up(f"its capture failed ({cause})")
            return step()
        result = step()
        difference = trial.difference_from(result)
        if difference:
            self._give_up(f"a replay and an eager step differ in {difference}")
        else:
            self._keep(replay, arguments)
        return result

    def _keep(self, replay: Callable[[], Result], arguments: Hashable) -> None:
        self._replays[arguments] = replay
        self._use.paths[self._name] = REPLAYED

    def _give_up(self, reason: str) -> None:
        self._report(reason)
        self._is_eager = True
        self._replays.clear()

    def _report(self, reason: str) -> None:
        path = f"{EAGER}: {reason}"
        if path not in self._use.paths.values():
            log.warning("The %s runs without CUDA graphs, because %s.", self._name, reason)
        self._use.paths[self._name] = path
