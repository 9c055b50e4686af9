"""What runs will cost, from a few steps of each kind of run. Nothing is stored."""

import logging
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from math import ceil, inf

from zslbench.api import View
from zslbench.api.lazy import engine, torch
from zslbench.runner import hardware
from zslbench.runner.execution.store import RunFolder
from zslbench.runner.model.model import build
from zslbench.runner.model.seeding import own_randomness, seed_phase
from zslbench.runner.planning.grid import Execution
from zslbench.runner.planning.run import Run
from zslbench.runner.training.evaluation import evaluate
from zslbench.runner.training.loop import make_task
from zslbench.runner.training.whole_run import failing_as_a_run, using_hardware, validation_of
from zslbench.support.terminal import plain_table

SECONDS_PER_LOOP = 0.5


def estimate(runs: Sequence[Run], how: Execution, start_up_seconds: float = 0) -> str:
    """The text of `run --estimate`."""
    kinds = by_kind(_due(runs, how))
    if not kinds:
        return f"Every run is cached.\nAbout {duration(start_up_seconds)} in all"
    jobs = min(how.jobs or 1, sum(map(len, kinds)))
    threads = how.threads or hardware.threads_per_job(jobs)
    rows, times = [], []
    for same in kinds:
        run = same[0]
        seconds = seconds_of(run, threads)
        times += [seconds] * len(same)
        rows.append([run.data_label, run.method.name, run.prior_name, len(same), duration(seconds)])
    lines = [plain_table(["Data", "Method", "Prior", "Runs", "Each"], rows), ""]
    device = kinds[0][0].grid.device
    peak = peak_gb(torch.device(device))
    if peak is not None:
        each = " for each job" if jobs > 1 else ""
        lines.append(f"Peak memory: about {peak:.1f} GB on {device}{each}.")
    total = start_up_seconds + max(sum(times) / jobs, *times)
    return "\n".join([*lines, f"About {duration(total)} in all"])


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 100 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 10 * 3600 else f"{seconds / 3600:.0f} h"


def peak_gb(device: "torch.device") -> float | None:
    """The most memory that this process has held on the device."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 1e9
    if sys.platform == "win32":  # which has no `resource`
        return None
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (peak if sys.platform == "darwin" else peak * 1024) / 1e9


def by_kind(runs: Sequence[Run]) -> list[list[Run]]:
    """Runs of one kind differ only in their seed."""
    kinds: dict[Hashable, list[Run]] = {}
    for run in runs:
        flags = repr(run.grid.model_copy(update={"seeds": (), "dataset": ()}))
        kinds.setdefault((id(run.data), flags), []).append(run)
    return list(kinds.values())


def _due(runs: Sequence[Run], how: Execution) -> list[Run]:
    """The runs that would train, with those on validation classes that they need."""
    due = {}
    for run in runs:
        if RunFolder(run, how).cached():
            continue
        due[run.id] = run
        validation = validation_of(run) if run.grid.save_model else run.validation
        if validation and not RunFolder(validation, how).cached():
            due[validation.id] = validation
    return list(due.values())


def seconds_of(run: Run, threads: int, enough: float = inf) -> float:
    """The run's expected time. Later phases are left out once it is known to exceed `enough`."""
    with (
        failing_as_a_run(run),
        own_randomness(),
        _without_warnings(),
        using_hardware(run, threads, {}),
        engine.short_loops(torch.device(run.grid.device), SECONDS_PER_LOOP) as stopwatch,
    ):
        total = 0.0
        for phase, repeats in _phases(run):
            if repeats and total <= enough:
                total += stopwatch.total(phase, repeats)
        return total


def _phases(run: Run) -> Iterator[tuple[Callable[[], object], int]]:
    """Each phase of the run in an order that works, and how often the run goes through it."""
    seed_phase(run.seed, "build")
    task = make_task(run)
    method = build(run.method, task, run.settings)
    shares = torch.tensor(run.initial_shares, device=task.device) if run.prior else None
    warmup = run.warmup
    pools = run.grid.draws if run.trains_on_each_pool else 1
    splits = [run.split] if run.trains_on_each_pool else run.splits()
    next_epoch = 0

    def train(prior: "torch.Tensor | None") -> None:
        nonlocal next_epoch
        with engine.products_in(run.grid.precision, task.device):
            method.train_epoch(min(next_epoch, run.epochs - 1), prior)
        next_epoch += 1

    @torch.no_grad()
    def estimate_prior() -> None:
        assert run.prior and shares is not None
        prior.estimate(View(method, shares))

    yield method.prepare, pools
    yield lambda: train(None), pools * warmup
    yield lambda: train(shares), pools * (run.epochs - warmup)
    if run.prior and run.prior.is_estimated():
        prior = run.prior(run.prior_settings)
        yield estimate_prior, pools * (run.epochs - max(warmup, 1))
    evaluations = ceil(run.epochs / (run.grid.eval_every or run.epochs))
    yield lambda: evaluate(method, run.data.features, splits), pools * evaluations


@contextmanager
def _without_warnings() -> Iterator[None]:
    """What a method says of so short a training is no news."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)
