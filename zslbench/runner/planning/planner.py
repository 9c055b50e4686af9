"""Grids become runs here, and all that can be refused before training is."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from math import ceil
from typing import Any, TypeVar

from zslbench.api import Method, Prior
from zslbench.api.settings import Plugin, Preset
from zslbench.data import Dataset, load_dataset
from zslbench.data.load import DEMO
from zslbench.data.split import Split
from zslbench.errors import InputError, unknown
from zslbench.records import NO_PRIOR
from zslbench.registry import Registry, load_registry
from zslbench.runner.diagnostics import check_diagnostics
from zslbench.runner.hardware import choose_device, choose_precision
from zslbench.runner.planning import identity, refusals
from zslbench.runner.planning.grid import DATA_FLAGS, MAX_RUNS, Grid, setting_keys
from zslbench.runner.planning.run import Run, initial_shares, scoring_of, split_of
from zslbench.runner.planning.sources import Sources

log = logging.getLogger("zslbench")
T = TypeVar("T")

EVALUATIONS = 5
OWN_OFFSET = "seen_offset"
"""A method's setting of this name is 0 under `--calibrate`, which takes its place."""


def plan(*grids: Grid) -> list[Run]:
    """Every distinct run of the grids, or an InputError."""
    return Planner().plan(*grids)


