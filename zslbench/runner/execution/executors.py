"""Finish every run of a plan: in this process, in workers, or on a cluster."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial

from zslbench.errors import InputError
from zslbench.records import latest_code, read_records
from zslbench.runner.execution.kept_code import keep_code
from zslbench.runner.execution.loggers import logger_classes
from zslbench.runner.execution.progress import Display
from zslbench.runner.execution.slurm import on_slurm
from zslbench.runner.execution.store import Outcome, RunFolder, due_validations, open_folder
from zslbench.runner.planning.grid import Execution
from zslbench.runner.planning.run import Run, distinct
from zslbench.runner.planning.sources import has_no_file
from zslbench.runner.training.recording import warn_about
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
        how, again = how.changed(force=False), "the same command without --force"
    keep_code(runs, how.out)
    outcomes = _cached(runs, how)
    if outcomes:
        log.info("Skipping %d finished %s.", len(outcomes), "runs" if len(outcomes) > 1 else "run")
    pending = distinct(run for run in runs if run.id not in outcomes)
    if pending:
        open_folder(how.out)
        shown = Display(len(pending), plain=how.pdb)
        try:
            with shown.live():
                outcomes |= _finish(pending, how, shown)
        except KeyboardInterrupt:
            log.info("Finished runs are kept, and %s resumes.", again)
            raise
    return [outcomes[run.id] for run in runs]


def _check(runs: Sequence[Run], how: Execution) -> None:
    for run in {run.spec.plugin: run for run in runs}.values():
        for logger in logger_classes(run, how):
            logger.check()
    if how.place == "here":
        return
    if how.pdb:
        raise InputError("--pdb needs the run in this process: leave out --jobs and --executor.")
    for plugin in {plugin for run in runs for plugin in (run.spec.method, run.spec.prior)}:
        if isinstance(plugin, type) and has_no_file(plugin):
            raise InputError(
                f"Another process cannot load {plugin.name}, which is not defined at the top of a "
                "file. Leave out jobs and executor, or move it to a file and give that as plugin."
            )


def _cached(runs: Sequence[Run], how: Execution) -> dict[str, Outcome]:
    """Tables show a plugin's latest code, so an edit that is undone makes its runs the latest."""
    folders = [RunFolder(run, how) for run in runs]
    found = [(folder, record) for folder in folders if (record := folder.cached())]
    has_plugins = any(folder.run.code.sources.is_third_party for folder, _ in found)
    stored = read_records(how.out)[0] if has_plugins else []
    outdated = {record.id for record in stored} - {record.id for record in latest_code(stored)}
    outcomes = {}
    for folder, record in found:
        outcomes[folder.run.id] = folder.reused(record, record.id in outdated)
        warn_about(folder.run, record)
    return outcomes


def _finish(runs: Sequence[Run], how: Execution, shown: Display) -> dict[str, Outcome]:
    """Runs that another process is at are passed over at first, and waited for at the end."""
    outcomes = {}
    for wait in (False, True):
        for run, outcome in _attempts(runs, how, wait, shown):
            shown.stopped(run, outcome)
            if outcome:
                outcomes[run.id] = outcome
        runs = [run for run in runs if run.id not in outcomes]
        if not runs:
            break
    return outcomes


def _attempts(
    runs: Sequence[Run], how: Execution, wait: bool, shown: Display
) -> Iterator[tuple[Run, Outcome | None]]:
    if how.executor == "slurm":
        yield from on_slurm(runs, how)
    elif how.jobs:
        from zslbench.runner.execution.workers import in_workers

        yield from in_workers(runs, how, wait, shown)
    else:
        for run in runs:
            shown.started(run)
            yield run, RunFolder(run, how).attempt(wait, partial(shown.epoch, run))


def listing(runs: Sequence[Run], how: Execution) -> str:
    """What `execute` would do. It writes nothing."""
    rows, due = [], []
    for run in runs:
        folder = RunFolder(run, how)
        status = "cached" if folder.cached() else "resume" if folder.can_resume() else "run"
        rows.append([status, run.data_label, run.method.name, run.prior_name, run.seed, folder.id])
        if status != "cached":
            due.append(folder)
    table = plain_table(["Status", "Data", "Method", "Prior", "Seed", "Id"], rows)
    more = len(due_validations(due))
    calibration = f" Calibration adds {more} on validation classes." if more else ""
    return f"{table}\n\n{len(due)} to run, {len(rows) - len(due)} cached.{calibration}"
