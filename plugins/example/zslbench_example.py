"""A third-party plugin: `pip install ./plugins/example`, then `zslbench list`."""

from collections.abc import Callable

import zslbench
from zslbench import Method, Prior, View, hookimpl, setting
from zslbench.api.lazy import Tensor, engine, torch


class Prototypes(Method):
    """Predict each class's mean from its vector, then move the pool's classes to their rows."""

    name = "prototypes"
    transductive = True
    default_prior = "uniform"

    class Settings(zslbench.TrainingSettings):
        epochs: int = setting(5, "Steps towards the pool's rows", ge=1)
        penalty: float = setting(0.1, "Weight of the L2 penalty", search=(1e-3, 10.0), gt=0)
        sharpness: float = setting(30.0, "Scale of the cosines", search=(3.0, 100.0), gt=0)

    def embed(self, x: Tensor) -> Tensor:
        return engine.unit(x)

    def train_epoch(self, epoch: int, prior: Tensor | None) -> None:
        if epoch == 0:
            self.means = self.predict_means()
        assert self.task.pool is not None
        pool, classes = self.embed(self.task.pool), self.task.pool_classes
        logits = self.score(pool, classes) + (0 if prior is None else prior.log())
        self.means[classes] = engine.unit(self.means[classes] + logits.softmax(1).T @ pool)

    def predict_means(self) -> Tensor:
        task = self.task
        means = engine.class_means(self.embed(task.x), task.y, len(task.classes))[task.seen]
        vectors = task.class_vectors[task.seen]
        ridge = self.settings.penalty * torch.eye(vectors.shape[1], device=task.device)
        weights = torch.linalg.solve(vectors.T @ vectors + ridge, vectors.T @ means)
        return engine.unit(task.class_vectors @ weights)

    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        return self.settings.sharpness * x @ self.means[classes].T


class SoftCount(Prior):
    """The mean of the pool's class probabilities."""

    name = "softcount"

    def estimate(self, view: View) -> Tensor:
        return view.pool_scores.softmax(1).mean(0)


@hookimpl
def register_methods(register: Callable[[type[Method]], None]) -> None:
    register(Prototypes)


@hookimpl
def register_priors(register: Callable[[type[Prior]], None]) -> None:
    register(SoftCount)
