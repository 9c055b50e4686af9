"""A trained method that classifies new rows, in this process or, once saved, in another."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import BaseModel

from zslbench.api import Method, Task
from zslbench.api.lazy import Tensor, torch
from zslbench.data.dataset import Layout
from zslbench.errors import InputError, RunError
from zslbench.records import RECORD_FILE, Record
from zslbench.registry import describe_error, load_registry
from zslbench.runner.hardware import choose_device
from zslbench.runner.planning.planner import Run
from zslbench.runner.training.evaluation import classify, map_rows
from zslbench.runner.training.predictions import PREDICTIONS_FILE, as_csv
from zslbench.runner.training.seeding import seed_phase
from zslbench.runner.training.tensors import load_tensors, save_tensors

if TYPE_CHECKING:
    from pandas import DataFrame

CARD_FILE, WEIGHTS_FILE = "model.json", "model.safetensors"
CLASS_VECTORS = "@class_vectors"  # no attribute of a method can have this name


class Card(BaseModel):
    """`model.json`: with the class vectors, all that rebuilds a Task with no rows."""

    format: Literal[1] = 1
    method: str
    settings: dict[str, Any]
    seed: int
    layout: Layout
    class_labels: list[str]
    class_names: list[str]
    n_seen: int
    validation: list[int]
    pool: Literal["unseen", "mixed"]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    method: Method
    card: Card

    def predict(self, x: Any) -> DataFrame:
        """Class names for rows × features: `zsl` among the unseen classes, `gzsl` among all."""
        from pandas import DataFrame

        features, task = self._features(x), self.method.task
        rows, names = np.arange(len(features)), np.array(self.card.class_names, dtype=object)
        embedded = map_rows(self.method.embed, features, rows, task.device)
        zsl, gzsl = (classify(self.method, embedded, c) for c in (task.unseen, task.classes))
        return DataFrame({"row": rows + 1, "zsl": names[zsl], "gzsl": names[gzsl]})

    def save(self, folder: str | Path) -> None:
        """Write what `load_model` and `zslbench predict` read."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        state = self.method.state_dict(training=False)
        save_tensors(
            folder / WEIGHTS_FILE, {**state, CLASS_VECTORS: self.method.task.class_vectors}
        )
        (folder / CARD_FILE).write_text(self.card.model_dump_json(indent=1), encoding="utf-8")
        shutil.copymode(folder / CARD_FILE, folder / WEIGHTS_FILE)  # safetensors makes it private

    def _features(self, x: Any) -> Any:
        try:
            x = x.detach().float().cpu() if isinstance(x, torch.Tensor) else x
            features = np.asarray(x, dtype=np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(f"The rows must be numbers: {error}") from None
        width = self.card.layout.dimensions
        if features.ndim != 2 or features.shape[1] != width or not len(features):
            raise InputError(f"The model takes rows × {width} features, not {features.shape}.")
        if not (finite := np.isfinite(features).all(1)).all():
            raise InputError(f"Row {finite.argmin() + 1} has a value that is not a finite number.")
        return features

    def __repr__(self) -> str:
        return f"<{self.card.method} model of {len(self.card.class_names)} classes>"


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel(Model):
    record: Record
    predictions: DataFrame
    """As in predictions.csv."""

    def save(self, folder: str | Path) -> None:
        """Write a whole run's folder: the model, the predictions and the record."""
        super().save(folder)
        self.save_results(Path(folder))

    def save_results(self, folder: Path) -> None:
        (folder / PREDICTIONS_FILE).write_bytes(as_csv(self.predictions).encode())
        (folder / RECORD_FILE).write_bytes(f"{self.record.model_dump_json(indent=1)}\n".encode())


def build(method: type[Method], task: Task, settings: Any) -> Method:
    with torch.device(task.device):
        built = method(task, settings)
        built.build()
    return built


def describe(run: Run) -> Card:
    data, split = run.data, run.split
    return Card(
        method=run.method.name,
        settings=run.settings.model_dump(mode="json"),
        seed=run.seed,
        layout=data.layout,
        class_labels=[data.class_labels[c] for c in split.classes],
        class_names=[data.class_names[c] for c in split.classes],
        n_seen=split.n_seen,
        validation=split.validation.tolist(),
        pool=run.grid.pool,
    )


def load_model(
    folder: str | Path,
    *,
    device: str = "auto",
    plugin: Iterable[str | Path] = (),
    method: type[Method] | None = None,
) -> Model:
    """A saved model. If its method is not installed, give the `plugin` files or the class."""
    folder = Path(folder)
    card = read_card(folder)
    files = [plugin] if isinstance(plugin, str | Path) else plugin
    method = method or load_registry(files).method(card.method)
    settings = method.Settings.parse(card.settings)
    try:
        state, _ = load_tensors(folder / WEIGHTS_FILE, choose_device(device))
        task = _task_without_rows(card, state.pop(CLASS_VECTORS), method.uses_pool(settings))
    except (OSError, KeyError) as error:
        raise InputError(f"{folder / WEIGHTS_FILE} is missing or damaged: {error}") from None
    try:
        seed_phase(card.seed, "build")
        built = build(method, task, settings)
        built.load_state_dict(state)
    except Exception as error:
        raise RunError(
            f"The model in {folder} does not fit this version of {card.method}: "
            f"{describe_error(error)}"
        ) from error
    return Model(built, card)


def read_card(folder: Path) -> Card:
    path = folder / CARD_FILE
    if not folder.is_dir():
        raise InputError(f"{folder} is not a run's folder.")
    if not path.is_file():
        raise InputError(
            f"{folder} holds no saved model: name the folder of a run with --save-model."
        )
    try:
        content = json.loads(path.read_bytes())
        if content["format"] == 1:
            return Card.model_validate(content)
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(f"{path} is damaged: repeat the run with --force.") from None
    raise InputError(f"{path} has format {content['format']}: upgrade zslbench.")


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
