"""A trained method that classifies new rows, in this process or, once saved, in another."""

from __future__ import annotations

import logging
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from zslbench.api import Method, Stateful, Task
from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.checks import some
from zslbench.data.frames import columns_in_order
from zslbench.data.orientation import could_be_columns
from zslbench.errors import InputError, RunError
from zslbench.records import RECORD_FILE, Record, sealed
from zslbench.registry import describe_error, load_registry
from zslbench.runner.hardware import choose_device
from zslbench.runner.model.card import CARD_FILE, WEIGHTS_FILE, Card, read_card, read_weights
from zslbench.runner.model.confidence import gaps_of, logits, ranked, tempered
from zslbench.runner.model.novelty import Novelty
from zslbench.runner.model.predictions import PREDICTIONS_FILE, as_csv
from zslbench.runner.model.refinement import Refinement
from zslbench.runner.model.scoring import Features, choose, map_rows, scores_of
from zslbench.runner.model.seeding import own_randomness, seed_phase
from zslbench.runner.model.tensors import save_tensors
from zslbench.support.files import replacing

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger("zslbench")
Part = TypeVar("Part", bound=Stateful)

# No attribute of a method can have these names.
CLASS_VECTORS, PROBE_ROWS, PROBE_SCORES = "@class_vectors", "@probe_rows", "@probe_scores"
REFINEMENT, NOVELTY = "@refinement.", "@novelty."
ROUNDING = 1e-3
"""How far a row's novelty may move when it comes in another batch."""
MODEL_RULE = (
    "A saved model keeps public attributes that are tensors, arrays, numbers, modules or Stateful, "
    "and no list, dict or name that starts with _. Its task has no rows, and only build is called."
)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    method: Method
    card: Card
    refinement: Refinement | None = field(default=None, kw_only=True)
    novelty: Novelty | None = field(default=None, kw_only=True)

    @property
    def scorer(self) -> Method:
        return self.refinement or self.method

    @property
    def calibrated(self) -> Model:
        """This model, with all that it can have for confidence and novelty."""
        return self

    def predict(self, x: Any, top: int | None = None, reject: float | None = None) -> DataFrame:
        """Class names for rows × features: `zsl` among the unseen classes, `gzsl` among all.

        A data frame's columns are matched by name, if the model's data had names.

        Either of `top` and `reject` adds `confidence`, `gzsl_confidence` and `novelty`. `top` is
        how many classes to list for each row. `reject` leaves the most novel rows without a name,
        at the cost of about that share of the rows that have a class.
        """
        from pandas import DataFrame

        check_requests(top, reject)
        features, scorer = self._features(x), self.scorer
        rows, names = np.arange(len(features)), np.array([*self.card.class_names, ""], dtype=object)
        if self.refinement and self.refinement.lacks_centre.any():
            log.warning(
                "The model was refined, so it never answers with a class that got no row of its "
                "pool: %s. A model without --refine can.",
                some(names[:-1][self.refinement.lacks_centre.cpu().numpy()].tolist()),
            )
        embedded = map_rows(scorer.embed, features, rows, scorer.task.device)
        zsl = gzsl = choose(scorer, embedded, scorer.task.unseen).unseen
        if self.card.n_seen:
            gzsl = choose(scorer, embedded, scorer.task.classes).among_all(self.card.offset)
        columns = {"row": rows + 1, "zsl": names[zsl], "gzsl": names[gzsl]}
        if top is None and reject is None:
            return DataFrame(columns)

        model, runners_up = self.calibrated, {}
        card, task = model.card, scorer.task
        log.log(logging.INFO if card.is_calibrated else logging.WARNING, card.basis(reject))
        for_zsl, for_gzsl = card.temperatures
        among_unseen = among_all = ranked(scorer, embedded, task.unseen, zsl, 0, for_zsl, top or 1)
        if card.n_seen:
            among_all = ranked(
                scorer, embedded, task.classes, gzsl, card.offset, for_gzsl, top or 1
            )
        for answer, confidence, (found, chances) in (
            ("zsl", "confidence", among_unseen),
            ("gzsl", "gzsl_confidence", among_all),
        ):
            columns[confidence] = chances[:, 0]
            for place in range(1, found.shape[1]):
                runners_up[f"{answer}_{place + 1}"] = names[found[:, place]]
                runners_up[f"{confidence}_{place + 1}"] = chances[:, place]
        columns["novelty"] = novelty = model._novelty_of(features, embedded)
        if reject:
            rejected = novelty > model._threshold(novelty, reject)
            columns["zsl"][rejected] = columns["gzsl"][rejected] = ""
        return DataFrame(columns | runners_up)

    def probabilities(self, x: Any) -> DataFrame:
        """Each row's chance of each class, seen or not, under the classes' labels."""
        from pandas import DataFrame

        features, scorer = self._features(x), self.scorer
        embedded = map_rows(scorer.embed, features, np.arange(len(features)), scorer.task.device)
        _, temperature = self.calibrated.card.temperatures
        gaps = gaps_of(scorer, embedded, scorer.task.classes, self.card.offset).double()
        chances = tempered(gaps, temperature).softmax(1)
        return DataFrame(chances.numpy(), columns=self.card.class_labels)

    def basis(self, reject: float | None = None) -> str:
        """What the confidence rests on and, with `reject`, the threshold."""
        return self.calibrated.card.basis(reject)

    def _novelty_of(self, features: Features, embedded: Tensor) -> NDArray[np.float64]:
        if self.novelty:
            rows = np.arange(len(features))
            return map_rows(self.novelty, features, rows, torch.device("cpu")).double().numpy()
        scorer, offset = self.scorer, self.card.offset
        return engine.in_chunks(
            lambda x: -logits(scorer, x, scorer.task.classes, offset).amax(1), embedded
        ).numpy()

    def _threshold(self, novelty: NDArray[np.float64], rate: float) -> float:
        known = self.card.calibration
        if known:
            return float(np.quantile(known.novelty_percentiles, 1 - rate)) + ROUNDING
        return float(np.quantile(novelty, 1 - rate, method="higher"))

    def save(self, folder: str | Path) -> None:
        """Write what `load_model` and `zslbench predict` read."""
        with ExitStack() as files:
            self._write(Path(folder), files)

    def _write(self, folder: Path, files: ExitStack) -> None:
        """No file takes an earlier one's place until `files` closes, when all are whole."""
        state = self._state()
        try:
            with own_randomness():
                copy = _restored(type(self.method), self.method.settings, self.card, state)
            if not _agrees(copy, state):
                raise RunError("it gives other scores")
        except Exception as error:
            raise RunError(
                f"{self.card.method} cannot be saved, since once loaded {_reason(error)}.\n"
                f"{MODEL_RULE}"
            ) from None
        model = self.calibrated
        if model.novelty:
            state |= _prefixed(NOVELTY, model.novelty)
        card_file = files.enter_context(replacing(folder / CARD_FILE))
        weights_file = files.enter_context(replacing(folder / WEIGHTS_FILE))
        written = {"format": 2, "weights_checksum": save_tensors(weights_file, state)}
        card_file.write_bytes(sealed(model.card.model_copy(update=written)))
        shutil.copymode(card_file, weights_file)  # safetensors makes it private

    def _state(self) -> dict[str, Tensor]:
        task, state = self.method.task, self.method.state_dict(training=False)
        if self.refinement:
            state |= _prefixed(REFINEMENT, self.refinement)
        # Random rows and their scores, by which a loaded model shows that it is this one.
        rows = np.random.default_rng(0).random((4, self.card.layout.dimensions), np.float32)
        probe = torch.from_numpy(rows).to(task.device)
        own = {
            CLASS_VECTORS: task.class_vectors,
            PROBE_ROWS: probe,
            PROBE_SCORES: probe_scores(self, probe),
        }
        return state | own

    def _features(self, x: Any) -> Any:
        x = columns_in_order(x, self.card.layout.names)
        try:
            x = x.detach().float().cpu() if isinstance(x, torch.Tensor) else x
            features = np.asarray(x, dtype=np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(f"The rows must be numbers: {error}") from None
        width = self.card.layout.dimensions
        if features.ndim != 2 or features.shape[1] != width or not len(features):
            raise InputError(f"The model takes rows × {width} features, not {features.shape}.")
        finite = np.isfinite(features).all(1)
        if not finite.all():
            raise InputError(f"Row {finite.argmin() + 1} has a value that is not a finite number.")
        if could_be_columns(features):
            log.warning("The features form a square matrix. Each of its rows is read as an item.")
        return features

    def __repr__(self) -> str:
        return f"<{self.card.method} model of {len(self.card.class_names)} classes>"


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel(Model):
    """With several draws, the method is that of the last pool."""

    record: Record
    predictions: DataFrame
    """As in predictions.csv."""
    calibrate: Callable[[Model], Model] | None = field(default=None, kw_only=True)
    """It may train a second time, so it waits until a confidence or a saved model is wanted."""

    @cached_property
    def calibrated(self) -> Model:
        plain = Model(self.method, self.card, refinement=self.refinement)
        return self.calibrate(plain) if self.calibrate else plain

    def save(self, folder: str | Path) -> None:
        """Write a whole run's folder: the model, the predictions and the record."""
        with ExitStack() as files:
            self._write(Path(folder), files)
            self.save_results(Path(folder))

    def save_results(self, folder: Path) -> None:
        save_results(self.record, self.predictions, folder)


def check_requests(top: int | None, reject: float | None) -> None:
    if top is not None and not (isinstance(top, Integral) and top >= 1):
        raise InputError(f"--top is how many classes to list for each row, 1 or more, not {top!r}.")
    if reject is not None and not (isinstance(reject, Real) and 0 <= reject < 1):
        raise InputError(f"--reject is a share below 1, such as 0.05 for 5%, not {reject!r}.")


def save_results(record: Record, predictions: DataFrame, folder: Path) -> None:
    with replacing(folder / RECORD_FILE) as first, replacing(folder / PREDICTIONS_FILE) as second:
        first.write_bytes(sealed(record))
        second.write_bytes(as_csv(predictions).encode())


def build(method: type[Method], task: Task, settings: Any) -> Method:
    with torch.device(task.device):
        built = method(task, settings)
        built.build()
    return built


def load_model(
    folder: str | Path,
    *,
    device: str = "auto",
    plugin: Iterable[str | Path] = (),
    method: type[Method] | None = None,
) -> Model:
    """A saved model. If its method is not installed, give the `plugin` files or the class."""
    folder, device = Path(folder), choose_device(device)
    card = read_card(folder)
    files = [plugin] if isinstance(plugin, str | Path) else plugin
    method = method or load_registry(files).method(card.method)
    settings = method.Settings.parse(card.settings)
    state = {
        name: tensor if name.startswith(NOVELTY) else tensor.to(device)
        for name, tensor in read_weights(folder, card).items()
    }
    if len(state.get(CLASS_VECTORS, ())) != len(card.class_labels):
        raise InputError(f"{folder / WEIGHTS_FILE} is damaged: it lacks the classes' vectors.")
    try:
        model = _restored(method, settings, card, state)
        agrees = _agrees(model, state)
    except Exception as error:
        raise RunError(
            f"{folder / WEIGHTS_FILE} is incomplete or damaged, or does not fit this version of "
            f"{card.method}: {_reason(error)}"
        ) from error
    if not agrees:
        log.warning(
            "The model in %s no longer gives the scores that it gave when it was saved. Has the "
            "code of %s changed?",
            folder,
            card.method,
        )
    return model


def _restored(kind: type[Method], settings: Any, card: Card, state: Mapping[str, Tensor]) -> Model:
    task = _task_without_rows(card, state[CLASS_VECTORS], kind.uses_pool(settings))
    seed_phase(card.seed, "build")
    method = build(kind, task, settings)
    own = {key: tensor for key, tensor in state.items() if not key.startswith("@")}
    if card.format == 1:
        # It has no checksum, and whatever `build` made and it lacks would keep its random start.
        built = {key for key in method.state_dict(training=False) if not key.endswith("@number")}
        missing = built - own.keys()
        if missing:
            raise RunError(f"it lacks {min(missing).split('.@')[0]}")
    method.load_state_dict(own)
    refinement = _filled(Refinement(task), REFINEMENT, state)
    return Model(method, card, refinement=refinement, novelty=_filled(Novelty(), NOVELTY, state))


def _prefixed(prefix: str, part: Stateful) -> dict[str, Tensor]:
    return {prefix + key: tensor for key, tensor in part.state_dict(training=False).items()}


def _filled(part: Part, prefix: str, state: Mapping[str, Tensor]) -> Part | None:
    """None if the model was saved without this part."""
    own = {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}
    part.load_state_dict(own)
    return part if own else None


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, RunError) else describe_error(error)


