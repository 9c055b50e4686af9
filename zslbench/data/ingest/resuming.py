"""The vectors of finished images, kept so that a later extraction goes on from them."""

import time
import zipfile
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

import numpy as np

from zslbench.data.checks import Matrix
from zslbench.support.files import replacing

SAVE_SECONDS = 10
DAMAGE = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile)


def image_key(path: Path) -> str:
    """It changes when the file does, even if a copy keeps its size and date."""
    with suppress(OSError):
        status = path.stat()
        return f"{path.absolute()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return ""


class FinishedImages:
    """Vectors are used again only under the same `recipe`. Without a folder, none is stored."""

    def __init__(self, folder: Path | None, recipe: str) -> None:
        self.vectors: dict[str, Matrix] = {}
        self.pooling = ""
        self._folder, self._recipe = folder, recipe
        self._unsaved: list[str] = []
        self._next_save = 0.0
        for path in sorted(folder.glob("[!.]*.npz")) if folder else ():
            with suppress(*DAMAGE), np.load(path, allow_pickle=False) as block:
                if block["recipe"] == recipe:
                    self.pooling = str(block["pooling"])
                    self.vectors.update(zip(block["keys"].tolist(), block["rows"], strict=True))

    def add(self, keys: list[str], rows: Matrix, pooling: str) -> None:
        self.vectors.update(zip(keys, rows, strict=True))
        self.pooling = pooling
        self._unsaved += keys
        if time.monotonic() >= self._next_save:
            self.save()

    def save(self) -> None:
        keys, self._unsaved = self._unsaved, []
        self._next_save = time.monotonic() + SAVE_SECONDS
        if self._folder and keys:
            rows = np.stack([self.vectors[key] for key in keys])
            with replacing(self._folder / f"{token_hex(8)}.npz") as partial:
                np.savez(partial, recipe=self._recipe, keys=keys, rows=rows, pooling=self.pooling)
