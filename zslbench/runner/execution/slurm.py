"""`--executor slurm`: the runs as one job array, through submitit."""

import logging
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from typing import Any

from zslbench.errors import InputError
from zslbench.runner.execution.progress import Display
from zslbench.runner.execution.store import WORK, Outcome
from zslbench.runner.execution.workers import Report, attempt_grid
from zslbench.runner.planning.grid import Execution, Grid
from zslbench.runner.planning.planner import Planner, Run

log = logging.getLogger("zslbench")

MINUTES, REQUEUES = 60, 100
FIRST_POLL, LONGEST_POLL = 2.0, 60.0


class Job:
    """submitit requeues a callable that has `checkpoint`, and the run resumes from its own."""

    requeued = False

    def __call__(self, grid: Grid, how: Execution) -> Report | None:
        log.setLevel(logging.INFO)  # submitit has set up the handlers
        report = attempt_grid(Planner(quiet=True), grid, how, wait=True)
        if self.requeued:  # submitit's exit looked like a failure of the run, and is none
            raise SystemExit(1)
        return report

    def checkpoint(self, grid: Grid, how: Execution) -> Any:
        from submitit.helpers import DelayedSubmission

        self.requeued = True
        return DelayedSubmission(Job(), grid, how)


def on_slurm(runs: Sequence[Run], how: Execution, shown: Display) -> Iterator[Outcome]:
    waiting = dict(zip(runs, _submit(runs, how), strict=True))
    array = waiting[runs[0]].job_id.partition("_")[0]
    log.info("Submitted as job %s. It outlives this command: `scancel %s` stops it.", array, array)
    pause = FIRST_POLL
    while waiting:
        # Asked before the pause, so that a last result has time to show on a shared disk.
        queued = _queued_jobs()
        time.sleep(pause)
        pause = min(1.2 * pause, LONGEST_POLL)
        for run, job in list(waiting.items()):
            has_result = job.paths.result_pickle.exists()
            if has_result and not job.exception():
                outcome = Outcome(run, *job.result())
            elif has_result or (queued is not None and job.job_id not in queued):
                outcome = Outcome(run, error=f"Its job ended early: see {job.paths.stderr}")
            else:
                continue
            del waiting[run]
            shown.stopped(run, outcome)
            yield outcome


def _queued_jobs() -> set[str] | None:
    """None if Slurm does not answer. submitit asks sacct, which not every cluster has."""
    command = ["squeue", "--me", "--array", "--noheader", "--format=%i"]
    answer = subprocess.run(command, capture_output=True, text=True)
    return None if answer.returncode else set(answer.stdout.split())


def _submit(runs: Sequence[Run], how: Execution) -> list[Any]:
    try:
        import submitit
    except ImportError:
        raise InputError("--executor slurm needs submitit: pip install submitit") from None
    if missing := [name for name in ("sbatch", "srun", "squeue") if not shutil.which(name)]:
        raise InputError(f"--executor slurm needs Slurm, and {missing[0]} is not on PATH.")
    how = how.model_copy(update={"threads": how.threads or 1})
    executor = submitit.SlurmExecutor(how.out / WORK / "slurm", max_num_timeout=REQUEUES)
    executor.update_parameters(
        job_name="zslbench",
        time=MINUTES,
        array_parallelism=how.jobs or len(runs),
        additional_parameters=sbatch_options(runs, how),
    )
    try:
        return executor.map_array(Job(), [run.grid for run in runs], [how] * len(runs))
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"Slurm refused the job: {str(error).strip()}") from None


def sbatch_options(runs: Sequence[Run], how: Execution) -> dict[str, Any]:
    """The user's, over what the runs need. An empty value is an option that takes none."""
    given = {k.lstrip("-").replace("-", "_"): True if v == "" else v for k, v in how.slurm.items()}
    needed = {"cpus_per_task": how.threads}
    names_gpus = any(name.startswith(("gpus", "gres")) for name in given)
    if not names_gpus and any(run.grid.device != "cpu" for run in runs):
        needed["gpus_per_node"] = 1
    return needed | given
