"""Try a plugin on tiny data, through the real runner, against the rules that it must keep."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

from zslbench.api import Method, Prior, TrainingSettings, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.demo import tiny_dataset, tiny_names_dataset
from zslbench.errors import InputError, RunError, unknown
from zslbench.records import Epoch
from zslbench.registry import describe_error
from zslbench.runner.model.loading import load_model
from zslbench.runner.model.model import MODEL_RULE, Model, TrainedModel, alike, probe_scores
from zslbench.runner.planning.grid import Grid, setting_keys
from zslbench.runner.planning.planner import Planner
from zslbench.runner.planning.run import Run
from zslbench.runner.training.checkpoint import Checkpoint
from zslbench.runner.training.loop import make_task, tensors_of
from zslbench.runner.training.whole_run import train

Checked = type[Method] | type[Prior]

_train = partial(train, threads=1)
_alike = partial(alike, share=1e-4)  # rounding moves with a batch's size and a tensor's layout

SHOTS = 2
SHORT_RUN = {"epochs": 3, "warmup": 1}
# Guessing among the tiny data's four unseen classes scores 25 ± 5.
CHANCE, ABOVE_CHANCE = 25, 40


class Finding(NamedTuple):
    status: Literal["ok", "skipped", "FAILED"]
    rule: str
    detail: str


class Skipped(Exception):
    """The rule does not apply to this plugin."""


class Host(Method):
    """A method for priors to be checked on: Gaussians around means regressed from class vectors."""

    name = "host"
    transductive = True

    class Settings(TrainingSettings):
        epochs: int = setting(4, "Enough for a prior to build on its own estimates")

    def train_epoch(self, epoch: int, prior: Tensor | None) -> None:
        task = self.task
        means = engine.class_means(task.x, task.y, len(task.seen))
        vectors = task.class_vectors - task.class_vectors[task.seen].mean(0)
        weights = vectors[task.seen].pinverse(rcond=0.3) @ means
        self.means = means.mean(0) + vectors @ weights
        self.spread = (task.x - means[task.y]).std()

    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        return -0.5 * (torch.cdist(x, self.means[classes]) / self.spread).square()

    def synthesize(self, labels: Tensor) -> Tensor:
        return torch.normal(self.means[labels], float(self.spread))


def settings_for(plugins: list[Checked], given: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each plugin's share of what `--set` gave. Raises InputError for a bad name or value."""
    keys = [setting_keys(plugin) for plugin in plugins]
    for key in given:
        if not any(key in own for own in keys):
            raise unknown("setting", key, {name for own in keys for name in own.values()})
    chosen = [{name: given[key] for key, name in own.items() if key in given} for own in keys]
    for plugin, values in zip(plugins, chosen, strict=True):
        if values:
            plugin.resolve("fast", None, {**plugin.tiny, **values})
    return chosen


