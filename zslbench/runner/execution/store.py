"""The results folder. `OUT/<id>` is a whole run or absent; all else is under `OUT/.work`."""

import logging
import os
import shutil
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from zslbench.errors import InputError, RunError
from zslbench.records import RECORD_FILE, Record, read_record
from zslbench.runner.planning.grid import Execution
from zslbench.runner.planning.planner import Run
from zslbench.runner.training.checkpoint import Checkpoint, flush
from zslbench.runner.training.loop import OnEpoch, train
from zslbench.runner.training.model import CARD_FILE, WEIGHTS_FILE, TrainedModel
from zslbench.runner.training.predictions import PREDICTIONS_FILE

log = logging.getLogger("zslbench")

WORK = ".work"


@dataclass(frozen=True)
class Outcome:
    run: Run
    record: Record | None = None
    """None if the run failed."""
    error: str = ""
    cached: bool = False


class Slot:
    """One run's place in the results folder."""

    def __init__(self, run: Run, how: Execution) -> None:
        self._run, self._how = run, how
        self.folder = how.out / run.id
        self._work = how.out / WORK / run.id
        self.checkpoint_file = self._work / "checkpoint.safetensors"

    def cached(self) -> Record | None:
        """The stored record, unless the run is forced or asks for more than was kept."""
        grid, record = self._run.grid, self._stored()
        if not record or self._how.force or (grid.save_model and not self._has_model()):
            return None
        return record if record.diagnostics.keys() >= set(grid.diagnostics) else None

    def attempt(self, wait: bool, on_epoch: OnEpoch | None = None) -> Outcome | None:
        """Finish the run. Without `wait`, None means that another process is at it."""
        try:
            with FileLock(f"{self._work}.lock", timeout=-1 if wait else 0):
                self._move_in()  # in case the last process died just as it did so
                if record := self.cached():
                    return Outcome(self._run, record, cached=True)
                return Outcome(self._run, self._train_and_store(on_epoch))
        except Timeout:
            return None
        except RunError as error:
            return Outcome(self._run, error=f"{error}{self._keep_traceback(error)}")
        except OSError as error:
            return Outcome(
                self._run,
                error=f"Cannot write to {self._how.out}: {error.strerror or error}. "
                "The same command resumes from the last checkpoint.",
            )

    def _train_and_store(self, on_epoch: OnEpoch | None) -> Record:
        run, earlier = self._run, self._stored()
        if earlier:  # a rerun keeps all that the folder held
            run = run.with_extras(earlier.diagnostics, self._has_model())
        elif self.folder.exists():
            log.warning("%s is damaged, so it runs again.", self.folder)
        self._work.mkdir(exist_ok=True)
        interval = self._how.checkpoint_every
        model = train(run, Checkpoint(self.checkpoint_file, interval), on_epoch, self._how.threads)
        self._stage(model, run.grid.save_model)
        self._move_in()
        return model.record

    def _stage(self, model: TrainedModel, with_weights: bool) -> None:
        staging = self._work / "staging"
        _remove(staging)
        staging.mkdir()
        try:
            (model.save if with_weights else model.save_results)(staging)
            for file in staging.iterdir():
                flush(file)
            staging.rename(self._work / "complete")
        finally:
            _remove(staging)

    def _move_in(self) -> None:
        """Put a complete run in its place. Only then does the one that it replaces go."""
        complete, replaced = self._work / "complete", self._work / "replaced"
        if complete.exists():
            if self.folder.exists():
                _remove(replaced)
                self.folder.rename(replaced)
            complete.rename(self.folder)
            _remove(self._work)

    def _stored(self) -> Record | None:
        with suppress(InputError):
            record = read_record(self.folder / RECORD_FILE)
            if record.id == self._run.id and (self.folder / PREDICTIONS_FILE).is_file():
                return record
        return None

    def _has_model(self) -> bool:
        return all((self.folder / name).is_file() for name in (CARD_FILE, WEIGHTS_FILE))

    def _keep_traceback(self, error: RunError) -> str:
        """Where to read more about a plugin's exception."""
        file = self._work / "traceback.txt"
        if error.__cause__ and not isinstance(error.__cause__, InputError):
            with suppress(OSError):
                file.write_text("".join(traceback.format_exception(error.__cause__)), "utf-8")
                return f"\nThe traceback is in {file}"
        return ""


def open_folder(out: Path) -> None:
    try:
        (out / WORK).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot use {out} for results: {error.strerror}.") from None
    if not os.access(out / WORK, os.W_OK):
        raise InputError(f"Cannot use {out} for results: it is read-only.")


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
