"""A method builds its model, trains one epoch under a given prior, and scores rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from zslbench.api.lazy import Tensor
from zslbench.api.settings import Plugin
from zslbench.api.task import Task
from zslbench.support.state import Stateful

if TYPE_CHECKING:
    from zslbench.api.prior import Prior

Losses = Mapping[str, Any]
"""Numbers or one-element tensors by name. A run fails when one of them stops being finite."""


class Method(Plugin, Stateful, ABC):
    """Subclass this, give it a `name`, and write `train_epoch` and `score`.

    The runner calls `build`, `prepare`, then `train_epoch` for each epoch. To evaluate, it calls
    `embed` on the test rows, and `score` after each step of `fit_classifier`. It seeds the global
    random generators before each of these phases, so draw from them freely.
    """

    transductive: ClassVar[bool] = False
    """Whether the method gets the unlabelled pool and a prior."""
    default_prior: ClassVar[str] = "none"
    """A prior that uses no labels. With `none`, `train_epoch` is never given one."""
    needs_prior: ClassVar[bool] = False
    """Whether `none` is refused."""
    needs_seen_classes: ClassVar[bool] = True
    """Whether it learns from labelled rows, which names-only data does not have."""
    needs_shared_space: ClassVar[bool] = False
    """Whether it compares rows with class vectors directly, as only names-only data allows."""
    uses_shots: ClassVar[bool] = False
    """Whether it learns from `task.known_x` and `task.known_y`, which are otherwise empty."""
    needs_rows: bool = False
    """Whether it cannot answer without the rows that it was given, and so is saved with them."""
    low_precision: ClassVar[bool] = False
    """Whether `train_epoch` may run with bf16 or TF32 products."""
    baseline: ClassVar[Mapping[str, Any]] = {}
    """Settings that select a plain PyTorch version, for `zslbench bench` to compare with.

    The method also needs a setting `iterations`: how many of them an epoch has.
    """
    memory_settings: ClassVar[tuple[str, ...]] = ()
    """The settings to lower when memory runs out."""
    names_only_search: ClassVar[Mapping[str, tuple[float, float]]] = {}
    """What `zslbench tune` tries on names-only data, where that is not the settings' own ranges."""

    def __init__(self, task: Task, settings: Any) -> None:
        self.task = task
        self.settings = settings

    @classmethod
    def uses_pool(cls, settings: Any) -> bool:
        """Override this where a setting switches between transductive and inductive."""
        return cls.transductive

    @classmethod
    def uses_low_precision(cls, settings: Any) -> bool:
        """Override this where only some settings can train in bf16 or TF32."""
        return cls.low_precision

    @classmethod
    def warmup_epochs(cls, settings: Any, prior: type[Prior]) -> int:
        """How many of the first epochs get no prior. By default, the same under every prior."""
        return getattr(settings, "warmup", 0)

    @classmethod
    def memory_advice(cls, settings: Any, n_rows: int, n_classes: int) -> str:
        """What to do when memory runs out. Override this where it depends on the data's size."""
        names = " or ".join(cls.memory_settings)
        return f"Lower {names} with --set, or use fewer --jobs." if names else "Use fewer --jobs."

    @classmethod
    def has_generator(cls) -> bool:
        return cls.synthesize is not Method.synthesize

    def build(self) -> None:
        """Create networks and optimisers, which land on the run's device.

        Use only the task's widths and classes: for `predict`, the task has no rows.
        """

    def prepare(self) -> None:
        """Fit preprocessing on the task's rows. It runs again when a run resumes."""

    @abstractmethod
    def train_epoch(self, epoch: int, prior: Tensor | None) -> Losses | None:
        """Train epoch `epoch`, counted from 0.

        `prior` has one share per class of `task.pool_classes`. It is None for an inductive
        method, during warm-up, and under the prior `none`.
        """

    def epoch_iterations(self) -> int:
        """For `zslbench bench`. Override this where the count is not the setting `iterations`."""
        return int(self.settings.iterations)

    def embed(self, x: Tensor) -> Tensor:
        """Map raw rows, each on its own, to what `score` reads and priors cluster."""
        return x

    def fit_classifier(self, classes: Tensor) -> Iterator[None]:
        """Train a final classifier over `classes`, yielding after each of its epochs.

        `classes` is the unseen classes or all of them. Keep one classifier for each, and leave
        alone whatever `train_epoch` reads.
        """
        yield

    @abstractmethod
    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        """Embedded rows × `classes`; the highest wins. Priors read the scores as logits."""

    def synthesize(self, labels: Tensor) -> Tensor:
        """One embedded synthetic row per label, if the method has a generator."""
        raise NotImplementedError

    def estimate_attributes(self, x: Tensor) -> tuple[Tensor, Tensor] | None:
        """Raw rows' regressed class vectors, and every class's target for that regression."""
        return None

    def visualize(self, x: Tensor) -> Tensor:
        """Raw rows as the t-SNE diagnostic shows them."""
        return self.embed(x)

    def estimate_prior(self) -> Tensor | None:
        """The method's own estimate of the pool's class shares, recorded under the prior `none`."""
        return None

    def estimate_presence(self) -> Tensor | None:
        """For each class of `task.pool_classes`, a belief from 0 to 1 that the pool holds it."""
        return None