class Check:
    """A rule's method returns what it saw, or raises RunError with what to change."""

    def __init__(self, plugin: Checked, settings: Mapping[str, Any], files: list[Path]) -> None:
        self._plugin, self._given, self._files = plugin, dict(settings), tuple(files)
        self._method = plugin if issubclass(plugin, Method) else Host
        self._is_prior = self._method is Host
        self._data = tiny_names_dataset() if self._method.needs_shared_space else tiny_dataset()
        self._planner = Planner(quiet=True)

    def findings(self) -> Iterator[Finding]:
        first = "shares sum to 1" if self._is_prior else "shapes are right and scores finite"
        yield (finding := _apply(first, self._runs))
        if finding.status == "FAILED":
            return
        yield _apply("leaves the task unchanged", self._reads_only)
        if not self._is_prior:
            yield _apply("scores each row on its own", self._row_by_row)
            yield _apply("is better than chance", self._learns)
        yield _apply("works on the mixed pool", self._mixed_pool)
        if self._method.uses_shots:
            yield _apply("works with no shots, and with shots of some classes", self._few_shots)
        yield (finding := _apply("repeats with the same seed", self._repeats))
        if finding.status == "FAILED":  # the rest compare runs, so they would only fail too
            return
        yield _apply("resumes from a checkpoint", self._resumes)
        if not self._is_prior:
            yield _apply("evaluating does not change training", self._evaluation_is_harmless)
            yield _apply("a saved model predicts the same", self._saves)

    def _plan(self, short: bool = True, **flags: Any) -> Run:
        plugin, settings = self._plugin, self._given
        if short:
            settings = {**plugin.tiny, **settings}
        if short and not self._is_prior:
            preset = dict(plugin.resolve("fast", None, settings))
            limits = {key: min(preset[key], SHORT_RUN[key]) for key in SHORT_RUN if key in preset}
            settings = limits | settings
        grid = Grid(
            method=(self._method,),
            prior=(plugin,) if issubclass(plugin, Prior) else (),
            set={f"{plugin.name}.{name}": value for name, value in settings.items()},
            dataset=(self._data,),
            plugin=self._files,
            preset="fast",
            device="cpu",
            precision="fp32",
            calibrate=False,
            **{"eval_every": 0, "shots": SHOTS if self._method.uses_shots else 0, **flags},
        )
        return self._planner.plan(grid)[0]

    @cached_property
    def _run(self) -> Run:
        return self._plan()

    @cached_property
    def _model(self) -> TrainedModel:
        return _train(self._run)

    def _scores(self, model: Model, rows: slice = slice(None)) -> Tensor:
        features = self._data.features[self._run.split.test[rows]]
        return probe_scores(model, torch.from_numpy(features))

    def _same_scores(self, model: Model) -> bool:
        return _alike(self._scores(self._model), self._scores(model))

    def _same_run(self, model: TrainedModel) -> bool:
        one, other = (
            torch.tensor([share or 0.0 for share in record.classes.prior])
            for record in (self._model.record, model.record)
        )
        return _alike(one, other) and self._same_scores(model)

    def _runs(self) -> str:
        method = self._model.method
        if method.has_generator():
            rows = torch.tensor(self._data.features[: len(method.task.classes)])
            with torch.no_grad():
                real, fake = method.embed(rows), method.synthesize(method.task.classes)
            if fake.shape != real.shape or not fake.isfinite().all():
                raise RunError(
                    "synthesize must return one finite row per label, as wide as embed's: "
                    f"{tuple(real.shape)}. It gave {tuple(fake.shape)}."
                )
        return f"prior bias {self._model.record.last.pb:.1f}" if self._is_prior else ""

    def _reads_only(self) -> None:
        fresh, used = make_task(self._run), self._model.method.task
        for name, before in tensors_of(fresh).items():
            if not torch.equal(before, getattr(used, name)):
                raise RunError(
                    f"task.{name} was changed in place. Clone it first, "
                    "or write x = x / n for x /= n."
                )

    def _row_by_row(self) -> None:
        some = slice(1, 8)  # the very first rows would meet the same random draws again
        if not _alike(self._scores(self._model)[some], self._scores(self._model, some)):
            raise RunError(
                "A row's scores are random, or depend on the rows beside it. In embed and score, "
                "use statistics fitted in prepare, and turn off dropout and batch norm with eval()."
            )

    def _learns(self) -> str:
        t1 = self._model.record.last.t1 or 0
        if t1 < ABOVE_CHANCE:
            t1 = _train(self._plan(short=False)).record.last.t1 or 0
        seen = f"T1 {t1:.0f}, where chance is {CHANCE}"
        if t1 < ABOVE_CHANCE:
            raise RunError(
                f"{seen} and {ABOVE_CHANCE} passes. The highest score must win, and column i must "
                "belong to classes[i]. If both hold, train longer or faster in the `fast` preset."
            )
        return seen

    def _mixed_pool(self) -> None:
        if not self._run.transductive:
            raise Skipped("it is inductive")
        if self._data.origin.names_only:
            raise Skipped("names-only data has no seen class")
        try:
            _train(self._plan(pool="mixed"))
        except (InputError, RunError) as error:
            if isinstance(error, InputError) and isinstance(error.__context__, InputError):
                raise Skipped("the prior refuses these classes before training") from None
            raise RunError(
                f"{error}\nThe pool may hold seen classes too: range over task.pool_classes "
                "or view.classes, not task.unseen."
            ) from None

    def _few_shots(self) -> None:
        try:
            _train(self._plan(shots=0))
            _train(self._plan(shots=1, present=2))
        except RunError as error:
            raise RunError(f"{error}\nSome classes, or all, may have no known row.") from None

    def _repeats(self) -> None:
        if not self._same_run(_train(self._run)):
            raise RunError(
                "Two runs differ. Draw from the global generators of torch, numpy.random or "
                "random, not from an unseeded one such as default_rng(), and keep no state in the "
                "class or the module."
            )

    def _resumes(self) -> None:
        if self._run.epochs == 1:
            raise Skipped("it has one epoch")

        # A prior's last estimate comes before the last epoch, so it needs two more to show.
        left = 2 if self._is_prior else 1

        def interrupt(epoch: Epoch) -> None:
            if epoch.epoch == self._run.epochs - left:
                raise Interruption

        with TemporaryDirectory() as folder:
            checkpoint = Checkpoint(Path(folder, "checkpoint"), interval=0)
            with suppress(Interruption):
                _train(self._run, checkpoint, interrupt)
            epochs: list[Epoch] = []
            if not self._same_run(_train(self._run, checkpoint, epochs.append)):
                raise RunError(
                    "A resumed run ends differently. Keep what training changes in attributes of "
                    "self that not_saved does not name, and none of it in the class or the module."
                )
            if len(epochs) > left:
                raise Skipped("an interrupted run starts again: see the warning")

    def _evaluation_is_harmless(self) -> None:
        if self._run.epochs == 1:
            raise Skipped("it has one epoch")
        if not self._same_run(_train(self._plan(eval_every=1))):
            raise RunError(
                "--eval-every moves the result. Start fit_classifier afresh each time, and in "
                "embed, fit_classifier and score change nothing that train_epoch reads. If they "
                "call eval(), call train() in train_epoch."
            )

    def _saves(self) -> None:
        with TemporaryDirectory() as folder:
            self._model.save(folder, keep_rows=True)
            if not self._same_scores(load_model(folder, device="cpu", method=self._run.method)):
                raise RunError(f"The loaded model gives other scores.\n{MODEL_RULE}")


class Interruption(KeyboardInterrupt):
    """A stand-in for Ctrl-C, told apart so that a real one still stops the check."""


def _apply(rule: str, test: Callable[[], str | None]) -> Finding:
    try:
        return Finding("ok", rule, test() or "")
    except Skipped as reason:
        return Finding("skipped", rule, str(reason))
    except (InputError, RunError) as error:
        return Finding("FAILED", rule, str(error))
    except Exception as error:
        return Finding("FAILED", rule, describe_error(error))
