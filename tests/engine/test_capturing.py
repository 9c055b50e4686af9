"""The calls to CUDA around a capture, against a stand-in for what torch does with them."""

import gc
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

from zslbench import RunError, engine
from zslbench.engine import capturing

GPU = torch.device("cuda", 0)


@pytest.fixture
def cuda(monkeypatch):
    """cuBLAS keeps a workspace, which any graph's death frees unless a graph's memory holds it."""
    cuda = SimpleNamespace(workspace=None, capturing=None, alive=0, generator=Mock())

    def forget_workspace():
        if cuda.workspace and cuda.workspace.owner is None:
            cuda.workspace.is_freed = True
        cuda.workspace = None

    def multiply():
        cuda.workspace = cuda.workspace or SimpleNamespace(owner=cuda.capturing, is_freed=False)
        if cuda.capturing:
            cuda.capturing.workspace = cuda.workspace

    class Graph:
        def __init__(self):
            self.memory = SimpleNamespace(workspace=None)
            cuda.alive += 1

        def replay(self):
            workspace = self.memory.workspace
            assert workspace.owner is self.memory and not workspace.is_freed, "illegal address"

        def __del__(self):
            cuda.alive -= 1
            forget_workspace()

    @contextmanager
    def capture(graph, stream):
        cuda.capturing = graph.memory
        try:
            yield
        finally:
            cuda.capturing = None

    stand_ins = {"CUDAGraph": Graph, "graph": capture, "default_generators": [cuda.generator]}
    stand_ins |= {"stream": nullcontext, "current_stream": Mock()}
    stand_ins |= {"get_sync_debug_mode": Mock(), "set_sync_debug_mode": Mock()}
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(torch._C, "_cuda_clearCublasWorkspaces", forget_workspace, raising=False)
    monkeypatch.setattr(capturing, "_side_stream", Mock())
    cuda.multiply = multiply
    return cuda


def test_a_graph_keeps_its_workspace_when_another_dies(cuda):
    with engine.graphed(cuda.multiply, GPU, True) as outer:
        for _ in range(3):
            outer()
            with engine.graphed(cuda.multiply, GPU, True) as inner:
                inner()
                inner()
        assert cuda.alive == 1
    assert cuda.alive == 0


def test_no_garbage_is_collected_during_a_capture(cuda):
    def step():
        cuda.multiply()
        return gc.isenabled()

    with engine.graphed(step, GPU, True) as graphed:
        assert [graphed(), graphed()] == [True, False]
    assert gc.isenabled()


def test_a_failed_capture_drops_every_graph_and_restores_the_generator(cuda):
    def step(kind):
        cuda.multiply()
        if kind == "bad" and cuda.capturing:
            raise RuntimeError("not permitted.\nAdvice follows.")

    message = r"cannot be captured \(not permitted\): set graphs=false"
    with pytest.raises(RunError, match=message), engine.graphed(step, GPU, True) as graphed:
        for kind in ("good", "good", "bad", "bad"):
            graphed(kind)
    gc.collect()
    assert cuda.alive == 0
    cuda.generator.graphsafe_set_state.assert_called_once_with(cuda.generator.clone_state())
