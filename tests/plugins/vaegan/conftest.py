import pytest
import torch

import zslbench
from zslbench.registry import load_registry

SMALL = {"epochs": 4, "iterations": 4, "hidden": 16, "batch_size": 16, "n_syn": 10}
QUICK = {"ver_epochs": 1, "teacher_epochs": 1}


@pytest.fixture(params=["fclswgan", "fvaegan", "tfvaegan", "free", "bivaegan", "ivaegan"])
def name(request):
    return request.param


@pytest.fixture
def float64():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def small_task(transductive, device):
    """Six seen and four unseen classes of 12 rows, with 14 features and 5 attributes."""
    torch.manual_seed(0)
    classes, vectors = torch.arange(10), torch.rand(10, 5)
    labels = classes.repeat_interleave(12)
    x = (vectors[labels] @ torch.randn(5, 14) + 0.3 * torch.randn(120, 14)).abs().to(device)
    classes = classes.to(device)
    return zslbench.Task(
        x=x[:72],
        y=labels[:72].to(device),
        class_vectors=(vectors / vectors.norm(dim=1, keepdim=True)).to(device),
        seen=classes[:6],
        unseen=classes[6:],
        validation=classes[:2],
        pool=x[72:] if transductive else None,
        pool_classes=classes[6:],
        known_x=x[:0],
        known_y=classes[:0],
    )


@pytest.fixture(scope="session")
def make():
    """A small prepared method, from its name or class, and an uneven prior for it."""
    registry = load_registry()

    def make(cls, device="cpu", preset="paper", **settings):
        cls = registry.method(cls) if isinstance(cls, str) else cls
        quick = {key: n for key, n in QUICK.items() if key in cls.Settings.model_fields}
        settings = cls.resolve(preset, "CUB", {**SMALL, **quick, **settings})
        method = cls(small_task(cls.uses_pool(settings), device), settings)
        with torch.device(device):
            method.build()
        method.prepare()
        prior = torch.tensor([0.4, 0.1, 0.3, 0.2], device=device)
        return method, prior if cls.uses_pool(settings) else None

    return make
