"""The entry point that registers the built-in plugins."""

from collections.abc import Callable

from zslbench import Method, Prior, hookimpl
from zslbench_plugins.priors.gt import GroundTruth
from zslbench_plugins.priors.uniform import Uniform


@hookimpl
def register_methods(register: Callable[[type[Method]], None]) -> None:
    pass


@hookimpl
def register_priors(register: Callable[[type[Prior]], None]) -> None:
    register(Uniform)
    register(GroundTruth)
