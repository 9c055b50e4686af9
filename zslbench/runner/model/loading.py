"""A saved model of any format, read and checked."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from pydantic_core import to_json

from zslbench.api import Method
from zslbench.errors import RunError
from zslbench.registry import load_registry
from zslbench.runner.hardware import choose_device
from zslbench.runner.model.card import WEIGHTS_FILE, Card, read_card, read_weights
from zslbench.runner.model.model import (
    CLASS_VECTORS,
    Model,
    State,
    agrees,
    probe,
    reason,
    restored,
    unfilled,
)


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
    state = {name: tensor.to(device) for name, tensor in read_weights(folder, card).items()}
    try:
        if card.format == 1:
            card, state = _migrated(method, card, state)
        model = restored(method, card, state)
        is_the_same = agrees(model, state)
    except Exception as error:
        raise RunError(
            f"{folder / WEIGHTS_FILE} is incomplete or damaged, or does not fit this version of "
            f"{card.method}: {reason(error)}"
        ) from error
    if not is_the_same:
        raise RunError(
            f"The model in {folder} no longer gives the scores that it gave when it was saved. "
            f"Use the code of {card.method} that trained it, or train it again."
        )
    return model


def _migrated(kind: type[Method], card: Card, state: State) -> tuple[Card, State]:
    """Format 1 has no checksum and no probe, and has null for a setting's infinite default.

    Format 2 is read as it is, and a method upgrades its own old state in `load_state_dict`.
    """
    settings = dict(card.settings)
    for name, field in kind.Settings.model_fields.items():
        spelling = json.loads(to_json(field.default, inf_nan_mode="null", serialize_unknown=True))
        if settings.get(name) == spelling and type(None) not in get_args(field.annotation):
            settings.pop(name, None)
    card = card.model_copy(update={"settings": settings})
    # Whatever `build` makes and the file lacks would keep its random start.
    for key in unfilled(kind, card, state[CLASS_VECTORS]).state_dict(training=False):
        if key not in state and not key.endswith("@number"):
            raise RunError(f"it lacks {key.split('.@')[0]}")
    return card, state | probe(restored(kind, card, state))
