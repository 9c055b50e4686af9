"""`--executor slurm`: the runs as one job array, through submitit."""

import logging
import shutil
import time
from collections.abc import Iterator, Sequence
from typing import Any

from zslbench.errors import InputError
from zslbench.runner.grid import Execution, Grid
from zslbench.runner.planning import Planner, Run
from zslbench.runner.progress import Display
from zslbench.runner.store import WORK, Outcome
from zslbench.runner.workers import Report, attempt_grid

log = logging.getLogger("zslbench")

POLL_SECONDS = 2
REQUEUES = 100


class Job:
    """submitit requeues a callable that has `checkpoint`, and the run resumes from its own."""

    def __call__(self, grid: Grid, how: Execution) -> Report | None:
        log.setLevel(logging.INFO)
        log.addHandler(logging.StreamHandler())
        return attempt_grid(Planner(quiet=True), grid, how, wait=True)

    def checkpoint(self, grid: Grid, how: Execution) -> Any:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, grid, how)


def on_slurm(runs: Sequence[Run], how: Execution, shown: Display) -> Iterator[Outcome]:
    waiting = dict(zip(runs, _submit(runs, how), strict=True))
    array = waiting[runs[0]].job_id.partition("_")[0]
    log.info("Submitted as job %s. It outlives this command: `scancel %s` stops it.", array, array)
    while waiting:
        time.sleep(POLL_SECONDS)
        for run in [run for run, job in waiting.items() if job.done()]:
            job = waiting.pop(run)
            if job.exception():
                outcome = Outcome(run, error=f"Its job is {job.state}: see {job.paths.stderr}")
            else:
                outcome = Outcome(run, *job.result())
            shown.stopped(run, outcome)
            yield outcome


def _submit(runs: Sequence[Run], how: Execution) -> list[Any]:
    try:
        import submitit
    except ImportError:
        raise InputError("--executor slurm needs submitit: pip install submitit") from None
    if not (shutil.which("sbatch") and shutil.which("srun")):
        raise InputError("--executor slurm needs Slurm's sbatch and srun, which are not on PATH.")
    threads = how.threads or 1
    executor = submitit.SlurmExecutor(how.out / WORK / "slurm", max_num_timeout=REQUEUES)
    options = {name.replace("_", "-"): value for name, value in how.slurm.items()}
    defaults = {"job_name": "zslbench", "time": 60, "cpus_per_task": threads}
    if any(run.grid.device != "cpu" for run in runs):
        defaults["gpus_per_node"] = 1
    executor.update_parameters(
        **defaults, array_parallelism=how.jobs or 256, additional_parameters=options
    )
    how = how.model_copy(update={"threads": threads})
    try:
        return executor.map_array(Job(), [run.grid for run in runs], [how] * len(runs))
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"Slurm refused the job: {error}") from None
