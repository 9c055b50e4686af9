"""`--jobs`: worker processes that each take one run after another.

A worker is sent a run's spec and plans it again, since a plugin's classes may not pickle.
"""

import logging
import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from logging.handlers import QueueHandler
from multiprocessing import connection
from types import SimpleNamespace
from typing import Any

from pebble import ProcessExpired, ProcessPool

from zslbench.api.lazy import torch
from zslbench.records import Epoch
from zslbench.runner import hardware
from zslbench.runner.execution.progress import Display
from zslbench.runner.execution.store import Outcome, RunFolder, attempt_spec
from zslbench.runner.planning.grid import Execution, Spec
from zslbench.runner.planning.planner import Planner
from zslbench.runner.planning.run import Run
from zslbench.support.streams import ignoring, outliving_the_terminal

log = logging.getLogger("zslbench")

KILLED = -9

_parent: connection.Connection
"""In a worker, where it sends its epochs and log messages."""
_planner = Planner()
"""A worker's own, so that it loads each data set once."""


def in_workers(
    runs: Sequence[Run], how: Execution, wait: bool, shown: Display
) -> Iterator[tuple[Run, Outcome | None]]:
    jobs, queue = how.jobs or 1, deque(runs)
    # By the jobs asked for, not by the runs that are left, so that resuming changes no result.
    how = how.changed(threads=how.threads or hardware.threads_per_job(jobs))
    workers = [Worker(number, how, wait) for number in range(min(jobs, len(runs)))]
    try:
        while queue or any(worker.run for worker in workers):
            for worker in workers:
                if queue and not worker.run:
                    shown.started(queue[0])
                    worker.give(queue.popleft())
            busy: dict[Any, Any] = {worker.messages: worker for worker in workers if worker.run}
            for worker in map(busy.__getitem__, connection.wait(list(busy))):
                message = worker.messages.recv()
                if isinstance(message, Epoch):
                    shown.epoch(worker.run, message)
                elif isinstance(message, logging.LogRecord):
                    log.handle(message)
                else:
                    yield worker.outcome()
    finally:
        for worker in workers:
            worker.stop()


class Worker:
    """A pool of one process, so that it keeps to one GPU and can be replaced alone."""

    def __init__(self, number: int, how: Execution, wait: bool) -> None:
        self._number, self._how, self._wait = number, how, wait
        self._pool: ProcessPool | None = None
        self.run: Run | None = None

    def give(self, run: Run) -> None:
        spec, self.run = run.spec, run
        if spec.device == "cuda":
            spec = spec.changed(device=f"cuda:{self._number % torch.cuda.device_count()}")
        if self._pool is None:
            spawn: Any = multiprocessing.get_context("spawn")  # a fork is unsafe with CUDA
            self.messages, self._sender = spawn.Pipe(duplex=False)
            self._pool = ProcessPool(1, 0, _set_up, (self._sender, self._how.threads), spawn)
        with ignoring("SIGINT"):  # Ctrl-C is the parent's to handle, from the first moment
            self._future: Future = self._pool.schedule(_attempt, (spec, self._how, self._wait))
        self._future.add_done_callback(lambda _: self._sender.send("done"))

    def outcome(self) -> tuple[Run, Outcome | None]:
        run, self.run = self.run, None
        assert run is not None
        if error := self._future.exception():
            outcome: Outcome | None = RunFolder(run, self._how).lost(_cause(error, run))
        else:
            outcome = self._future.result()
        if outcome and not outcome.record:  # after some errors, CUDA fails every later call
            self.stop()
        return run, outcome

    def stop(self) -> None:
        """Safe at any moment, as the store must survive a kill anyway."""
        pool, self._pool = self._pool, None
        if pool:
            pool.stop()
            pool.join()


def _cause(error: BaseException, run: Run) -> str:
    if isinstance(error, ProcessExpired) and error.exitcode == KILLED:
        advice = run.memory_advice()
        return f"Its process was killed, most likely for running out of memory. {advice}"
    cause = f"exit status {error.exitcode}" if isinstance(error, ProcessExpired) else error
    return f"Its process failed: {cause}."


def _set_up(parent: connection.Connection, threads: int) -> None:
    global _parent
    _parent = parent
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    for library in ("OMP", "MKL", "OPENBLAS"):  # for those that are yet to load
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    as_queue: Any = SimpleNamespace(put_nowait=parent.send)
    log.addHandler(QueueHandler(as_queue))
    log.setLevel(logging.INFO)


def _attempt(spec: Spec, how: Execution, wait: bool) -> Outcome | None:
    with outliving_the_terminal():
        return attempt_spec(_planner, spec, how, wait, _parent.send)


def _exit_with_parent() -> None:
    """Otherwise a killed command's workers would train on, holding their locks."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
