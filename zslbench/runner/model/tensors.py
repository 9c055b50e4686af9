"""Tensors on disk, as safetensors with a checksum: nothing is pickled."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError, safe_open

from zslbench.api.lazy import Tensor, torch
from zslbench.support.state import unshared

CHECKSUM = "checksum"


def save_tensors(path: Path, tensors: Mapping[str, Tensor], notes: Mapping[str, str] = {}) -> str:
    """Returns the checksum. Raises OSError."""
    from safetensors.torch import save_file

    on_host = unshared({name: tensor.cpu() for name, tensor in tensors.items()})
    checksum = _checksum(on_host, notes)
    try:
        save_file(on_host, path, {**notes, CHECKSUM: checksum})
    except SafetensorError as error:
        raise OSError(str(error)) from None
    return checksum


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and the notes, checked if they have a checksum. Raises OSError."""
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            tensors, notes = {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except SafetensorError as error:
        raise OSError(str(error)) from None
    if CHECKSUM in notes and notes[CHECKSUM] != _checksum(tensors, notes):
        raise OSError("its checksum has changed")
    return tensors, notes


def _checksum(tensors: Mapping[str, Tensor], notes: Mapping[str, str]) -> str:
    digest = hashlib.sha256(ascii(sorted(n for n in notes.items() if n[0] != CHECKSUM)).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(ascii((name, tensor.dtype, list(tensor.shape))).encode())
        if tensor.numel():
            digest.update(tensor.as_strided([tensor.numel()], [1]).view(torch.uint8).numpy().data)
    return digest.hexdigest()
