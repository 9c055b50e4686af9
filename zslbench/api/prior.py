"""A prior says how the pool is shared among its classes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from zslbench.api.lazy import Tensor, engine, torch
from zslbench.api.method import Method
from zslbench.api.settings import Plugin
from zslbench.support.state import Stateful


class ClassName(NamedTuple):
    label: str
    """As in the input and in predictions.csv."""
    name: str


class View:
    """All that a prior sees of a method after an epoch. Nothing is computed until asked for."""

    def __init__(self, method: Method, shares: Tensor) -> None:
        self._method = method
        self._fitted = False
        self.task = method.task
        self.classes = method.task.pool_classes
        self.shares = shares
        """The prior so far."""
        self.has_generator = method.has_generator()

    @cached_property
    def pool(self) -> Tensor:
        """The pool in the method's embedding."""
        assert self.task.pool is not None
        return self.embed(self.task.pool)

    @cached_property
    def pool_scores(self) -> Tensor:
        """Logits, pool rows × `classes`."""
        return self.score(self.pool)

    def embed(self, x: Tensor) -> Tensor:
        # A method gets copies, since it may change them in place.
        return engine.in_chunks(lambda rows: self._method.embed(rows.clone()), x)

    def score(self, embedded: Tensor) -> Tensor:
        """Logits over `classes` from the method's classifier at its last epoch."""
        if not self._fitted:
            with torch.enable_grad():
                for _ in self._method.fit_classifier(self.classes):
                    pass
            self._fitted = True
        return engine.in_chunks(
            lambda rows: self._method.score(rows.clone(), self.classes), embedded
        )

    def synthesize(self, per_class: int) -> tuple[Tensor, Tensor]:
        """Fresh embedded rows for every class, and each row's position in `classes`."""
        positions = torch.arange(len(self.classes), device=self.classes.device)
        positions = positions.repeat_interleave(per_class)
        return engine.in_chunks(self._method.synthesize, self.classes[positions]), positions


class Prior(Plugin, Stateful):
    """Subclass this, give it a `name`, and write `initial`, `estimate` or both."""

    oracle: ClassVar[bool] = False
    """Whether it is the true prior, which gets the pool's class counts and nothing else."""
    needs_generator: ClassVar[bool] = False
    """Whether it calls `view.synthesize`."""
    needs_seen_classes: ClassVar[bool] = False
    """Whether it reads labelled rows, which names-only data does not have."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @classmethod
    def is_estimated(cls) -> bool:
        return not cls.oracle and cls.estimate is not Prior.estimate

    def initial(self, classes: Sequence[ClassName]) -> Sequence[float]:
        """The shares to start from. An InputError raised here stops the run before training."""
        return [1 / len(classes)] * len(classes)

    def estimate(self, view: View) -> Tensor:
        """The shares for the next epoch, one per class of `view.classes`, summing to 1."""
        return view.shares

    def from_counts(self, counts: Sequence[int]) -> Sequence[float]:
        """The true prior's shares, fixed for the whole run."""
        raise NotImplementedError
