"""What a method is given."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from zslbench.api.lazy import Tensor, engine, torch

T = TypeVar("T")


@dataclass(frozen=True)
class Task:
    """One zero-shot problem, on the run's device. It holds no test label.

    Classes are numbered from 0, the seen ones first. Treat every tensor as read-only.
    """

    x: Tensor
    """Labelled rows of the seen classes: rows × features, float32.

    All rows are as in the data set, except that a table of measurements is standardised.
    """
    y: Tensor
    """The class of each labelled row."""
    class_vectors: Tensor
    """One vector of unit length per class: classes × attributes."""
    seen: Tensor
    unseen: Tensor
    validation: Tensor
    """The seen classes that may stand in for unseen ones in a method's own search."""
    pool: Tensor | None
    """Unlabelled test rows in shuffled order, or None for an inductive method."""
    pool_classes: Tensor
    """What a prior ranges over: the unseen classes, or all classes if the pool is mixed."""
    precision: str = "fp32"
    """Of the products in `train_epoch`. Other phases may adopt it with `engine.products_in`."""
    known_x: Tensor = field(kw_only=True)
    """Rows of unseen classes whose labels are known (*shots*), for a method with `uses_shots`.

    They are in neither the pool nor the test rows. Some classes, or all, may have none.
    """
    known_y: Tensor = field(kw_only=True)
    """The class of each known row."""

    @cached_property
    def _shared(self) -> dict[Hashable, Any]:
        return {}

    def with_pool(self, pool: Tensor | None, **known: Any) -> "Task":
        """With another pool, and any other `known_x` and `known_y`. It keeps what `once` has."""
        other = replace(self, pool=pool, **known)
        vars(other)["_shared"] = self._shared
        return other

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """`compute()`, kept for all the pools of `--draws`.

        It must depend on neither the pool nor the known rows. The result is shared, so treat it as
        read-only. Its random draws move no later ones.
        """
        if key not in self._shared:
            with engine.own_random_stream():
                self._shared[key] = compute()
        return self._shared[key]

    @property
    def classes(self) -> Tensor:
        return torch.cat([self.seen, self.unseen])

    @property
    def device(self) -> "torch.device":
        return self.x.device

    @property
    def visible(self) -> list[Tensor]:
        """Every block of rows that the method may fit its preprocessing on."""
        return [self.x] if self.pool is None else [self.x, self.pool]
