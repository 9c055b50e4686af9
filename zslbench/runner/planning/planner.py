"""Grids become runs here, and all that can be refused before training is."""

import logging
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import ceil
from typing import Any, TypeVar

from zslbench.api import ClassName, Method, Prior
from zslbench.api.settings import Plugin
from zslbench.data import Dataset, load_dataset
from zslbench.data.split import Split, make_split
from zslbench.errors import InputError, RunError, unknown
from zslbench.records import NO_PRIOR
from zslbench.registry import describe_error, load_registry
from zslbench.runner.diagnostics import check_diagnostics
from zslbench.runner.hardware import choose_device, choose_precision
from zslbench.runner.metrics import checked_shares
from zslbench.runner.planning import identity
from zslbench.runner.planning.grid import Grid, setting_keys

log = logging.getLogger("zslbench")
T = TypeVar("T")

EVALUATIONS = 5
MAX_RUNS = 100_000


@dataclass(frozen=True, eq=False)
class Run:
    id: str
    grid: Grid
    """This run alone, with every default resolved. `set` is what differs from the preset."""
    data: Dataset
    split: Split
    method: type[Method]
    settings: Any
    prior: type[Prior] | None
    prior_settings: Any
    initial_shares: list[float] | None
    source_hash: str

    @property
    def seed(self) -> int:
        return self.grid.seeds[0]

    @property
    def epochs(self) -> int:
        return getattr(self.settings, "epochs", 1)

    @property
    def prior_name(self) -> str:
        return self.prior.name if self.prior else NO_PRIOR

    @property
    def transductive(self) -> bool:
        return self.method.uses_pool(self.settings)

    @property
    def data_label(self) -> str:
        """The data set, with whatever sets this run's task apart from the standard one."""
        grid = self.grid
        notes = {
            "synthetic": self.data.origin.synthetic,
            "val": grid.split == "val",
            "mixed": grid.pool == "mixed",
            f"skew {grid.skew[0]:g}": grid.skew[0] != 1,
        }
        listed = ", ".join(note for note, applies in notes.items() if applies)
        return self.data.origin.name + (f" ({listed})" if listed else "")

    def with_extras(self, diagnostics: Iterable[str], save_model: bool) -> "Run":
        """The same run, asked to keep more."""
        extras = {
            "diagnostics": tuple(dict.fromkeys([*self.grid.diagnostics, *diagnostics])),
            "save_model": self.grid.save_model or save_model,
        }
        return replace(self, grid=self.grid.model_copy(update=extras))

    def __str__(self) -> str:
        prior = f" + {self.prior.name}" if self.prior else ""
        return f"{self.method.name}{prior} on {self.data_label}, seed {self.seed}"


def plan(*grids: Grid) -> list[Run]:
    """Every distinct run of the grids, or an InputError."""
    return Planner().plan(*grids)


