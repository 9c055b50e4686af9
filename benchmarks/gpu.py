"""Try zslbench on a GPU, in about ten minutes, and write one file to send to the maintainers.

    python benchmarks/gpu.py                                # from a clone, with the dev extra
    python benchmarks/gpu.py --device cpu --preset fast     # a rehearsal

It runs the CUDA tests, trains every method and prior briefly, trains I-VAEGAN for a few epochs at
the paper's width with and without graphs, and times its plain, tuned and graphed iterations. It
needs no data. A part that fails is noted, and the others go on.
"""

import argparse
import json
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from zslbench.data.demo import shaped_like, tiny_dataset, tiny_names_dataset
from zslbench.experiments import bench
from zslbench.registry import load_registry
from zslbench.runner import Grid, hardware, plan, train
from zslbench.runner.execution.estimate import seconds_of

ROOT = Path(__file__).parents[1]
TEST_SECONDS = 240
ENGINES = {
    "plain": {"precision": "fp32", "set": {"engine": "plain", "graphs": False}},
    "tuned": {"set": {"graphs": False}},
    "graphed": {"set": {"graphs": True}},
}
SHORT = {"epochs": 4, "warmup": 1, "ver_epochs": 1, "teacher_epochs": 1}


def cuda_tests() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-m", "cuda"]
        command += ["--basetemp", scratch, "tests/plugins", "tests/runner"]
        done = subprocess.run(
            command, cwd=ROOT, capture_output=True, text=True, timeout=TEST_SECONDS
        )
    lines = (done.stdout + done.stderr).replace(str(ROOT), ".").splitlines()
    if done.returncode:
        return {"error": lines[-1], "output": lines}
    return {"summary": lines[-1]}


def brief_run(method: Any, prior: Any, device: str) -> dict[str, Any]:
    data = tiny_names_dataset() if method.needs_shared_space else tiny_dataset()
    settings = {key: value for key, value in SHORT.items() if key in method.Settings.model_fields}
    settings |= method.tiny
    if prior:
        settings |= {f"{prior.name}.{key}": value for key, value in prior.tiny.items()}
    grid = Grid(
        method=method, prior=prior, dataset=data, preset="fast", device=device, set=settings
    )
    record = train(*plan(grid)).record
    return {"t1": record.last.t1, "precision": record.precision, "graphs": record.graphs}


def wide_runs(graphs: bool, preset: str, device: str) -> dict[str, Any]:
    """Two runs in one process, with an estimate and an evaluation after each epoch.

    Memory that is freed too early shows only in wide networks, and only once it is used again.
    """
    settings = {"epochs": 4, "warmup": 1, "ver_epochs": 1, "iterations": 12, "graphs": graphs}
    flags = {"method": "ivaegan", "prior": "cpe", "eval_every": 1, "calibrate": False}
    grid = Grid(dataset=shaped_like("CUB"), preset=preset, device=device, set=settings, **flags)
    first, second = (train(*plan(grid)).record for _ in range(2))
    losses = [[epoch.losses for epoch in record.history] for record in (first, second)]
    if losses[0] != losses[1] or first.last != second.last:
        return {"error": "One seed gave two results.", "losses": losses}
    return {"losses": losses[0], "precision": first.precision, "graphs": first.graphs}


def timing(engine: str, preset: str, device: str) -> dict[str, Any]:
    flags: dict[str, Any] = {"method": "ivaegan", "device": device, **ENGINES[engine]}
    flags["set"] = {**flags["set"], "ver_epochs": 1}
    load = bench.Workload("CUB", rows=1, threads=hardware.threads_per_job(1), seconds=2)
    [figures] = bench.compare(flags, [preset], load, with_plain=False)
    return {**figures, "engine": engine}


def headline_estimate(preset: str, device: str) -> dict[str, Any]:
    data = shaped_like("CUB")
    [run] = plan(Grid(method="ivaegan", prior="cpe", dataset=data, preset=preset, device=device))
    seconds = seconds_of(run, hardware.threads_per_job(1))
    return {"epochs": run.epochs, "estimated_minutes": seconds / 60}


def parts(preset: str, device: str) -> Iterator[tuple[str, Callable[[], dict[str, Any]]]]:
    registry = load_registry()
    yield "tests", cuda_tests
    for name, method in registry.methods.items():
        yield f"method {name}", partial(brief_run, method, None, device)
    for name, prior in registry.priors.items():
        yield f"prior {name}", partial(brief_run, registry.method("ivaegan"), prior, device)
    yield "wide runs", partial(wide_runs, False, preset, device)
    for engine in ENGINES:
        yield f"timing {engine}", partial(timing, engine, preset, device)
    yield "headline run", partial(headline_estimate, preset, device)
    # Last, since after an illegal address nothing else can use the GPU.
    yield "wide runs with graphs", partial(wide_runs, True, preset, device)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--preset", default="paper", choices=["paper", "fast"], help="to time")
    parser.add_argument("--out", default=Path("gpu-report.json"), type=Path)
    options = parser.parse_args()
    try:
        device = hardware.choose_device(options.device)
    except ValueError as error:
        parser.error(str(error))

    results: dict[str, dict[str, Any]] = {}
    report = {
        "hardware": hardware.hardware_name(device),
        "system": f"{platform.system()}, Python {platform.python_version()}",
        "versions": {package: version(package) for package in ("zslbench", "torch")},
        "results": results,
    }
    for name, part in parts(options.preset, device):
        start = time.perf_counter()
        try:
            result = part()
        except Exception as error:
            result = {"error": f"{type(error).__name__}: {error}"}
        plain = results.get("timing plain", {})
        if "iteration_ms" in result and "iteration_ms" in plain:
            result["iteration_ratio"] = plain["iteration_ms"] / result["iteration_ms"]
        results[name] = {**result, "seconds": round(time.perf_counter() - start, 1)}
        print(f"{name}: {result.get('error', 'done')}", flush=True)
        options.out.write_text(json.dumps(report, indent=1))  # so that a crash loses nothing

    failed = sum("error" in result for result in results.values())
    print(f"{failed} of {len(results)} parts failed. Please send us {options.out}.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
