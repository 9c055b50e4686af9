"""The speed benchmark: a method's tuned engine against its plain PyTorch baseline."""

import logging
import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from zslbench import engine
from zslbench.api import Method, View
from zslbench.data.demo import tiny_dataset
from zslbench.data.shapes import shaped_like
from zslbench.errors import InputError, RunError
from zslbench.registry import load_registry
from zslbench.runner import hardware
from zslbench.runner.execution.estimate import peak_gb
from zslbench.runner.model.model import build
from zslbench.runner.planning.grid import Grid
from zslbench.runner.planning.planner import Planner, Run
from zslbench.runner.training.evaluation import evaluate
from zslbench.runner.training.loop import make_task

log = logging.getLogger("zslbench")

ITERATIONS = 10
CAPTURING_EPOCHS = 2
"""On CUDA, enough for each kind of iteration to become a graph."""

Figures = dict[str, Any]
"""One engine's row of the table, by the keys of `--format json`."""


@dataclass(frozen=True)
class Workload:
    grid: Grid
    """One method at one preset."""
    shape: str
    rows: int
    """A multiple of the shape's rows."""
    threads: int
    seconds: float
    """The least time over which each repeated measurement runs."""


class ProductCounter(TorchDispatchMode):
    """Counts floating-point operations. torch's FlopCounterMode fails under `autograd.grad`."""

    flops = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.overloadpacket.__name__ in ("mm", "addmm", "bmm"):
            self.flops += 2 * args[-2].numel() * args[-1].shape[-1]
        return func(*args, **(kwargs or {}))


def workloads(flags: dict[str, Any], presets: list[str], shape: str, **how: Any) -> list[Workload]:
    """One for each method and preset, checked before any is run."""
    registry = load_registry(flags.get("plugin") or ())
    able = [name for name, method in registry.methods.items() if method.baseline]
    # Enough to resolve the shape's settings, without making its rows in this process.
    small = tiny_dataset()
    small = replace(small, origin=small.origin.model_copy(update={"standard": shape}))
    grid = Grid(**{**flags, "method": flags.get("method") or able, "dataset": small})
    for name in grid.method:
        if not registry.method(str(name)).baseline:
            raise InputError(f"{name} has no plain baseline. Choose from {', '.join(able)}.")
    timed = {"set": {"iterations": ITERATIONS, **grid.set}}
    grids = [Grid(**{**dict(grid), **timed, "preset": preset}) for preset in presets]
    return [Workload(run.grid, shape, **how) for run in Planner(quiet=True).plan(*grids)]


def compare(loads: list[Workload], with_plain: bool) -> Iterator[Figures]:
    for load in loads:
        name, preset = str(load.grid.method[0]), str(load.grid.preset)
        log.info("Timing %s at the %s size.", name, preset)
        method = load_registry(load.grid.plugin).method(name)
        label = {"method": name, "preset": preset}
        tuned = {**label, "engine": "tuned", **_alone(load, method)}
        if with_plain:
            changes = {"set": {**load.grid.set, **method.baseline}, "precision": "fp32"}
            plain = _alone(replace(load, grid=load.grid.model_copy(update=changes)), method)
            tuned["iteration_ratio"] = plain["iteration_ms"] / tuned["iteration_ms"]
            tuned["evaluation_ratio"] = plain["evaluation_seconds"] / tuned["evaluation_seconds"]
            yield {**label, "engine": "plain", **plain}
        yield tuned


def _alone(load: Workload, method: type[Method]) -> Figures:
    """In a fresh process, so that the peak memory is this workload's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(measure, load).result()
        except Exception as error:
            if isinstance(error, BrokenProcessPool) or hardware.is_out_of_memory(error):
                sizes = " or ".join(["--rows", *method.memory_settings])
                raise RunError(f"Out of memory. Lower {sizes}.") from error
            raise


def measure(load: Workload) -> Figures:
    logging.disable(logging.WARNING)  # what a method learns from random rows is no news
    data = shaped_like(load.shape, load.rows)
    (run,) = Planner(quiet=True).plan(load.grid.model_copy(update={"dataset": (data,)}))
    paths: dict[str, str] = {}
    with hardware.using_threads(load.threads), engine.using_graphs(run.allows_graphs, paths):
        return {**_measure(run, load.seconds), "graphs": paths}


def _measure(run: Run, seconds: float) -> Figures:
    torch.manual_seed(0)
    method = build(run.method, make_task(run), run.settings)
    method.prepare()
    device, precision = method.task.device, run.grid.precision
    shares = torch.tensor(run.initial_shares, device=device) if run.initial_shares else None

    with engine.products_in(precision, device):
        with ProductCounter() as counter:  # which is the warm-up too
            method.train_epoch(0, shares)
        for _ in range(CAPTURING_EPOCHS if device.type == "cuda" else 0):
            method.train_epoch(0, shares)
        epoch_seconds = _time(lambda: method.train_epoch(0, shares), device, seconds)

    prior_seconds = None
    if run.prior and run.prior.is_estimated() and shares is not None:
        prior = run.prior(run.prior_settings)
        with torch.no_grad():
            prior_seconds = _time(lambda: prior.estimate(View(method, shares)), device, seconds)
    evaluation_seconds = _time(
        lambda: evaluate(method, run.data.features, [run.split]), device, seconds
    )
    peak = peak_gb(device)
    rate = counter.flops / epoch_seconds
    return {
        "precision": precision,
        "iteration_ms": 1000 * epoch_seconds / method.epoch_iterations(),
        "iteration_ratio": None,
        "product_share": 100 * rate / _product_rate(precision, device, seconds),
        "prior_seconds": prior_seconds,
        "evaluation_seconds": evaluation_seconds,
        "evaluation_ratio": None,
        "peak_gb": peak,
    }


def _product_rate(precision: str, device: torch.device, seconds: float) -> float:
    """Floating-point operations per second in the fastest of many large square products."""
    size = 8192 if device.type == "cuda" else 1024
    square = torch.randn(size, size, device=device)
    if precision == "bf16":
        square = square.bfloat16()
    with engine.products_in(precision, device):
        return 2 * size**3 / min(_times(lambda: square @ square, device, seconds))


def _time(work: Callable[[], object], device: torch.device, seconds: float) -> float:
    return median(_times(work, device, seconds))


def _times(work: Callable[[], object], device: torch.device, seconds: float) -> list[float]:
    """Of as many calls as fill `seconds`, and at least one."""

    def now() -> float:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter()

    times: list[float] = []
    while not times or sum(times) < seconds:
        start = now()
        work()
        times.append(now() - start)
    return times
