"""Combinations that cannot work, refused with the reason before anything trains."""

from typing import Any

from zslbench.api import Method, Prior
from zslbench.data import Dataset
from zslbench.errors import InputError, UnsuitedData
from zslbench.runner.planning.grid import Grid


def check_data(plugin: type[Method] | type[Prior], data: Dataset) -> None:
    name, names_only = data.origin.name, data.origin.names_only
    if plugin.needs_seen_classes and names_only:
        raise UnsuitedData(
            f"{plugin.name} learns from seen classes, and {name} has none: it is names-only data."
        )
    if issubclass(plugin, Method) and plugin.needs_shared_space and not names_only:
        raise UnsuitedData(
            f"{plugin.name} needs class vectors in the features' own space, as a vision-language "
            f"model gives, and {name} is not such data. Import or extract it with --names-only."
        )


def check_prior(method: type[Method], settings: Any, prior: type[Prior] | None) -> None:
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


def check_name(grid: Grid) -> None:
    has_sweep = any(len(values) > 1 for values in grid.sweep.values())
    if grid.name and (len(set(grid.method)) > 1 or has_sweep):
        raise InputError(
            "--name names one method with one group of settings, so leave out the other methods "
            "or --sweep. In a grid file, each block can have its own name."
        )


def check_flags(grid: Grid, data: Dataset) -> None:
    if grid.calibrate and data.origin.names_only:
        raise UnsuitedData(
            f"--calibrate balances seen against unseen classes, and {data.origin.name} has no "
            "seen class."
        )
    if grid.draws > 1 and not (grid.present or grid.pool_rows):
        raise InputError(
            "--draws needs --present or --pool-rows, or every pool would be the same. "
            "To repeat a run, give several --seeds."
        )
    if grid.draws > 1 and (grid.save_model or grid.diagnostics):
        flag = "--save-model" if grid.save_model else "--diagnostics"
        raise InputError(f"{flag} is for one pool, and --draws asks for {grid.draws}.")
