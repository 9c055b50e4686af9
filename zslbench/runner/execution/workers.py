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
from multiprocessing import connection
from types import SimpleNamespace
from typing import Any

from zslbench.errors import InputError
from zslbench.records import Epoch
from zslbench.runner import hardware
from zslbench.runner.execution.progress import Display
from zslbench.runner.execution.store import Report, RunFolder
from zslbench.runner.planning.grid import Execution, Grid
from zslbench.runner.planning.planner import Planner
from zslbench.runner.planning.run import Run
from zslbench.runner.training.loop import OnEpoch
from zslbench.support.lazy import torch
from zslbench.support.streams import ignoring, outliving_the_terminal

log = logging.getLogger("zslbench")


def in_workers(
    runs: Sequence[Run], how: Execution, wait: bool, shown: Display
) -> Iterator[tuple[Run, Report | None]]:
    jobs = how.jobs or 1
    # By the jobs asked for, not by the runs that are left, so that resuming changes no result.
    threads = how.threads or hardware.threads_per_job(jobs)
    how = how.changed(threads=threads)
    queue = deque(runs)
    workers = [Worker(number, how, wait) for number in range(min(jobs, len(runs)))]
    if len(workers) * threads > hardware.cores():
        log.warning("%d threads will share %d cores.", len(workers) * threads, hardware.cores())
    try:
        while queue or any(worker.run for worker in workers):
            for worker in workers:
                if queue and not worker.run:
                    shown.started(queue[0])
                    worker.give(queue.popleft())
            busy: dict[Any, Worker] = {worker.pipe: worker for worker in workers if worker.run}
            for pipe in connection.wait(list(busy)):
                run, message = busy[pipe].receive()
                if isinstance(message, Epoch):
                    shown.epoch(run, message)
                elif isinstance(message, logging.LogRecord):
                    log.handle(message)
                else:
                    yield run, message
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
    return RunFolder(run, how).attempt(wait, on_epoch)


class Worker:
    """The parent's end of a worker, which is started afresh after a run fails."""

    def __init__(self, number: int, how: Execution, wait: bool) -> None:
        self._number, self._orders = number, (how, wait)
        self._process: Any = None
        self.run: Run | None = None

    def give(self, run: Run) -> None:
        if self._process is None or not self._process.is_alive():
            context = multiprocessing.get_context("spawn")  # a fork is unsafe with CUDA and OpenMP
            self.pipe, other_end = context.Pipe()
            self._process = context.Process(target=_serve, args=(other_end, *self._orders))
            with ignoring("SIGINT"):  # Ctrl-C is the parent's to handle, from the first moment
                self._process.start()
            other_end.close()
        grid, self.run = run.grid, run
        if grid.device == "cuda":
            gpu = self._number % torch.cuda.device_count()
            grid = grid.changed(device=f"cuda:{gpu}")
        with suppress(OSError):  # it has just died, which `receive` reports
            self.pipe.send(grid)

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


def _serve(pipe: connection.Connection, how: Execution, wait: bool) -> None:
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
            report = attempt_grid(planner, pipe.recv(), how, wait, pipe.send)
            out.flush()  # what a plugin printed, since a worker ends by being killed
            pipe.send(report)


def _exit_with_parent() -> None:
    """Otherwise a killed command's workers would train on, holding their locks."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