class Planner:
    """Loads each data set and plugin once, and says each thing once, however often it plans."""

    def __init__(self, remote: bool = False, quiet: bool = False) -> None:
        self._remote, self._quiet = remote, quiet
        self._known: dict[Any, Any] = {}

    def plan(self, *grids: Grid) -> list[Run]:
        size = sum(grid.size() for grid in grids)
        if size > MAX_RUNS:
            raise InputError(f"The grid has {size:,} runs, and the limit is {MAX_RUNS:,}.")
        for grid in grids:
            refusals.check_name(grid)
        grids = tuple(point for grid in grids for point in grid.swept())
        self._check_setting_names(grids)
        runs: dict[str, Run] = {}
        for grid in grids:
            for run in self._runs(grid):
                runs[run.id] = runs.get(run.id, run).with_extras(
                    grid.diagnostics, grid.save_model, grid.name, run.tuned_on
                )
        return list(runs.values())

    def _runs(self, grid: Grid) -> Iterator[Run]:
        grid = grid.changed(device=choose_device(grid.device, self._remote))
        if grid.precision == "tf32" and grid.device == "cpu":
            self._warn("tf32 needs CUDA, so these runs use fp32.")
        for failure in self._registry(grid).failures:
            self._warn(str(failure))
        tasks = product(grid.dataset, grid.skew, grid.pool_sizes, grid.shots)
        for (dataset, skew, pool_rows, shots), method in product(tasks, grid.method):
            priors = grid.prior or [self._find(grid, "method", method).default_prior]
            is_whole_among_sizes = any(grid.pool_sizes) and not (pool_rows or grid.present)
            for prior, seed in product(priors, grid.seeds):
                one = grid.changed(
                    dataset=(dataset,),
                    skew=(skew,),
                    pool_rows=pool_rows,
                    draws=1 if is_whole_among_sizes else grid.draws,
                    shots=(shots,),
                    method=(method,),
                    prior=(prior,),
                    seeds=(seed,),
                )
                yield self._run(one)

    def _run(self, grid: Grid) -> Run:
        """The run of a grid that has one value for each flag."""
        data, split = self._data(grid)
        grid = grid.changed(preset=grid.preset or _default_preset(data, grid.device))
        self._say(logging.INFO, f"Preset {grid.preset}, on {grid.device}.")
        method = self._find(grid, "method", grid.method[0])
        refusals.check_data(method, data)
        refusals.check_flags(grid, data)
        if grid.calibrate and OWN_OFFSET in method.Settings.model_fields:
            grid = grid.changed(set={**grid.set, f"{method.name}.{OWN_OFFSET}": 0})
        settings, method_changes = _resolve(method, grid, data)
        transductive = method.uses_pool(settings)
        prior = self._find(grid, "prior", grid.prior[0]) if transductive else None
        refusals.check_prior(method, settings, prior)
        check_diagnostics(grid.diagnostics, method)
        if grid.refine and not transductive:
            self._warn(f"{method.name} is inductive, so it runs without --refine.")
        if len(split.known) and not method.uses_shots:
            self._warn(f"{method.name} does not learn from known rows, so it runs without them.")
        if split.validation_is_cut and split.n_seen and self._uses_validation_classes(method):
            self._warn(
                f"This split of {data.origin.name} names no validation classes, so {method.name} "
                f"gets {len(split.validation)} cut from the seen ones for its own search."
            )

        prior_settings, shares, changes = None, None, {method: method_changes}
        if prior:
            refusals.check_data(prior, data)
            prior_settings, changes[prior] = _resolve(prior, grid, data)
            shares = initial_shares(prior, prior_settings, data, split)
        grid = grid.changed(
            eval_every=_eval_every(grid, settings),
            precision=choose_precision(grid.precision, grid.device, method, self._remote),
            set=_as_flags(changes),
            prior=grid.prior if prior else (NO_PRIOR,),
            refine=grid.refine and transductive,
        )
        sources = self._sources(method, prior)
        source_hash = self._once(sources, lambda: identity.source_hash(sources))
        validation = None
        if grid.calibrate and grid.split == "test":
            validation = self._validation(grid, prior)
        return Run(
            id=identity.run_id(
                data.origin.name,
                method.name,
                prior.name if prior else NO_PRIOR,
                grid.seeds[0],
                content=self._once(("hash", id(data)), lambda: identity.data_hash(data)),
                settings=[s.as_json() for s in (settings, prior_settings) if s],
                shares=shares,
                flags=identity.deciding_flags(grid),
                device=grid.device.partition(":")[0],
                source=source_hash,
                validation=validation.id if validation else None,
            ),
            grid=grid,
            data=data,
            split=split,
            method=method,
            settings=settings,
            prior=prior,
            prior_settings=prior_settings,
            initial_shares=shares,
            source_hash=source_hash,
            sources=sources,
            validation=validation,
        )

    def validation_of(self, run: Run) -> Run:
        """The same run on the validation classes, with one pool. Raises InputError."""
        # Its code is the run's, even if the plugin's file has been loaded again since.
        self._known["sources", run.method, run.prior] = run.sources
        self._known[run.sources] = run.source_hash
        grid = run.grid.changed(
            dataset=(run.data,), method=(run.method,), prior=(run.prior or NO_PRIOR,), draws=1
        )
        return self._validation(grid, run.prior)

    def _validation(self, grid: Grid, prior: type[Prior] | None) -> Run:
        """The same run on the validation classes, keeping nothing more than its offset."""
        grid = grid.changed(split="val", eval_every=0, save_model=False, diagnostics=())
        try:
            return self._run(grid)
        except InputError as error:
            if prior is None or prior.warms_up:
                need = "--calibrate needs a run on validation classes. " if grid.calibrate else ""
                raise InputError(f"{need}{error}") from None
        # Shares that are known for the test classes say nothing of the validation classes.
        default = self._find(grid, "method", grid.method[0]).default_prior
        return self._run(grid.changed(prior=(default,)))

    def _sources(self, method: type[Method], prior: type[Prior] | None) -> Sources:
        plugins = [method, prior] if prior else [method]
        return self._once(("sources", method, prior), lambda: Sources(plugins))

    def _uses_validation_classes(self, method: type[Method]) -> bool:
        """Whether its code mentions `Task.validation`. Only a warning depends on this."""
        return any(b".validation" in text for text in self._sources(method, None).texts.values())

    def dataset(self, grid: Grid) -> Dataset:
        """The first of the grid's."""
        spec = grid.dataset[0]
        if isinstance(spec, Dataset):
            return self._once(id(spec), lambda: spec)  # kept, so that its id stays its own
        files: dict[str, Any] = grid.model_dump(include=DATA_FLAGS)
        return self._once(("data", spec, *files.values()), lambda: load_dataset(spec, **files))

    def _data(self, grid: Grid) -> tuple[Dataset, Split]:
        data = self.dataset(grid)
        split = self._once(("split", id(data), scoring_of(grid)), lambda: split_of(data, grid))
        for warning in (*data.warnings, *split.warnings):
            self._warn(warning)
        return data, split

    def _check_setting_names(self, grids: Sequence[Grid]) -> None:
        """A name is wrong only if no grid that sets it has a plugin that takes it."""
        valid: dict[str, set[str]] = {}
        for grid in grids:
            methods = [self._find(grid, "method", method) for method in grid.method]
            priors = grid.prior or [method.default_prior for method in methods]
            plugins = [*methods, *(self._find(grid, "prior", prior) for prior in priors)]
            keys = setting_keys(*filter(None, plugins))
            for key in grid.set:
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
            self._warn(f"{absent} is in no run, so its settings are not used.")

    def _find(self, grid: Grid, kind: str, plugin: Any) -> Any:
        if not isinstance(plugin, str):
            return plugin
        if (kind, plugin) == ("prior", NO_PRIOR):
            return None
        return self._registry(grid).find(plugin, kind)

    def _registry(self, grid: Grid) -> Registry:
        return self._once(("plugins", grid.plugin), lambda: load_registry(grid.plugin))

    def _warn(self, message: str) -> None:
        self._say(logging.WARNING, message)

    def _say(self, level: int, message: str) -> None:
        if not self._quiet:
            self._once(message, lambda: log.log(level, "%s", message))

    def _once(self, key: Any, make: Callable[[], T]) -> T:
        if key not in self._known:
            self._known[key] = make()
        return self._known[key]


def _default_preset(data: Dataset, device: str) -> Preset:
    """The demo data is for a first try, which should be quick on any machine."""
    is_demo = data.origin.synthetic and data.origin.name == DEMO
    return "fast" if is_demo or device == "cpu" else "paper"


def _eval_every(grid: Grid, settings: Any) -> int:
    if grid.eval_every is not None:
        return grid.eval_every
    return 0 if grid.draws > 1 else ceil(getattr(settings, "epochs", 1) / EVALUATIONS)


def _resolve(plugin: type[Plugin], grid: Grid, data: Dataset) -> tuple[Any, dict[str, Any]]:
    """The plugin's settings, and those of them that differ from the preset."""
    assert grid.preset is not None
    keys = setting_keys(plugin)
    overrides = {name: grid.set[key] for key, name in keys.items() if key in grid.set}
    try:
        settings = plugin.resolve(grid.preset, data.origin.standard, overrides)
    except InputError as error:
        raise InputError(f"{plugin.name}: {error}") from None
    try:
        preset = plugin.resolve(grid.preset, data.origin.standard).as_json()
    except InputError:  # it has a setting that must be given
        preset = {}
    values = settings.as_json()
    return settings, {k: values[k] for k in overrides if k not in preset or preset[k] != values[k]}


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
