"""Which number format the matrix products use. Weights and optimiser state stay in fp32."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


def fastest_precision(device: torch.device) -> str:
    """bf16 only where the hardware has it: elsewhere it is emulated, and slower than fp32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return "bf16" if native else "fp32"


@contextmanager
def products_in(precision: str, device: torch.device) -> Iterator[None]:
    """Run the block's matrix products in fp32, tf32 (CUDA only) or bf16."""
    # Newer torch has a switch for each backend, and its old getter raises if they disagree with it.
    newer = hasattr(torch.backends, "fp32_precision")
    libraries: list[Any] = [torch.backends.cuda, torch.backends.mkldnn] if newer else []
    with ExitStack() as restore:
        for backend in (library.matmul for library in libraries):
            restore.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
            backend.fp32_precision = "ieee"
        restore.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("high" if precision == "tf32" else "highest")
        # The cache would keep serving a weight's old cast after an optimiser step.
        with torch.autocast(device.type, torch.bfloat16, precision == "bf16", cache_enabled=False):
            yield
