"""Tensors on disk, as safetensors: nothing is pickled."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError, safe_open

from zslbench.api.lazy import Tensor
from zslbench.state import unshared


def save_tensors(
    path: Path, tensors: Mapping[str, Tensor], notes: dict[str, str] | None = None
) -> None:
    """Raises OSError."""
    from safetensors.torch import save_file

    try:
        save_file(unshared(dict(tensors)), path, notes)
    except SafetensorError as error:
        raise OSError(str(error)) from None


def load_tensors(path: Path, device: str) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and the notes. Raises OSError."""
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            tensors = {name: file.get_tensor(name).to(device) for name in names}
            return tensors, file.metadata() or {}
    except SafetensorError as error:
        raise OSError(str(error)) from None
