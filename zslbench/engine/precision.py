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
    """Run the block's products in fp32, tf32 (CUDA only) or bf16, whatever the caller has set."""
    backends: Any = torch.backends
    cublas, cudnn = backends.cuda.matmul, backends.cudnn
    with ExitStack() as restore:

        def change(owner: Any, switch: str, value: Any) -> None:
            restore.callback(setattr, owner, switch, getattr(owner, switch))
            setattr(owner, switch, value)

        # Each of torch's older switches raises when read, unless the newer ones agree with it.
        was_tf32 = cudnn.conv.fp32_precision == "tf32"
        for backend in (cublas, backends.mkldnn.matmul, cudnn.conv, cudnn.rnn):
            change(backend, "fp32_precision", "ieee")
        restore.callback(setattr, cudnn, "allow_tf32", was_tf32)
        cudnn.allow_tf32 = False
        cudnn.conv.fp32_precision = cudnn.rnn.fp32_precision = "ieee"  # which that line has unset
        restore.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("high" if precision == "tf32" else "highest")
        change(cublas, "allow_bf16_reduced_precision_reduction", False)
        kind = "cuda" if device.type == "cuda" else "cpu"
        # The cache would keep serving a weight's old cast after an optimiser step.
        with torch.autocast(kind, torch.bfloat16, precision == "bf16", cache_enabled=False):
            yield
