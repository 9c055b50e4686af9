"""MATLAB files, version 5 or 7.3, as NumPy arrays with MATLAB's axes."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatReadError
from scipy.sparse import issparse

from zslbench.data.checks import some
from zslbench.data.dataset import Indices
from zslbench.data.limits import check_matrix, check_unpacked
from zslbench.errors import InputError


class MatFile:
    """Opening reads the keys and shapes alone. Keys that nobody asks for are never read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._reading():
            self._is_hdf5 = h5py.is_hdf5(path)
            if self._is_hdf5:
                with h5py.File(path) as file:
                    arrays = (item for item in file.items() if isinstance(item[1], h5py.Dataset))
                    self.shapes = {key: array.shape[::-1] for key, array in arrays}
            else:
                self.shapes = {key: shape for key, shape, _ in whosmat(path)}

    def __contains__(self, key: str) -> bool:
        return key in self.shapes

    def where(self, key: str) -> str:
        return f"{self.path}, key '{key}'"

    def shape(self, key: str) -> tuple[int, ...]:
        if key not in self:
            present = some(list(self.shapes), 20)
            raise InputError(f"{self.path} has no key '{key}'. Its keys: {present}.")
        return self.shapes[key]

    def array(self, key: str) -> NDArray:
        shape = self.shape(key)
        check_unpacked(self.where(key), 4 * math.prod(shape))
        check_matrix(self.where(key), max(shape, default=1), min(shape, default=1))
        with self._reading():
            if self._is_hdf5:
                with h5py.File(self.path) as file:
                    return _from_hdf5(file[key])
            values = loadmat(self.path, variable_names=[key])[key]
        return values.toarray() if issparse(values) else values

    def indices(self, key: str, largest: int, counted: str) -> Indices:
        """A vector of whole numbers from 1 to `largest`, returned counting from 0."""
        values, where = self.array(key), self.where(key)
        if values.dtype.kind not in "iuf" or (np.squeeze(values).ndim > 1 and values.size):
            raise InputError(
                f"{where} holds {values.dtype} of shape {values.shape}; "
                "expected a vector of whole numbers."
            )
        values = values.ravel()
        if (bad := values[values != np.round(values)]).size:
            raise InputError(f"{where} holds {bad[0]}; expected whole numbers, not fractional.")
        if (bad := values[(values < 1) | (values > largest)]).size:
            hint = " A 0 suggests 0-based data: this format counts from 1." if 0 in bad else ""
            raise InputError(
                f"{where} holds {bad[0]:.0f}; expected 1 to {largest}, the number of {counted}."
                + hint
            )
        return values.astype(np.int64) - 1

    def strings(self, key: str) -> list[str]:
        """From a cell array, or from the space-padded matrix that scipy saves a list as."""
        cells = self.array(key).ravel()
        return ["".join(map(str, np.ravel(cell))).strip() for cell in cells]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (MatReadError, OSError, ValueError, TypeError, IndexError, zlib.error) as error:
            raise InputError(f"{self.path} is not a readable MAT file: {error}.") from None
        except MemoryError:
            raise InputError(f"{self.path} does not fit in this machine's memory.") from None
        except NotImplementedError:  # a v7.3 header with no HDF5 file behind it
            raise InputError(f"{self.path} is a damaged MAT v7.3 file.") from None


def _from_hdf5(stored: h5py.Dataset) -> NDArray:
    if stored.attrs.get("MATLAB_empty"):
        return np.empty(0)
    if h5py.check_ref_dtype(stored.dtype):
        return np.array([_text(stored.file[cell][()]) for cell in stored[()].ravel()])
    if stored.attrs.get("MATLAB_class") in (b"char", "char"):
        return np.array([_text(row) for row in stored[()].T])
    return np.asarray(stored[()]).T


def _text(units: NDArray) -> str:
    return units.astype("<u2").tobytes().decode("utf-16-le").strip("\0")
