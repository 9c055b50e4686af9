"""torch and NumPy, imported on first use, so that commands that do not train need not wait."""

from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

__all__ = ["LazyModule", "Tensor", "np", "torch"]

# Other such names are asked for by introspection, which is no reason to import.
PUBLIC_DUNDERS = ("__version__", "__config__", "__future__")


class LazyModule(ModuleType):
    @cached_property
    def _module(self) -> ModuleType:
        return import_module(self.__name__)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in PUBLIC_DUNDERS:
            raise AttributeError(name)
        return getattr(self._module, name)


class LazyTensor(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, torch.Tensor)

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, torch.Tensor)

    def __call__(cls, *args: Any, **options: Any) -> Any:
        return torch.Tensor(*args, **options)


if TYPE_CHECKING:
    import numpy as np
    import torch
    from torch import Tensor
else:
    np, torch = LazyModule("numpy"), LazyModule("torch")
    Tensor = LazyTensor("Tensor", (), {})
