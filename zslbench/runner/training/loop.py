"""One method, from a Task through its epochs to its scores."""

import pickle
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np
from pydantic import BaseModel

from zslbench.api import Losses, Task, View
from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.split import Split
from zslbench.errors import RunError
from zslbench.records import Epoch, Scores
from zslbench.runner import metrics
from zslbench.runner.diagnostics import generator_spread
from zslbench.runner.model.model import build
from zslbench.runner.model.refinement import Refinement
from zslbench.runner.model.scoring import on_device
from zslbench.runner.model.seeding import Phase, seed_phase
from zslbench.runner.planning.run import Run, initial_shares
from zslbench.runner.training.evaluation import Evaluation, Offset, attribute_error, evaluate

OnEpoch = Callable[[Epoch], None]


class PoolResult(Evaluation):
    """What became of one pool. A run has one for each draw."""

    shares: list[float] | None
    present: list[float] | None = None
    spread: float | None
    history: list[Epoch]


class Progress(BaseModel):
    """The loop's own state between two epochs."""

    threads: int = 0
    seconds: float = 0
    graphs: dict[str, str] = {}
    random_training: bool = False
    own_seed: bool = False
    files: dict[str, str] = {}
    """Those that the plugins have read, with their hashes."""
    finished: list[PoolResult] = []
    shares: list[float] | None = None
    history: list[Epoch] = []
    best: list[Scores] = []
    """So far, for each pool that the method in training is scored on."""


def make_task(run: Run, split: Split | None = None, earlier: Task | None = None) -> Task:
    """The `earlier` task of the same run lends all that does not depend on the pool."""
    data, split, device = run.data, split or run.split, run.spec.device
    pool = on_device(data.features[split.pool], device) if run.transductive else None
    given = slice(None if run.uses_shots else 0)
    known_x = on_device(data.features[split.known[given]], device)
    known_y = torch.tensor(split.known_labels[given], device=device)
    if earlier and not any(tensor._version for tensor in tensors_of(earlier).values()):
        return earlier.with_pool(pool, known_x=known_x, known_y=known_y)
    classes = torch.arange(len(split.classes), device=device)
    return Task(
        x=on_device(data.features[split.train], device),
        y=torch.tensor(split.train_labels, device=device),
        class_vectors=on_device(data.class_vectors[split.classes], device),
        seen=classes[: split.n_seen].clone(),
        unseen=classes[split.n_seen :].clone(),
        validation=torch.tensor(split.validation, device=device),
        pool=pool,
        pool_classes=torch.tensor(split.pool_classes, device=device),
        precision=run.spec.precision,
        known_x=known_x,
        known_y=known_y,
    )


def tensors_of(task: Task) -> dict[str, Tensor]:
    values = {field.name: getattr(task, field.name) for field in fields(task)}
    return {name: value for name, value in values.items() if isinstance(value, Tensor)}


