"""Files of bare arrays, with one loader for each suffix. None of them can run code."""

import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from zslbench.data.checks import check_archive, check_matrix, some
from zslbench.data.formats.opening import reading
from zslbench.data.frames import Named, as_array
from zslbench.errors import InputError

Shape = tuple[int, ...]
Contents = tuple[dict[str, Shape], Callable[[str], Any]]
"""Each key's shape, and a function that loads its array. A lone array has the key ""."""

KEYS = {
    "features": ("image_features", "features"),
    "labels": ("labels", "label"),
    "ids": ("ids", "id"),
    "class vectors": ("text_features", "class_vectors", "att"),
}


class ArrayFile:
    """One array, or several under keys. A key that nobody asks for may hold anything."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path):
            if path.suffix.casefold() not in LOADERS:
                raise InputError(f"{path} is not named as a file of arrays: {', '.join(LOADERS)}.")
            self.shapes, self._load = LOADERS[path.suffix.casefold()](path)

    def where(self, key: str) -> str:
        return f"{self.path}, key {key!r}" if key else str(self.path)

    def array(self, key: str) -> NDArray:
        if key not in self.shapes:
            raise InputError(f"{self.path} has no key {key!r}, only {some([*self.shapes], 20)}.")
        rows, *others = sorted(self.shapes[key], reverse=True) or [1]
        check_matrix(self.where(key), rows * math.prod(others[1:]), max(others, default=1))
        with reading(self.path):
            return as_array(self._load(key), self.where(key))

    def keys_for(self, role: str) -> list[str]:
        return [key for name in KEYS[role] for key in self.shapes if key.casefold() == name]

    def read(self, role: str) -> Named:
        """The array that is named for the role, or else the only one, or the only matrix."""
        keys = self.keys_for(role)[:1] or list(self.shapes)
        if len(keys) > 1 and role != "labels":
            keys = self.matrices()
        if len(keys) != 1:
            raise InputError(
                f"{self.path} has the keys {some(list(map(repr, self.shapes)))}. For the {role}, "
                f"expected one array, or one named {' or '.join(map(repr, KEYS[role]))}."
            )
        return Named(self.array(keys[0]), self.where(keys[0]))

    def matrices(self) -> list[str]:
        keys = []
        for key, shape in self.shapes.items():
            with suppress(InputError):
                if sum(size > 1 for size in shape) > 1 and self.array(key).dtype.kind in "biuf":
                    keys.append(key)
        return keys


def is_array_file(path: Path) -> bool:
    """An npz file is one too, but it may also be a table of texts."""
    return path.suffix.casefold() in LOADERS.keys() - {".npz"}


def _npy_shape(file: IO[bytes]) -> Shape:
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(file)[0]


def _npy(path: Path) -> Contents:
    with path.open("rb") as file:
        return {"": _npy_shape(file)}, lambda _: np.load(path, allow_pickle=False)


def _npz(path: Path) -> Contents:
    check_archive(path)
    file = np.load(path, allow_pickle=False)
    return {key: _npy_shape(file.zip.open(f"{key}.npy")) for key in file}, file.get


def _pt(path: Path) -> Contents:
    import torch

    with warnings.catch_warnings(action="ignore"):  # about pickles that are then refused
        content = torch.load(path, weights_only=True, map_location="cpu")
    pairs = content.items() if isinstance(content, dict) else [("", content)]
    entries = {str(key): value for key, value in pairs}
    return {key: tuple(getattr(value, "shape", ())) for key, value in entries.items()}, entries.get


def _safetensors(path: Path) -> Contents:
    from safetensors import safe_open

    file = safe_open(path, "np")
    keys = file.keys()
    if any(file.get_slice(key).get_dtype().startswith(("BF", "F8")) for key in keys):
        file = safe_open(path, "pt")  # NumPy lacks these types
    return {key: tuple(file.get_slice(key).get_shape()) for key in keys}, file.get_tensor


def _mat(path: Path) -> Contents:
    from pymatreader import read_mat, whosmat
    from scipy.io import loadmat

    def load(key: str) -> Any:
        try:  # pymatreader would call this too, and then copy the array
            value = loadmat(path, variable_names=[key], squeeze_me=True)[key]
        except NotImplementedError:  # version 7.3
            value = read_mat(path, variable_names=[key])[key]
        if isinstance(value, list) or getattr(value, "dtype", None) == np.object_:  # a cell array
            return [cell if isinstance(cell, str) else "" for cell in value]
        if hasattr(value, "check_format"):  # a sparse matrix, whose indices `toarray` would trust
            value.check_format(full_check=True)
        array = as_array(value, key)  # which has lost its axes of length 1
        return array.reshape(shapes[key]) if array.size == math.prod(shapes[key]) else array

    try:
        shapes = {key: shape for key, shape, _ in whosmat(path)}
    except TypeError:  # SciPy reads MATLAB's objects, such as strings, but cannot list them
        with warnings.catch_warnings(action="ignore"):
            shapes = {key: getattr(value, "shape", ()) for key, value in read_mat(path).items()}
    return shapes, load


LOADERS: dict[str, Callable[[Path], Contents]] = {
    ".mat": _mat,
    ".pt": _pt,
    ".pth": _pt,
    ".npy": _npy,
    ".npz": _npz,
    ".safetensors": _safetensors,
}
