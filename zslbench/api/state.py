"""`Stateful` is defined below the engine, whose parts are Stateful too."""

from zslbench.support.state import Stateful, unshared

__all__ = ["Stateful", "unshared"]
