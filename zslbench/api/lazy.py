"""torch and the engine, imported on first use.

`zslbench list` and `show` import every plugin. One that takes `torch` and `engine` from here, and
uses them only inside functions, does not make those commands wait for torch.
"""

from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

__all__ = ["Tensor", "engine", "torch"]


class LazyModule(ModuleType):
    @cached_property
    def _module(self) -> ModuleType:
        return import_module(self.__name__)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # introspection, which is no reason to import
            raise AttributeError(name)
        return getattr(self._module, name)


if TYPE_CHECKING:
    import torch
    from torch import Tensor

    import zslbench.engine as engine
else:
    torch = LazyModule("torch")
    engine = LazyModule("zslbench.engine")
    Tensor = Any  # for annotations only