def probe_scores(model: Model, rows: Tensor) -> Tensor:
    """Over the unseen classes and over all, side by side. Any random draws repeat."""
    scorer = model.scorer
    with torch.no_grad(), own_randomness():
        seed_phase(model.card.seed, "evaluate")
        x, task = scorer.embed(rows.clone()), scorer.task
        return torch.cat([scores_of(scorer, x, c).float() for c in (task.unseen, task.classes)], 1)


def _agrees(model: Model, state: Mapping[str, Tensor]) -> bool:
    """Whether it scores the probe's rows as it did. A model of format 1 only has to score some."""
    if PROBE_ROWS not in state:
        probe_scores(model, state[CLASS_VECTORS].new_ones(2, model.card.layout.dimensions))
        return True
    return alike(probe_scores(model, state[PROBE_ROWS]), state[PROBE_SCORES], 1e-2)


def alike(one: Tensor, other: Tensor, share: float) -> bool:
    """Equal but for rounding, up to a share of the largest value."""
    scale = one.nan_to_num(0, 0, 0).abs().max().item()
    return torch.allclose(one, other, rtol=0, atol=share * scale, equal_nan=True)


def _task_without_rows(card: Card, class_vectors: Tensor, transductive: bool) -> Task:
    classes = torch.arange(len(class_vectors), device=class_vectors.device)
    rows = class_vectors.new_empty(0, card.layout.dimensions)
    return Task(
        x=rows,
        y=classes[:0],
        class_vectors=class_vectors.clone(),
        seen=classes[: card.n_seen],
        unseen=classes[card.n_seen :],
        validation=classes.new_tensor(card.validation),
        pool=rows if transductive else None,
        pool_classes=classes if card.pool == "mixed" else classes[card.n_seen :],
    )
