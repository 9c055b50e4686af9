"""The pluggy hooks through which a plugin offers what it has."""

from collections.abc import Callable

import pluggy

from zslbench.api.logger import Logger
from zslbench.api.method import Method
from zslbench.api.prior import Prior
from zslbench.api.study import Study

hookspec = pluggy.HookspecMarker("zslbench")
hookimpl = pluggy.HookimplMarker("zslbench")


@hookspec
def register_methods(register: Callable[[type[Method]], None]) -> None:
    """Call `register` with each Method subclass."""


@hookspec
def register_priors(register: Callable[[type[Prior]], None]) -> None:
    """Call `register` with each Prior subclass."""


@hookspec
def register_studies(register: Callable[[type[Study]], None]) -> None:
    """Call `register` with each Study subclass."""


@hookspec
def register_loggers(register: Callable[[type[Logger]], None]) -> None:
    """Call `register` with each Logger subclass."""
