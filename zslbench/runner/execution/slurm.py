"""`--executor slurm`: the runs as job arrays, through submitit."""

import logging
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import ceil
from typing import Any

from zslbench.errors import InputError
from zslbench.runner.execution.store import WORK, Report, attempt_spec
from zslbench.runner.planning.grid import Execution, Spec
from zslbench.runner.planning.planner import Planner
from zslbench.runner.planning.run import Run

log = logging.getLogger("zslbench")

MINUTES, REQUEUES = 60, 100
NO_LIMIT = 10**9
LONGEST_ARRAY = 1000  # Slurm's MaxArraySize is 1001 by default
FIRST_POLL, LONGEST_POLL = 2.0, 60.0
# Variables by which a user or a site, and not the present job, tells sbatch what to do.
USERS_VARIABLES = ("SBATCH_", "SLURM_CLUSTERS", "SLURM_CONF", "SLURM_JWT")


class Job:
    """submitit requeues a callable that has `checkpoint`, and the run resumes from its own."""

    requeued = False

    def __call__(self, spec: Spec, how: Execution) -> Report | None:
        log.setLevel(logging.INFO)  # submitit has set up the handlers
        report = attempt_spec(Planner(quiet=True), spec, how, wait=True)
        if self.requeued:  # submitit's exit looked like a failure of the run, and is none
            raise SystemExit(1)
        return report

    def checkpoint(self, spec: Spec, how: Execution) -> Any:
        from submitit.helpers import DelayedSubmission

        self.requeued = True
        return DelayedSubmission(Job(), spec, how)


def on_slurm(runs: Sequence[Run], how: Execution) -> Iterator[tuple[Run, Report | None]]:
    waiting: dict[Run, Any] = {}
    try:
        waiting.update(_submit(runs, how))
    except InputError as error:
        if not waiting:
            raise
        for run in runs[len(waiting) :]:  # the earlier arrays run all the same
            yield run, Report(error=str(error))
    ids = " ".join(dict.fromkeys(map(_array_id, waiting.values())))
    clusters = _clusters(sbatch_options(runs, how))
    cancel = _cancel_command(ids, clusters)
    log.info("Submitted as job %s. It outlives this command: `%s` stops it.", ids, cancel)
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
                yield run, Report(error=f"Its job ended early: see {job.paths.stderr}")


def _clusters(options: dict[str, Any]) -> str | None:
    """Where sbatch sends the jobs, if not to this cluster. Its variables win over its script."""
    by_variable = os.environ.get("SLURM_CLUSTERS") or os.environ.get("SBATCH_CLUSTERS")
    return by_variable or options.get("clusters") or options.get("cluster")


def _cancel_command(ids: str, clusters: str | None) -> str:
    if not clusters:
        return f"scancel {ids}"
    # Of several clusters Slurm chooses one, and on another the number may be some other job's.
    is_known = clusters != "all" and "," not in clusters
    return f"scancel --clusters={clusters if is_known else 'ITS_CLUSTER'} {ids}"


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


def _submit(runs: Sequence[Run], how: Execution) -> Iterator[tuple[Run, Any]]:
    try:
        from submitit import SlurmExecutor
        from submitit.core.utils import FailedJobError, FailedSubmissionError
    except ImportError:
        raise InputError("--executor slurm needs submitit: pip install submitit") from None
    for command in ("sbatch", "srun", "squeue"):
        if not shutil.which(command):
            raise InputError(f"--executor slurm needs Slurm, and {command} is not on PATH.")
    how = how.changed(threads=how.threads or 1)
    options = sbatch_options(runs, how)
    cpus, dependency = options.get("cpus_per_task"), options.get("dependency")
    executor = SlurmExecutor(how.out / WORK / "slurm", max_num_timeout=REQUEUES)
    executor.update_parameters(
        job_name="zslbench",
        time=minutes(str(options["time"])),  # by which submitit tells a timeout from preemption
        array_parallelism=how.jobs or LONGEST_ARRAY,
        srun_args=[f"--cpus-per-task={cpus}"] if cpus else [],  # not every Slurm hands it down
    )
    for start in range(0, len(runs), LONGEST_ARRAY):
        part = runs[start : start + LONGEST_ARRAY]
        executor.update_parameters(additional_parameters=options)
        try:
            with _outside_the_present_job():
                jobs = executor.map_array(Job(), [run.spec for run in part], [how] * len(part))
        except (FailedJobError, FailedSubmissionError) as error:
            raise InputError(f"Slurm refused the job: {str(error).strip()}") from None
        yield from zip(part, jobs, strict=True)
        if how.jobs:  # Slurm limits each array on its own, so they take turns
            after = filter(None, [dependency, f"afterany:{_array_id(jobs[0])}"])
            options = {**options, "dependency": ",".join(after)}


def _array_id(job: Any) -> str:
    return job.job_id.partition("_")[0]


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


def minutes(limit: str) -> int:
    """Slurm's M, M:S, H:M:S, D-H, D-H:M or D-H:M:S, rounded up as Slurm does."""
    if limit.lower() in ("infinite", "unlimited", "-1"):
        return NO_LIMIT
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", limit):
        raise InputError(f"Bad --slurm time={limit}: write minutes, or a time such as 1-12:00:00.")
    days, _, clock = limit.rpartition("-")
    parts = [int(part) for part in clock.split(":")]
    units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)
    seconds = sum(part * unit for part, unit in zip(parts, units, strict=False))
    return int(days or 0) * 24 * 60 + ceil(seconds / 60) or NO_LIMIT
