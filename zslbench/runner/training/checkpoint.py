"""Save a run in training so that it goes on as if nothing had happened, or say why not."""

import json
import logging
import time
from pathlib import Path

from zslbench.runner.model.tensors import CHECKSUM, load_tensors, save_tensors
from zslbench.runner.planning.run import Run
from zslbench.runner.training.loop import Progress, Training, tensors_of
from zslbench.runner.training.snapshot import Restoration, Snapshot, Unsaveable
from zslbench.support.files import replacing
from zslbench.support.reads import as_they_are

log = logging.getLogger("zslbench")

TIME_SHARE = 0.03
"""The most of a run's time that goes on checkpoints: large ones are spaced out."""
ADVICE = (
    "Create it in build or prepare. If it cannot be saved, give it state_dict and load_state_dict, "
    "or name it in the class's not_saved if training does not change it."
)


class Checkpoint:
    """One file, replaced whole. `interval` is the seconds between saves; 0 saves every epoch.

    A run calls `load`, and then `follow` for each method that it trains. With no path, nothing is
    saved.
    """

    def __init__(self, path: Path | None, interval: float = 0) -> None:
        self._path, self._interval = path, interval
        self.progress = Progress()

    def load(self, run: Run) -> Progress:
        self._due = time.monotonic() + self._interval
        self._run, self._can_save = run, bool(self._path) and run.epochs > 1
        self.progress = self._read(run) or Progress()
        return self.progress

    def _read(self, run: Run) -> Progress | None:
        if not (self._path and self._path.exists()):
            return None
        try:
            tensors, notes = load_tensors(self._path)
            if CHECKSUM in notes:
                progress = Progress.model_validate_json(notes["progress"])
                if as_they_are(progress.files) != progress.files:
                    log.info("%s: a file that it had read has changed, so it starts again.", run)
                    return None
                self._saved = json.loads(notes["tree"]), tensors
                return progress
        except (OSError, ValueError, KeyError):
            pass
        log.warning("The checkpoint %s is damaged, so the run starts again.", self._path)
        return None

    def follow(self, training: Training) -> bool:
        """Takes a method that is just prepared, and restores any epochs that it has trained.

        If that fails, the method is of no further use.
        """
        self._given = tensors_of(training.method.task)
        self._root = {"method": training.method, "prior": training.prior}
        self._prepared: set[str] | None = None
        prepared = self._snapshot()
        self._prepared = prepared.needs_target if prepared else None
        epochs = len(self.progress.history)
        if not epochs:
            return True
        tree, tensors = self._saved
        del self._saved
        try:
            Restoration(tensors, self._given, self._run.spec.device).restore(tree, self._root)
        except Exception:
            log.warning("%s: its checkpoint does not fit, so it starts again.", self._run)
            return False
        log.info("%s: resuming after epoch %d.", self._run, epochs)
        return True

    def save_if_due(self) -> None:
        progress, start = self.progress, time.monotonic()
        if not self._path or start < self._due:
            return
        # Between two pools, the progress is all there is to keep.
        taken = self._snapshot() if progress.history else Snapshot(None, {})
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

    def _snapshot(self) -> Snapshot | None:
        if not self._can_save:
            return None
        try:
            unchanged = {name: x for name, x in self._given.items() if not x._version}
            taken = Snapshot(self._root, unchanged)
            late = set() if self._prepared is None else taken.needs_target - self._prepared
            if late:
                raise Unsaveable(f"{min(late).lstrip('.')}, which training created")
        except (Unsaveable, RecursionError) as error:
            message = "%s: a checkpoint cannot hold %s. If interrupted, the run starts again. %s"
            log.warning(message, self._run, error, ADVICE)
            self._can_save = False
            return None
        return taken
