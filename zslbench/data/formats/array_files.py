"""Files of bare arrays, with one loader for each suffix. None of them can run code."""

import math
import warnings
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray

from zslbench.data.checks import some
from zslbench.data.formats.opening import reading
from zslbench.data.formats.tables import TABLE_SUFFIXES, read_table
from zslbench.data.formats.tables.table import NAME_COLUMNS
from zslbench.data.frames import Named, as_array
from zslbench.data.labels import folded
from zslbench.data.limits import check_archive, check_matrix
from zslbench.errors import InputError

Role = Literal["features", "labels", "ids", "class vectors"]
Shape = tuple[int, ...]
Contents = tuple[dict[str, Shape], Callable[[str], Any]]
"""Each key's shape, and a function that loads its array. A lone array has the key ""."""

KEYS: dict[Role, tuple[str, ...]] = {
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
                raise InputError(f"{path} is not named as a file of arrays: {', '.join(SUFFIXES)}.")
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

    def keys_for(self, role: Role) -> list[str]:
        return [key for name in KEYS[role] for key in self.shapes if key.casefold() == name]

    def read(self, role: Role) -> Named:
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
    return path.suffix.casefold() in LOADERS.keys() - TABLE_SUFFIXES


def is_table_file(path: Path) -> bool:
    return path.suffix.casefold() in set(TABLE_SUFFIXES) - LOADERS.keys()


def read_class_vectors(path: Path, classes: tuple[str, ...] = ()) -> Named:
    """From arrays, or from a table, which may name the `classes` in a column or in its header."""
    if not is_table_file(path):
        return ArrayFile(path).read("class vectors")
    table = read_table(path, (*NAME_COLUMNS, "id", "split", "description"))
    wanted, names = set(map(folded, classes)), table.class_names
    if table.index and wanted == set(map(folded, table.index)):
        names = table.index  # any other index of numbers is left over from pandas
    elif not all(map(str.isdecimal, classes)) and wanted <= set(map(folded, table.names or ())):
        return Named(table.values.T, str(path), table.names, names)
    return Named(table.values, str(path), names, table.names, table.lines).without_counters()


def _npy_shape(file: IO[bytes]) -> Shape:
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(file)[0]


def _npy(path: Path) -> Contents:
    with path.open("rb") as file:
        return {"": _npy_shape(file)}, lambda _: np.load(path, allow_pickle=False)


def _npz(path: Path) -> Contents:
    def load(key: str) -> NDArray:
        with np.load(path, allow_pickle=False) as file:
            return file[key]

    check_archive(path)
    with zipfile.ZipFile(path) as archive:
        members = {name.removesuffix(".npy"): archive.open(name) for name in archive.namelist()}
        return {key: _npy_shape(file) for key, file in members.items()}, load


def _pt(path: Path) -> Contents:
    import torch

    with warnings.catch_warnings(action="ignore"):  # about pickles that are then refused
        content = torch.load(path, weights_only=True, map_location="cpu")
    entries = (
        {str(k): v for k, v in content.items()} if isinstance(content, dict) else {"": content}
    )
    return {key: tuple(getattr(value, "shape", ())) for key, value in entries.items()}, entries.get


def _safetensors(path: Path) -> Contents:
    from safetensors import safe_open

    def load(key: str) -> Any:
        with safe_open(path, "np") as file:
            needs_torch = file.get_slice(key).get_dtype().startswith(("BF", "F8"))
        with safe_open(path, "pt" if needs_torch else "np") as file:
            return file.get_tensor(key)

    with safe_open(path, "np") as file:
        keys = file.keys()
        return {key: tuple(file.get_slice(key).get_shape()) for key in keys}, load


def _mat(path: Path) -> Contents:
    from pymatreader import read_mat, whosmat

    try:
        shapes = {key: shape for key, shape, _ in whosmat(path)}
    except TypeError:  # SciPy reads MATLAB's objects, such as strings, but cannot list them
        with warnings.catch_warnings(action="ignore"):
            shapes = {key: getattr(value, "shape", ()) for key, value in read_mat(path).items()}
    return shapes, partial(_mat_array, path, shapes)


def _mat_array(path: Path, shapes: dict[str, Shape], key: str) -> Any:
    from pymatreader import read_mat

    value = read_mat(path, variable_names=[key])[key]
    if isinstance(value, list):  # a cell array
        return [cell if isinstance(cell, str) else "" for cell in value]
    if hasattr(value, "check_format"):  # a sparse matrix, whose indices `toarray` would trust
        value.check_format(full_check=True)
    array = as_array(value, key)
    # pymatreader drops axes of length 1.
    return array.reshape(shapes[key]) if array.size == math.prod(shapes[key]) else array


LOADERS: dict[str, Callable[[Path], Contents]] = {
    ".mat": _mat,
    ".pt": _pt,
    ".pth": _pt,
    ".npy": _npy,
    ".npz": _npz,
    ".safetensors": _safetensors,
}
SUFFIXES = tuple(dict.fromkeys([*LOADERS, *TABLE_SUFFIXES]))
