"""What a run needs in order to go on after an interruption."""

import json
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from zslbench.api.lazy import Tensor
from zslbench.records import Epoch, Scores
from zslbench.runner.model.tensors import CHECKSUM, load_tensors, save_tensors
from zslbench.runner.training.snapshot import Snapshot
from zslbench.support.files import replacing

log = logging.getLogger("zslbench")

TIME_SHARE = 0.03
"""The most of a run's time that goes on checkpoints: large ones are spaced out."""


class PoolResult(BaseModel):
    """What became of one pool. A run has one for each draw."""

    zsl: list[int]
    """The class chosen for each row of the split's `test`."""
    gzsl: list[int]
    last: Scores
    best: Scores
    offset: float | None
    relative_offset: float | None
    shares: list[float] | None
    present: list[float] | None = None
    spread: float | None
    history: list[Epoch]


class Progress(BaseModel):
    """The loop's own state between two epochs."""

    threads: int
    seconds: float = 0
    graphs: dict[str, str] = {}
    finished: list[PoolResult] = []
    shares: list[float] | None = None
    history: list[Epoch] = []
    best: list[Scores] = []
    """So far, for each pool that the method in training is scored on."""


class Saved(NamedTuple):
    progress: Progress
    tree: Any
    tensors: dict[str, Tensor]


class Checkpoint:
    """One file, replaced whole. `interval` is the seconds between saves; 0 saves every epoch."""

    def __init__(self, path: Path, interval: float) -> None:
        self._path, self._interval = path, interval
        self._due = time.monotonic() + interval

    def save_if_due(self, progress: Progress, snapshot: Callable[[], Snapshot | None]) -> None:
        start = time.monotonic()
        taken = snapshot() if start >= self._due else None
        if taken is None:
            return
        notes = {"progress": progress.model_dump_json(), "tree": json.dumps(taken.tree)}
        try:
            with replacing(self._path) as partial:
                save_tensors(partial, taken.tensors, notes)
        except OSError as error:  # the run can go on, and the last checkpoint still stands
            log.warning("%s", error)
        if self._interval:
            end = time.monotonic()
            self._due = end + max(self._interval, (end - start) / TIME_SHARE)

    def load(self) -> Saved | None:
        if not self._path.exists():
            return None
        try:
            tensors, notes = load_tensors(self._path)
            if CHECKSUM in notes:
                progress = Progress.model_validate_json(notes["progress"])
                return Saved(progress, json.loads(notes["tree"]), tensors)
        except (OSError, ValueError, KeyError):
            pass
        log.warning("The checkpoint %s is damaged, so the run starts again.", self._path)
        return None
