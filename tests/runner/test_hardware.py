"""What the runner does with a GPU, shown with stand-ins for one."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import zslbench
from zslbench import InputError
from zslbench.runner import Execution, Grid, Planner, hardware, train
from zslbench.runner.execution import executors

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nSearch for it."


@pytest.fixture
def gpu(monkeypatch):
    """One that counts as available. It has kernels and bf16 unless its entries are changed."""
    card, ones = {"fault": None, "capability": (9, 0), "kernels": 0}, torch.ones

    def launch(*shape, device="cpu", **options):
        if device != "cpu":
            card["kernels"] += 1
            if card["fault"]:
                raise RuntimeError(card["fault"])
        return ones(*shape, **options)

    monkeypatch.setattr(torch, "ones", launch)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: card["capability"])
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla V100")
    return card


def test_auto_uses_a_gpu_only_if_a_kernel_runs_on_it(gpu, runs, caplog):
    planned = runs(device="auto", seeds="0-2", calibrate=True)
    assert {run.spec.device for run in planned} == {"cuda"} and gpu["kernels"] == 1
    gpu["fault"] = NO_KERNEL
    assert {run.spec.device for run in runs(device="auto", seeds="0-2")} == {"cpu"}
    assert caplog.text.count("no kernel image is available") == 1
    with pytest.raises(InputError, match=r"--device cuda cannot be used.*no kernel image"):
        runs(device="cuda")


def test_with_workers_the_command_itself_runs_no_kernel(gpu, tiny_dataset, tmp_path, monkeypatch):
    class OtherProcess(ThreadPoolExecutor):
        def __init__(self, *_):
            super().__init__()

        def submit(self, *_):
            return super().submit(str)

    monkeypatch.setattr(hardware, "ProcessPoolExecutor", OtherProcess)
    monkeypatch.setattr(executors, "_finish", lambda runs, *_: {run.id: run.spec for run in runs})
    how = Execution(jobs=2, out=tmp_path)
    runs = Planner(how).plan(Grid(method="ivaegan", dataset=tiny_dataset, preset="paper"))
    [spec] = executors.execute(runs, how)
    assert (spec.device, spec.precision, gpu["kernels"]) == ("cuda", "bf16", 0)


def test_a_slurm_job_uses_bf16_on_a_gpu_and_refuses_a_card_without_it(gpu, tiny_dataset):
    def planned(device):
        grid = Grid(method="ivaegan", dataset=tiny_dataset, device=device)
        return Planner(Execution(executor="slurm")).plan(grid)[0]

    run = planned("cuda")
    assert (run.spec.precision, planned("cpu").spec.precision) == ("bf16", "fp32")
    assert gpu["kernels"] == 0 and Planner().run(run.spec).id == run.id
    gpu["capability"] = (7, 0)
    with pytest.raises(InputError, match="Tesla V100 has no bf16"):
        Planner().run(run.spec)


def test_no_phase_follows_the_callers_precision(run, toy, request):
    seen = set()

    def note():
        product = torch.ones(2, 2) @ torch.ones(2, 2)
        backends = torch.backends
        seen.add((backends.cuda.matmul.fp32_precision, backends.cudnn.conv.fp32_precision))
        seen.add(product.dtype)

    def noting(name):
        return lambda self, *given: note() or getattr(toy, name)(self, *given)

    phases = ("build", "prepare", "train_epoch", "embed", "score")
    planned = run(method=type("Spy", (toy,), {name: noting(name) for name in phases}))
    torch.set_float32_matmul_precision("high")  # as NVIDIA's images do
    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    with torch.autocast("cpu"):
        assert train(planned).record.precision == "fp32"
    assert seen == {("ieee", "ieee"), torch.float32}
    assert torch.backends.cuda.matmul.fp32_precision == "tf32"


@pytest.mark.parametrize("call", ["fit", "run"])
def test_the_callers_generators_are_untouched(call, tiny_dataset, toys, tmp_path):
    plugin = tmp_path / "seeding.py"
    plugin.write_text(f"{toys.read_text()}torch.manual_seed(1), np.random.seed(1), random.seed(1)")
    flags = {"method": "toy", "dataset": tiny_dataset, "plugin": plugin, "device": "cpu"}

    def draws(between):
        torch.manual_seed(5), np.random.seed(5), random.seed(5)
        between()
        return torch.rand(1).item(), np.random.rand(), random.random()

    flags |= {"out": tmp_path / "out"} if call == "run" else {}
    assert draws(lambda: getattr(zslbench, call)(**flags)) == draws(lambda: None)
