"""A trained method that classifies new rows, and what is saved of it."""

from __future__ import annotations

import logging
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from zslbench.api import Method, Stateful, Task
from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.checks import some
from zslbench.data.dataset import Indices
from zslbench.data.frames import Direction
from zslbench.data.new_rows import features_of
from zslbench.errors import InputError, RunError
from zslbench.records import RECORD_FILE, Record, sealed
from zslbench.registry import describe_error
from zslbench.runner.model.card import CARD_FILE, WEIGHTS_FILE, Card, has_other_model
from zslbench.runner.model.predictions import PREDICTIONS_FILE, as_csv
from zslbench.runner.model.refinement import Refinement
from zslbench.runner.model.scoring import Features, choose, map_rows, scores_of
from zslbench.runner.model.seeding import own_randomness, seed_phase
from zslbench.runner.model.tensors import save_tensors
from zslbench.runner.planning.run import Run
from zslbench.support.files import replacing

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger("zslbench")
Part = TypeVar("Part", bound=Stateful)
State = dict[str, Tensor]

# No attribute of a method can have a name that starts with @.
CLASS_VECTORS, PROBE_ROWS, PROBE_SCORES = "@class_vectors", "@probe_rows", "@probe_scores"
REFINEMENT = "@refinement."
SAMPLED_ROWS = 8
MODEL_RULE = (
    "A saved model keeps public attributes that are tensors, arrays, numbers, modules or Stateful, "
    "and no list, dict or name that starts with _. Its task has no rows, and only build is called."
)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    method: Method
    card: Card
    refinement: Refinement | None = field(default=None, kw_only=True)
    extras: State = field(default_factory=dict, kw_only=True)
    """What was saved beside the method's own state."""

    @property
    def scorer(self) -> Method:
        return self.refinement or self.method

    def predict(self, x: Any, *, vectors_in: Direction | None = None) -> DataFrame:
        """Class names for rows × features: `zsl` among the unseen classes, `gzsl` among all."""
        with self.evaluating():
            return self._table(*self._choices(self.embed(self._features(x, vectors_in))))

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """In full precision, and with random draws that repeat and are not the caller's."""
        with torch.no_grad(), own_randomness(), engine.products_in("fp32", self.scorer.task.device):
            seed_phase(self.card.seed, "evaluate")
            yield

    def embed(self, features: Features) -> Tensor:
        scorer = self.scorer
        return map_rows(scorer.embed, features, np.arange(len(features)), scorer.task.device)

    def _choices(self, embedded: Tensor) -> tuple[Indices, Indices]:
        task = self.scorer.task
        zsl = gzsl = choose(self.scorer, embedded, task.unseen).unseen
        if self.card.n_seen:
            gzsl = choose(self.scorer, embedded, task.classes).among_all(self.card.offset)
        return zsl, gzsl

    def _table(self, zsl: Indices, gzsl: Indices) -> DataFrame:
        from pandas import DataFrame

        names = np.array(self.card.class_names, dtype=object)
        if self.refinement and self.refinement.lacks_centre.any():
            log.warning(
                "The model was refined, so it never answers with a class that got no row of its "
                "pool: %s. A model without --refine can.",
                some(names[self.refinement.lacks_centre.cpu().numpy()].tolist()),
            )
        return DataFrame({"row": np.arange(len(zsl)) + 1, "zsl": names[zsl], "gzsl": names[gzsl]})

    def _features(self, x: Any, vectors_in: Direction | None) -> Features:
        features, units = features_of(x, self.card.layout, vectors_in), self.card.layout.units
        return units.removed_from(features) if units else features

    def save(self, folder: str | Path, keep_rows: bool = False, *, force: bool = False) -> None:
        """Write what `load_model` and `zslbench predict` read.

        Without `keep_rows`, it holds none of your rows, and a method that needs them is refused.
        Without `force`, a model of other classes in the folder is not replaced.
        """
        if not force and has_other_model(Path(folder), self.card.class_labels):
            raise InputError(f"{folder} holds another model. Give another folder, or force=True.")
        with ExitStack() as files:
            self._write(Path(folder), keep_rows, files)

    def _write(self, folder: Path, keep_rows: bool, files: ExitStack) -> None:
        """No file takes an earlier one's place until `files` closes, when all are whole."""
        card, state = self._contents(keep_rows)
        card_file = files.enter_context(replacing(folder / CARD_FILE))
        weights_file = files.enter_context(replacing(folder / WEIGHTS_FILE))
        checksum = save_tensors(weights_file, state)
        card_file.write_bytes(sealed(card.model_copy(update={"weights_checksum": checksum})))
        shutil.copymode(card_file, weights_file)  # safetensors makes it private

    def _contents(self, keep_rows: bool) -> tuple[Card, State]:
        """What is saved, after a trial that it loads again."""
        if not keep_rows and self._needs_rows():
            raise InputError(
                f"{self.card.method} answers from the rows that it was given, so a saved model "
                "would hold them. Allow that with --keep-rows (in Python, keep_rows=True)."
            )
        state = self.method.state_dict(training=False)
        if self.refinement:
            state |= prefixed(REFINEMENT, self.refinement)
        state |= {CLASS_VECTORS: self.method.task.class_vectors, **probe(self)}
        try:
            if not agrees(restored(type(self.method), self.card, state), state):
                raise RunError("it gives other scores")
        except Exception as error:
            raise RunError(
                f"{self.card.method} cannot be saved, since once loaded {reason(error)}.\n"
                f"{MODEL_RULE}"
            ) from None
        return self.card.model_copy(update={"format": 3, "keeps_rows": keep_rows}), state

    def _needs_rows(self) -> bool:
        """A plugin may also keep them, as they are or embedded, without saying so."""
        method, forms = self.method, []
        with self.evaluating():
            for rows in (*method.task.visible, method.task.known_x):
                if len(rows) > len(method.task.classes):  # or else they may be the classes' means
                    first = rows[:SAMPLED_ROWS]
                    forms += [first, engine.unit(first), method.embed(first.clone())]
        state = method.state_dict(training=False).values()
        return method.needs_rows or any(_has_all(kept, form) for kept in state for form in forms)

    def __repr__(self) -> str:
        return f"<{self.card.method} model of {len(self.card.class_names)} classes>"


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel(Model):
    """With several draws, the method is that of the last pool."""

    record: Record
    predictions: DataFrame
    """As in predictions.csv."""
    run: Run = field(kw_only=True)
    validation: Model | None = field(default=None, kw_only=True)
    """Of the run on validation classes, if that has been trained."""

    def _write(self, folder: Path, keep_rows: bool, files: ExitStack) -> None:
        """A whole run's folder: the model, the predictions and the record."""
        super()._write(folder, keep_rows, files)
        self.save_results(folder)

    def save_results(self, folder: Path) -> None:
        save_results(self.record, self.predictions, folder)


