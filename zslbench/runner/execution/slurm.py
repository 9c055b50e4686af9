"""`--executor slurm`: the runs as job arrays, through submitit."""

import logging
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from zslbench.errors import InputError
from zslbench.runner.execution.store import WORK, Outcome, RunFolder, attempt_spec
from zslbench.runner.planning.grid import Execution, Spec
from zslbench.runner.planning.planner import Planner
from zslbench.runner.planning.run import Run

log = logging.getLogger("zslbench")

MINUTES, REQUEUES = 60, 100
LONGEST_ARRAY = 1000  # Slurm's MaxArraySize is 1001 by default
FIRST_POLL, LONGEST_POLL = 2.0, 60.0
# Variables by which a user or a site, and not the present job, tells sbatch what to do.
USERS_VARIABLES = ("SBATCH_", "SLURM_CLUSTERS", "SLURM_CONF", "SLURM_JWT")


class Job:
    """submitit requeues a callable that has `checkpoint`, and the run resumes from its own."""

    requeued = False

    def __call__(self, spec: Spec, how: Execution) -> Outcome | None:
        log.setLevel(logging.INFO)  # submitit has set up the handlers
        outcome = attempt_spec(Planner(), spec, how, wait=True, on_epoch=lambda epoch: None)
        if self.requeued:  # submitit's exit looked like a failure of the run, and is none
            raise SystemExit(1)
        return outcome

    def checkpoint(self, spec: Spec, how: Execution) -> Any:
        from submitit.helpers import DelayedSubmission

        self.requeued = True
        return DelayedSubmission(Job(), spec, how)


def on_slurm(runs: Sequence[Run], how: Execution) -> Iterator[tuple[Run, Outcome | None]]:
    how = how.changed(threads=how.threads or 1)
    options = sbatch_options(runs, how)
    # Where sbatch sends the jobs, if not to this cluster. Its variables win over its script.
    by_variable = os.environ.get("SLURM_CLUSTERS") or os.environ.get("SBATCH_CLUSTERS")
    clusters = by_variable or options.get("clusters") or options.get("cluster")
    waiting = _submit(runs, how, options)
    pause = FIRST_POLL
    while waiting:
        # Asked before the pause, so that a last result has time to show on a shared disk.
        queued = _queued_jobs(clusters)
        time.sleep(pause)
        pause = min(1.2 * pause, LONGEST_POLL)
        for run, job in list(waiting.items()):
            has_result = job.paths.result_pickle.exists()
            if has_result and not job.exception():
                yield run, waiting.pop(run).result()
            elif has_result or (queued is not None and job.job_id not in queued):
                del waiting[run]
                yield run, RunFolder(run, how).lost(f"Its job ended early.\nSee {job.paths.stderr}")


def _queued_jobs(clusters: str | None) -> set[str] | None:
    """None if Slurm does not answer. submitit asks sacct, which not every cluster has."""
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
    if clusters:
        command.append(f"--clusters={clusters}")
    # A variable such as SQUEUE_PARTITION would hide jobs, which would then seem to have ended.
    unfiltered = {k: value for k, value in os.environ.items() if not k.startswith("SQUEUE_")}
    answer = subprocess.run(command, capture_output=True, text=True, env=unfiltered)
    return None if answer.returncode else set(answer.stdout.split())


@contextmanager
def _outside_the_present_job() -> Iterator[None]:
    """Jobs that are submitted from a job would inherit its CPUs, memory and GPUs."""
    from submitit.helpers import clean_env

    if "SLURM_JOB_ID" not in os.environ:
        yield
        return
    kept = {name: value for name, value in os.environ.items() if name.startswith(USERS_VARIABLES)}
    with clean_env():
        os.environ.update(kept)
        yield


def _submit(runs: Sequence[Run], how: Execution, options: dict[str, Any]) -> dict[Run, Any]:
    """The job of each run. Each array is announced at once, since a later one may be refused."""
    try:
        from submitit import SlurmExecutor
        from submitit.core.utils import FailedJobError, FailedSubmissionError
    except ImportError:
        raise InputError("--executor slurm needs submitit: pip install submitit") from None
    for command in ("sbatch", "srun", "squeue"):
        if not shutil.which(command):
            raise InputError(f"--executor slurm needs Slurm, and {command} is not on PATH.")
    cpus, dependency = options.get("cpus_per_task"), options.get("dependency")
    executor = SlurmExecutor(how.out / WORK / "slurm", max_num_timeout=REQUEUES)
    executor.update_parameters(
        job_name="zslbench",
        array_parallelism=how.jobs or LONGEST_ARRAY,
        srun_args=[f"--cpus-per-task={cpus}"] if cpus else [],  # not every Slurm hands it down
    )
    submitted: dict[Run, Any] = {}
    for start in range(0, len(runs), LONGEST_ARRAY):
        part = runs[start : start + LONGEST_ARRAY]
        executor.update_parameters(additional_parameters=options)
        try:
            with _outside_the_present_job():
                jobs = executor.map_array(Job(), [run.spec for run in part], [how] * len(part))
        except (FailedJobError, FailedSubmissionError) as error:
            raise InputError(f"Slurm refused the job: {str(error).strip()}") from None
        submitted.update(zip(part, jobs, strict=True))
        array = jobs[0].job_id.partition("_")[0]
        log.info("Submitted as job %s. It outlives this command: `scancel` stops it.", array)
        if how.jobs:  # Slurm limits each array on its own, so they take turns
            after = filter(None, [dependency, f"afterany:{array}"])
            options = {**options, "dependency": ",".join(after)}
    return submitted


def sbatch_options(runs: Sequence[Run], how: Execution) -> dict[str, Any]:
    """The user's, over what the runs need. An empty value is an option that takes none."""
    given = {k.lstrip("-").replace("-", "_"): True if v == "" else v for k, v in how.slurm.items()}
    resources = f"{given.get('gres')},{given.get('tres_per_task')}"
    names_gpus = re.search(r"\b(gpu|mps|shard)\b", resources) or any(
        name.startswith("gpus") for name in given
    )
    needed: dict[str, Any] = {"time": MINUTES}
    if "no_requeue" not in given:
        needed["requeue"] = True  # some clusters do not by default
    if "cpus_per_gpu" not in given:
        needed["cpus_per_task"] = how.threads
    if not names_gpus and any(run.spec.device != "cpu" for run in runs):
        needed["gpus_per_node"] = 1
    return {name: value for name, value in (needed | given).items() if value is not False}
