"""The results folder. `OUT/<id>` is a whole run or absent; all else is under `OUT/.work`."""

import gc
import logging
import os
import shutil
import traceback
import weakref
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from zslbench.errors import InputError, RunError
from zslbench.records import (
    RECORD_FILE,
    Epoch,
    Record,
    check_predictions,
    read_record,
    sealed,
)
from zslbench.registry import describe_error
from zslbench.runner.execution.loggers import Loggers
from zslbench.runner.model.card import has_model, read_card, read_weights
from zslbench.runner.model.loading import load_model
from zslbench.runner.model.model import TrainedModel
from zslbench.runner.model.predictions import PREDICTIONS_FILE
from zslbench.runner.planning.grid import Execution
from zslbench.runner.planning.run import Run
from zslbench.runner.training.checkpoint import Checkpoint
from zslbench.runner.training.loop import OnEpoch
from zslbench.runner.training.whole_run import (
    ValidationResult,
    run_validation,
    train,
    validation_of,
)
from zslbench.support.files import write_text

log = logging.getLogger("zslbench")

WORK = ".work"


class Report(NamedTuple):
    """What became of a run. Unlike the run itself, this can be sent to another process."""

    record: Record | None = None
    """None if the run failed."""
    error: str = ""
    cached: bool = False


class RunFolder:
    """One run's place in the results folder."""

    def __init__(self, run: Run, how: Execution) -> None:
        self.run, self._how = run, how
        self.folder = how.out / run.id
        self._work = how.out / WORK / run.id
        self.checkpoint_file = self._work / "checkpoint.safetensors"
        # `--force` leaves the first mark, which becomes the second once the run has begun anew.
        self._forced, self._begun = how.out / WORK / f"{run.id}.forced", self._work / "forced"

    def force(self) -> None:
        """Make the run due from its start. It stays due, whatever command comes next."""
        for folder in self.with_validation():
            write_text(folder._forced, "")

    def with_validation(self) -> list["RunFolder"]:
        """This folder, after that of any validation run which it needs."""
        validation = None
        if self.run.validation or self._saves_model():
            with suppress(InputError):  # the run itself will say why it has no validation run
                validation = validation_of(self.run)
        return [self._validation_folder(validation), self] if validation else [self]

    def cached(self) -> Record | None:
        """The stored record, unless the run is due again or asks for more than was kept."""
        if self._how.force or self._forced.exists() or self._begun.exists():
            return None
        grid, record = self.run.grid, self._stored()
        if not record or (grid.save_model and not has_model(self.folder)):
            return None
        return record if record.diagnostics.keys() >= set(grid.diagnostics) else None

    def renamed(self, record: Record) -> Record:
        """Its name and where it was tuned are no part of the id, so a finished run takes them."""
        name, tuned_on = self.run.grid.name or record.name, record.tuned_on | self.run.tuned_on
        if (name, tuned_on) == (record.name, record.tuned_on):
            return record
        record = record.model_copy(update={"name": name, "tuned_on": tuned_on})
        write_text(self.folder / RECORD_FILE, sealed(record).decode())
        return record

    def can_resume(self) -> bool:
        return self.checkpoint_file.exists() and not (self._how.force or self._forced.exists())

    def attempt(self, wait: bool, on_epoch: OnEpoch | None = None) -> Report | None:
        """Finish the run. Without `wait`, None means that another process is at it."""
        try:
            with FileLock(f"{self._work}.lock", timeout=-1 if wait else 0):
                self._move_in()  # in case the last process died just as it did so
                record = self.cached()
                if record:
                    return Report(self.renamed(record), cached=True)
                return Report(self._train_and_store(on_epoch))
        except Timeout:
            return None
        except OSError as error:
            problem = f"Cannot write to {self._how.out}: {error.strerror}."
            advice = "The same command resumes from the last checkpoint."
            return Report(error=f"{problem if error.strerror else error} {advice}")
        except Exception as error:  # no run's failure may end the grid
            return Report(error=self._explain(error))

    def _explain(self, error: Exception) -> str:
        """The message, which says where to read more about a plugin's exception."""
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

    def _train_and_store(self, on_epoch: OnEpoch | None) -> Record:
        run, how = self.run, self._how
        self._work.mkdir(exist_ok=True)
        if self._forced.exists():
            self.checkpoint_file.unlink(missing_ok=True)
            self._forced.replace(self._begun)
        if self.folder.exists():  # a rerun keeps all that the folder held
            if not self._stored():
                log.warning("%s is damaged, so it runs again.", self.folder)
            run = run.with_extras((), has_model(self.folder))
            with suppress(InputError):
                before = read_record(self.folder / RECORD_FILE)
                run = run.with_extras(before.diagnostics, False, before.name, before.tuned_on)
        checkpoint = Checkpoint(self.checkpoint_file, how.checkpoint_every)
        # The validation run comes first, so that an interruption there costs this one nothing.
        findings = None
        if run.validation or run.grid.save_model:
            findings = run_validation(run, how.threads, cache=self._stored_validation)
        with_weights = run.grid.save_model
        with closing(Loggers(run, how)) as loggers:

            def report(epoch: Epoch) -> None:
                if run.grid.draws == 1:
                    loggers.epoch(epoch)
                if on_epoch:
                    on_epoch(epoch)

            model = train(run, checkpoint, report, how.threads, findings=findings)
            self._stage(model, with_weights)
            self._move_in()
            if run.grid.draws > 1:
                for mean in model.record.history:
                    loggers.epoch(mean)
        record, method = model.record, weakref.ref(model.method)
        del model
        if method():  # it refers to itself, and would hold its memory through later runs
            gc.collect()
        return record

    def _stored_validation(self, validation: Run) -> ValidationResult:
        """It is trained once for all the runs that share it."""
        folder = self._validation_folder(validation)
        open_folder(folder._how.out)
        if not folder.cached():
            log.info("Training %s, to calibrate the model.", validation)
        report = folder.attempt(wait=True)
        assert report is not None
        if report.record is None:
            raise RunError(report.error)
        if not self._saves_model():
            return ValidationResult(report.record)
        model = load_model(folder.folder, device=self.run.grid.device, method=self.run.method)
        return ValidationResult(report.record, model)

    def _validation_folder(self, validation: Run) -> "RunFolder":
        """Only under `--calibrate` is a validation run among the results."""
        how, work = self._how, self._how.out / WORK
        if not self.run.validation:
            how = how.changed(out=work / "validation", log=())
        if self._saves_model():
            validation = replace(
                validation, grid=validation.grid.changed(save_model=True, keep_rows=True)
            )
        return RunFolder(validation, how.changed(saver=None))

    def _stage(self, model: TrainedModel, with_weights: bool) -> None:
        staging = self._work / "staging"
        _remove(staging)
        staging.mkdir()
        try:
            if not with_weights:
                model.save_results(staging)
            elif self._how.saver:
                self._how.saver(model, staging)
            else:
                model.save(staging, self.run.grid.keep_rows)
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
        """The record, if every file of the run is whole."""
        with suppress(InputError):
            record = read_record(self.folder / RECORD_FILE)
            check_predictions(self.folder / PREDICTIONS_FILE, record)
            if has_model(self.folder):
                read_weights(self.folder, read_card(self.folder))
            if record.id == self.run.id:
                return record
        return None

    def _saves_model(self) -> bool:
        return self.run.grid.save_model or has_model(self.folder)


def open_folder(out: Path) -> None:
    try:
        (out / WORK).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot use {out} for results: {error.strerror}.") from None
    if not os.access(out / WORK, os.W_OK):
        raise InputError(f"Cannot use {out} for results: it is read-only.")


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