def save_results(record: Record, predictions: DataFrame, folder: Path) -> None:
    with replacing(folder / RECORD_FILE) as first, replacing(folder / PREDICTIONS_FILE) as second:
        first.write_bytes(sealed(record))
        second.write_bytes(as_csv(predictions).encode())


def _has_all(tensor: Tensor, rows: Tensor) -> bool:
    """To the precision of 16-bit floats."""
    if tensor.shape[1:] != rows.shape[1:] or tensor.numel() < SAMPLED_ROWS * rows[0].numel():
        return False
    kept = tensor.to(rows).flatten(1)
    return all((kept - row).norm(dim=1).min() <= row.norm() / 200 for row in rows.flatten(1))


def build(method: type[Method], task: Task, settings: Any) -> Method:
    with torch.device(task.device):
        built = method(task, settings)
        built.build()
    return built


def unfilled(kind: type[Method], card: Card, class_vectors: Tensor) -> Method:
    """The method as `build` leaves it, on a task with no rows."""
    settings = kind.Settings.parse(card.settings)
    classes = torch.arange(len(class_vectors), device=class_vectors.device)
    rows = class_vectors.new_empty(0, card.layout.dimensions)
    task = Task(
        x=rows,
        y=classes[:0],
        class_vectors=class_vectors.clone(),
        seen=classes[: card.n_seen],
        unseen=classes[card.n_seen :],
        validation=classes.new_tensor(card.validation),
        pool=rows if kind.uses_pool(settings) else None,
        pool_classes=classes if card.pool == "mixed" else classes[card.n_seen :],
        known_x=rows,
        known_y=classes[:0],
    )
    with own_randomness():
        seed_phase(card.seed, "build")
        return build(kind, task, settings)


def restored(kind: type[Method], card: Card, state: State) -> Model:
    method = unfilled(kind, card, state[CLASS_VECTORS])
    extras = {key: tensor for key, tensor in state.items() if key.startswith("@")}
    method.load_state_dict({key: tensor for key, tensor in state.items() if key not in extras})
    refinement = filled(Refinement(method.task), REFINEMENT, state)
    return Model(method, card, refinement=refinement, extras=extras)


def prefixed(prefix: str, part: Stateful) -> State:
    return {prefix + key: tensor for key, tensor in part.state_dict(training=False).items()}


def filled(part: Part, prefix: str, state: State) -> Part | None:
    """None if the model was saved without this part."""
    own = {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}
    part.load_state_dict(own)
    return part if own else None


def reason(error: Exception) -> str:
    return str(error) if isinstance(error, RunError) else describe_error(error)


def probe(model: Model) -> State:
    """Random rows and their scores, by which a loaded model shows that it is this one."""
    task, shape = model.method.task, (4, model.card.layout.dimensions)
    low = -1 if any((rows[:100] < 0).any() for rows in task.visible) else 0
    rows = task.x.new_tensor(np.random.default_rng(0).uniform(low, 1, shape))
    return {PROBE_ROWS: rows, PROBE_SCORES: probe_scores(model, rows)}


def probe_scores(model: Model, rows: Tensor) -> Tensor:
    """Over the unseen classes and over all, side by side."""
    scorer = model.scorer
    with model.evaluating():
        x, task = scorer.embed(rows.clone()), scorer.task
        return torch.cat([scores_of(scorer, x, c).float() for c in (task.unseen, task.classes)], 1)


def agrees(model: Model, state: State) -> bool:
    return alike(probe_scores(model, state[PROBE_ROWS]), state[PROBE_SCORES], 1e-2)


def alike(one: Tensor, other: Tensor, share: float) -> bool:
    """Equal but for rounding, up to a share of the largest value."""
    scale = one.nan_to_num(0, 0, 0).abs().max().item()
    return torch.allclose(one, other, rtol=0, atol=share * scale, equal_nan=True)
