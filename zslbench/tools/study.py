"""A study's arms become ordinary runs, so they share the cache with every other command."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, get_args

from zslbench.api.study import SKEW, Arm, Metric, Plot, Study, Times
from zslbench.errors import InputError, unknown
from zslbench.records import NO_PRIOR
from zslbench.registry import Registry
from zslbench.runner.diagnostics import DIAGNOSTICS
from zslbench.runner.planning.grid import Grid, setting_keys
from zslbench.runner.planning.planner import Planner, Run


class PlannedArm(NamedTuple):
    arm: Arm
    runs: list[Run]
    """On one data set, one for each seed."""


def plan_study(
    study: type[Study], flags: Mapping[str, Any], registry: Registry, planner: Planner
) -> list[list[PlannedArm]]:
    """For each data set, the arms and their runs. `method` and `prior` pick among the arms."""
    _check_declaration(study)
    priors = [arm.prior or registry.method(arm.method).default_prior for arm in study.arms]
    methods = [arm.method for arm in study.arms]
    asked = Grid(**{"method": methods, "prior": priors, **flags})
    for kind, chosen, offered in (
        ("method", asked.method, methods),
        ("prior", asked.prior, priors),
    ):
        for name in chosen:
            if name not in offered:
                raise InputError(f"In {study.name}: {unknown(kind, str(name), offered)}")
    arms = [
        (arm, prior)
        for arm, prior in zip(study.arms, priors, strict=True)
        if arm.method in asked.method and prior in asked.prior
    ]
    if not arms:
        raise InputError(f"No arm of {study.name} has such a method and such a prior.")
    changes = _share_out(study, asked, arms, registry)

    def plan_arms(dataset: Any) -> Iterator[PlannedArm]:
        for at, ((arm, prior), changed) in enumerate(zip(arms, changes, strict=True)):
            diagnostics: list[str] = [study.plot] if study.plot in DIAGNOSTICS else []
            if study.plot == "tsne" and at == 0:
                diagnostics.append("tsne-input")
            own = {"method": arm.method, "prior": prior, "dataset": dataset, "set": changed}
            yield _plan_arm(arm, {**flags, **own, "diagnostics": diagnostics}, planner)

    return [list(plan_arms(dataset)) for dataset in dict.fromkeys(asked.dataset)]


def distinct_runs(plans: list[list[PlannedArm]]) -> list[Run]:
    runs: dict[str, Run] = {}
    for run in (run for plan in plans for planned in plan for run in planned.runs):
        runs.setdefault(run.id, run)  # the first arm asks for the most diagnostics
    return list(runs.values())


def _plan_arm(arm: Arm, flags: dict[str, Any], planner: Planner) -> PlannedArm:
    fixed = {name: value for name, value in arm.settings.items() if not isinstance(value, Times)}
    if SKEW in fixed:
        flags[SKEW] = fixed.pop(SKEW)
    flags["set"] = {**flags["set"], **fixed}
    runs = planner.plan(Grid(**flags))
    for name, times in arm.settings.items():
        if isinstance(times, Times):
            values = runs[0].settings.model_dump()
            numbers = {key: value for key, value in values.items() if type(value) in (int, float)}
            if name not in numbers:
                raise unknown("numeric setting", name, numbers)
            scaled = numbers[name] * times.factor
            is_whole = type(runs[0].settings).model_fields[name].annotation is int
            flags["set"][f"{arm.method}.{name}"] = round(scaled) if is_whole else scaled
    return PlannedArm(arm, planner.plan(Grid(**flags)))


def _share_out(
    study: type[Study], asked: Grid, arms: list[tuple[Arm, str]], registry: Registry
) -> list[dict[str, Any]]:
    """For each arm, what `--set` changes of its method and prior."""
    if len(asked.skew) > 1:
        raise InputError("A study takes one --skew. To compare several, see the study prior-shift.")
    if "skew" in asked.model_fields_set and any(SKEW in arm.settings for arm, _ in arms):
        raise InputError(f"{study.name} sets the skew itself: leave out --skew.")
    changes, valid = [], set()
    for arm, prior in arms:
        priors = [] if prior == NO_PRIOR else [registry.prior(prior)]
        names = setting_keys(registry.method(arm.method), *priors)
        valid |= set(names)
        changes.append({key: value for key, value in asked.set.items() if key in names})
        own = {names.get(key) for key, v in arm.settings.items() if not isinstance(v, Times)}
        for key in changes[-1]:
            if names[key] in own:
                raise InputError(f"{study.name} sets {names[key]} itself: leave out --set {key}.")
    for key in asked.set:
        if key not in valid:
            raise unknown("setting", key, [name for name in valid if ("." in name) == ("." in key)])
    return changes


def _check_declaration(study: type[Study]) -> None:
    arms = study.arms
    if not (isinstance(arms, list | tuple) and arms and all(isinstance(a, Arm) for a in arms)):
        raise InputError(f"{study.name}: `arms` must be a list of Arm. Write a sweep as *sweep.")
    if isinstance(study.metrics, str) or not study.metrics:
        raise InputError(f"{study.name}: `metrics` must be a list, such as ['t1', 'h'].")
    choices = [("plot", study.plot, Plot), *(("metric", name, Metric) for name in study.metrics)]
    for kind, name, valid in choices:
        if name not in get_args(valid):
            raise InputError(f"{study.name}: {unknown(kind, str(name), get_args(valid))}")
    identities = []
    for arm in arms:
        named = isinstance(arm.label, str) and isinstance(arm.prior, str | None)
        if not (named and isinstance(arm.settings, Mapping) and arm.along in (None, *arm.settings)):
            raise InputError(
                f"{study.name}: write the arm {arm.label!r} as Arm('label', 'method', "
                "prior='name', settings={'name': value})."
            )
        identity = (arm.label, arm.prior, arm.along, arm.settings.get(arm.along or ""))
        if identity in identities:
            raise InputError(f"{study.name} has the arm {arm.label!r} twice: change one's label.")
        identities.append(identity)
