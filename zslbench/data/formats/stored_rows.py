"""A stored data set's features, left on disk so that a run holds only its own copy of the rows."""

import hashlib
import os
import struct
import weakref
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from zslbench.errors import InputError

AGAIN = "Import or extract the data again."


class StoredRows:
    """The matrix `features` of an uncompressed npz file. Indexing it reads those rows.

    The file stays open, so another may take its place during a run.
    """

    def __init__(self, path: Path, checksum: str) -> None:
        self._path, self._checksum = path, checksum
        self._checked: tuple[int, int] | None = None
        self._file = file = path.open("rb", buffering=0)
        weakref.finalize(self, file.close)
        self._check()
        # A member's header in a zip file ends with the lengths of two fields, which follow it.
        file.seek(ZipFile(file).getinfo("features.npy").header_offset)
        file.seek(sum(struct.unpack("<26xHH", file.read(30))), os.SEEK_CUR)
        np.lib.format.read_magic(file)
        self.shape, _, self._dtype = np.lib.format.read_array_header_1_0(file)
        self._start = file.tell()

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, chosen: NDArray[np.int64] | slice) -> NDArray[np.float32]:
        places = range(len(self))[chosen] if isinstance(chosen, slice) else chosen.tolist()
        rows = np.empty((len(places), self.shape[1]), self._dtype)
        for row, place in zip(rows, places, strict=True):
            self._file.seek(self._start + place * row.nbytes)
            self._file.readinto(row)
        self._check()
        return rows

    def __array__(self, *_: Any, **__: Any) -> NDArray[np.float32]:
        self._file.seek(self._start)
        values = np.fromfile(self._file, self._dtype, len(self) * self.shape[1])
        self._check()
        return values.reshape(self.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (np.asarray(self),)

    def _check(self) -> None:
        """The file is hashed again whenever its size or time has changed."""
        stat = os.fstat(self._file.fileno())
        if self._checked != (stat.st_size, stat.st_mtime_ns):
            self._file.seek(0)
            if hashlib.file_digest(self._file, "sha256").hexdigest() != self._checksum:
                raise InputError(f"{self._path} is damaged: its checksum has changed. {AGAIN}")
            self._checked = stat.st_size, stat.st_mtime_ns
