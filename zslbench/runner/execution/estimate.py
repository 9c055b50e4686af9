"""What runs will cost, from a few steps of each kind of run. Nothing is stored."""

import sys
from collections.abc import Callable, Hashable, Sequence
from itertools import chain, repeat
from math import ceil
from typing import Any

from zslbench.api.lazy import engine, torch
from zslbench.errors import InputError
from zslbench.runner import hardware
from zslbench.runner.execution.store import RunFolder, due_validations
from zslbench.runner.planning.grid import Execution
from zslbench.runner.planning.run import Run
from zslbench.runner.training.loop import Training
from zslbench.runner.training.whole_run import failing_as_a_run, using_hardware
from zslbench.support.terminal import plain_table

SECONDS_PER_LOOP = 0.5


def estimate(runs: Sequence[Run], how: Execution, start_up_seconds: float = 0) -> str:
    """The text of `run --estimate`."""
    if how.place == "cluster":
        raise InputError("--estimate times this machine, so leave out --executor slurm.")
    due = [folder for run in runs if not (folder := RunFolder(run, how)).cached()]
    kinds = _by_kind([*due_validations(due), *(folder.run for folder in due)])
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
    device = kinds[0][0].spec.device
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


def _by_kind(runs: Sequence[Run]) -> list[list[Run]]:
    """Runs of one kind differ only in their seed."""
    kinds: dict[Hashable, list[Run]] = {}
    for run in runs:
        flags = repr(run.spec.changed(seed=0, dataset=""))
        kinds.setdefault((id(run.data), flags), []).append(run)
    return list(kinds.values())


def seconds_of(run: Run, threads: int) -> float:
    estimates = run.epochs - max(run.warmup, 1) if run.estimates_prior else 0
    epochs = chain(range(run.epochs), repeat(run.epochs - 1))
    with (
        failing_as_a_run(run),
        using_hardware(run, threads, {}),
        engine.short_loops(torch.device(run.spec.device), SECONDS_PER_LOOP) as stopwatch,
    ):
        training = Training(run, [run.split] if run.trainings > 1 else run.splits())
        _warm_up(training.task.device)
        phases: list[tuple[Callable[[], Any], int]] = [
            (training.method.prepare, 1),
            (lambda: training.train(next(epochs), None), run.warmup),
            (lambda: training.train(next(epochs), run.initial_shares), run.epochs - run.warmup),
            (training.estimate_prior, estimates),
            (training.evaluate, ceil(run.epochs / (run.spec.eval_every or run.epochs))),
        ]
        return sum(stopwatch.total(phase, run.trainings * n) for phase, n in phases if n)


def _warm_up(device: "torch.device") -> None:
    """CUDA's libraries take seconds to start, which a process pays once and not for each run."""
    square = torch.eye(2, device=device, requires_grad=True)
    torch.linalg.solve(square @ square, square).sum().backward()
