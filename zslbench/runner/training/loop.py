"""One method, from a Task through its epochs to its scores."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import fields
from functools import cached_property
from math import isfinite
from typing import Any

from zslbench.api import Losses, Method, Task, View
from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.split import Split
from zslbench.errors import RunError
from zslbench.records import Epoch, Scores
from zslbench.runner import metrics
from zslbench.runner.model.model import build
from zslbench.runner.model.refinement import Refinement
from zslbench.runner.model.scoring import on_device
from zslbench.runner.model.seeding import seed_phase
from zslbench.runner.planning.run import Run, initial_shares
from zslbench.runner.training.checkpoint import PoolResult, Progress
from zslbench.runner.training.evaluation import Evaluation, Offset, attribute_error, evaluate
from zslbench.runner.training.health import generator_spread

OnEpoch = Callable[[Epoch], None]


def make_task(run: Run, split: Split | None = None, earlier: Task | None = None) -> Task:
    """The `earlier` task of the same run lends all that does not depend on the pool."""
    data, split, device = run.data, split or run.split, run.grid.device
    pool = on_device(data.features[split.pool], device) if run.transductive else None
    given = slice(None if run.uses_shots else 0)
    known_x = on_device(data.features[split.known[given]], device)
    known_y = torch.tensor(split.known_labels[given], device=device)
    if earlier and not _changed_in_place(earlier):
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
        precision=run.grid.precision,
        known_x=known_x,
        known_y=known_y,
    )


def tensors_of(task: Task) -> dict[str, Tensor]:
    values = {field.name: getattr(task, field.name) for field in fields(task)}
    return {name: value for name, value in values.items() if isinstance(value, Tensor)}


def _changed_in_place(task: Task) -> bool:
    return any(tensor._version for tensor in tensors_of(task).values())


class Training:
    """A fresh method and prior, scored on `splits`. Only an inductive method has several."""

    def __init__(
        self,
        run: Run,
        task: Task,
        splits: Sequence[Split],
        progress: Progress,
        offset: Offset,
    ) -> None:
        self._run, self._splits, self._progress, self._offset = run, splits, progress, offset
        self._began = time.perf_counter()
        self._shares: list[float] | None = None  # of the latest epoch
        self._evaluations: list[Evaluation] = []
        seed_phase(run.seed, "build")
        self.method = build(run.method, task, run.settings)
        self.prior = run.prior(run.prior_settings) if run.prior else None
        seed_phase(run.seed, "prepare")
        self.method.prepare()
        if progress.history:  # the first attempt's time has this preparation already
            self._began = time.perf_counter()
        else:
            progress.best = [Scores()] * len(splits)
            if run.prior:
                progress.shares = initial_shares(run.prior, run.prior_settings, run.data, splits[0])
        self._began -= progress.seconds

    @cached_property
    def refinement(self) -> Refinement | None:
        if not self._run.grid.refine:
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
                zsl=each.zsl.tolist(),
                gzsl=each.gzsl.tolist(),
                last=each.last,
                best=best,
                offset=each.offset if run.grid.calibrate else None,
                relative_offset=each.relative_offset,
                shares=self._shares,
                present=present,
                spread=spread,
                history=progress.history,
            )
            for each, best in zip(self._evaluations, progress.best, strict=True)
        ]

    def step(self, epoch: int) -> Epoch:
        """One epoch, and all that follows it."""
        run, progress, split = self._run, self._progress, self._splits[0]
        is_last = epoch + 1 == run.epochs
        shares = progress.shares if epoch >= run.warmup else None
        losses = self._train(epoch, shares)
        if self.prior is None:
            shares = self._own_estimate(epoch)
        pb = metrics.prior_bias(shares, metrics.true_shares(split))

        if self.prior and self.prior.is_estimated() and epoch + 1 >= run.warmup and not is_last:
            progress.shares = self._estimate(epoch)
        evaluations, error = [], None
        if is_last or (run.grid.eval_every and (epoch + 1) % run.grid.eval_every == 0):
            evaluations = evaluate(
                self._scorer(epoch), run.data.features, self._splits, pb, self._offset
            )
            error = attribute_error(self.method, run.data.features, split)
            bests = (each.best for each in evaluations)
            progress.best = list(map(metrics.best_of, progress.best, bests))
        progress.seconds = time.perf_counter() - self._began
        progress.history.append(
            Epoch(
                epoch=epoch + 1,
                seconds=progress.seconds,
                losses=losses,
                pb=pb,
                scores=metrics.mean_scores([e.last for e in evaluations]) if evaluations else None,
                attribute_error=error,
            )
        )
        self._shares, self._evaluations = shares, evaluations
        return progress.history[-1]

    def _train(self, epoch: int, shares: list[float] | None) -> dict[str, float]:
        seed_phase(self._run.seed, "train", epoch)
        prior = self._tensor(shares)
        products = engine.products_in(self._run.grid.precision, self.method.task.device)
        with products if self.method.low_precision else nullcontext():
            losses = self.method.train_epoch(epoch, prior)
        return _finite(losses, epoch)

    def _scorer(self, epoch: int) -> Method:
        seed_phase(self._run.seed, "evaluate", epoch)
        if self.refinement:
            self.refinement.refine(self.method)
        return self.refinement or self.method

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
