"""One run from start to record: its validation run, each of its pools, and its checkpoints."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any, NamedTuple

from zslbench.api import Method
from zslbench.api.lazy import engine, torch
from zslbench.data.dataset import UNLABELLED
from zslbench.data.split import Split
from zslbench.errors import InputError, RunError
from zslbench.records import Record
from zslbench.registry import describe_error
from zslbench.runner import hardware
from zslbench.runner.diagnostics import DIAGNOSTICS
from zslbench.runner.model.card import describe
from zslbench.runner.model.model import Model, TrainedModel
from zslbench.runner.model.predictions import prediction_table
from zslbench.runner.model.scoring import on_device
from zslbench.runner.model.seeding import own_randomness, seed_phase
from zslbench.runner.planning.planner import Planner
from zslbench.runner.planning.run import Run
from zslbench.runner.training.checkpoint import Checkpoint, Progress, Saved
from zslbench.runner.training.evaluation import Offset, RelativeOffset
from zslbench.runner.training.health import result_warnings
from zslbench.runner.training.loop import OnEpoch, Training, make_task
from zslbench.runner.training.recording import make_record
from zslbench.runner.training.resuming import StateSaver
from zslbench.runner.training.snapshot import Snapshot
from zslbench.support.loaded import local_modules

log = logging.getLogger("zslbench")

SECONDS_BETWEEN_NOTES = 20


class ValidationResult(NamedTuple):
    """What a run takes from its validation run, which is the same run on validation classes."""

    record: Record | None = None
    model: Model | None = None

    @property
    def offset(self) -> Offset:
        if self.record is None:
            return None
        relative = self.record.relative_offset
        return self.record.offset if relative is None else RelativeOffset(relative)


def train(
    run: Run,
    checkpoint: Checkpoint | None = None,
    on_epoch: OnEpoch | None = None,
    threads: int | None = None,
    offset: Offset = None,
    *,
    findings: ValidationResult | None = None,
) -> TrainedModel:
    """Train and score, going on from `checkpoint` if there is one. Raises RunError.

    Under `--calibrate`, a given `offset` is used as it is. Without `findings`, the validation run
    is trained when it is first needed.
    """
    if not run.grid.calibrate:
        offset = 0
    elif run.validation and offset is None:
        findings = findings or run_validation(run, threads)
        offset = findings.offset
    with failing_as_a_run(run), watching_imports(run):
        saved = checkpoint.load() if checkpoint else None
        threads = threads or torch.get_num_threads()
        progress = saved.progress if saved else Progress(threads=threads)
        # Sums round differently under another thread count, so a run keeps its first if it can.
        if progress.threads > hardware.cores():
            progress.threads = threads
        with using_hardware(run, progress.threads, progress.graphs), own_randomness():
            model = _train_pools(run, progress, saved, checkpoint, on_epoch, offset)
    for warning in result_warnings(model.record):
        log.warning("%s: %s", run, warning)
    return replace(model, validation=findings and findings.model)


def validation_of(run: Run) -> Run | None:
    """None without seen classes, for a validation run itself, and if the data is too small."""
    if not run.split.n_seen or run.grid.split == "val":
        return None
    with suppress(InputError):
        return run.validation or Planner(quiet=True).validation_of(run)
    return None


def run_validation(
    run: Run, threads: int | None = None, cache: Callable[[Run], ValidationResult] | None = None
) -> ValidationResult:
    """Every validation run starts here. A `cache` takes over its training, to keep the result.

    Its failure is an error only under `--calibrate`, since a model can do without a calibration.
    """
    try:
        with failing_as_a_run(run):
            validation = validation_of(run)
            if validation is None:
                return ValidationResult()
            if cache:
                return cache(validation)
            log.info("Training %s, to calibrate the model.", validation)
            model = train(validation, threads=threads)
            return ValidationResult(model.record, model)
    except RunError as error:
        failure = f"Its run on the validation classes failed: {error}"
        if run.validation:
            raise RunError(failure) from error.__cause__
        log.warning("%s: its confidence will not be calibrated. %s", run, failure)
        return ValidationResult()


def train_on(run: Run, split: Split) -> Model:
    """The run's method, trained on other rows and not evaluated."""
    run, threads = replace(run, grid=run.grid.changed(eval_every=0)), torch.get_num_threads()
    with using_hardware(run, threads, {}), own_randomness():
        training = Training(run, make_task(run, split), [split], Progress(threads=threads), 0)
        for epoch in range(run.epochs):
            training.step(epoch)
    return Model(training.method, describe(run, 0), refinement=training.refinement)


