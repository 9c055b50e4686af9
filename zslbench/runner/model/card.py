"""A saved model's two files, read and checked."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, model_validator

from zslbench.api.lazy import Tensor
from zslbench.data.dataset import Layout
from zslbench.errors import InputError
from zslbench.records import read_sealed
from zslbench.runner.model.tensors import CHECKSUM, load_tensors
from zslbench.runner.planning.run import Run

CARD_FILE, WEIGHTS_FILE = "model.json", "model.safetensors"


class Card(BaseModel):
    """`model.json`: with the class vectors, all that rebuilds a Task with no rows."""

    format: Literal[1, 2, 3] = 3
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
    calibration: dict[str, Any] | None = None
    """Of its confidence, which `zslbench.labelling` writes and reads."""
    keeps_rows: bool = True
    """Whether it may hold rows of the user's, as every model before format 3 may."""
    weights_checksum: str | None = None

    @model_validator(mode="after")
    def _classes_agree(self) -> Self:
        count = len(self.class_labels)
        if len(self.class_names) != count or not 0 <= self.n_seen < count:
            raise ValueError(f"n_seen or class_names does not fit its {count} class labels")
        return self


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
        pool=run.spec.shape.pool,
        offset=offset or 0,
    )


def has_model(folder: Path) -> bool:
    return any((folder / name).exists() for name in (CARD_FILE, WEIGHTS_FILE))


def has_other_model(folder: Path, class_labels: Iterable[str]) -> bool:
    """Saving again replaces an earlier model of the same classes, and no other."""
    with suppress(InputError):
        return set(read_card(folder).class_labels) != set(class_labels)
    return has_model(folder)


def read_card(folder: Path) -> Card:
    if not has_model(folder):
        raise InputError(f"{folder} holds no saved model: name a folder that --save-model wrote.")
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
