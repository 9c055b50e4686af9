"""The vectors of finished images, kept so that a later extraction goes on from them."""

import time
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

import numpy as np

from zslbench.data.checks import Matrix
from zslbench.support.files import replacing

SAVE_SECONDS = 10


def image_key(path: Path) -> str:
    """It changes when the file does, even if a copy keeps its size and date."""
    with suppress(OSError):
        status = path.stat()
        return f"{path.absolute()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return ""


class FinishedImages:
    """Vectors are used again only under the same `recipe`. Without a folder, none is kept."""

    def __init__(self, folder: Path | None, recipe: str) -> None:
        self._folder, self._recipe = folder, recipe
        self._keys, self._rows, self._pooling = list[str](), list[Matrix](), ""
        self._due = 0.0

    def earlier(self) -> Iterator[tuple[list[str], Matrix, str]]:
        """Blocks of keys, their vectors and the pooling. A block that fails its CRC is left out."""
        for path in sorted(self._folder.glob("[!.]*.npz")) if self._folder else ():
            damage = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile)
            with suppress(*damage), np.load(path, allow_pickle=False) as block:
                if block["recipe"] == self._recipe:
                    yield block["keys"].tolist(), block["rows"], str(block["pooling"])

    def add(self, keys: Sequence[str], rows: Matrix, pooling: str) -> None:
        if self._folder:
            self._keys, self._rows = [*self._keys, *keys], [*self._rows, rows]
            self._pooling = pooling
        if time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        keys, rows = self._keys, self._rows
        self._keys, self._rows, self._due = [], [], time.monotonic() + SAVE_SECONDS
        if self._folder and keys:
            with replacing(self._folder / f"{token_hex(8)}.npz") as partial:
                block = np.concatenate(rows)
                np.savez(partial, recipe=self._recipe, keys=keys, rows=block, pooling=self._pooling)
