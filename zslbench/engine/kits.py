"""The tuned parts and their plain twins, so that one method's code runs on either."""

from dataclasses import dataclass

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


KITS = {
    "tuned": Kit(Adam, TunedCritic, Softmax, batched=True),
    "plain": Kit(PlainAdam, Critic, PlainSoftmax, batched=False),
}
