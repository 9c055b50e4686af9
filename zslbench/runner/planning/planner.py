"""Grids become runs here, and all that can be refused before training is."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil
from typing import Any, TypeVar

from zslbench.api import Method, Prior
from zslbench.api.settings import Plugin, Preset
from zslbench.data.dataset import Dataset
from zslbench.data.load import load_dataset
from zslbench.data.split import split_rows
from zslbench.data.units import standardised
from zslbench.errors import InputError, unknown
from zslbench.records import NO_PRIOR
from zslbench.registry import Registry, load_registry
from zslbench.runner.diagnostics import check_diagnostics
from zslbench.runner.hardware import choose_device, choose_precision
from zslbench.runner.planning import identity, refusals
from zslbench.runner.planning.grid import (
    DATA_FLAGS,
    MAX_RUNS,
    DataName,
    Execution,
    Grid,
    Shared,
    Spec,
    setting_keys,
)
from zslbench.runner.planning.refusals import CannotCalibrate
from zslbench.runner.planning.run import Run, distinct, initial_shares

log = logging.getLogger("zslbench")
T = TypeVar("T")

EVALUATIONS = 5
OWN_OFFSET = "seen_offset"
"""A method's setting of this name is 0 under calibration, which takes its place."""


def plan(*grids: Grid) -> list[Run]:
    """Every distinct run of the grids, or an InputError."""
    return Planner().plan(*grids)


class Planner:
    """Loads each data set and plugin once, and says each thing once, however often it plans."""

    def __init__(self, how: Execution | None = None, quiet: bool = False) -> None:
        self._place, self._quiet = (how or Execution()).place, quiet
        self._known: dict[Any, Any] = {}

    def plan(self, *grids: Grid) -> list[Run]:
        size = sum(grid.size() for grid in grids)
        if size > MAX_RUNS:
            raise InputError(f"The grid has {size:,} runs, and the limit is {MAX_RUNS:,}.")
        self._check_setting_names(grids)
        return distinct(self._runs(grids))

    def run(self, spec: Spec) -> Run:
        """With its validation run. Data that is too small for calibration goes without."""
        try:
            run = self._checked(spec)
            return replace(run, validation=self._validation(run))
        except CannotCalibrate as error:
            if spec.calibrate:
                need = "--calibrate needs a run on validation classes."
                raise InputError(f"{need} {error}") from None
            return self.run(spec.changed(calibrate=False, uncalibrated=str(error)))

    def dataset(self, flags: Shared, name: DataName) -> Dataset:
        if isinstance(name, Dataset):
            return self._once(id(name), lambda: name)  # kept, so that its id stays its own
        files: dict[str, Any] = flags.model_dump(include=DATA_FLAGS)
        key = "data", name, *files.values()
        return self._once(key, lambda: load_dataset(name, **files, on_disk=True))

    def _runs(self, grids: Sequence[Grid]) -> Iterator[Run]:
        for grid in grids:
            refusals.check_name(grid)
            for name in grid.dataset:
                for spec in grid.specs(name, self.dataset(grid, name)):
                    run = self.run(spec)
                    self._remark_on(run, spec)
                    yield run

    def _checked(self, spec: Spec) -> Run:
        data, method = self.dataset(spec, spec.dataset), self._find(spec, "method", spec.method)
        data = self._once(("standardised", id(data)), lambda: standardised(data))
        rows = spec.shape, spec.seed
        split = self._once(("split", id(data), rows), lambda: split_rows(data, *rows))
        device = self._once(spec.device, lambda: choose_device(spec.device, self._place))
        self._known[device] = device  # so that a run's validation run tries no kernel again
        spec = spec.changed(device=device, preset=spec.preset or _preset(method, data, device))
        spec = _with_calibration(spec, method, data)
        refusals.check_data(method, data)
        refusals.check_flags(spec, method, data, split)
        check_diagnostics(spec.diagnostics, method)

        settings, method_changes = _resolve(method, spec, data)
        transductive, prior_name = method.uses_pool(settings), spec.prior or method.default_prior
        prior = self._find(spec, "prior", prior_name) if transductive else None
        refusals.check_prior(method, settings, prior)
        prior_settings, shares, changes = None, None, {method: method_changes}
        if prior:
            refusals.check_data(prior, data)
            prior_settings, changes[prior] = _resolve(prior, spec, data)
            shares = initial_shares(prior, prior_settings, data, split)
        return Run(
            spec=spec.changed(
                eval_every=_eval_every(spec, settings),
                precision=choose_precision(
                    spec.precision, device, method.uses_low_precision(settings), self._place
                ),
                set=_as_flags(changes),
                prior=prior_name if prior else NO_PRIOR,
                refine=spec.refine and transductive,
            ),
            data=data,
            data_hash=self._once(("hash", id(data)), lambda: identity.data_hash(data)),
            split=split,
            method=method,
            settings=settings,
            prior=prior,
            prior_settings=prior_settings,
            initial_shares=shares,
            code=self._once((method, prior), lambda: identity.code_of(method, prior)),
        )

    def _validation(self, run: Run) -> Run | None:
        spec = run.spec
        if not run.split.n_seen or spec.shape.split == "val":
            return None
        # Without calibration it serves only a model's confidence, for which one pool is enough.
        shape = replace(spec.shape, split="val", draws=spec.shape.draws if spec.calibrate else 1)
        spec = spec.changed(shape=shape, eval_every=0, save_model=False, diagnostics=())
        # Shares that are known for the test classes say nothing of the validation classes.
        for prior in (spec.prior, run.method.default_prior):
            try:
                return self._checked(spec.changed(prior=prior))
            except InputError as error:
                reason = str(error)
        if spec.calibrate:
            raise CannotCalibrate(reason)
        return None

    def _remark_on(self, run: Run, asked: Spec) -> None:
        spec, method = run.spec, run.method
        self._say(logging.INFO, f"Preset {spec.preset}, on {spec.device}.")
        warnings = [*self._registry(spec).failures, *run.data.warnings]
        if (spec.preset, spec.device) == ("paper", "cpu") and method.has_generator():
            warnings.append("On a CPU, the preset paper can take days: see --estimate.")
        if asked.refine and not spec.refine:
            warnings.append(f"{method.name} is inductive, so it runs without --refine.")
        if len(run.split.known) and not method.uses_shots:
            warnings.append(
                f"{method.name} does not learn from known rows, so it runs without them."
            )
        if spec.uncalibrated:
            warnings.append(f"{run.data.origin.name} runs without calibration. {spec.uncalibrated}")
        for warning in warnings:
            self._say(logging.WARNING, str(warning))

    def _check_setting_names(self, grids: Sequence[Grid]) -> None:
        """A name is wrong only if no grid that sets it has a plugin that takes it."""
        valid: dict[str, set[str]] = {}
        for grid in grids:
            methods = [self._find(grid, "method", method) for method in grid.method]
            priors = grid.prior or [method.default_prior for method in methods]
            plugins = [*methods, *(self._find(grid, "prior", prior) for prior in priors)]
            keys = setting_keys(*filter(None, plugins))
            for key in (*grid.set, *grid.sweep):
                valid.setdefault(key, set()).update(k for k in keys if ("." in k) == ("." in key))
        for key, names in valid.items():
            if key in names:
                continue
            # A tuned grid file names its plugin, and may be run with another.
            known = (self._registry(grid) for grid in grids)
            others = [p for r in known for p in (*r.methods.values(), *r.priors.values())]
            if "." not in key or key not in setting_keys(*others):
                raise unknown("setting", key, names)
            absent = key.partition(".")[0]
            self._say(logging.WARNING, f"{absent} is in no run, so its settings are not used.")

    def _find(self, flags: Shared, kind: str, plugin: Any) -> Any:
        if (kind, plugin) == ("prior", NO_PRIOR):
            return None
        return self._registry(flags).find(plugin, kind) if isinstance(plugin, str) else plugin

    def _registry(self, flags: Shared) -> Registry:
        return self._once(("plugins", flags.plugin), lambda: load_registry(flags.plugin))

    def _say(self, level: int, message: str) -> None:
        if not self._quiet:
            self._once(message, lambda: log.log(level, "%s", message))

    def _once(self, key: Any, make: Callable[[], T]) -> T:
        if key not in self._known:
            self._known[key] = make()
        return self._known[key]


