"""The results folder. `OUT/<id>` is a whole run or absent, and a run in progress is in `.work`."""

import gc
import json
import logging
import os
import shutil
import traceback
import weakref
from collections.abc import Iterable
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from zslbench.errors import InputError, RunError
from zslbench.records import (
    FAILURE_FILE,
    RECORD_FILE,
    VALIDATION_FOLDER,
    Epoch,
    Record,
    check_predictions,
    read_record,
    sealed,
)
from zslbench.registry import describe_error
from zslbench.runner.diagnostics import are_recorded
from zslbench.runner.execution.loggers import Loggers
from zslbench.runner.model.card import has_model, read_card, read_weights
from zslbench.runner.model.loading import load_model
from zslbench.runner.model.model import TrainedModel
from zslbench.runner.model.predictions import PREDICTIONS_FILE
from zslbench.runner.planning.grid import Execution, Shared, Spec
from zslbench.runner.planning.identity import digest, files_hash
from zslbench.runner.planning.planner import Planner
from zslbench.runner.planning.run import Run, distinct
from zslbench.runner.training.checkpoint import Checkpoint
from zslbench.runner.training.loop import OnEpoch
from zslbench.runner.training.recording import failure_record
from zslbench.runner.training.whole_run import train, validating
from zslbench.support.files import write_text
from zslbench.support.reads import as_they_are

log = logging.getLogger("zslbench")

WORK, READ, FAILED = ".work", ".read", "failed"


class Outcome(NamedTuple):
    """What became of a run. Unlike the run itself, this can be sent to another process."""

    record: Record | None = None
    """None if the run failed."""
    error: str = ""
    cached: bool = False