@contextmanager
def using_hardware(run: Run, threads: int, graphs: dict[str, str]) -> Iterator[None]:
    """`graphs` is told which path each kind of step takes."""
    device = run.grid.device
    with (
        hardware.using_threads(threads),
        nullcontext() if device == "cpu" else torch.cuda.device(device),
        engine.using_graphs(run.allows_graphs, graphs),
    ):
        yield


@contextmanager
def failing_as_a_run(run: Run) -> Iterator[None]:
    """Whatever a plugin raises becomes a RunError."""
    try:
        yield
    except RunError:
        raise
    except InputError as error:
        raise RunError(str(error)) from error
    except (Exception, SystemExit) as error:
        if hardware.is_out_of_memory(error):
            raise RunError(f"Out of memory. {run.memory_advice()}") from error
        raise RunError(describe_error(error)) from error


@contextmanager
def watching_imports(run: Run) -> Iterator[None]:
    """Modules that a method imports only as it trains must be those that its id names."""
    before = set(sys.modules)
    yield
    late = local_modules(sys.modules.keys() - before)
    edited = run.sources.edited(local_modules())
    if edited:
        raise RunError(f"{edited[0]} was edited after the run was planned. Give the command again.")
    for file, module in late.items():
        if file not in run.sources.texts and not module.__name__.startswith("zslbench"):
            log.warning(
                "%s: its id does not cover %s, which it imported by a computed name.", run, file
            )


def _train_pools(
    run: Run,
    progress: Progress,
    saved: Saved | None,
    checkpoint: Checkpoint | None,
    on_epoch: OnEpoch | None,
    offset: Offset,
) -> TrainedModel:
    """Trains and scores the pools that `progress` does not have yet."""
    splits, task, noted = run.splits(), None, progress.seconds
    while len(progress.finished) < len(splits):
        done = len(progress.finished)
        own = splits[done : done + 1] if run.trains_on_each_pool else splits
        task = make_task(run, own[0], task)
        training = Training(run, task, own, progress, offset)
        saver = StateSaver(run, training) if checkpoint and run.epochs > 1 else None
        if progress.history and not (saver and saved and saver.restore(saved)):
            task, progress.history = None, []  # the task may have been written to
            continue

        for epoch in range(len(progress.history), run.epochs):
            if run.grid.save_model and epoch <= 1:  # so that it fails now, not after its training
                training.method.state_dict(training=False)
            figures = training.step(epoch)
            if checkpoint and saver and epoch + 1 < run.epochs:
                checkpoint.save_if_due(progress, saver.snapshot)
            if on_epoch:
                on_epoch(figures)
        progress.finished += training.results()
        progress.history = []

        if len(progress.finished) < len(splits):
            if checkpoint:  # between two pools, the progress is all there is to keep
                checkpoint.save_if_due(progress, lambda: Snapshot(None, {}))
            if progress.seconds > noted + SECONDS_BETWEEN_NOTES:
                log.info("%s: pool %d of %d is done.", run, done + 1, len(splits))
                noted = progress.seconds

    last = progress.finished[-1]
    predictions = prediction_table(run.data, splits, [(r.zsl, r.gzsl) for r in progress.finished])
    diagnostics = _diagnose(run, training.method, last.shares)
    record = make_record(run, progress, splits, predictions, diagnostics)
    card = describe(run, last.offset)
    return TrainedModel(
        training.method, card, record, predictions, run=run, refinement=training.refinement
    )


def _diagnose(run: Run, method: Method, shares: list[float] | None) -> dict[str, Any]:
    if not run.grid.diagnostics:
        return {}
    split, device = run.split, run.grid.device
    labelled = split.test_labels != UNLABELLED
    x = on_device(run.data.features[split.test[labelled]], device)
    y = on_device(split.test_labels[labelled], device)
    prior = None if shares is None else torch.tensor(shares, device=device)
    results = {}
    for name in run.grid.diagnostics:
        seed_phase(run.seed, "diagnose")  # so that none depends on which others are asked for
        results[name] = DIAGNOSTICS[name](method, x, y, prior)
    return results
