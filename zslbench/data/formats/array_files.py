"""Files of bare arrays, such as .pt, .npy, .safetensors and .mat. None of them can run code."""

import pickle
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zslbench.data.arrays import as_array
from zslbench.data.checks import some
from zslbench.data.formats import tables
from zslbench.data.formats.numpy_files import npz_headers, read_npy, read_npz_array
from zslbench.data.formats.opening import reading
from zslbench.data.labels import folded, is_counting
from zslbench.data.limits import check_unpacked
from zslbench.errors import InputError

Role = Literal["features", "labels", "class vectors"]
Loaders = dict[str, Callable[[], Any]]
"""A file's arrays by key, each read when it is called. A lone array has the key ""."""

KEYS: dict[Role, tuple[str, ...]] = {
    "features": ("image_features", "features"),
    "labels": ("labels",),
    "class vectors": ("text_features", "class_vectors"),
}
NAME_COLUMNS = ("label", "class", "name")


class StoredArray(NamedTuple):
    values: NDArray
    where: str
    row_names: Sequence[str] | None = None
    column_names: Sequence[str] | None = None
    numbers: Sequence[str] | None = None
    """A table's index of numbers, which may name the classes or be left over from pandas."""

    def with_rows_for(self, classes: Sequence[str]) -> "StoredArray":
        """With the classes' names on its rows, if its index or its header has them."""
        wanted = set(map(folded, classes))
        if wanted == set(map(folded, self.numbers or ())):
            return self._replace(row_names=self.numbers)
        is_numbered = all(map(str.isdecimal, classes))
        if not is_numbered and wanted <= set(map(folded, self.column_names or ())):
            return StoredArray(self.values.T, self.where, self.column_names, self.row_names)
        return self


class ArrayFile:
    """One array, or several under the keys that say what each is."""

    def __init__(self, path: Path) -> None:
        self.path, suffix = path, path.suffix.casefold()
        with reading(path):
            if suffix not in READERS:
                raise InputError(f"{path} is not named as a file of arrays: {', '.join(SUFFIXES)}.")
            self._loaders = READERS[suffix](path)

    def __contains__(self, role: Role) -> bool:
        return any(key in self._loaders for key in KEYS[role])

    def read(self, role: Role) -> StoredArray:
        keys = [key for key in KEYS[role] if key in self._loaders] or list(self._loaders)
        if len(keys) > 1 and role not in self and role != "labels":
            keys = ["att"] if "att" in keys and role == "class vectors" else self._matrices()
        if len(keys) != 1:
            wanted = " or ".join(map(repr, KEYS[role]))
            raise InputError(
                f"{self.path} has the keys {some([repr(key) for key in self._loaders])}. "
                f"For the {role}, expected one array, or one named {wanted}."
            )
        return self._read(keys[0])

    def _read(self, key: str) -> StoredArray:
        where = f"{self.path}, key {key!r}" if key else str(self.path)
        with reading(self.path):
            return StoredArray(as_array(self._loaders[key](), where), where)

    def _matrices(self) -> list[str]:
        keys = []
        for key in self._loaders:
            with suppress(InputError):  # what cannot be read may be a part that nobody needs
                values = self._read(key).values
                if values.dtype.kind in "biuf" and np.squeeze(values).ndim > 1:
                    keys.append(key)
        return keys


def is_array_file(path: Path) -> bool:
    """An npz file of features is read as a table, since it may have `id` and `label`."""
    return path.suffix.casefold() in READERS.keys() - tables.READERS.keys()


def read_array(path: Path, role: Role) -> StoredArray:
    """From a file of arrays, or from a table with or without a header."""
    if path.suffix.casefold() not in tables.READERS.keys() - READERS.keys():
        return ArrayFile(path).read(role)
    if role == "labels":
        return _read_labels(path)
    texts = (*NAME_COLUMNS, "id", "split", "description", tables.INDEX)
    table = tables.read_table(path, texts, has_row_names=True)
    names = next((table.texts[key] for key in NAME_COLUMNS if key in table.texts), None)
    index = table.texts.get(tables.INDEX, [""])
    if names or not all(index) or is_counting(index):
        return StoredArray(table.values, str(path), names, table.names)
    if all(map(str.isdecimal, index)):
        return StoredArray(table.values, str(path), None, table.names, numbers=index)
    return StoredArray(table.values, str(path), index, table.names)


def _read_labels(path: Path) -> StoredArray:
    """A `label` column with any `id`, or one label a line. CUB numbers those lines."""
    with suppress(tables.MissingColumn):
        table = tables.read_table(path, ["label", "id"], required=["label"], numbers=False)
        return StoredArray(np.array(table.texts["label"]), str(path), table.texts.get("id"))
    lines = [" ".join(cells) for cells in tables.read_filled_rows(path).values()]
    numbered = [re.fullmatch(rf"{n}\s+(\d+)", line) for n, line in enumerate(lines, 1)]
    if all(numbered):
        lines = [match[1] for match in numbered if match]
    return StoredArray(np.array(lines), str(path))


def _read_pt(path: Path) -> Loaders:
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):  # about pickles that are then refused
            content = torch.load(path, weights_only=True, map_location="cpu")
    except pickle.UnpicklingError:
        with path.open("rb") as file:
            if not file.read(2).startswith((b"PK", b"\x80")):
                raise ValueError("torch.save did not write it") from None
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


def _read_safetensors(path: Path) -> Loaders:
    from safetensors import safe_open

    def load(key: str, dtype: str) -> Any:
        with safe_open(path, "pt" if dtype.startswith(("BF", "F8")) else "np") as file:
            return file.get_tensor(key)  # NumPy lacks those types

    with safe_open(path, "np") as file:
        keys = file.keys()
        return {key: partial(load, key, file.get_slice(key).get_dtype()) for key in keys}


def _read_mat(path: Path) -> Loaders:
    from zslbench.data.formats.mat import MatFile

    file = MatFile(path)
    return {key: partial(file.array, key) for key in file.shapes}


READERS: dict[str, Callable[[Path], Loaders]] = {
    ".mat": _read_mat,
    ".pt": _read_pt,
    ".pth": _read_pt,
    ".npy": lambda path: {"": partial(read_npy, path)},
    ".npz": lambda path: {key: partial(read_npz_array, path, key) for key in npz_headers(path)},
    ".safetensors": _read_safetensors,
}
SUFFIXES = tuple(READERS | tables.READERS)
