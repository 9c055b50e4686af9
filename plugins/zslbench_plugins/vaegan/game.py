"""A game: one batch of real rows, and the critic that tells them from fakes."""

from __future__ import annotations

from typing import NamedTuple

from zslbench.api.lazy import Tensor, engine


class Game(NamedTuple):
    """Real rows, and the class vectors, `attributes`, from which their rivals are generated."""

    critic: engine.Critic | None
    """With None, the game still gets its fakes, for other losses to read."""
    real: Tensor
    attributes: Tensor
    labels: Tensor | None = None
    conditional: bool = True
    """Whether the critic sees the attributes too."""
    weight: float = 1.0
    """In the generator's loss."""

    def batch(self, index: int) -> Game:
        """One of the stacked batches."""
        labels = None if self.labels is None else self.labels[index]
        return type(self)(self.critic, self.real[index], self.attributes[index], labels, *self[4:])

    @property
    def condition(self) -> Tensor | None:
        return self.attributes if self.conditional else None

    def score(self, x: Tensor) -> Tensor:
        """mean D(x, a), or mean D(x) if the critic is not conditional."""
        assert self.critic is not None
        return self.critic(x, self.condition).mean()


Games = dict[str, Game]
Named = dict[str, Tensor]
