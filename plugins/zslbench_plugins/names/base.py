"""Methods for rows and class names that one vision-language model has embedded."""

from abc import abstractmethod
from typing import Any, Literal

from pydantic import model_validator

from zslbench import Method, Settings, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.names.neighbours import StoredPool, nearest

# Rows this close differ by rounding alone, as when a photo is encoded again in another batch.
SAME_ROW = 1 - 1e-5


class NamesSettings(Settings):
    scale: float = setting(100.0, "Logits per unit of cosine, as in CLIP", "paper", gt=0, le=1e4)
    measure_scale: bool = setting(True, "Measure the scale on the rows, unless scale is given")

    @model_validator(mode="before")
    @classmethod
    def _keep_a_given_scale(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {"measure_scale": False, **values} if "scale" in values else values


class PoolSettings(NamesSettings):
    neighbours: int = setting(
        3, "The nearest other rows that a row links to", "paper", ge=1, search=(1, 10)
    )
    search: Literal["exact", "faiss"] = setting(
        "exact", "How they are found; faiss is approximate, for very large pools"
    )


class NamesMethod(Method):
    """Its embedded rows x have unit length, like the text vectors t."""

    needs_seen_classes = False
    needs_shared_space = True
    Settings = NamesSettings
    measured_scale: float | None = None

    def prepare(self) -> None:
        """A method that has no pool measures the scale on its known rows."""
        task = self.task
        rows = task.known_x if task.pool is None else task.pool
        if self.settings.measure_scale and len(rows):
            self.measured_scale = engine.logit_scale(rows, task.class_vectors)

    def logit_scale(self) -> float:
        return self.measured_scale or self.settings.scale

    def embed(self, x: Tensor) -> Tensor:
        return engine.unit(x)

    def log_zero_shot(self, x: Tensor) -> Tensor:
        """log ŷ, where ŷ = softmax(scale · x·t) is the model's own answer."""
        return (x @ (self.logit_scale() * self.task.class_vectors).T).log_softmax(1)


class PoolMethod(NamesMethod):
    """It labels the pool as a whole, and keeps the pool with its answers.

    A row of the pool then gets its stored answer, and a new row asks its neighbours in the pool.
    """

    transductive = True
    needs_rows = True
    Settings = PoolSettings

    @abstractmethod
    def label_pool(self, x: Tensor, cosines: Tensor, neighbours: Tensor) -> Tensor:
        """Logits for the pool x, given each row's nearest other rows."""

    @abstractmethod
    def label_new(self, x: Tensor, cosines: Tensor, neighbours: Tensor) -> Tensor:
        """Logits for rows outside the pool, given each one's nearest rows in it."""

    def build(self) -> None:
        self.pool = StoredPool()
        self.log_prior = torch.zeros(len(self.task.classes))

    def train_epoch(self, epoch: int, prior: Tensor | None) -> None:
        assert self.task.pool is not None
        if prior is not None:  # the papers have none, which is the same as an even one
            self.log_prior = (prior / prior.max()).log()
        self.pool.keep(engine.in_chunks(self.embed, self.task.pool))
        links = self.pool.links(self.settings.neighbours, self.settings.search)
        self.answers = self.label_pool(self.pool.rows, *links)

    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        places, found = self.pool.find(x)
        scores = self.answers[places]
        new = x[~found]
        if len(new):
            cosines, neighbours = nearest(new, self.pool.rows, self.settings.neighbours)
            scores[~found] = torch.where(
                cosines[:, :1] > SAME_ROW,
                self.answers[neighbours[:, 0]],
                self.label_new(new, cosines, neighbours),
            )
        return scores[:, classes]
