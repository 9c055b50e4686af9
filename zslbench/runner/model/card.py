"""A saved model's two files, read and checked."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from zslbench.api.lazy import Tensor
from zslbench.data.dataset import Layout
from zslbench.errors import InputError
from zslbench.records import read_sealed
from zslbench.runner.model.tensors import CHECKSUM, load_tensors
from zslbench.runner.planning.run import Run

CARD_FILE, WEIGHTS_FILE = "model.json", "model.safetensors"


class Temperature(BaseModel):
    """A row's scores are divided by value × (their standard deviation / spread) ** power."""

    value: float = Field(default=1, gt=0)
    spread: float = Field(default=1, gt=0)
    power: float = 0


class Calibration(BaseModel):
    """What turns scores into confidence, and a rate of rejection into a threshold."""

    validation_classes: int = 0
    """How many it was fitted on. With none, the percentiles are those of the pool."""
    known_rows: int = 0
    """How many known rows then adjusted the confidence among the unseen classes."""
    zsl: Temperature = Temperature()
    gzsl: Temperature = Temperature()
    novelty_percentiles: list[float] = Field(min_length=101, max_length=101)
    """0 to 100, among rows that have a class."""


class Card(BaseModel):
    """`model.json`: with the class vectors, all that rebuilds a Task with no rows."""

    format: Literal[1, 2] = 2
    method: str
    settings: dict[str, Any]
    seed: int
    layout: Layout
    class_labels: list[str]
    class_names: list[str]
    n_seen: int
    validation: list[int]
    pool: Literal["unseen", "mixed"]
    offset: float = 0
    """Taken from the seen classes' scores."""
    calibration: Calibration | None = None
    weights_checksum: str | None = None

    @model_validator(mode="after")
    def _classes_agree(self) -> Self:
        count = len(self.class_labels)
        if len(self.class_names) != count or not 0 <= self.n_seen < count:
            raise ValueError(f"n_seen or class_names does not fit its {count} class labels")
        return self

    @property
    def temperatures(self) -> tuple[Temperature, Temperature]:
        """Among the unseen classes, and among all."""
        if self.calibration is None:
            return Temperature(), Temperature()
        return self.calibration.zsl, self.calibration.gzsl

    @property
    def is_calibrated(self) -> bool:
        """As well as its data allows."""
        fitted = self.calibration
        return fitted is not None and (not self.n_seen or fitted.validation_classes > 0)

    def basis(self, reject: float | None) -> str:
        """What the confidence rests on and, with `reject`, the threshold."""
        fitted = self.calibration
        own = f"The confidence is {self.method}'s own, and is not calibrated"
        threshold = "the rows that it was fitted on, most of which are taken to have a class"
        if fitted is None:
            said = f"{own}, and novelty is minus its best score. A new run's model does better."
            threshold = "the given rows alone: that share of them is rejected"
        elif fitted.validation_classes:
            also = f" and {fitted.known_rows} known rows" if fitted.known_rows else ""
            said = f"The confidence is calibrated on {fitted.validation_classes} validation classes"
            said, threshold = f"{said}{also}.", "the rows of the validation classes"
        elif fitted.known_rows:
            said = f"The confidence is calibrated on {fitted.known_rows} known rows."
        elif self.n_seen:
            said = f"{own}, since it had no run on validation classes."
        else:
            said = (
                "With no fair sample of labelled rows, the confidence is an estimate: it rests on "
                f"{self.method}'s scores, and on how clearly the names alone tell the rows apart."
            )
        return f"{said} The threshold for rejecting rests on {threshold}." if reject else said


def describe(run: Run, offset: float | None) -> Card:
    data, split = run.data, run.split
    return Card(
        method=run.method.name,
        settings=run.settings.as_json(),
        seed=run.seed,
        layout=data.layout,
        class_labels=[data.class_labels[c] for c in split.classes],
        class_names=[data.class_names[c] for c in split.classes],
        n_seen=split.n_seen,
        validation=split.validation.tolist(),
        pool=run.grid.pool,
        offset=offset or 0,
    )


def has_model(folder: Path) -> bool:
    return any((folder / name).exists() for name in (CARD_FILE, WEIGHTS_FILE))


def read_card(folder: Path) -> Card:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a run's folder.")
    if not has_model(folder):
        raise InputError(
            f"{folder} holds no saved model: name the folder of a run with --save-model."
        )
    return read_sealed(folder / CARD_FILE, Card)


def read_weights(folder: Path, card: Card) -> dict[str, Tensor]:
    path = folder / WEIGHTS_FILE
    try:
        tensors, notes = load_tensors(path)
    except OSError as error:
        raise InputError(f"{path} is missing or damaged: {error}.") from None
    if notes.get(CHECKSUM) != card.weights_checksum:
        raise InputError(f"{path} is damaged, or is not the file that {CARD_FILE} was saved with.")
    return tensors
