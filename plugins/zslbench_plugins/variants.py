"""A variant is a subclass of a built-in method that is written elsewhere."""

from zslbench import Method

BUILT_IN = "zslbench_plugins."


def variant_overrides(method: type[Method], *hooks: str) -> bool:
    """Whether a class that is not built in defines one of these functions of the method."""
    bases = [base for base in method.__mro__ if base not in Method.__mro__]
    variants = [base for base in bases if not base.__module__.startswith(BUILT_IN)]
    return any(hook in vars(variant) for variant in variants for hook in hooks)