def _preset(method: type[Method], data: Dataset, device: str) -> Preset:
    """A method without a table of published settings has the same ones on every standard set."""
    standard = data.origin.standard
    is_published = standard and (standard in method.paper or not method.paper)
    return "paper" if is_published and device != "cpu" else "fast"


def _with_calibration(spec: Spec, method: type[Method], data: Dataset) -> Spec:
    """It is the default, except in the papers' protocol and beside an offset that the user sets."""
    own_offset = [key for key, name in setting_keys(method).items() if name == OWN_OFFSET]
    if spec.calibrate is None:
        is_set = any(key in spec.set for key in own_offset)
        spec = spec.changed(calibrate=len(data.seen) > 0 and spec.preset != "paper" and not is_set)
    return spec.changed(set=spec.set | dict.fromkeys(own_offset, 0)) if spec.calibrate else spec


def _eval_every(spec: Spec, settings: Any) -> int:
    if spec.eval_every is not None:
        return spec.eval_every
    return 0 if spec.shape.draws > 1 else ceil(getattr(settings, "epochs", 1) / EVALUATIONS)


def _resolve(plugin: type[Plugin], spec: Spec, data: Dataset) -> tuple[Any, dict[str, Any]]:
    """The plugin's settings, and those of them that differ from the preset."""
    assert spec.preset is not None
    keys, standard = setting_keys(plugin), data.origin.standard
    overrides = {name: spec.set[key] for key, name in keys.items() if key in spec.set}
    try:
        settings = plugin.resolve(spec.preset, standard, overrides)
    except InputError as error:
        raise InputError(f"{plugin.name}: {error}") from None
    try:
        preset = plugin.resolve(spec.preset, standard).as_json()
    except InputError:  # it has a setting that must be given
        preset = {}
    values, selected = settings.as_json(), plugin.selected_by(settings, spec.preset, standard)
    usual = [name for name in preset if preset[name] == values[name] and name not in selected]
    return settings, {name: values[name] for name in overrides if name not in usual}


def _as_flags(changes: Mapping[Any, Mapping[str, Any]]) -> dict[str, Any]:
    """A prior's settings carry its name, and so does a method's that the prior shares."""
    flags = {}
    for plugin, values in changes.items():
        for name, value in values.items():
            is_priors = any(
                issubclass(p, Prior) and name in p.Settings.model_fields for p in changes
            )
            flags[f"{plugin.name}.{name}" if is_priors else name] = value
    return flags
