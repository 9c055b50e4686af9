"""torch and the engine, imported on first use.

`zslbench list` and `show` import every plugin. One that takes `torch` and `engine` from here, and
uses them only inside functions, does not make those commands wait for torch.
"""

from typing import TYPE_CHECKING

from zslbench.support.lazy import LazyModule, Tensor, torch

__all__ = ["Tensor", "engine", "torch"]

if TYPE_CHECKING:
    import zslbench.engine as engine
else:
    engine = LazyModule("zslbench.engine")
