"""Refuse, by name, what a variant changes and training would ignore."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from zslbench import InputError
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.vaegan.game import Games

TO_DROP_A_CRITIC = "To do without a critic, set it to None in build_critics and keep its game."


def fingerprints(method: Any) -> dict[str, float]:
    """Of each trainable attribute of a variant. The built-in methods are spared the wait."""
    if type(method).__module__.startswith("zslbench_plugins."):
        return {}
    return {name: _fingerprint(part) for name, part in vars(method).items() if list(_weights(part))}


def refuse_untrained(method: Any, untrained: dict[str, float], is_last: bool) -> None:
    """After an epoch, drop from `untrained` the parts that have moved, and look at the others."""
    for name, first in list(untrained.items()):
        part = getattr(method, name)
        if _fingerprint(part) != first or not list(_weights(part)):
            del untrained[name]
            continue
        in_loss = _in_generator_loss(method, list(_weights(part)))
        is_overdue = is_last and method.warmed_up == method.uses_pool(method.settings)
        if isinstance(part, engine.Critic) and (in_loss or is_overdue):
            raise InputError(
                f"The critic {name} is never trained: give it a Game in draw_games. "
                + TO_DROP_A_CRITIC
            )
        if in_loss:
            raise InputError(
                f"The generator's loss uses {name}, which nothing trains. In build, pass it to "
                "self.add_network, or freeze it with requires_grad_(False)."
            )


def refuse_lost_cycle(games: Games) -> None:
    if "unseen" not in games:
        raise InputError(f"The cycle term needs the game 'unseen'. {TO_DROP_A_CRITIC}")


def refuse_own_forward(name: str, net: torch.nn.Module) -> None:
    if isinstance(net, engine.MLP) and type(net).forward is not engine.MLP.forward:
        raise InputError(f"The {name}'s forward is never called: override hidden or output.")


def _fingerprint(part: Any) -> float:
    return sum(weight.double().sum().item() for weight in _weights(part))


def _weights(part: Any) -> Iterator[Tensor]:
    if isinstance(part, engine.Critic):
        yield from _weights(part.net)
    elif isinstance(part, torch.nn.Module):
        yield from _weights(list(part.parameters()))
    elif isinstance(part, list | tuple | dict):
        for item in part.values() if isinstance(part, dict) else part:
            yield from _weights(item)
    elif isinstance(part, torch.Tensor) and part.is_leaf and part.requires_grad:
        yield part


def _in_generator_loss(method: Any, weights: list[Tensor]) -> bool:
    with engine.own_random_stream():
        stacked = method.draw_games(1, method.warmed_up)
        losses = method.all_generator_losses({name: g.batch(0) for name, g in stacked.items()})
    loss = torch.stack(list(losses.values())).sum()
    gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
    return any(gradient.any() for gradient in gradients)
