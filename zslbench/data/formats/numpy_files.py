"""NumPy's npy and npz files, whose headers are checked before any value is read."""

import math
import zipfile
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zslbench.data.limits import check_archive, check_unpacked
from zslbench.errors import InputError


class NpyHeader(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype


def read_npy(path: Path) -> NDArray:
    with path.open("rb") as file:
        return _array(file, str(path))


def npz_headers(path: Path) -> dict[str, NpyHeader]:
    check_archive(path)
    with zipfile.ZipFile(path) as archive:
        headers = {}
        for member in archive.namelist():
            with archive.open(member) as file:
                headers[member.removesuffix(".npy")] = _header(file)
    return headers


def read_npz_array(path: Path, key: str) -> NDArray:
    with zipfile.ZipFile(path) as archive, archive.open(f"{key}.npy") as file:
        return _array(file, f"{path}, key {key!r}")


def _header(file: IO[bytes]) -> NpyHeader:
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    return NpyHeader(shape, dtype)


def _array(file: IO[bytes], where: str) -> NDArray:
    shape, dtype = _header(file)
    if dtype.hasobject:
        raise InputError(
            f"{where} holds pickled objects, which are never opened. "
            "Save it with `.astype(str)` or `.astype(float)`."
        )
    check_unpacked(where, dtype.itemsize * math.prod(shape))
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)
