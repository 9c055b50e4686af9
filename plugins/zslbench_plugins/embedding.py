"""The embedding of the features that every built-in method offers, under the same settings."""

from __future__ import annotations

from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field

from zslbench import Method, Settings, Task, setting
from zslbench.api.lazy import Tensor, engine

Components = Annotated[int, Field(ge=0)] | Literal["auto"]
Whiten = bool | Literal["auto"]
Shrinkage = Annotated[float, Field(ge=0, le=1)] | Literal["auto"]

# With pca=auto. Fewer would drop what tells a few classes apart, and more would be slow.
FEWEST_COMPONENTS, MOST_COMPONENTS = 96, 256

# Each takes a default. So every method has the same bounds, and `zslbench tune` the same search.
pca_setting = partial(
    setting,
    description="Principal components kept of the rows; 0 is off, and auto is one a class",
    search=(50, 512),
)
whiten_setting = partial(
    setting,
    description="With pca: take roots (auto: if no feature is negative), and whiten within classes",
)
shrinkage_setting = partial(
    setting,
    description="With whiten: the covariance's pull towards I, 0 to 1; auto is less with more rows",
    search=["auto", 0.25, 0.5, 0.75],
)


class EmbeddingSettings(Settings):
    pca: Components = pca_setting(0)
    whiten: Whiten = whiten_setting(False)
    whiten_shrinkage: Shrinkage = shrinkage_setting(0.5)


class Embedded(Method):
    """A method that reads rows through `project`. Its settings include EmbeddingSettings."""

    projection: engine.Projection | None = None

    def __init__(self, task: Task, settings: Any) -> None:
        if getattr(settings, "pca", 0) == "auto":
            # The classes' means span that many dimensions, so further ones add mostly noise.
            components = min(max(len(task.class_vectors), FEWEST_COMPONENTS), MOST_COMPONENTS)
            settings = settings.model_copy(update={"pca": components})
        super().__init__(task, settings)

    def build(self) -> None:
        s = self.settings
        if s.pca:
            self.projection = engine.Projection(s.pca, bool(s.whiten), s.whiten_shrinkage)
            if s.whiten == "auto":  # roots tame a ReLU's long tails, and only distort signed values
                self.projection.takes_roots = bool((self.task.x >= 0).all())

    def prepare(self) -> None:
        s, task, projection = self.settings, self.task, self.projection
        if projection is None:
            return

        def fit(labelled: Any = None) -> engine.Projection:
            projection.fit(task.visible, task.y, len(task.seen), labelled)
            return projection

        if task.pool is None:
            self.projection = task.once(("projection", s.pca, s.whiten, s.whiten_shrinkage), fit)
        else:
            fit(task.once(("moments", s.whiten), lambda: projection.moments(task.x)))

    @property
    def projected_width(self) -> int:
        width = self.task.x.shape[1]
        return min(self.settings.pca or width, width)

    def project(self, x: Tensor) -> Tensor:
        return x if self.projection is None else self.projection(x)
