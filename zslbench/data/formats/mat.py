"""MATLAB files, version 5 or 7.3, as NumPy arrays with MATLAB's axes."""

import io
import math
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat, whosmat
from scipy.sparse import csc_array, issparse

from zslbench.data.checks import some
from zslbench.data.dataset import UNLABELLED, Indices
from zslbench.data.formats.opening import cut_short, reading
from zslbench.data.limits import check_matrix, check_unpacked
from zslbench.errors import InputError

Shapes = dict[str, tuple[int, ...]]

HEADER_BYTES = 128


class MatFile:
    """Opening reads the keys and shapes alone. Keys that nobody asks for are never read."""

    def __init__(self, path: Path) -> None:
        self.path, self.is_cut = path, False
        with reading(path):
            self._is_hdf5 = h5py.is_hdf5(path)
            if self._is_hdf5:
                with h5py.File(path) as file:
                    self.shapes = {key: _hdf5_shape(file[key]) for key in file if key[0] != "#"}
            else:
                self.shapes, self.is_cut = _whole_variables(path)
        if self.is_cut and not self.shapes:
            raise cut_short(path)

    def __contains__(self, key: str) -> bool:
        return key in self.shapes

    def where(self, key: str) -> str:
        return f"{self.path}, key '{key}'"

    def shape(self, key: str) -> tuple[int, ...]:
        if key in self:
            return self.shapes[key]
        if self.is_cut:
            raise cut_short(self.path)
        present = some(list(self.shapes), 20)
        raise InputError(f"{self.path} has no key '{key}'. Its keys: {present}.")

    def array(self, key: str) -> NDArray:
        shape = self.shape(key)
        check_unpacked(self.where(key), 4 * math.prod(shape))
        check_matrix(self.where(key), max(shape, default=1), min(shape, default=1))
        with reading(self.path):
            if self._is_hdf5:
                with h5py.File(self.path) as file:
                    return _from_hdf5(file[key], self.where(key))
            values = loadmat(self.path, variable_names=[key])[key]
            return values.toarray() if issparse(values) else values

    def items(self, key: str, count: int, counted: str, warnings: list[str]) -> NDArray:
        """The matrix with its `count` items as rows. The field stores them as columns."""
        shape, where = self.shape(key), self.where(key)
        if len(shape) != 2 or count not in shape:
            raise InputError(
                f"{where} has shape {shape}; expected an axis of {count}, the {counted}."
            )
        check_matrix(where, count, sum(shape) - count)
        if shape[1] != count:
            warnings.append(
                f"{self.path.name}: '{key}' is transposed, so its rows are read as items."
            )
            return self.array(key)
        if shape[0] == count:
            warnings.append(f"{self.path.name}: '{key}' is square; its columns are read as items.")
        return self.array(key).T

    def indices(
        self, key: str, largest: int, counted: str, needed: Indices | None = None
    ) -> Indices:
        """A vector of whole numbers from 1 to `largest`, returned counting from 0.

        Outside the `needed` positions, any other value gives UNLABELLED.
        """
        values = self.vector(key)
        is_sound = (values == np.round(values)) & (values >= 1) & (values <= largest)
        bad = values[~is_sound] if needed is None else values[needed][~is_sound[needed]]
        if bad.size:
            hint = " A 0 suggests 0-based data: this format counts from 1." if 0 in bad else ""
            raise InputError(
                f"{self.where(key)} holds {bad[0]:.12g}; expected 1 to {largest}, the number of "
                f"{counted}, in whole numbers.{hint}"
            )
        return np.where(is_sound, values, UNLABELLED + 1).astype(np.int64) - 1

    def strings(self, key: str) -> list[str]:
        """From a cell array, or from the space-padded matrix that scipy saves a list as."""
        cells = self.array(key).ravel()
        return ["".join(map(str, np.ravel(cell))).strip() for cell in cells]

    def vector(self, key: str) -> NDArray:
        values = self.array(key)
        if values.dtype.kind not in "iuf" or (np.squeeze(values).ndim > 1 and values.size):
            raise InputError(
                f"{self.where(key)} holds {values.dtype} of shape {values.shape}; "
                "expected a vector of whole numbers."
            )
        return values.ravel()


def _whole_variables(path: Path) -> tuple[Shapes, bool]:
    """Their shapes, and whether the file ends inside another.

    `whosmat` sees one variable at a time, since it fails on MATLAB's objects, such as strings.
    """
    shapes, size = Shapes(), path.stat().st_size
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
        if not header.startswith(b"MATLAB"):
            return {key: shape for key, shape, _ in whosmat(path)}, False
        if size < HEADER_BYTES or header.startswith(b"MATLAB 7.3"):  # which HDF5 did not follow
            return shapes, True
        while tag := file.read(8):
            length = int.from_bytes(tag[4:], "little" if header.endswith(b"IM") else "big")
            end = file.tell() + length
            if len(tag) < 8 or not any(tag) or end > size:
                return shapes, True
            start = io.BytesIO(header + tag + file.read(min(length, 2**18)))
            with suppress(TypeError):
                shapes |= {key: shape for key, shape, _ in whosmat(start) if key[0] != "_"}
            file.seek(end)
    return shapes, False


def _hdf5_shape(stored: h5py.Dataset | h5py.Group) -> tuple[int, ...]:
    if isinstance(stored, h5py.Dataset):
        return stored.shape[::-1]
    if "MATLAB_sparse" in stored.attrs:
        return int(stored.attrs["MATLAB_sparse"]), len(stored["jc"]) - 1
    return 1, 1


def _from_hdf5(stored: h5py.Dataset | h5py.Group, where: str) -> NDArray:
    if "MATLAB_sparse" in stored.attrs:
        if "data" not in stored:
            return np.zeros(_hdf5_shape(stored))
        parts = tuple(stored[name][()].ravel() for name in ("data", "ir", "jc"))
        sparse = csc_array(parts, shape=_hdf5_shape(stored))
        sparse.check_format(full_check=True)  # toarray trusts the indices
        return sparse.toarray()
    if isinstance(stored, h5py.Group):
        raise InputError(f"{where} is a struct of {some(list(stored))}; expected an array.")
    if stored.attrs.get("MATLAB_empty"):
        return np.empty(0)
    if h5py.check_ref_dtype(stored.dtype):
        return np.array([_text(stored.file[cell][()]) for cell in stored[()].ravel()])
    if stored.attrs.get("MATLAB_class") in (b"char", "char"):
        return np.array([_text(row) for row in stored[()].T])
    return np.asarray(stored[()]).T


def _text(units: NDArray) -> str:
    return units.astype("<u2").tobytes().decode("utf-16-le").strip("\0")