class RunFolder:
    """One run's place in the results folder."""

    def __init__(self, run: Run, how: Execution) -> None:
        self.run, self._how = run, how
        self._work, self._failed = how.out / WORK / run.id, how.out / FAILED / run.id
        # A copy of a plugin in another folder reads the files of that folder.
        self._files_read = how.out / READ / f"{run.id}-{digest(sorted(run.code.sources.files))}"
        self._checkpoint, self._forced = (
            self._work / "checkpoint.safetensors",
            self._work / "forced",
        )

    @property
    def id(self) -> str:
        """With the hash of any files that the run read last time, as they are now."""
        names = json.loads(self._files_read.read_text()) if self._files_read.exists() else []
        return self.run.id + files_hash(as_they_are(names))

    @property
    def folder(self) -> Path:
        return self._how.out / self.id

    def force(self) -> None:
        """Make the run due from its start. It stays due, whatever command comes next."""
        for each in filter(None, (self.validation(), self)):
            each._checkpoint.unlink(missing_ok=True)
            write_text(each._forced, "")

    def validation(self) -> "RunFolder | None":
        """That of the validation run, if an offset or a saved model's confidence needs one."""
        run = self.run.with_extras(self._kept())
        if not (run.validation and (run.spec.calibrate or run.spec.save_model)):
            return None
        how = self._how.changed(out=self._how.out / VALIDATION_FOLDER, log=(), saver=None)
        saving = Shared(save_model=run.spec.save_model, keep_rows=run.spec.keep_rows)
        return RunFolder(run.validation.with_extras(saving), how)

    def cached(self) -> Record | None:
        """The stored record, unless the run is due again or asks for more than was kept."""
        spec = self.run.spec
        record = None if self._how.force or self._forced.exists() else self._stored()
        if not record or not are_recorded(spec.diagnostics, record.diagnostics):
            return None
        if spec.save_model and not has_model(self.folder):
            return None
        return None if spec.save_model and spec.keep_rows and not self._kept().keep_rows else record

    def reused(self, record: Record, is_outdated: bool = False) -> Outcome:
        """Its name and where it was tuned are no part of the id, so a finished run takes them."""
        name, tuned_on = self.run.spec.name or record.name, record.tuned_on | self.run.tuned_on
        if is_outdated or (name, tuned_on) != (record.name, record.tuned_on):
            now = datetime.now(UTC)
            record = record.model_copy(update={"name": name, "tuned_on": tuned_on, "revised": now})
            write_text(self.folder / RECORD_FILE, sealed(record).decode())
        return Outcome(record, cached=True)

    def lost(self, message: str) -> Outcome:
        """For a run whose process has died, and so could not store its own failure."""
        self._store_failure(message, [])
        return Outcome(error=message)

    def can_resume(self) -> bool:
        return self._checkpoint.exists() and not self._how.force

    def attempt(self, wait: bool, on_epoch: OnEpoch) -> Outcome | None:
        """Finish the run. Without `wait`, None means that another process is at it."""
        try:
            return self._finish(wait, on_epoch)
        except Timeout:
            return None
        except OSError as error:
            problem = f"Cannot write to {self._how.out}: {error.strerror}."
            advice = "The same command resumes from the last checkpoint."
            return Outcome(error=f"{problem if error.strerror else error} {advice}")
        except Exception as error:  # no run's failure may end the grid
            return Outcome(error=self._explain(error))

    def _finish(self, wait: bool, on_epoch: OnEpoch) -> Outcome:
        with FileLock(f"{self._work}.lock", timeout=-1 if wait else 0):
            self._move_in()  # in case the last process died just as it did so
            if record := self.cached():
                return self.reused(record)
            checkpoint = Checkpoint(self._checkpoint, self._how.checkpoint_every)
            try:
                model = self._train_and_store(checkpoint, on_epoch)
            except RunError as error:
                self._store_failure(str(error), checkpoint.progress.history)
                raise
        record, method = model.record, weakref.ref(model.method)
        del model, checkpoint
        if method():  # it refers to itself, and would hold its memory through later runs
            gc.collect()
        return Outcome(record)

    def _train_and_store(self, checkpoint: Checkpoint, on_epoch: OnEpoch) -> TrainedModel:
        run, how = self.run.with_extras(self._kept()), self._how
        self._work.mkdir(exist_ok=True)
        if self.folder.exists() and not self._stored():
            log.warning("%s is damaged, so it runs again.", self.folder)
        # The validation run comes first, so that an interruption there costs this one nothing.
        validation, validated = self.validation(), None
        if validation:
            with nullcontext() if run.offset_from else suppress(RunError):
                validated = validation._validated(on_epoch)

        def show_and_log(epoch: Epoch) -> None:
            if run.spec.shape.draws == 1:
                loggers.log(epoch)
            on_epoch(epoch)

        with closing(Loggers(run, how)) as loggers:
            model = train(run, checkpoint, show_and_log, how.threads, validated)
            if validation and validated and run.spec.save_model:
                plain = load_model(validation.folder, device=run.spec.device, method=run.method)
                model = replace(model, validation=plain)
            if checkpoint.progress.files or self._files_read.exists():
                write_text(self._files_read, json.dumps(list(checkpoint.progress.files)))
            self._stage(model, run)
            self._move_in()
            if run.spec.shape.draws > 1:  # the loggers get each epoch's mean over the pools
                for mean in model.record.history:
                    loggers.log(mean)
        return model

    def _validated(self, on_epoch: OnEpoch) -> Record | None:
        """Of a validation run, which is trained once for all the runs that share it."""

        def show_progress(epoch: Epoch) -> None:
            on_epoch(epoch.model_copy(update={"scores": None}))

        if record := self.cached():
            return record
        open_folder(self._how.out)
        with validating(self.run):
            return self._finish(wait=True, on_epoch=show_progress).record

    def _kept(self) -> Shared:
        """Flags that ask for all that the folder holds, which a run that is made again keeps."""
        kept = Shared(save_model=has_model(self.folder))
        with suppress(InputError):
            kept = kept.changed(keep_rows=read_card(self.folder).keeps_rows)
        with suppress(InputError):
            before = read_record(self.folder / RECORD_FILE)
            tuned_on = {before.method: before.tuned_on}
            kept = kept.changed(diagnostics=before.diagnostics, name=before.name, tuned_on=tuned_on)
        return kept

    def _store_failure(self, message: str, history: list[Epoch]) -> None:
        """So that tables do not take the seeds that finished for all that ran."""
        record = failure_record(self.run, message.partition("\n")[0], history)
        with suppress(OSError):
            write_text(self._failed / FAILURE_FILE, sealed(record).decode())

    def _explain(self, error: Exception) -> str:
        """The message says where to read more."""
        is_ours = isinstance(error, RunError)
        message = str(error) if is_ours else describe_error(error)
        cause = error.__cause__ if is_ours else error
        if self._how.pdb:
            import pdb

            log.error("%s failed: %s\nThe debugger's `q` goes on with the grid.", self.run, message)
            pdb.post_mortem((cause or error).__traceback__)
        if cause and not isinstance(cause, InputError):
            file, text = self._work / "traceback.txt", "".join(traceback.format_exception(cause))
            with suppress(OSError):
                file.write_text(text, "utf-8", errors="backslashreplace")
                message += f"\nThe traceback is in {file}"
        return message

    def _stage(self, model: TrainedModel, run: Run) -> None:
        staging = self._work / "staging"
        _remove(staging)
        staging.mkdir()
        try:
            if not run.spec.save_model:
                model.save_results(staging)
            elif self._how.saver:
                self._how.saver(model, staging)
            else:
                model.save(staging, keep_rows=run.spec.keep_rows)
            staging.rename(self._work / "complete")
        finally:
            _remove(staging)

    def _move_in(self) -> None:
        """Put a complete run in its place. Only then does the one that it replaces go."""
        complete, replaced = self._work / "complete", self._work / "replaced"
        if complete.exists():
            folder = self._how.out / read_record(complete / RECORD_FILE).id
            if folder.exists():
                _remove(replaced)
                folder.rename(replaced)
            complete.rename(folder)
            _remove(self._failed)
            _remove(self._work)

    def _stored(self) -> Record | None:
        """The record, if every file of the run is whole."""
        with suppress(InputError):
            record = read_record(self.folder / RECORD_FILE)
            check_predictions(self.folder / PREDICTIONS_FILE, record)
            if has_model(self.folder):
                read_weights(self.folder, read_card(self.folder))
            if record.id == self.id:
                return record
        return None


def attempt_spec(
    planner: Planner, spec: Spec, how: Execution, wait: bool, on_epoch: OnEpoch
) -> Outcome | None:
    """`RunFolder.attempt` for a run that was planned in another process."""
    try:
        run = planner.run(spec)
    except InputError as error:
        return Outcome(error=str(error))
    return RunFolder(run, how).attempt(wait, on_epoch)


def due_validations(folders: Iterable[RunFolder]) -> list[Run]:
    """The validation runs that would have to be trained for these."""
    needed = filter(None, (folder.validation() for folder in folders))
    return distinct(each.run for each in needed if not each.cached())


def open_folder(out: Path) -> None:
    try:
        (out / WORK).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot use {out} for results: {error.strerror}.") from None
    if not os.access(out / WORK, os.W_OK):
        raise InputError(f"Cannot use {out} for results: it is read-only.")


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
