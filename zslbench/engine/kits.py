"""The tuned parts and their plain twins, so that one method's code runs on either."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from zslbench.engine.critic import Critic, TunedCritic
from zslbench.engine.optimisers import Adam, PlainAdam
from zslbench.engine.softmax import PlainSoftmax, Softmax


@dataclass(frozen=True)
class Kit:
    adam: type[Adam]
    critic: type[Critic]
    softmax: type[Softmax]
    batched: bool
    """Whether passes through a network that is not changing are stacked into one."""

    def groups(self, steps: int) -> list[int]:
        """How many steps' batches to draw and pass through frozen networks at a time."""
        return [steps] if self.batched else [1] * steps

    def each(
        self, function: Callable[..., Tensor], inputs: Mapping[str, tuple[Tensor, ...]]
    ) -> dict[str, Tensor]:
        """`function` of each name's arguments, which have the same shapes."""
        if not self.batched or len(inputs) == 1:
            return {name: function(*arguments) for name, arguments in inputs.items()}
        stacked = (torch.stack(blocks) for blocks in zip(*inputs.values(), strict=True))
        return dict(zip(inputs, function(*stacked).unbind(), strict=True))


KITS = {
    "tuned": Kit(Adam, TunedCritic, Softmax, batched=True),
    "plain": Kit(PlainAdam, Critic, PlainSoftmax, batched=False),
}
