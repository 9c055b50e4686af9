"""Vectors that are encoded once, and kept in a folder for later commands."""

import logging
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
from zslbench.data.dataset import Extractor
from zslbench.errors import WriteError
from zslbench.support.files import replacing

log = logging.getLogger("zslbench")

SAVE_SECONDS = 10
DAMAGE = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile)


class VectorCache:
    """Vectors are used again only under the same `recipe`. Without a folder, none is stored."""

    record: Extractor
    """How the vectors were made."""

    def __init__(self, folder: Path | None, recipe: str) -> None:
        self.vectors: dict[str, Matrix] = {}
        self._folder, self._recipe = folder, recipe
        for path in sorted(folder.glob("[!.]*.npz")) if folder else ():
            with suppress(*DAMAGE), np.load(path, allow_pickle=False) as block:
                if block["recipe"] == recipe:
                    self.record = Extractor.model_validate_json(str(block["record"]))
                    self.vectors.update(zip(block["keys"].tolist(), block["rows"], strict=True))

    def fill(
        self, title: str, keys: Sequence[str], size: int, encode: Callable[[list[str]], None]
    ) -> None:
        """`encode` adds batches of the missing keys. What it finishes outlasts an interruption."""
        waiting = [key for key in keys if key not in self.vectors]
        batches = [waiting[start : start + size] for start in range(0, len(waiting), size)]
        unsaved, next_save = [], 0.0
        try:
            for batch in track(batches, title, console=Console(stderr=True), disable=not batches):
                encode(batch)
                unsaved += [key for key in batch if key in self.vectors]
                if time.monotonic() >= next_save:
                    self._save(unsaved)
                    unsaved, next_save = [], time.monotonic() + SAVE_SECONDS
        finally:
            self._save(unsaved)

    def _save(self, keys: list[str]) -> None:
        if not (self._folder and keys):
            return
        rows, record = np.stack([self.vectors[key] for key in keys]), self.record.model_dump_json()
        try:
            with replacing(self._folder / f"{token_hex(8)}.npz") as partial:
                np.savez(partial, recipe=self._recipe, keys=keys, rows=rows, record=record)
        except WriteError as error:
            log.warning("%s The features are not kept for a later command.", error)
            self._folder = None
