"""Devices, number formats, threads and memory."""

import logging
import os
import platform
import re
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from typing import Literal

from zslbench.api.lazy import engine, torch
from zslbench.errors import InputError, first_line, unknown

log = logging.getLogger("zslbench")

Precision = Literal["auto", "fp32", "tf32", "bf16"]
Place = Literal["here", "workers", "cluster"]
"""Where runs train: in this process, in others on this machine, or on other machines."""


def choose_device(asked: str, place: Place = "here") -> str:
    """`auto` is a GPU if torch can run a kernel on it, and otherwise the CPU."""
    asked = asked.lower()
    # Apple's GPUs (mps) are left out, since they lack float64, which some methods need.
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", asked):
        raise unknown("device", asked, ["auto", "cpu", "cuda", "cuda:N"])
    if asked == "cpu" or (asked == "auto" and not torch.cuda.is_available()):
        return "cpu"
    device = "cuda" if asked == "auto" else asked
    if place == "cluster":  # whose GPUs this machine need not have
        return device
    found = torch.cuda.device_count()
    if int(device.partition(":")[2] or 0) >= found:
        fault = f"torch {version('torch')} counts {found} CUDA GPUs"
    elif place == "workers":  # a kernel would leave this process holding memory on the GPU
        with ProcessPoolExecutor(1, get_context("spawn")) as other_process:
            fault = other_process.submit(_kernel_fault, device).result()
    else:
        fault = _kernel_fault(device)
    if fault and asked != "auto":
        raise InputError(f"--device {asked} cannot be used: {fault}. Try --device cpu.")
    if fault:
        log.warning("The GPU cannot be used, so the CPU is: %s.", fault)
    return "cpu" if fault else device


def _kernel_fault(device: str) -> str:
    """A GPU counts as available even if this build of torch has no kernels for it."""
    try:
        torch.ones(1, device=device).add(1).item()
    except Exception as error:
        return f"torch {version('torch')} fails on it ({first_line(error)})"
    return ""


def choose_precision(asked: str, device: str, may_be_low: bool, place: Place = "here") -> str:
    """What the method's products will really use."""
    if not may_be_low or asked == "fp32" or (asked, device) == ("tf32", "cpu"):
        return "fp32"
    if place == "cluster":  # the job asks again, on its own hardware
        fastest = "fp32" if device == "cpu" else "bf16"
    else:
        fastest = engine.fastest_precision(torch.device(device))
    if asked != "auto" and device != "cpu" and fastest == "fp32":
        raise InputError(f"{hardware_name(device)} has no {asked}. Give --precision fp32.")
    return fastest if asked == "auto" else asked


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
