from dataclasses import replace

import pytest
import torch

from zslbench.runner import Grid, plan
from zslbench.runner.training.loop import make_task
from zslbench.runner.training.model import build

SMALL = {"epochs": 4, "iterations": 4, "hidden": 16, "batch_size": 16, "n_syn": 10}


@pytest.fixture(params=["fclswgan", "fvaegan", "tfvaegan", "free", "bivaegan", "ivaegan"])
def name(request):
    return request.param


@pytest.fixture
def make(tiny_dataset):
    """A small prepared method, and an uneven prior for it."""

    def make(name, device="cpu", preset="paper", **settings):
        (run,) = plan(Grid(method=name, dataset=tiny_dataset, device="cpu"))
        quick = {"ver_epochs": 1, "teacher_epochs": 1}
        quick = {key: n for key, n in quick.items() if key in run.method.Settings.model_fields}
        settings = run.method.resolve(preset, "CUB", {**SMALL, **quick, **settings})
        task = make_task(run)
        moved = {
            key: value.to(device, torch.get_default_dtype() if value.is_floating_point() else None)
            for key, value in vars(task).items()
            if value is not None
        }
        torch.manual_seed(0)
        method = build(run.method, replace(task, **moved), settings)
        method.prepare()
        prior = torch.tensor([0.4, 0.1, 0.3, 0.2], device=device)
        return method, prior if run.method.uses_pool(settings) else None

    return make
