"""Refuse, by name, what a variant adds and training would ignore."""

from __future__ import annotations

from collections.abc import Iterator
from inspect import get_annotations
from typing import Any

from zslbench import InputError
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.variants import BUILT_IN


def added_weights(method: Any) -> dict[str, list[Tensor]]:
    """The trainable weights in each attribute that no built-in class declares."""
    built_in = [c for c in type(method).__mro__ if c.__module__.startswith(BUILT_IN)]
    declared = {name for cls in built_in for name in get_annotations(cls)}
    added = {}
    for name, value in vars(method).items():
        if name not in declared:
            added[name] = [weight for weight in _leaves(value) if weight.requires_grad]
    return {name: weights for name, weights in added.items() if weights}


def _leaves(value: Any) -> Iterator[Tensor]:
    value = value.net if isinstance(value, engine.Critic) else value
    if isinstance(value, torch.nn.Module):
        yield from value.parameters()
    elif isinstance(value, torch.Tensor) and value.is_leaf:
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)


def fingerprints(method: Any) -> dict[str, float]:
    added = added_weights(method).items()
    return {name: sum(w.double().sum().item() for w in weights) for name, weights in added}


def refuse_untrained(method: Any, first: dict[str, float], transductive: bool, last: bool) -> None:
    """After an epoch, look at the added parts whose fingerprints are still the `first`."""
    unchanged = [name for name, now in fingerprints(method).items() if now == first.get(name)]
    for name in unchanged:
        in_loss = _in_generator_loss(method, added_weights(method)[name], transductive)
        if isinstance(getattr(method, name), engine.Critic) and (in_loss or last):
            raise InputError(f"The critic {name} is never trained: give it a Game in draw_games.")
        if in_loss:
            raise InputError(
                f"The generator's loss uses {name}, which nothing trains. In build, pass it to "
                "self.add_network, or freeze it with requires_grad_(False)."
            )


def _in_generator_loss(method: Any, weights: list[Tensor], transductive: bool) -> bool:
    with engine.own_random_stream():
        games = {name: game.batch(0) for name, game in method.draw_games(1, transductive).items()}
        inputs, losses = method.generator_inputs(games)
        losses |= method.generator_losses(games, method.generate_each(inputs))
    loss = torch.stack(list(losses.values())).sum()
    gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
    return any(gradient.any() for gradient in gradients)


def refuse_own_forward(name: str, net: torch.nn.Module) -> None:
    if isinstance(net, engine.MLP) and engine.overrides(net, engine.MLP, "forward"):
        raise InputError(f"The {name}'s forward is never called: override hidden or output.")
