"""What reaches Slurm, whose commands are stood in for by scripts."""

import os
import signal
import sys

import pytest

from zslbench.runner import Execution, Grid, Planner
from zslbench.runner.execution import slurm, store

SBATCH = """#!/bin/sh
here=$(dirname "$0")
id=$((100 + $(ls "$here" | grep -c job)))
[ "$id" = "$REFUSE" ] && echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2 && exit 1
cp "$1" "$here/job$id"
env > "$here/environment"
echo "Submitted batch job $id"
"""
# Job 100 is on the cluster `other` until the second time that it is asked for.
SQUEUE = """#!/bin/sh
asked=$(dirname "$0")/asked
case "$SQUEUE_PARTITION $*" in " "*--clusters=other*)
    echo "CLUSTER: other"
    [ -e "$asked" ] || echo 100
    echo once >> "$asked"
esac
"""


@pytest.fixture
def submit(cli, toy_command, tmp_path, monkeypatch):
    """Runs a grid on a cluster whose jobs all vanish. The result has the submitted `scripts`."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name, text in {"sbatch": SBATCH, "srun": "#!/bin/sh", "squeue": SQUEUE}.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(slurm, "FIRST_POLL", 0)
    monkeypatch.setattr(slurm, "LONGEST_ARRAY", 2)

    def call(*flags):
        result = cli(*toy_command, "--method", "closed", "--executor", "slurm", *flags)
        result.scripts = [file.read_text() for file in sorted(folder.glob("job*"))]
        return result

    return call


def test_a_long_grid_is_split_into_arrays_that_keep_to_jobs(submit, tmp_path):
    result = submit("--seeds", "0,1,2,3,4", "--jobs", 1)
    first, second, third = result.scripts
    assert "--array=0-1%1" in first and "--dependency" not in first
    assert "--array=0-1%1" in second and "--dependency=afterany:100\n" in second
    assert "--array" not in third and "--dependency=afterany:101\n" in third
    assert all(f"Submitted as job {array}." in result.err for array in (100, 101, 102))
    assert result.err.count("Its job ended early") == len(list(tmp_path.rglob("failure.json"))) == 5


@pytest.mark.parametrize("refused", [100, 101])
def test_a_refused_array_does_not_hide_an_earlier_one(submit, monkeypatch, refused):
    monkeypatch.setenv("REFUSE", str(refused))
    result = submit("--seeds", "0,1,2,3")
    assert (result.code, result.err.count("Slurm refused")) == (2, 1)
    assert "QOSMaxSubmitJobPerUserLimit" in result.err
    assert ("Submitted as job 100" in result.err) == (refused == 101)


def test_sbatch_and_srun_learn_the_time_and_the_cpus(submit):
    [script] = submit("--slurm", "time=0:20:00", "--threads", 3).scripts
    assert script.count("--time=") == script.count("--time=0:20:00") == 1
    [srun] = (line for line in script.splitlines() if line.startswith("srun"))
    assert "#SBATCH --cpus-per-task=3" in script and "--cpus-per-task=3" in srun


@pytest.mark.parametrize("in_a_job", [True, False])
def test_a_job_hands_on_the_users_variables_but_not_its_own(
    submit, tmp_path, monkeypatch, in_a_job
):
    users = {"SLURM_CONF": "site.conf", "SBATCH_ACCOUNT": "lab"}
    others = {"SLURM_JOB_ID": "7", "SLURM_MEM_PER_CPU": "1"} if in_a_job else {"SLURM_HINT": "x"}
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    for name, value in (users | others).items():
        monkeypatch.setenv(name, value)
    submit()
    lines = (tmp_path / "bin/environment").read_text().splitlines()
    seen = {line.partition("=")[0] for line in lines} & {*users, *others}
    assert seen == ({*users} if in_a_job else {*users, *others})
    assert (users | others).items() <= os.environ.items()


@pytest.mark.parametrize("how", ["clusters", "cluster", "SBATCH_CLUSTERS"])
def test_a_job_on_another_cluster_is_awaited_there(submit, tmp_path, monkeypatch, how):
    monkeypatch.setenv("SQUEUE_PARTITION", "unused")
    if how.isupper():
        monkeypatch.setenv(how, "other")
    submit(*[] if how.isupper() else ["--slurm", f"{how}=other"])
    assert (tmp_path / "bin/asked").read_text().split() == ["once", "once"]


@pytest.mark.parametrize(
    ("given", "gpus"),
    [
        ("exclusive=", 1),
        ("gres=lscratch:10", 1),
        ("gres-flags=enforce-binding", 1),
        ("gres=lscratch:10,gpu:a100:1", None),
        ("tres-per-task=gres/gpu:1", None),
        ("gpus=2", None),
    ],
)
def test_a_gpu_is_asked_for_unless_the_user_does(toys, given, gpus):
    runs = Planner(Execution(executor="slurm")).plan(Grid(method="toy", plugin=toys, device="cuda"))
    assert slurm.sbatch_options(runs, Execution(slurm=[given])).get("gpus_per_node") == gpus


def test_options_that_exclude_ours_replace_them(runs):
    how = Execution(threads=4, slurm=["no-requeue=", "cpus-per-gpu=2"])
    assert slurm.sbatch_options(runs(), how) == {
        "time": 60,
        "no_requeue": True,
        "cpus_per_gpu": "2",
    }


def test_slurm_is_refused_where_there_is_none(submit, monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = submit()
    assert result.code == 2 and "--executor slurm needs" in result.err


def test_a_slurm_job_that_is_requeued_reports_nothing_and_resumes(run, tmp_path, monkeypatch):
    planned, how, job = run(), Execution(out=tmp_path, checkpoint_every=0), slurm.Job()
    store.open_folder(tmp_path)
    requeued = []

    def preempt(*_):  # what submitit's signal handler does
        requeued.append(job.checkpoint(planned.spec, how))
        sys.exit(-1)

    monkeypatch.setenv("TOY_FAULT", "interrupt:3")
    previous = signal.signal(signal.SIGINT, preempt)
    try:
        with pytest.raises(SystemExit):
            job(planned.spec, how)
    finally:
        signal.signal(signal.SIGINT, previous)
    monkeypatch.setenv("TOY_FAULT", "raise:2")
    record, error, _ = requeued[0].result()
    assert (record.id, len(record.history), error) == (planned.id, 6, "")
