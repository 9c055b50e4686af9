"""Files of bare arrays: .pt, .npy, .safetensors and .mat. None of them can run code."""

import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zslbench.data.arrays import as_array
from zslbench.data.checks import some
from zslbench.data.limits import check_unpacked
from zslbench.data.tables.columns import npy_shape
from zslbench.errors import InputError

Role = Literal["features", "labels", "class vectors"]
Loaders = dict[str, Callable[[], Any]]
"""A file's arrays by key, each read when it is called. A lone array has the key ""."""

KEYS: dict[Role, tuple[str, ...]] = {
    "features": ("image_features", "features"),
    "labels": ("labels",),
    "class vectors": ("text_features", "class_vectors"),
}


class StoredArray(NamedTuple):
    values: NDArray
    where: str


class ArrayFile:
    """One array, or several under the keys that say what each is."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
        if not is_array_file(path):
            raise InputError(f"{path} is not a file of arrays. Use {', '.join(READERS)}.")
        self.path = path
        with self._reading():
            self._loaders = READERS[path.suffix.casefold()](path)

    def __contains__(self, role: Role) -> bool:
        return any(key in self._loaders for key in KEYS[role])

    def read(self, role: Role) -> StoredArray:
        keys = [key for key in KEYS[role] if key in self._loaders] or list(self._loaders)
        if len(keys) != 1:
            wanted = " or ".join(map(repr, KEYS[role]))
            raise InputError(
                f"{self.path} has the keys {some([repr(key) for key in self._loaders])}. "
                f"For the {role}, expected one array, or one named {wanted}."
            )
        where = f"{self.path}, key {keys[0]!r}" if keys[0] else str(self.path)
        with self._reading():
            return StoredArray(as_array(self._loaders[keys[0]](), where), where)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except MemoryError:
            raise InputError(f"{self.path} does not fit in this machine's memory.") from None
        except Exception as error:  # each format raises its own
            reason = str(error).partition(". ")[0].rstrip(".") or "it ends too early"
            raise InputError(
                f"{self.path} is not a readable {self.path.suffix} file: {reason}."
            ) from None


def is_array_file(path: Path) -> bool:
    return path.suffix.casefold() in READERS


def _read_pt(path: Path) -> Loaders:
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):  # about pickles that are then refused
            content = torch.load(path, weights_only=True, map_location="cpu")
    except pickle.UnpicklingError:
        raise InputError(
            f"{path} is not a file of tensors alone, and other objects are never opened because "
            "they could run code. Save a tensor, or a dictionary of tensors, with torch.save."
        ) from None
    entries = content if isinstance(content, dict) else {"": content}

    def load(value: Any) -> Any:
        if isinstance(value, torch.Tensor):  # a small file can hold a huge view
            check_unpacked(str(path), 4 * value.numel())
        return value

    return {str(key): partial(load, value) for key, value in entries.items()}


def _read_npy(path: Path) -> Loaders:
    with path.open("rb") as file:
        npy_shape(file, str(path))
    return {"": partial(np.load, path, allow_pickle=False)}


def _read_safetensors(path: Path) -> Loaders:
    from safetensors import safe_open

    def load(key: str, dtype: str) -> Any:
        with safe_open(path, "pt" if dtype.startswith(("BF", "F8")) else "np") as file:
            return file.get_tensor(key)  # NumPy lacks those types

    with safe_open(path, "np") as file:
        keys = file.keys()
        return {key: partial(load, key, file.get_slice(key).get_dtype()) for key in keys}


def _read_mat(path: Path) -> Loaders:
    from zslbench.data.mat import MatFile

    file = MatFile(path)
    return {key: partial(file.array, key) for key in file.shapes}


READERS = {
    ".pt": _read_pt,
    ".pth": _read_pt,
    ".npy": _read_npy,
    ".safetensors": _read_safetensors,
    ".mat": _read_mat,
}
