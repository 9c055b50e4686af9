"""The setting `graphs`, for the built-in methods that train by many small steps."""

from __future__ import annotations

import weakref
from functools import partial
from typing import Any, Literal

from zslbench import Method, setting
from zslbench.api.lazy import engine
from zslbench_plugins.variants import variant_overrides

__all__ = ["GraphMode", "begin_epoch", "graphed_step", "graphs_setting"]

GraphMode = bool | Literal["auto"]

graphs_setting = partial(
    setting, "auto", "On CUDA, replay each step as one graph; auto checks first that it can"
)


def graphed_step(method: Method, name: str, mode: GraphMode) -> engine.Graphed[Any]:
    """The method's function of this name. A strong reference would keep the model in memory."""
    owner = weakref.ref(method)

    def step(*arguments: Any) -> Any:
        return getattr(owner(), name)(*arguments)

    return engine.Graphed(step, method.task.device, mode, owner, "iteration")


def begin_epoch(method: Method, step: engine.Graphed[Any]) -> None:
    """A variant's own `train_epoch` may change a Python number, which a capture holds fixed."""
    if variant_overrides(type(method), "train_epoch"):
        step.capture_again()
