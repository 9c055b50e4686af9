"""On a GPU, no built-in method may use an operation that sums in no fixed order."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from zslbench.data.demo import tiny_names_dataset
from zslbench.registry import load_registry
from zslbench.runner import Grid, plan, train

METHODS = load_registry().methods
SHORT = {"epochs": 2, "warmup": 1, "iterations": 1, "hidden": 8, "n_syn": 4, "min_steps": 1}
SHORT |= {"ver_epochs": 1, "teacher_epochs": 1, "cls_epochs": 1}


class Unordered(TorchDispatchMode):
    """Follows the list in the documentation of torch.use_deterministic_algorithms."""

    def __init__(self):
        super().__init__()
        self.found = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name, result = func.overloadpacket.__name__.rstrip("_"), func(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and result.is_floating_point():
            is_shared = name in ("scatter_add", "scatter_reduce") and args[2].shape[args[1]] > 1
            is_lone_scan = name == "cumsum" and result.numel() == result.shape[args[1]]
            if is_shared or is_lone_scan or name in ("index_add", "put", "bincount"):
                self.found.add(name)
        return result


@pytest.mark.parametrize("name", METHODS)
def test_a_run_sums_in_a_fixed_order(name, tiny_dataset, monkeypatch):
    method = METHODS[name]
    data = tiny_names_dataset() if method.needs_shared_space else tiny_dataset
    settings = {key: value for key, value in SHORT.items() if key in method.Settings.model_fields}
    [run] = plan(Grid(method=name, dataset=data, device="cpu", calibrate=False, set=settings))
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    with Unordered() as operations:
        train(run)
    assert operations.found == set()
