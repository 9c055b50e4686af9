"""What a run needs in order to go on after an interruption."""

import logging
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from pydantic import BaseModel

from zslbench.api.lazy import Tensor
from zslbench.records import Epoch, Scores
from zslbench.runner.training.tensors import load_tensors, save_tensors

log = logging.getLogger("zslbench")

TIME_SHARE = 0.03
"""The most of a run's time that goes on checkpoints: large ones are spaced out."""


class Progress(BaseModel):
    """The loop's own state between two epochs."""

    threads: int
    shares: list[float] | None
    history: list[Epoch] = []
    best: Scores = Scores()


class Checkpoint:
    """One file, replaced whole. `interval` is the seconds between saves; 0 saves every epoch."""

    def __init__(self, path: Path, interval: float) -> None:
        self._path, self._interval = path, interval
        self._due = time.monotonic() + interval

    def save_if_due(self, progress: Progress, state: Callable[[], Mapping[str, Tensor]]) -> None:
        start = time.monotonic()
        if start < self._due:
            return
        partial = self._path.with_suffix(".partial")
        try:
            save_tensors(partial, state(), {"progress": progress.model_dump_json()})
            flush(partial)
            partial.replace(self._path)
        except OSError as error:  # the run can go on, and the last checkpoint still stands
            partial.unlink(missing_ok=True)
            log.warning("Cannot write the checkpoint %s: %s", self._path, error)
        if self._interval:
            end = time.monotonic()
            self._due = end + max(self._interval, (end - start) / TIME_SHARE)

    def load(self, device: str) -> tuple[Progress, dict[str, Tensor]] | None:
        if not self._path.exists():
            return None
        try:
            tensors, notes = load_tensors(self._path, device)
            return Progress.model_validate_json(notes.get("progress", "")), tensors
        except (OSError, ValueError):
            log.warning("The checkpoint %s is damaged, so the run starts again.", self._path)
            return None


def flush(path: Path) -> None:
    """Reach the disk before a rename says that the file is complete."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
