"""A terminal or a disk that fails costs no run and no earlier file."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from zslbench.records import read_records

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and signals")

RECORDS = min((Path(__file__).parents[1] / "report/stored-v1").iterdir())
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
CHATTY = """
import os, signal, sys
from zslbench import Method

class Chatty(Method):
    name = "chatty"

    def train_epoch(self, epoch, prior):
        os.killpg(0, signal.SIGHUP)  # as a terminal does when it hangs up
        for stream in (sys.stdout, sys.stderr):
            print("\\u9ce5\\udcff" * 5000, file=stream, flush=True)

    def score(self, x, classes):
        return x[:, classes]
"""
INTERRUPTED_AT_IMPORT = """
import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
module, interrupt = sys.argv.pop(1), lambda: signal.raise_signal(signal.SIGINT)
sys.addaudithook(lambda e, args: e == "import" and args[0] == module and interrupt())
runpy.run_module("zslbench", run_name="__main__")
"""


def zslbench(*args, shell="", **streams):
    """In a session of its own, so that a hang-up reaches nothing else."""
    command = ["sh", "-c", f'exec "$@" {shell}', "-", sys.executable, "-m", "zslbench", *args]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    return subprocess.run(command, env=os.environ | ASCII, start_new_session=True, **streams)


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize(("shell", "jobs"), [("2>&-", []), ("2>/dev/full", ["--jobs", "1"])])
def test_a_grid_outlives_its_terminal(tmp_path, closed_pipe, shell, jobs):
    (tmp_path / "chatty.py").write_text(CHATTY)
    grid = ["--method", "chatty", "--plugin", tmp_path / "chatty.py", "--seeds", "0,1", *jobs]
    grid += ["--device", "cpu", "--precision", "fp32"]  # so that only one process imports torch
    result = zslbench("run", *grid, "--out", tmp_path, shell=shell, stdout=closed_pipe)
    assert (result.returncode, len(read_records(tmp_path)[0])) == (0, 2)


def test_output_that_is_lost_is_an_error():
    result = zslbench("table", RECORDS, shell=">/dev/full")
    assert result.returncode == 2
    assert result.stderr == b"Error: Cannot write to standard output: No space left on device.\n"


@pytest.mark.parametrize("module", ["typer", "pydantic"])
def test_ctrl_c_while_starting(module):
    command = [sys.executable, "-c", INTERRUPTED_AT_IMPORT, module, "list"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (130, "Interrupted.\n")


@pytest.mark.parametrize("command", ["table --out t.tex", "report", "report --plots ."])
def test_a_full_disk_keeps_the_earlier_file(cli, tmp_path, monkeypatch, command):
    import resource

    monkeypatch.chdir(tmp_path)
    assert cli(*command.split(), RECORDS).code == 0
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        result = cli(*command.split(), RECORDS)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.code == 2 and "File too large" in result.err
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
