"""A study's arms become ordinary runs, so they share the cache with every other command."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

from zslbench.api.study import RUN_FLAGS, SKEW, Arm, Metric, Plot, Study, Times, flag_name
from zslbench.errors import InputError, UnsuitedData, unknown
from zslbench.records import NO_PRIOR
from zslbench.registry import Registry
from zslbench.runner.diagnostics import DIAGNOSTICS
from zslbench.runner.planning.grid import Grid, setting_keys
from zslbench.runner.planning.planner import Planner
from zslbench.runner.planning.run import Run

log = logging.getLogger("zslbench")


class PlannedArm(NamedTuple):
    arm: Arm
    runs: list[Run]
    """On one data set, one for each seed."""


def plan_study(
    study: type[Study], flags: Mapping[str, Any], registry: Registry, planner: Planner
) -> list[list[PlannedArm]]:
    """For each data set, the arms and their runs. `method` and `prior` pick among the arms."""
    _check_declaration(study, study.arms)
    asked = Grid(**{"method": [arm.method for arm in study.arms], **flags})
    arms = []
    if "method" in flags or "prior" in flags:
        arms = _arms_for_any(study, asked, registry)
    if not arms:
        arms = _chosen_arms(study, asked, registry)
    changes = _changes_by_arm(study, asked, arms, registry)

    def plan_arms(dataset: Any) -> list[PlannedArm]:
        planned: list[PlannedArm] = []
        unsuited = {}
        for (arm, prior), changed in zip(arms, changes, strict=True):
            diagnostics: list[str] = [study.plot] if study.plot in DIAGNOSTICS else []
            if study.plot == "tsne" and not planned:
                diagnostics.append("tsne-input")
            settings, run_flags = _divide(arm, prior, registry)
            own = {"method": arm.method, "prior": prior, "dataset": dataset, "set": changed}
            given = {**run_flags, **flags, **own, "diagnostics": diagnostics}
            try:
                planned.append(PlannedArm(arm, _plan_runs(settings, given, planner)))
            except UnsuitedData as reason:
                unsuited[str(reason)] = reason
        if not planned:
            raise next(iter(unsuited.values()))
        for text in unsuited:
            log.info("Left out: %s", text)
        return planned

    return [plan_arms(dataset) for dataset in dict.fromkeys(asked.dataset)]


def distinct_runs(plans: list[list[PlannedArm]]) -> list[Run]:
    runs: dict[str, Run] = {}
    for run in (run for plan in plans for planned in plan for run in planned.runs):
        runs.setdefault(run.id, run)  # the first arm asks for the most diagnostics
    return list(runs.values())


def _arms_for_any(study: type[Study], asked: Grid, registry: Registry) -> list[tuple[Arm, str]]:
    """Each method under each prior, if the study suits any method."""
    arms: list[tuple[Arm, str]] = []
    for name in map(str, dict.fromkeys(asked.method)):
        own_arms = study.arms_for(name)
        if not own_arms:
            continue
        _check_declaration(study, own_arms)
        method = registry.method(name)
        for arm in own_arms:
            priors = [arm.prior or method.default_prior]
            if asked.prior and method.transductive:
                priors = list(dict.fromkeys(map(str, asked.prior)))
            arms += [(arm, prior) for prior in priors]
    return arms


def _chosen_arms(study: type[Study], asked: Grid, registry: Registry) -> list[tuple[Arm, str]]:
    arms = [(arm, arm.prior or registry.method(arm.method).default_prior) for arm in study.arms]
    for kind, chosen, offered in (
        ("method", asked.method, [arm.method for arm, _ in arms]),
        ("prior", asked.prior, [prior for _, prior in arms]),
    ):
        for name in chosen:
            if name not in offered:
                raise InputError(f"In {study.name}: {unknown(kind, str(name), offered)}")
    arms = [(arm, prior) for arm, prior in arms if arm.method in asked.method]
    if asked.prior:
        arms = [(arm, prior) for arm, prior in arms if prior in asked.prior]
    if not arms:
        raise InputError(f"No arm of {study.name} has such a method and such a prior.")
    return arms


def _setting_keys(arm: Arm, prior: str, registry: Registry) -> dict[str, str]:
    priors = [] if prior == NO_PRIOR else [registry.prior(prior)]
    return setting_keys(registry.method(arm.method), *priors)


def _divide(arm: Arm, prior: str, registry: Registry) -> tuple[dict[str, Any], dict[str, Any]]:
    """An arm's settings of its plugins, and its flags of the run."""
    of_plugins = _setting_keys(arm, prior, registry).keys() - {SKEW}
    settings, flags = {}, {}
    for key, value in arm.settings.items():
        if flag_name(key) in RUN_FLAGS and key not in of_plugins:
            flags[flag_name(key)] = value
        else:
            settings[key] = value
    return settings, flags


def _plan_runs(settings: dict[str, Any], flags: dict[str, Any], planner: Planner) -> list[Run]:
    fixed = {name: value for name, value in settings.items() if not isinstance(value, Times)}
    flags["set"] = {**flags["set"], **fixed}
    runs = planner.plan(Grid(**flags))
    for name, times in settings.items():
        if isinstance(times, Times):
            values = runs[0].settings.model_dump()
            numbers = {key: value for key, value in values.items() if type(value) in (int, float)}
            if name not in numbers:
                raise unknown("numeric setting", name, numbers)
            scaled = numbers[name] * times.factor
            is_whole = type(runs[0].settings).model_fields[name].annotation is int
            flags["set"][f"{runs[0].method.name}.{name}"] = round(scaled) if is_whole else scaled
    return planner.plan(Grid(**flags))


def _changes_by_arm(
    study: type[Study], asked: Grid, arms: list[tuple[Arm, str]], registry: Registry
) -> list[dict[str, Any]]:
    """For each arm, what `--set` changes of its method and prior."""
    if len(asked.skew) > 1:
        raise InputError("A study takes one --skew. To compare several, see the study prior-shift.")
    if len(asked.pool_sizes) > 1 or len(asked.shots) > 1:
        raise InputError("A study takes one value of --pool-rows and one of --shots.")
    changes, valid = [], set()
    for arm, prior in arms:
        settings, run_flags = _divide(arm, prior, registry)
        for name in run_flags:
            if name in asked.model_fields_set - {"seeds"}:  # an arm's seeds are only a default
                flag = name.replace("_", "-")
                raise InputError(f"{study.name} sets --{flag} itself: leave it out.")
        names = _setting_keys(arm, prior, registry)
        valid |= set(names)
        changes.append({key: value for key, value in asked.set.items() if key in names})
        own = {names.get(key) for key, v in settings.items() if not isinstance(v, Times)}
        for key in changes[-1]:
            if names[key] in own:
                raise InputError(f"{study.name} sets {names[key]} itself: leave out --set {key}.")
    for key in asked.set:
        if key not in valid:
            raise unknown("setting", key, [name for name in valid if ("." in name) == ("." in key)])
    return changes


def _check_declaration(study: type[Study], arms: Any) -> None:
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
        named = named and isinstance(arm.settings, Mapping)
        if not (named and (arm.point or arm.along in (None, *arm.settings))):
            raise InputError(
                f"{study.name}: write the arm {arm.label!r} as Arm('label', 'method', "
                "prior='name', settings={'name': value})."
            )
        identity = (arm.label, arm.prior, arm.along, arm.point, arm.settings.get(arm.along or ""))
        if identity in identities:
            raise InputError(f"{study.name} has the arm {arm.label!r} twice: change one's label.")
        identities.append(identity)