class Planner:
    """Loads each data set and plugin once, and says each thing once, however often it plans."""

    def __init__(self, remote: bool = False, quiet: bool = False) -> None:
        self._remote, self._quiet = remote, quiet
        self._known: dict[Hashable, Any] = {}

    def plan(self, *grids: Grid) -> list[Run]:
        size = sum(
            len(g.method) * max(len(g.prior), 1) * len(g.dataset) * len(g.skew) * len(g.seeds)
            for g in grids
        )
        if size > MAX_RUNS:
            raise InputError(f"The grid has {size:,} runs, and the limit is {MAX_RUNS:,}.")
        self._check_setting_names(grids)
        runs: dict[str, Run] = {}
        for grid in grids:
            for run in self._runs(grid):
                first = runs.get(run.id, run)
                runs[run.id] = first.with_extras(run.grid.diagnostics, run.grid.save_model)
        return list(runs.values())

    def _runs(self, grid: Grid) -> Iterator[Run]:
        device = choose_device(grid.device, self._remote)
        preset = grid.preset or ("fast" if device == "cpu" else "paper")
        grid = grid.model_copy(update={"device": device, "preset": preset})
        self._say(logging.INFO, f"Preset {preset}, on {device}.")
        if grid.precision == "tf32" and device == "cpu":
            self._say(logging.WARNING, "tf32 needs CUDA, so these runs use fp32.")
        for failure in self._registry(grid).failures:
            self._say(logging.WARNING, str(failure))
        for dataset, skew, method in product(grid.dataset, grid.skew, grid.method):
            priors = grid.prior or [self._find(grid, "method", method).default_prior]
            for prior, seed in product(priors, grid.seeds):
                point = {"dataset": dataset, "skew": skew, "method": method, "prior": prior}
                one = {name: (value,) for name, value in {**point, "seeds": seed}.items()}
                yield self._run(grid.model_copy(update=one))

    def _run(self, grid: Grid) -> Run:
        data, split = self._data(grid)
        method = self._find(grid, "method", grid.method[0])
        settings, method_changes = _resolve(method, grid, data)
        prior = self._find(grid, "prior", grid.prior[0]) if method.uses_pool(settings) else None
        _check_pair(method, settings, prior)
        check_diagnostics(grid.diagnostics, method)
        if split.validation_is_cut and self._once(("searches", method), lambda: _searches(method)):
            self._say(
                logging.WARNING,
                f"This split of {data.origin.name} names no validation classes, so {method.name} "
                f"gets {len(split.validation)} cut from the seen ones for its own search.",
            )

        prior_settings, shares, changes = None, None, {method: method_changes}
        if prior:
            prior_settings, changes[prior] = _resolve(prior, grid, data)
            shares = _initial_shares(prior, prior_settings, data, split)
        epochs = getattr(settings, "epochs", 1)
        resolved = {
            "eval_every": ceil(epochs / EVALUATIONS)
            if grid.eval_every is None
            else grid.eval_every,
            "precision": choose_precision(grid.precision, grid.device, method, self._remote),
            "set": _as_flags(changes),
        }
        grid = grid.model_copy(update=resolved | ({} if prior else {"prior": (NO_PRIOR,)}))
        source = self._once(("source", *changes), lambda: identity.source_hash(*changes))
        return Run(
            id=identity.run_id(
                data.origin.name,
                method.name,
                prior.name if prior else NO_PRIOR,
                grid.seeds[0],
                content=self._once(("hash", id(data)), lambda: identity.data_hash(data)),
                settings=[s.model_dump(mode="json") for s in (settings, prior_settings) if s],
                shares=shares,
                flags=[grid.preset, grid.split, grid.pool, grid.skew[0], grid.eval_every],
                device=[grid.device.partition(":")[0], grid.precision],
                source=source,
            ),
            grid=grid,
            data=data,
            split=split,
            method=method,
            settings=settings,
            prior=prior,
            prior_settings=prior_settings,
            initial_shares=shares,
            source_hash=source,
        )

    def _data(self, grid: Grid) -> tuple[Dataset, Split]:
        spec = grid.dataset[0]
        files: dict[str, Any] = grid.model_dump(include={"data_root", "features", "semantics"})
        if isinstance(spec, Dataset):
            data = self._once(id(spec), lambda: spec)  # kept, so that its id stays its own
        else:
            data = self._once(("data", spec, *files.values()), lambda: load_dataset(spec, **files))
        task = (grid.split, grid.pool, grid.skew[0], grid.seeds[0])
        split = self._once(("split", id(data), *task), lambda: make_split(data, *task))
        for warning in (*data.warnings, *split.warnings):
            self._say(logging.WARNING, warning)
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
            if key not in names:
                raise unknown("setting", key, names)

    def _find(self, grid: Grid, kind: str, plugin: Any) -> Any:
        if not isinstance(plugin, str):
            return plugin
        if (kind, plugin) == ("prior", NO_PRIOR):
            return None
        return self._registry(grid).find(plugin, kind)

    def _registry(self, grid: Grid) -> Any:
        return self._once(("plugins", grid.plugin), lambda: load_registry(grid.plugin))

    def _say(self, level: int, message: str) -> None:
        if not self._quiet:
            self._once(message, lambda: log.log(level, "%s", message))

    def _once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._known:
            self._known[key] = make()
        return self._known[key]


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
        preset = plugin.resolve(grid.preset, data.origin.standard).model_dump(mode="json")
    except InputError:  # it has a setting that must be given
        preset = {}
    values = settings.model_dump(mode="json")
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


def _searches(method: type[Method]) -> bool:
    """Whether its code mentions `Task.validation`. Only a warning depends on this."""
    return any(b".validation" in file.read_bytes() for file in identity.source_files(method))


def _check_pair(method: type[Method], settings: Any, prior: type[Prior] | None) -> None:
    if prior is None:
        if method.needs_prior and method.uses_pool(settings):
            raise InputError(f"{method.name} needs a prior: try --prior {method.default_prior}.")
        return
    epochs, warmup = getattr(settings, "epochs", 1), method.warmup_epochs(settings, prior)
    if prior.needs_generator and not method.has_generator():
        raise InputError(f"The prior {prior.name} needs a generator, and {method.name} has none.")
    if warmup >= epochs:
        raise InputError(
            f"{method.name} would never use the prior {prior.name}: its warm-up ({warmup} epochs) "
            f"is as long as the run ({epochs}). Lower warmup or raise epochs with --set."
        )
    if prior.is_estimated() and epochs == 1:
        raise InputError(
            f"The prior {prior.name} is estimated between epochs, and {method.name} has only one."
        )


def _initial_shares(prior: type[Prior], settings: Any, data: Dataset, split: Split) -> list[float]:
    classes = split.classes[split.pool_classes]
    names = [ClassName(data.class_labels[c], data.class_names[c]) for c in classes]
    try:
        if not prior.oracle:
            shares = prior(settings).initial(names)
        elif split.pool_counts is not None:
            shares = prior(settings).from_counts(split.pool_counts.tolist())
        else:
            raise InputError(
                f"The prior {prior.name} needs the label of every row of the pool, and "
                f"{data.origin.name} has {len(data.unlabelled)} unlabelled rows."
            )
        return checked_shares(shares, len(classes), f"The prior {prior.name}")
    except (InputError, RunError) as error:
        raise InputError(str(error)) from None
    except Exception as error:
        raise InputError(f"The prior {prior.name} failed: {describe_error(error)}") from error
