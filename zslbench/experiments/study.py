"""A study's arms become ordinary runs, so they share the cache with every other command."""

import logging
from collections.abc import Mapping
from operator import attrgetter
from typing import Any, NamedTuple

from zslbench.api.study import RUN_FLAGS, SKEW, Arm, Study, Times, flag_name
from zslbench.errors import InputError, UnsuitedData, unknown
from zslbench.records import NO_PRIOR, Record
from zslbench.registry import Registry
from zslbench.runner.diagnostics import DIAGNOSTICS
from zslbench.runner.planning.grid import Grid, setting_keys
from zslbench.runner.planning.planner import Planner
from zslbench.runner.planning.run import Run

log = logging.getLogger("zslbench")

Flags = dict[str, Any]
CALIBRATED = {"u", "s", "h"}


class PlannedArm(NamedTuple):
    arm: Arm
    runs: list[Run]
    """On one data set, one for each seed."""


def plan_study(
    study: type[Study], flags: Mapping[str, Any], registry: Registry, planner: Planner
) -> list[list[PlannedArm]]:
    """For each data set, the arms and their runs. `method` and `prior` pick among the arms."""
    if not study.arms:
        raise InputError(f"{study.name} has no arm.")
    asked = Grid(**{"method": [arm.method for arm in study.arms], **flags})
    if asked.varied_pools():
        raise InputError("A study takes one --skew, one --pool-rows and one --shots.")
    chosen = _arms_for_any(study, asked, registry) if flags.keys() & {"method", "prior"} else []
    arms = [
        (arm, {**flags, **_flags_of(study, arm, prior, asked, registry)})
        for arm, prior in chosen or _chosen_arms(study, asked, registry)
    ]
    for key in asked.set:
        if not any(key in own["set"] for _, own in arms):
            valid = {name for arm, own in arms for name in _keys(arm, own["prior"], registry)}
            raise unknown("setting", key, [name for name in valid if ("." in name) == ("." in key)])
    return [_plan_on(dataset, study, arms, planner) for dataset in dict.fromkeys(asked.dataset)]


def finished(
    plans: list[list[PlannedArm]], records: Mapping[str, Record]
) -> list[list[tuple[Arm, list[Record]]]]:
    """The plans with the record of each run, by its id. Some may be of failures."""
    return [[(arm, [records[run.id] for run in runs]) for arm, runs in plan] for plan in plans]


def arms_of_claims(study: type[Study], plans: list[list[PlannedArm]]) -> list[list[PlannedArm]]:
    """Those arms of the study's claims that it runs anyway, under whatever label."""
    recipe = attrgetter("method", "prior", "settings")
    wanted = [arm for claim in study.claims for arm in claim.arms]
    found = (
        [
            PlannedArm(arm, runs)
            for arm in wanted
            for own, runs in plan
            if recipe(own) == recipe(arm)
        ]
        for plan in plans
    )
    return [plan for plan in found if plan]


def _arms_for_any(study: type[Study], asked: Grid, registry: Registry) -> list[tuple[Arm, str]]:
    """Each method under each prior, if the study suits any method."""
    arms = []
    for name in map(str, dict.fromkeys(asked.method)):
        for arm in study.arms_for(name):
            method = registry.method(name)
            priors = dict.fromkeys(map(str, asked.prior if method.transductive else ()))
            arms += [(arm, prior) for prior in priors or [arm.prior or method.default_prior]]
    return arms


def _chosen_arms(study: type[Study], asked: Grid, registry: Registry) -> list[tuple[Arm, str]]:
    arms = [(arm, arm.prior or registry.method(arm.method).default_prior) for arm in study.arms]
    methods, priors = [arm.method for arm, _ in arms], [prior for _, prior in arms]
    for kind, names, offered in ("method", asked.method, methods), ("prior", asked.prior, priors):
        for name in names:
            if name not in offered:
                raise InputError(f"In {study.name}: {unknown(kind, str(name), offered)}")
    arms = [(arm, prior) for arm, prior in arms if arm.method in asked.method]
    arms = [(arm, prior) for arm, prior in arms if prior in (asked.prior or priors)]
    if not arms:
        raise InputError(f"No arm of {study.name} has such a method and such a prior.")
    return arms


def _keys(arm: Arm, prior: str, registry: Registry) -> dict[str, str]:
    priors = [] if prior == NO_PRIOR else [registry.prior(prior)]
    return setting_keys(registry.method(arm.method), *priors)


def _flags_of(study: type[Study], arm: Arm, prior: str, asked: Grid, registry: Registry) -> Flags:
    """All that the arm fixes, and its plugins' share of `--set`."""
    keys = _keys(arm, prior, registry)
    changed = {key: value for key, value in asked.set.items() if key in keys}
    flags: Flags = {"method": arm.method, "prior": prior, "set": dict(changed)}
    shown = {*study.metrics, *(claim.metric for claim in study.claims if arm in claim.arms)}
    if "calibrate" not in asked.model_fields_set and CALIBRATED.isdisjoint(shown):
        flags["calibrate"] = False  # which would double the runs, and move no figure that it shows
    for key, value in arm.settings.items():
        name = flag_name(key)
        if name in RUN_FLAGS and (key == SKEW or key not in keys):
            if name not in asked.model_fields_set:
                flags[name] = value
            elif name != "seeds":  # an arm's seeds are only a default
                flag = name.replace("_", "-")
                raise InputError(f"{study.name} sets --{flag} itself: leave it out.")
        elif not isinstance(value, Times):
            if keys.get(key) in map(keys.get, changed):
                raise InputError(f"{study.name} sets {keys[key]} itself: leave it out of --set.")
            flags["set"][key] = value
    return flags


def _plan_on(
    dataset: Any, study: type[Study], arms: list[tuple[Arm, Flags]], planner: Planner
) -> list[PlannedArm]:
    planned: list[PlannedArm] = []
    unsuited = {}
    for arm, flags in arms:
        diagnostics: list[str] = [study.plot] if study.plot in DIAGNOSTICS else []
        if study.plot == "tsne" and not planned:
            diagnostics.append("tsne-input")
        grid = Grid(**{**flags, "dataset": [dataset], "diagnostics": diagnostics})
        try:
            planned.append(PlannedArm(arm, planner.plan(_scaled(grid, arm, planner))))
        except UnsuitedData as reason:
            unsuited[str(reason)] = reason
    if not planned:
        raise next(iter(unsuited.values()))
    for text in unsuited:
        log.info("Left out: %s", text)
    return planned


def _scaled(grid: Grid, arm: Arm, planner: Planner) -> Grid:
    """With a value for each of the arm's `Times`, from what the preset and `--set` give."""
    for name, times in arm.settings.items():
        if isinstance(times, Times):
            settings = planner.plan(grid)[0].settings
            numbers = {key: value for key, value in settings if type(value) in (int, float)}
            if name not in numbers:
                raise unknown("numeric setting", name, numbers)
            value = numbers[name] * times.factor
            if type(settings).model_fields[name].annotation is int:
                value = round(value)
            grid = grid.changed(set={**grid.set, f"{arm.method}.{name}": value})
    return grid
