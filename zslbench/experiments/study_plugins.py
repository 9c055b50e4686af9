"""A study gets arms for the methods and priors that `--method` and `--prior` name and it lacks."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from zslbench.api.method import Method
from zslbench.api.study import Arm, Claim, Study
from zslbench.errors import InputError
from zslbench.registry import Registry
from zslbench.runner.planning.grid import Grid


def with_plugins(
    study: type[Study], flags: Mapping[str, Any], registry: Registry
) -> tuple[type[Study], dict[str, Any]]:
    """The larger study, and the flags that choose among its arms.

    New methods or priors join all of the study's own, unless some of those are named too. But in
    an ablation, which has one method, a subclass takes that method's place.
    """
    arms, claims, chosen = list(study.arms), list(study.claims), dict(flags)
    methods = {arm.method: registry.method(arm.method) for arm in arms}
    if not arms or study.arms_for(arms[0].method):
        return study, chosen
    asked = Grid(**{"method": list(methods), **flags})

    for method in (registry.method(str(name)) for name in asked.method if name not in methods):
        base = max(methods.values(), key=lambda base: _likeness(method, base))
        adapted = partial(_for_method, method=method, base=base, study=study)
        if len(methods) == 1:
            if not issubclass(method, base):
                raise InputError(
                    f"{study.name} varies the settings of {base.name}, so it takes only a "
                    f"subclass of that method, which {method.name} is not."
                )
            claims += [_claim_for(claim, method.name, adapted) for claim in study.claims]
        arms += [adapted(arm) for arm in study.arms if arm.method == base.name]
    if len(methods) > 1 and methods.keys().isdisjoint(asked.method):
        del chosen["method"]

    priors = [arm.prior or registry.method(arm.method).default_prior for arm in arms]
    arms += [
        replace(arm, label=_renamed(arm.label, prior, str(new)), prior=str(new))
        for new in asked.prior
        for arm, prior in zip(arms, priors, strict=True)
        if new not in priors and registry.method(arm.method).transductive
    ]
    if asked.prior and set(priors).isdisjoint(asked.prior):
        chosen["prior"] = [*priors, *asked.prior]
    distinct = [arm for at, arm in enumerate(arms) if arm not in arms[:at]]
    larger = {"__doc__": study.__doc__, "arms": distinct, "claims": claims}
    return type(study.__name__, (study,), larger), chosen


def _likeness(method: type[Method], base: type[Method]) -> tuple[int, bool, bool]:
    """A method copies the arms of its nearest base, or else of one that takes the same priors."""
    return (
        len(base.__mro__) if issubclass(method, base) else 0,
        method.transductive == base.transductive,
        method.has_generator() == base.has_generator(),
    )


def _for_method(arm: Arm, method: type[Method], base: type[Method], study: type[Study]) -> Arm:
    """It goes without any of the base's settings that it lacks and the study does not vary."""
    lacking = base.Settings.model_fields.keys() - method.Settings.model_fields.keys()
    settings = {}
    for key, value in arm.settings.items():
        name = key.removeprefix(f"{base.name}.")
        if name not in lacking:
            settings[name] = value
        elif any(other.settings.get(key) != value for other in study.arms):
            raise InputError(f"{study.name} varies {name}, and {method.name} has no such setting.")
    label = _renamed(arm.label, base.name, method.name)
    return replace(
        arm,
        label=f"{method.name}: {label}" if label == arm.label else label,
        method=method.name,
        prior=arm.prior if method.transductive else None,
        settings=settings,
        along=arm.along and arm.along.removeprefix(f"{base.name}."),
    )


def _claim_for(claim: Claim, name: str, adapted: Callable[[Arm], Arm]) -> Claim:
    higher, lower, *others = map(adapted, claim.arms)
    pair = (others[0], others[1]) if others else None
    return replace(
        claim, text=f"{name}: {claim.text}", higher=higher, lower=lower, by_more_than=pair
    )


def _renamed(label: str, old: str, new: str) -> str:
    return re.sub(rf"\b{re.escape(old)}\b", new, label)
