"""Combinations that cannot work, refused with the reason before anything trains."""

from typing import Any

from zslbench.api import Method, Prior
from zslbench.data.dataset import Dataset
from zslbench.data.split import Split
from zslbench.errors import InputError, UnsuitedData
from zslbench.runner.planning.grid import Grid, Spec


class CannotCalibrate(InputError):
    """The run could be made without calibration."""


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


def check_flags(spec: Spec, method: type[Method], data: Dataset, split: Split) -> None:
    shape, name = spec.shape, data.origin.name
    if spec.calibrate and data.origin.names_only:
        raise UnsuitedData(
            f"--calibrate balances seen against unseen classes, and {name} has no seen class."
        )
    if spec.calibrate and shape.split == "val" and not (split.test_labels < split.n_seen).any():
        raise CannotCalibrate(f"The seen classes of {name} have too few rows to hold any out.")
    if spec.save_model and method.needs_rows is True and not spec.keep_rows:
        raise InputError(
            f"{method.name} answers from the rows that it was given, so --save-model needs "
            "--keep-rows."
        )
    if shape.draws > 1 and not shape.is_drawn:
        raise InputError(
            "--draws needs --present or --pool-rows, or every pool would be the same. "
            "To repeat a run, give several --seeds."
        )
    if shape.draws > 1 and (spec.save_model or spec.diagnostics):
        flag = "--save-model" if spec.save_model else "--diagnostics"
        raise InputError(f"{flag} is for one pool, and --draws asks for {shape.draws}.")
