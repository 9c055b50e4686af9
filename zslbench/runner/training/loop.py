"""One run, from a Task to a trained model and its record."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from math import isfinite
from typing import Any

from zslbench.api import Losses, Stateful, Task, View
from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.dataset import UNLABELLED
from zslbench.errors import InputError, RunError
from zslbench.records import Epoch
from zslbench.registry import describe_error
from zslbench.runner import hardware, metrics
from zslbench.runner.diagnostics import DIAGNOSTICS
from zslbench.runner.planning.planner import Run
from zslbench.runner.training.checkpoint import Checkpoint, Progress
from zslbench.runner.training.evaluation import Evaluation, evaluate, on_device
from zslbench.runner.training.model import TrainedModel, build, describe
from zslbench.runner.training.predictions import prediction_table
from zslbench.runner.training.recording import make_record
from zslbench.runner.training.seeding import seed_phase

log = logging.getLogger("zslbench")

OnEpoch = Callable[[Epoch], None]


def train(
    run: Run,
    checkpoint: Checkpoint | None = None,
    on_epoch: OnEpoch | None = None,
    threads: int | None = None,
) -> TrainedModel:
    """Train and score, going on from `checkpoint` if there is one. Raises RunError."""
    try:
        fresh = Progress(threads=threads or torch.get_num_threads(), shares=run.initial_shares)
        progress, state = (checkpoint and checkpoint.load(run.grid.device)) or (fresh, {})
        # Sums round differently under another thread count, so a run keeps its first if it can.
        if progress.threads > hardware.cores():
            progress.threads = fresh.threads
        device = run.grid.device
        with (
            hardware.using_threads(progress.threads),
            nullcontext() if device == "cpu" else torch.cuda.device(device),
        ):
            return Training(run, progress, state).finish(checkpoint, on_epoch)
    except RunError:
        raise
    except InputError as error:
        raise RunError(str(error)) from error
    except (Exception, SystemExit) as error:
        if hardware.is_out_of_memory(error):
            raise RunError(f"Out of memory. {hardware.memory_advice(run.method)}") from error
        raise RunError(describe_error(error)) from error


def make_task(run: Run) -> Task:
    data, split, device = run.data, run.split, run.grid.device
    classes = torch.arange(len(split.classes), device=device)
    return Task(
        x=on_device(data.features[split.train], device),
        y=torch.tensor(split.train_labels, device=device),
        class_vectors=on_device(data.class_vectors[split.classes], device),
        seen=classes[: split.n_seen].clone(),
        unseen=classes[split.n_seen :].clone(),
        validation=torch.tensor(split.validation, device=device),
        pool=on_device(data.features[split.pool], device) if run.transductive else None,
        pool_classes=torch.tensor(split.pool_classes, device=device),
    )


class Training(Stateful):
    """The method and the prior are its state, which is all that a checkpoint holds in tensors."""

    def __init__(self, run: Run, progress: Progress, state: dict[str, Tensor]) -> None:
        self._run, self._progress = run, progress
        self._began = time.perf_counter()
        seed_phase(run.seed, "build")
        self.method = build(run.method, make_task(run), run.settings)
        self.prior = run.prior(run.prior_settings) if run.prior else None
        self._warmup = run.method.warmup_epochs(run.settings, run.prior) if run.prior else 0
        seed_phase(run.seed, "prepare")
        self.method.prepare()
        if progress.history:
            self.load_state_dict(state)
            state.clear()
            self._began = time.perf_counter() - progress.history[-1].seconds
            log.info("%s: resuming after epoch %d.", run, len(progress.history))

    def finish(self, checkpoint: Checkpoint | None, on_epoch: OnEpoch | None) -> TrainedModel:
        run, progress = self._run, self._progress
        for epoch in range(len(progress.history), run.epochs):
            shares, evaluation = self._step(epoch)
            if checkpoint and epoch + 1 < run.epochs:
                checkpoint.save_if_due(progress, self.state_dict)
            if on_epoch:
                on_epoch(progress.history[-1])
        assert evaluation is not None
        return TrainedModel(
            method=self.method,
            card=describe(run),
            record=make_record(run, progress, evaluation, shares, self._diagnose(shares)),
            predictions=prediction_table(run.data, run.split, evaluation.zsl, evaluation.gzsl),
        )

    def _step(self, epoch: int) -> tuple[list[float] | None, Evaluation | None]:
        """One epoch and all that follows it. Returns the shares to record, and any evaluation."""
        run, progress = self._run, self._progress
        is_last = epoch + 1 == run.epochs
        shares = progress.shares if epoch >= self._warmup else None
        losses = self._train(epoch, shares)
        if self.prior is None:
            shares = self._own_estimate(epoch)
        pb = metrics.prior_bias(shares, metrics.true_shares(run.split))

        if self.prior and self.prior.is_estimated() and epoch + 1 >= self._warmup and not is_last:
            progress.shares = self._estimate(epoch)
        evaluation = None
        if is_last or (run.grid.eval_every and (epoch + 1) % run.grid.eval_every == 0):
            seed_phase(run.seed, "evaluate", epoch)
            evaluation = evaluate(self.method, run.data.features, run.split, pb)
            progress.best = metrics.best_of(progress.best, evaluation.best)
        progress.history.append(
            Epoch(
                epoch=epoch + 1,
                seconds=time.perf_counter() - self._began,
                losses=losses,
                pb=pb,
                scores=evaluation.last if evaluation else None,
                attribute_error=evaluation.attribute_error if evaluation else None,
            )
        )
        return shares, evaluation

    def _train(self, epoch: int, shares: list[float] | None) -> dict[str, float]:
        seed_phase(self._run.seed, "train", epoch)
        prior = self._tensor(shares)
        products = engine.products_in(self._run.grid.precision, self.method.task.device)
        with products if self.method.low_precision else nullcontext():
            losses = self.method.train_epoch(epoch, prior)
        return _finite(losses, epoch)

    def _estimate(self, epoch: int) -> list[float]:
        assert self.prior is not None
        seed_phase(self._run.seed, "prior", epoch)
        with torch.no_grad():
            shares = self.prior.estimate(View(self.method, self._tensor(self._progress.shares)))
        return self._checked(shares, f"After epoch {epoch + 1}, the prior {self.prior.name}")

    def _own_estimate(self, epoch: int) -> list[float] | None:
        if not self._run.transductive:
            return None
        seed_phase(self._run.seed, "prior", epoch)
        with torch.no_grad():
            shares = self.method.estimate_prior()
        return None if shares is None else self._checked(shares, "estimate_prior")

    def _diagnose(self, shares: list[float] | None) -> dict[str, Any]:
        run, split = self._run, self._run.split
        if not run.grid.diagnostics:
            return {}
        labelled = split.test_labels != UNLABELLED
        x = on_device(run.data.features[split.test[labelled]], run.grid.device)
        y = on_device(split.test_labels[labelled], run.grid.device)
        results = {}
        for name in run.grid.diagnostics:
            seed_phase(run.seed, "diagnose")  # so that none depends on which others are asked for
            results[name] = DIAGNOSTICS[name](self.method, x, y, self._tensor(shares))
        return results

    def _checked(self, shares: Any, source: str) -> list[float]:
        return metrics.checked_shares(shares, len(self._run.split.pool_classes), source)

    def _tensor(self, shares: list[float] | None) -> Any:
        return None if shares is None else torch.tensor(shares, device=self.method.task.device)


def _finite(losses: Losses | None, epoch: int) -> dict[str, float]:
    if losses is not None and not isinstance(losses, Mapping):
        raise RunError("train_epoch must return None or losses by name, as in {'loss': loss}.")
    values = {
        str(name): float(loss.detach() if isinstance(loss, torch.Tensor) else loss)
        for name, loss in (losses or {}).items()
    }
    for name, value in values.items():
        if not isfinite(value):
            raise RunError(
                f"The loss {name!r} is not finite ({value}) in epoch {epoch + 1}, so no score is "
                "stored. A lower learning rate may help."
            )
    return values
