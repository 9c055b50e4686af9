"""Finish every run of a plan: in this process, in workers, or on a cluster."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from zslbench.errors import InputError, RunError
from zslbench.runner import hardware
from zslbench.runner.execution.estimate import by_kind, seconds_of
from zslbench.runner.execution.loggers import logger_classes
from zslbench.runner.execution.progress import LONG_RUN, Display, display
from zslbench.runner.execution.slurm import on_slurm
from zslbench.runner.execution.store import Outcome, RunFolder, open_folder
from zslbench.runner.execution.workers import in_workers
from zslbench.runner.planning.grid import Execution
from zslbench.runner.planning.run import Run
from zslbench.runner.planning.sources import has_no_file
from zslbench.runner.training.health import result_warnings
from zslbench.support.terminal import plain_table

log = logging.getLogger("zslbench")


def execute(runs: Sequence[Run], how: Execution | None = None) -> list[Outcome]:
    """One outcome per run, in order. A finished run is skipped, and a failed one stops no other."""
    how = how or Execution()
    _check(runs, how)
    again = "the same command"
    if how.force:
        open_folder(how.out)
        for run in runs:
            RunFolder(run, how).force()
        how, again = how.model_copy(update={"force": False}), "the same command without --force"
    outcomes = {}
    for run in runs:
        folder = RunFolder(run, how)
        record = folder.cached()
        if record:
            outcomes[run.id] = Outcome(run, folder.renamed(record), cached=True)
    if outcomes:
        log.info("Skipping %d finished %s.", len(outcomes), "runs" if len(outcomes) > 1 else "run")
    for outcome in outcomes.values():
        for warning in result_warnings(outcome.record) if outcome.record else ():
            log.warning("%s: %s", outcome.run, warning)
    pending = list({run.id: run for run in runs if run.id not in outcomes}.values())
    if pending:
        open_folder(how.out)
        executor = on_slurm if how.executor == "slurm" else in_workers if how.jobs else in_turn
        with display(len(pending), how.pdb) as shown:
            try:
                _announce_long_runs(pending, how, shown)
                outcomes |= {outcome.run.id: outcome for outcome in executor(pending, how, shown)}
            except KeyboardInterrupt:
                log.info("Finished runs are kept, and %s resumes.", again)
                raise
    return [outcomes[run.id] for run in runs]


def _check(runs: Sequence[Run], how: Execution) -> None:
    for run in {run.grid.plugin: run for run in runs}.values():
        for logger in logger_classes(run, how):
            logger.check()
    if how.in_this_process:
        return
    if how.pdb:
        raise InputError("--pdb needs the run in this process: leave out --jobs and --executor.")
    classes = {
        p for run in runs for p in (*run.grid.method, *run.grid.prior) if isinstance(p, type)
    }
    for plugin in filter(has_no_file, classes):
        raise InputError(
            f"Another process cannot load {plugin.name}, which is not defined at the top of a "
            "file. Leave out jobs and executor, or move it to a file and give that as plugin."
        )


def _announce_long_runs(runs: Sequence[Run], how: Execution, shown: Display) -> None:
    """At a paper's size, even the first epoch can be many minutes away. So time a few steps."""
    if how.executor == "slurm":  # whose machines are not this one
        return
    large = [run for run in runs if run.grid.preset == "paper" and run.method.counts_steps]
    threads = how.threads or hardware.threads_per_job(how.jobs or 1)
    for same in by_kind(large):
        with suppress(RunError):  # the run itself will fail, and say why
            if shown.announce_if_long(same[0], seconds_of(same[0], threads, enough=LONG_RUN)):
                return


def in_turn(runs: Sequence[Run], how: Execution, shown: Display) -> Iterator[Outcome]:
    queue = deque((run, False) for run in runs)
    while queue:
        run, wait = queue.popleft()
        shown.started(run)
        outcome = RunFolder(run, how).attempt(wait, partial(shown.epoch, run))
        shown.stopped(run, outcome)
        if outcome:
            yield outcome
        else:
            queue.append((run, True))


def listing(runs: Sequence[Run], how: Execution) -> str:
    """What `execute` would do. It writes nothing."""
    rows = []
    needed = [each for run in runs for each in (run.validation, run) if each]
    for run in {each.id: each for each in needed}.values():
        folder = RunFolder(run, how)
        status = "cached" if folder.cached() else "resume" if folder.can_resume() else "run"
        rows.append([status, run.data_label, run.method.name, run.prior_name, run.seed, run.id])
    headers = ["Status", "Data", "Method", "Prior", "Seed", "Id"]
    cached = sum(row[0] == "cached" for row in rows)
    table = plain_table(headers, rows)
    return f"{table}\n\n{len(rows) - cached} to run, {cached} cached."
