"""Vectors that are encoded once, and kept in a folder for later commands."""

import logging
import time
import zipfile
from contextlib import suppress
from pathlib import Path
from secrets import token_hex
from typing import Any

import numpy as np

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
    """How all the vectors were made, once there are some."""

    def __init__(self, folder: Path | None, recipe: str) -> None:
        self.vectors: dict[str, Matrix] = {}
        self._folder, self._recipe = folder, recipe
        self._unsaved: list[str] = []
        self._next_save = 0.0
        for path in sorted(folder.glob("[!.]*.npz")) if folder else ():
            with suppress(*DAMAGE), np.load(path, allow_pickle=False) as block:
                if block["recipe"] == recipe:
                    record = Extractor.model_validate_json(str(block["record"]))
                    # Two commands that start at once may each choose a precision.
                    if not self.vectors or record.precision == self.record.precision:
                        self.record = record
                        self.vectors.update(zip(block["keys"].tolist(), block["rows"], strict=True))

    def lacking(self, keys: list[str], inputs: list[Any]) -> dict[str, Any]:
        pairs = zip(keys, inputs, strict=True)
        return {key: each for key, each in pairs if key not in self.vectors}

    def add(self, keys: list[str], rows: Matrix, record: Extractor) -> None:
        self.record = record
        self.vectors.update(zip(keys, rows, strict=True))
        self._unsaved += keys
        if time.monotonic() >= self._next_save:
            self.save()

    def save(self) -> None:
        keys, self._unsaved = self._unsaved, []
        self._next_save = time.monotonic() + SAVE_SECONDS
        if not (self._folder and keys):
            return
        rows, record = np.stack([self.vectors[key] for key in keys]), self.record.model_dump_json()
        try:
            with replacing(self._folder / f"{token_hex(8)}.npz") as partial:
                np.savez(partial, recipe=self._recipe, keys=keys, rows=rows, record=record)
        except WriteError as error:
            log.warning("%s The features are not kept for a later command.", error)
            self._folder = None
