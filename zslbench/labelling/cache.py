"""Vectors that are encoded once, and kept in a folder for later commands."""

import time
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

import numpy as np
from rich.console import Console
from rich.progress import track

from zslbench.data.checks import Matrix
from zslbench.support.files import replacing

SAVE_SECONDS = 10
DAMAGE = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile)

Encoded = tuple[dict[str, Matrix], str]
"""Vectors by their keys, and how they were pooled."""


class VectorCache:
    """Vectors are used again only under the same `recipe`. Without a folder, none is stored."""

    def __init__(self, folder: Path | None, recipe: str) -> None:
        self.vectors: dict[str, Matrix] = {}
        self.pooling = ""
        self._folder, self._recipe = folder, recipe
        for path in sorted(folder.glob("[!.]*.npz")) if folder else ():
            with suppress(*DAMAGE), np.load(path, allow_pickle=False) as block:
                if block["recipe"] == recipe:
                    self.pooling = str(block["pooling"])
                    self.vectors.update(zip(block["keys"].tolist(), block["rows"], strict=True))

    def fill(
        self, title: str, batches: Sequence[Sequence[str]], encode: Callable[..., Encoded]
    ) -> None:
        """Encode batches of keys. What is finished is saved, also after an interruption."""
        if not batches:
            return
        unsaved, next_save = [], 0.0
        try:
            for batch in track(batches, title, console=Console(stderr=True)):
                vectors, pooling = encode(batch)
                self.vectors |= vectors
                self.pooling = pooling or self.pooling
                unsaved += list(vectors)
                if time.monotonic() >= next_save:
                    self._save(unsaved)
                    unsaved, next_save = [], time.monotonic() + SAVE_SECONDS
        finally:
            self._save(unsaved)

    def _save(self, keys: list[str]) -> None:
        if self._folder and keys:
            rows = np.stack([self.vectors[key] for key in keys])
            with replacing(self._folder / f"{token_hex(8)}.npz") as partial:
                np.savez(partial, recipe=self._recipe, keys=keys, rows=rows, pooling=self.pooling)
