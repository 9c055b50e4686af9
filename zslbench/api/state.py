"""`Stateful` is defined below the engine, whose parts are Stateful too."""

from zslbench.state import Stateful, unshared

__all__ = ["Stateful", "unshared"]
