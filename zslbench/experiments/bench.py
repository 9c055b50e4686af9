"""The speed benchmark: a method's tuned engine against its plain PyTorch baseline."""

import logging
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import replace
from math import inf
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch

from zslbench.data.demo import shaped_like, tiny_dataset
from zslbench.data.formats.stored import write_stored
from zslbench.engine.stepping import Stopwatch
from zslbench.errors import InputError, RunError
from zslbench.registry import load_registry
from zslbench.runner import hardware
from zslbench.runner.execution.estimate import peak_gb
from zslbench.runner.planning.grid import Grid, Spec
from zslbench.runner.planning.planner import Planner
from zslbench.runner.training.loop import Training
from zslbench.runner.training.whole_run import using_hardware

log = logging.getLogger("zslbench")

ITERATIONS = 10
CUDA_WARM_UP_EPOCHS = 3
"""Enough for each kind of iteration to become a graph."""

Figures = dict[str, Any]
"""One engine's row of the table, by the keys of `--format json`."""


class Workload(NamedTuple):
    shape: str
    rows: int
    """A multiple of the shape's rows."""
    threads: int
    seconds: float
    """The least time over which each repeated measurement runs."""


def compare(
    flags: dict[str, Any], presets: list[Any], load: Workload, with_plain: bool
) -> Iterator[Figures]:
    """Each method at each preset. All are checked before any is timed."""
    registry = load_registry(flags.get("plugin") or ())
    able = [name for name, method in registry.methods.items() if method.baseline]
    # Enough to resolve the shape's settings, without making its rows in this process.
    small = tiny_dataset()
    small = replace(small, origin=small.origin.model_copy(update={"standard": load.shape}))
    flags = flags | {"method": flags["method"] or able, "dataset": small, "calibrate": False}
    grids = [Grid(**flags, preset=preset) for preset in presets]
    for name in map(str, grids[0].method):
        if not registry.method(name).baseline:
            raise InputError(f"{name} has no plain baseline. Choose from {', '.join(able)}.")
    timed = [grid.changed(set={"iterations": ITERATIONS, **grid.set}) for grid in grids]
    for run in Planner(quiet=True).plan(*timed):
        spec, method = run.spec, run.method
        log.info("Timing %s at the %s size.", method.name, spec.preset)
        tuned = _alone(spec, "tuned", load, method.memory_settings)
        if with_plain:
            spec = spec.changed(set={**spec.set, **method.baseline}, precision="fp32")
            plain = _alone(spec, "plain", load, method.memory_settings)
            tuned["iteration_ratio"] = plain["iteration_ms"] / tuned["iteration_ms"]
            tuned["evaluation_ratio"] = plain["evaluation_seconds"] / tuned["evaluation_seconds"]
            yield plain
        yield tuned


def _alone(spec: Spec, kit: str, load: Workload, sizes: tuple[str, ...]) -> Figures:
    """Each step has a fresh process, so that the peak memory is that of a run on imported data."""
    spawn = multiprocessing.get_context("spawn")
    with TemporaryDirectory() as root, ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        folder = Path(root, load.shape)
        try:
            pool.submit(_store_random_rows, folder, load).result()
            figures = pool.submit(measure, spec.changed(dataset=folder), load).result()
        except Exception as error:
            if isinstance(error, BrokenExecutor) or hardware.is_out_of_memory(error):
                raise RunError(
                    f"Out of memory. Lower {' or '.join(['--rows', *sizes])}."
                ) from error
            raise
    return {"method": spec.method, "preset": spec.preset, "engine": kit, **figures}


def _store_random_rows(folder: Path, load: Workload) -> None:
    write_stored(shaped_like(load.shape, load.rows), folder)


def measure(spec: Spec, load: Workload) -> Figures:
    logging.disable(logging.WARNING)  # what a method learns from random rows is no news
    run = Planner(quiet=True).run(spec)
    device = torch.device(spec.device)
    graphs: dict[str, str] = {}
    stopwatch = Stopwatch(device, seconds_per_loop=inf)

    def seconds_of(work: Callable[[], object]) -> float:
        """The median of as many calls as fill the workload's seconds, and at least one."""
        times = [stopwatch.total(work, 1)]
        while sum(times) < load.seconds:
            times.append(stopwatch.total(work, 1))
        return median(times)

    with using_hardware(run, load.threads, graphs):
        training = Training(run, [run.split])
        training.method.prepare()
        for _ in range(CUDA_WARM_UP_EPOCHS if device.type == "cuda" else 1):
            training.train(0, run.initial_shares)
        epoch_seconds = seconds_of(lambda: training.train(0, run.initial_shares))
        return {
            "precision": spec.precision,
            "iteration_ms": 1000 * epoch_seconds / training.method.epoch_iterations(),
            "iteration_ratio": None,
            "prior_seconds": seconds_of(training.estimate_prior) if run.estimates_prior else None,
            "evaluation_seconds": seconds_of(training.evaluate),
            "evaluation_ratio": None,
            "peak_gb": peak_gb(device),
            "graphs": graphs,
        }