class Training:
    """A fresh method and prior, scored on `splits`. Only an inductive method has several."""

    def __init__(
        self,
        run: Run,
        splits: Sequence[Split],
        progress: Progress | None = None,
        offset: Offset = 0,
        earlier: Task | None = None,
    ) -> None:
        self._run, self._splits, self._offset = run, splits, offset
        self._progress = progress = progress or Progress()
        self._shares: list[float] | None = None  # of the latest epoch
        self._evaluations: list[Evaluation] = []
        self.task = make_task(run, splits[0], earlier)
        self._began = time.perf_counter() - progress.seconds
        if not progress.history:
            progress.best = [Scores()] * len(splits)
            if run.prior:
                progress.shares = initial_shares(run.prior, run.prior_settings, run.data, splits[0])
        with self._phase("build"):
            self.method = build(run.method, self.task, run.settings)
            self.prior = run.prior(run.prior_settings) if run.prior else None

    def prepare(self) -> None:
        with self._phase("prepare"):
            self.method.prepare()
        if self._progress.history:  # the first attempt's time has this preparation already
            self._began = time.perf_counter() - self._progress.seconds

    def step(self, epoch: int) -> Epoch:
        """One epoch, and all that follows it."""
        run, progress = self._run, self._progress
        is_last = epoch + 1 == run.epochs
        shares = progress.shares if epoch >= run.warmup else None
        with self._phase("train", epoch):
            losses = _finite(self.train(epoch, shares), epoch)
        with self._phase("prior", epoch):
            if self.prior is None:
                shares = self._own_estimate()
            elif self.prior.is_estimated() and epoch + 1 >= run.warmup and not is_last:
                source = f"After epoch {epoch + 1}, the prior {self.prior.name}"
                progress.shares = self._checked(self.estimate_prior(), source)
        pb, scored = metrics.prior_bias(shares, metrics.true_shares(self._splits[0])), {}
        if is_last or (run.spec.eval_every and (epoch + 1) % run.spec.eval_every == 0):
            with self._phase("evaluate", epoch):
                scored = self.evaluate(pb)
        self._shares, progress.seconds = shares, time.perf_counter() - self._began
        figures = Epoch(epoch=epoch + 1, seconds=progress.seconds, losses=losses, pb=pb, **scored)
        progress.history.append(figures)
        return figures

    def train(self, epoch: int, shares: list[float] | None) -> Losses | None:
        with engine.products_in(self._run.spec.precision, self.method.task.device):
            return self.method.train_epoch(epoch, self.tensor(shares))

    def estimate_prior(self) -> Any:
        assert self.prior
        with torch.no_grad():
            return self.prior.estimate(View(self.method, self.tensor(self._progress.shares)))

    def evaluate(self, pb: float | None = None) -> dict[str, Any]:
        """The fields that an Epoch has only if it is evaluated."""
        features, progress = self._run.data.features, self._progress
        if self.refinement:
            self.refinement.refine(self.method)
        scorer = self.refinement or self.method
        self._evaluations = found = evaluate(scorer, features, self._splits, pb, self._offset)
        for each, earlier in zip(found, progress.best, strict=True):
            each.best = metrics.best_of(earlier, each.best)
        progress.best = [each.best for each in found]
        return {
            "scores": metrics.mean_scores([each.last for each in found]),
            "attribute_error": attribute_error(self.method, features, self._splits[0]),
        }

    @cached_property
    def refinement(self) -> Refinement | None:
        if not self._run.spec.refine:
            return None
        refinement = Refinement(make_task(self._run, self._splits[0], self.method.task))
        refinement.prepare()
        return refinement

    def results(self) -> list[PoolResult]:
        """One for each split, once the last epoch is trained."""
        run, progress = self._run, self._progress
        seed_phase(run.seed, "diagnose")
        spread, present = generator_spread(self.method), self._presence()
        return [
            PoolResult(
                **dict(each),
                shares=self._shares,
                present=present,
                spread=spread,
                history=progress.history,
            )
            for each in self._evaluations
        ]

    def tensor(self, shares: list[float] | None) -> Any:
        return None if shares is None else torch.tensor(shares, device=self.method.task.device)

    @contextmanager
    def _phase(self, phase: Phase, epoch: int = 0) -> Iterator[None]:
        """Seeds the generators, and notes what the plugins do with them."""
        progress = self._progress
        seed_phase(self._run.seed, phase, epoch)
        seed, before = torch.initial_seed(), progress.random_training or _generator_states()
        yield
        progress.own_seed |= torch.initial_seed() != seed
        progress.random_training = progress.random_training or _generator_states() != before

    def _own_estimate(self) -> list[float] | None:
        with torch.no_grad():
            shares = self.method.estimate_prior() if self._run.transductive else None
        return None if shares is None else self._checked(shares, "estimate_prior")

    def _presence(self) -> list[float] | None:
        with torch.no_grad():
            beliefs = self.method.estimate_presence() if self._run.transductive else None
        if beliefs is None:
            return None
        beliefs, count = torch.as_tensor(beliefs).double(), len(self._run.split.pool_classes)
        if beliefs.shape != (count,) or not ((beliefs >= 0) & (beliefs <= 1)).all():
            raise RunError(
                f"estimate_presence must give a number from 0 to 1 for each of the pool's {count} "
                "classes."
            )
        return beliefs.tolist()

    def _checked(self, shares: Any, source: str) -> list[float]:
        return metrics.checked_shares(shares, len(self._run.split.pool_classes), source)


def _generator_states() -> bytes:
    on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    of_torch = [state.numpy() for state in (torch.get_rng_state(), *on_gpus)]
    return pickle.dumps([of_torch, np.random.get_state(), random.getstate()])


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
