"""Devices, number formats, threads and memory."""

import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from zslbench.api import Method
from zslbench.api.lazy import engine, torch
from zslbench.errors import InputError, unknown


def choose_device(asked: str, remote: bool = False) -> str:
    """`remote` runs happen on other machines, so this one need not have their GPU."""
    asked = asked.lower()
    if asked == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    # Apple's GPUs (mps) are left out, since they lack float64, which some methods need.
    if not re.fullmatch(r"cpu|cuda(:[0-9]+)?", asked):
        raise unknown("device", asked, ["auto", "cpu", "cuda", "cuda:N"])
    if asked != "cpu" and not remote:
        found = torch.cuda.device_count()
        if int(asked.partition(":")[2] or 0) >= found:
            raise InputError(
                f"--device {asked} is not here: torch {version('torch')} counts {found} CUDA GPUs. "
                "Try --device cpu."
            )
    return asked


def choose_precision(asked: str, device: str, method: type[Method], remote: bool = False) -> str:
    """What the method's products will really use."""
    if not method.low_precision or (asked == "tf32" and device == "cpu"):
        return "fp32"
    if asked != "auto":
        return asked
    return "fp32" if remote else engine.fastest_precision(torch.device(device))


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def threads_per_job(jobs: int) -> int:
    return max(1, min(torch.get_num_threads(), cores()) // jobs)


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Limits torch, and the BLAS and OpenMP libraries that are loaded."""
    from threadpoolctl import threadpool_limits

    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        torch.set_num_threads(before)


def hardware_name(device: str) -> str:
    if device != "cpu":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return model[1] if model else platform.processor() or platform.machine()


def is_out_of_memory(error: BaseException) -> bool:
    # torch's CPU allocator and the CUDA libraries raise a plain RuntimeError.
    signs = "out of memory|DefaultCPUAllocator|ALLOC_FAILED|bad_alloc"
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and re.search(signs, str(error)) is not None
    )
