"""The calls to CUDA that record a step as a graph."""

import gc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import torch

Result = TypeVar("Result")


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


def warm_up(step: Callable[[], Result], device: torch.device) -> Result:
    """Take the step on the stream that will capture it, which sets up its libraries there."""
    main, side = torch.cuda.current_stream(device), _side_stream(device)
    side.wait_stream(main)
    with torch.cuda.stream(side):
        result = step()
    main.wait_stream(side)
    return result


def capture(step: Callable[[], Result], device: torch.device) -> Callable[[], Result]:
    """Record the step's work without doing it, and return a function that does it."""
    graph = torch.cuda.CUDAGraph()
    # A capture that CUDA aborts leaves torch on the capturing stream. The outer block returns it.
    with (
        torch.cuda.stream(torch.cuda.current_stream(device)),
        _generator_restored_on_failure(device),
        _own_workspace(),
        _collector_suspended(),
        torch.cuda.graph(graph, stream=_side_stream(device)),
        _syncs_refused(),
    ):
        result = step()

    def replay() -> Result:
        graph.replay()
        return result

    return replay


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """CUDA cannot capture on the default stream."""
    return torch.cuda.Stream(device)


@contextmanager
def _own_workspace() -> Iterator[None]:
    """Makes cuBLAS take its workspace from the graph's own memory, and forget it afterwards.

    Otherwise graphs share one, which the first of them to die frees (pytorch/pytorch#193402).
    """
    torch._C._cuda_clearCublasWorkspaces()
    try:
        yield
    finally:
        torch._C._cuda_clearCublasWorkspaces()


@contextmanager
def _collector_suspended() -> Iterator[None]:
    """Collecting an old graph during a capture would abort it (pytorch/pytorch#161037)."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _generator_restored_on_failure(device: torch.device) -> Iterator[None]:
    """After an aborted capture, the generator would refuse every further draw."""
    index = torch.cuda.current_device() if device.index is None else device.index
    generator = torch.cuda.default_generators[index]
    spare = generator.clone_state()
    try:
        yield
    except Exception:
        generator.graphsafe_set_state(spare)
        raise


@contextmanager
def _syncs_refused() -> Iterator[None]:
    """torch then stops a call such as `.item()` before CUDA sees it and aborts the capture."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)
