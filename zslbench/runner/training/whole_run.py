"""One run from start to record: its validation run, each of its pools, and its checkpoints."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from zslbench.api.lazy import engine, torch
from zslbench.data.dataset import UNLABELLED
from zslbench.data.split import Split
from zslbench.errors import InputError, RunError
from zslbench.records import Record
from zslbench.registry import describe_error
from zslbench.runner import hardware
from zslbench.runner.diagnostics import DIAGNOSTICS, Trained
from zslbench.runner.model.card import describe
from zslbench.runner.model.model import Model, TrainedModel
from zslbench.runner.model.predictions import prediction_table
from zslbench.runner.model.scoring import on_device
from zslbench.runner.model.seeding import own_randomness, seed_phase
from zslbench.runner.planning.run import Run
from zslbench.runner.training.checkpoint import Checkpoint
from zslbench.runner.training.evaluation import Offset, offset_after
from zslbench.runner.training.loop import OnEpoch, PoolResult, Training
from zslbench.runner.training.recording import make_record, warn_about
from zslbench.support import reads

log = logging.getLogger("zslbench")

_last_read: dict[str, reads.Files] = {}
"""The files that the latest run of each code read."""


def train(
    run: Run,
    checkpoint: Checkpoint | None = None,
    on_epoch: OnEpoch | None = None,
    threads: int | None = None,
    validated: Record | None = None,
) -> TrainedModel:
    """Train and score, going on from `checkpoint` if there is one. Raises RunError.

    A calibrated run first trains its validation run, unless it is given that run's record.
    """
    validation = None
    if run.offset_from and not validated:
        with validating(run.offset_from):
            validation = train(run.offset_from, threads=threads)
        validated = validation.record
    offset = offset_after(validated) if run.spec.calibrate else 0
    checkpoint = checkpoint or Checkpoint(None)
    progress = checkpoint.load(run)
    # Sums round differently under another thread count, so a run keeps its first if it can.
    if not 0 < progress.threads <= hardware.cores():
        progress.threads = threads or torch.get_num_threads()
    with failing_as_a_run(run), using_hardware(run, progress.threads, progress.graphs):
        splits = run.splits()
        with _watching_files(run, progress.files):
            training = _train_pools(run, splits, checkpoint, on_epoch, offset)
        last, chosen = progress.finished[-1], [(r.zsl, r.gzsl) for r in progress.finished]
        predictions = prediction_table(run.data, splits, chosen)
        record = make_record(run, progress, splits, predictions, _diagnose(run, training, last))
    warn_about(run, record)
    return TrainedModel(
        training.method,
        describe(run, last.offset if run.spec.calibrate else None),
        record,
        predictions,
        run=run,
        refinement=training.refinement,
        validation=validation,
    )


def _train_pools(
    run: Run, splits: list[Split], checkpoint: Checkpoint, on_epoch: OnEpoch | None, offset: Offset
) -> Training:
    """Trains and scores the pools that the checkpoint does not have yet."""
    task, progress = None, checkpoint.progress
    while (done := len(progress.finished)) < len(splits):
        own = [splits[done]] if run.trainings > 1 else splits
        training = Training(run, own, progress, offset, earlier=task)
        training.prepare()
        task = training.task
        if not checkpoint.follow(training):
            task, progress.history = None, []  # the task may have been written to
            continue

        for epoch in range(len(progress.history), run.epochs):
            if run.spec.save_model and epoch <= 1:  # so that it fails now, not after its training
                training.method.state_dict(training=False)
            figures = training.step(epoch)
            if epoch + 1 < run.epochs:
                checkpoint.save_if_due()
            if on_epoch:
                with reads.unwatched():
                    on_epoch(figures)
        progress.finished += training.results()
        progress.history = []
        if len(progress.finished) < len(splits):
            checkpoint.save_if_due()
    return training


def train_on(run: Run, split: Split) -> Model:
    """The run's method on other rows, with no offset."""
    run = replace(run, spec=run.spec.changed(eval_every=0))
    with failing_as_a_run(run), using_hardware(run, torch.get_num_threads(), {}):
        training = Training(run, [split])
        training.prepare()
        for epoch in range(run.epochs):
            training.step(epoch)
    return Model(training.method, describe(run, None), refinement=training.refinement)


def _diagnose(run: Run, training: Training, last: PoolResult) -> dict[str, Any]:
    split, device, results = run.split, run.spec.device, {}
    labelled = split.test_labels != UNLABELLED
    for name in run.spec.diagnostics:
        answers = np.array([last.zsl, last.gzsl])[:, labelled]
        x = on_device(run.data.features[split.test[labelled]], device)
        y = on_device(split.test_labels[labelled], device)
        seed_phase(run.seed, "diagnose")  # so that none depends on which others are asked for
        trained = Trained(training.method, x, y, training.tensor(last.shares), *answers)
        results[name] = DIAGNOSTICS[name](trained)
    return results


@contextmanager
def _watching_files(run: Run, files: reads.Files) -> Iterator[None]:
    """Fills `files` with those that the plugins read, and that the run's id does not yet cover."""
    sources = run.code.sources
    with reads.watching(files) if sources.is_third_party else nullcontext():
        yield
    # A plugin that reads nothing may have kept what it read in an earlier run.
    _last_read[run.code.hash] = dict(files) or _last_read.get(run.code.hash, {})
    files.clear()
    files.update(_last_read[run.code.hash].items() - sources.files.items())


@contextmanager
def using_hardware(run: Run, threads: int, graphs: dict[str, str]) -> Iterator[None]:
    """The run's own settings of torch, whatever the caller's are, and afterwards the caller's.

    `graphs` is told which path each kind of step takes.
    """
    device = torch.device(run.spec.device)
    with (
        hardware.using_threads(threads),
        torch.cuda.device(device) if device.type == "cuda" else nullcontext(),
        own_randomness(),
        torch.inference_mode(False),
        torch.enable_grad(),
        engine.products_in("fp32", device),
        engine.noting_graphs(graphs),
    ):
        yield


@contextmanager
def failing_as_a_run(run: Run) -> Iterator[None]:
    """Whatever a plugin raises becomes a RunError, whose cause is any unforeseen exception."""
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
def validating(validation: Run) -> Iterator[None]:
    log.info("Training %s, to calibrate.", validation)
    try:
        yield
    except RunError as error:
        failure = "Its run on the validation classes, which --no-calibrate leaves out, failed"
        error.args = (f"{failure}: {error}",)
        raise
