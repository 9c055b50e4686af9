import json
import runpy
import sys
from pathlib import Path

import pytest
import torch

from zslbench.experiments import bench
from zslbench.runner.execution.estimate import peak_gb


def test_the_peak_is_left_empty_on_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setitem(sys.modules, "resource", None)
    assert peak_gb(torch.device("cpu")) is None


def test_bench_reports_both_engines_and_their_ratio(cli):
    small = [f"--set={setting}" for setting in ("pca=0", "hidden=8", "iterations=1", "n_syn=50")]
    result = cli(
        "bench", "--method=bivaegan", "--preset=fast", "--seconds=0", "--format=json", *small
    )
    plain, tuned = json.loads(result.out)
    assert (plain["engine"], plain["precision"], tuned["engine"]) == ("plain", "fp32", "tuned")
    assert tuned["iteration_ratio"] == pytest.approx(plain["iteration_ms"] / tuned["iteration_ms"])
    assert all(tuned[key] > 0 for key in ("prior_seconds", "peak_gb"))


def test_the_script_for_gpus_times_an_engine(monkeypatch):
    monkeypatch.setattr(bench, "_alone", lambda spec, *_: {"set": spec.set})
    timing = runpy.run_path(Path(__file__).parents[2] / "benchmarks/gpu.py")["timing"]
    assert timing("plain", "fast", "cpu")["set"]["engine"] == "plain"


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--method=eszsl", "eszsl has no plain baseline"),
        ("--preset=huge", "Bad --preset 'huge'"),
        ("--set=hiden=8", "Did you mean 'hidden'"),
    ],
)
def test_bad_input_is_refused_before_any_timing(cli, flag, message):
    result = cli("bench", flag)
    assert result.code == 2
    assert message in result.err
