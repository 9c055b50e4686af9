"""`--jobs`: worker processes that each take one run after another.

A worker is sent a run's own grid and plans it again, since a plugin's classes may not pickle.
"""

import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection, wait
from types import SimpleNamespace
from typing import Any, NamedTuple

from zslbench.errors import InputError
from zslbench.records import Epoch, Record
from zslbench.runner import hardware
from zslbench.runner.execution.progress import Display
from zslbench.runner.execution.store import Outcome, RunFolder
from zslbench.runner.planning.grid import Execution, Grid
from zslbench.runner.planning.planner import Planner
from zslbench.runner.planning.run import Run
from zslbench.runner.training.loop import OnEpoch
from zslbench.support.lazy import torch
from zslbench.support.streams import ignoring, outliving_the_terminal

log = logging.getLogger("zslbench")


class Report(NamedTuple):
    """An Outcome without its run, which may not pickle."""

    record: Record | None = None
    error: str = ""
    cached: bool = False


def in_workers(runs: Sequence[Run], how: Execution, shown: Display) -> Iterator[Outcome]:
    jobs = how.jobs or 1
    # By the jobs asked for, not by the runs that are left, so that resuming changes no result.
    threads = how.threads or hardware.threads_per_job(jobs)
    how = how.changed(threads=threads)
    queue = deque((run, False) for run in runs)
    workers = [Worker(number, how) for number in range(min(jobs, len(runs)))]
    if len(workers) * threads > hardware.cores():
        log.warning("%d threads will share %d cores.", len(workers) * threads, hardware.cores())
    try:
        while queue or any(worker.run for worker in workers):
            for worker in workers:
                if queue and not worker.run:
                    run, waits_for_lock = queue.popleft()
                    shown.started(run)
                    worker.give(run, waits_for_lock)
            busy: dict[Any, Worker] = {worker.pipe: worker for worker in workers if worker.run}
            for pipe in wait(list(busy)):
                run, message = busy[pipe].receive()
                if isinstance(message, Epoch):
                    shown.epoch(run, message)
                elif isinstance(message, logging.LogRecord):
                    log.handle(message)
                elif message is None:  # another process is at it, so it goes to the back
                    shown.stopped(run, None)
                    queue.append((run, True))
                else:
                    outcome = reported(run, message)
                    shown.stopped(run, outcome)
                    yield outcome
    finally:
        for worker in workers:
            worker.stop()


def attempt_grid(
    planner: Planner, grid: Grid, how: Execution, wait: bool, on_epoch: OnEpoch | None = None
) -> Report | None:
    """`RunFolder.attempt` for a run that was planned in another process."""
    try:
        [run] = planner.plan(grid)
    except InputError as error:
        return Report(error=str(error))
    outcome = RunFolder(run, how).attempt(wait, on_epoch)
    return Report(outcome.record, outcome.error, outcome.cached) if outcome else None


def reported(run: Run, report: Report) -> Outcome:
    """The outcome of `attempt_grid`, for the process that planned the run first."""
    outcome = Outcome(run, *report)
    if outcome.record and outcome.record.id != run.id:
        log.warning(
            "%s: its code or data changed after it was planned, so it is stored as %s, not %s.",
            run,
            outcome.record.id,
            run.id,
        )
    return outcome


class Worker:
    """The parent's end of a worker, which is started afresh after a run fails."""

    def __init__(self, number: int, how: Execution) -> None:
        self._number, self._how = number, how
        self._process: Any = None
        self.run: Run | None = None

    def give(self, run: Run, wait: bool) -> None:
        if self._process is None or not self._process.is_alive():
            context = multiprocessing.get_context("spawn")  # a fork is unsafe with CUDA and OpenMP
            self.pipe, other_end = context.Pipe()
            self._process = context.Process(target=_serve, args=(other_end, self._how))
            with ignoring("SIGINT"):  # Ctrl-C is the parent's to handle, from the first moment
                self._process.start()
            other_end.close()
        grid, self.run = run.grid, run
        if grid.device == "cuda":
            gpu = self._number % torch.cuda.device_count()
            grid = grid.changed(device=f"cuda:{gpu}")
        with suppress(OSError):  # it has just died, which `receive` reports
            self.pipe.send((grid, wait))

    def receive(self) -> tuple[Run, Epoch | logging.LogRecord | Report | None]:
        run = self.run
        assert run is not None
        try:
            message = self.pipe.recv()
        except (EOFError, OSError):
            self._process.join()
            message = Report(error=_cause_of_death(self._process.exitcode, run))
        if not isinstance(message, Epoch | logging.LogRecord):
            self.run = None
            if message and not message.record:  # after some errors, CUDA fails every later call
                self.stop()
        return run, message

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()  # safe at any moment, as the store must survive it anyway
            self._process.join()
            self.pipe.close()


def _cause_of_death(code: int, run: Run) -> str:
    if code == -9:
        advice = run.memory_advice()
        return f"Its process was killed, most likely for running out of memory. {advice}"
    if code < 0:
        return f"Its process died: {signal.strsignal(-code)}."
    return f"Its process exited with status {code}."


def _serve(pipe: Connection, how: Execution) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # where it was not inherited
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    for library in ("OMP", "MKL", "OPENBLAS"):  # for those that are yet to load
        os.environ[f"{library}_NUM_THREADS"] = str(how.threads)
    to_parent: Any = SimpleNamespace(put_nowait=pipe.send)
    log.addHandler(QueueHandler(to_parent))
    log.setLevel(logging.INFO)
    planner = Planner(quiet=True)
    with outliving_the_terminal() as out, suppress(EOFError):
        while True:
            grid, wait = pipe.recv()
            report = attempt_grid(planner, grid, how, wait, pipe.send)
            out.flush()  # what a plugin printed, since a worker ends by being killed
            pipe.send(report)


def _exit_with_parent() -> None:
    """Otherwise a killed command's workers would train on, holding their locks."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
