"""The loop that TransCLIP, StatA and MOON share.

Each fits a mixture to the pool. A round computes the log-likelihoods L of rows under classes, moves
the rows' class probabilities z by sweeps, and fits the classes to z. A sweep is

    z ← softmax(log ŷ + L / temperature + G z),    G = (W + Wᵀ) / (2 · neighbours),

where W holds each row's cosines with its nearest other rows. z starts as ŷ.
"""

from abc import abstractmethod

from zslbench import setting
from zslbench.api.lazy import Tensor, engine
from zslbench_plugins.names.base import PoolMethod, PoolSettings
from zslbench_plugins.names.graph import LinkMatrix

# So that a class with no rows has a mean, and a pool of one row a likelihood.
LEAST_WEIGHT, LEAST_VARIANCE = 1e-30, 1e-8


class MixtureSettings(PoolSettings):
    rounds: int = setting(10, "Times that the classes are fitted to the pool", "code", ge=0)
    sweeps: int = setting(5, "Updates of the rows' class probabilities in a round", "code", ge=1)
    temperature: float = setting(
        50.0, "What divides the log-likelihood", "code", ge=1e-3, search=(10, 250)
    )


def weighted_means(weights: Tensor, x: Tensor) -> Tensor:
    """Σ_i w_ik x_i / Σ_i w_ik, for each class k."""
    return weights.T @ x / weights.sum(0)[:, None]


def predicted_counts(z: Tensor) -> Tensor:
    """n_k, the number of rows whose likeliest class is k."""
    return engine.class_sums(z.new_ones(len(z)), z.argmax(1), z.shape[1])


class MixtureMethod(PoolMethod):
    Settings = MixtureSettings
    name_weight = 1.0
    """The weight of log ŷ in a sweep."""

    @abstractmethod
    def start(self, x: Tensor, y_hat: Tensor) -> None:
        """Set the classes' first parameters."""

    @abstractmethod
    def log_likelihood(self, x: Tensor) -> Tensor:
        """L, rows × classes. A term that is the same for all classes may be left out."""

    @abstractmethod
    def fit(self, x: Tensor, z: Tensor) -> None:
        """Update the classes' parameters."""

    def known_votes(self, x: Tensor) -> Tensor | float:
        """What rows with known labels add to every sweep of the pool x."""
        return 0

    def label_pool(self, x: Tensor, cosines: Tensor, neighbours: Tensor) -> Tensor:
        s = self.settings
        graph = LinkMatrix(cosines / (2 * s.neighbours), neighbours, len(x))
        log_y_hat = self.log_zero_shot(x)
        z = log_y_hat.exp().clamp_(min=LEAST_WEIGHT)
        self.start(x, z)
        known_votes = self.known_votes(x)
        for done in range(s.rounds + 1):
            if done:
                self.fit(x, z)
            evidence = self._evidence(x, log_y_hat).add_(known_votes)
            for _ in range(s.sweeps):
                logits = (graph @ z).add_(evidence)
                z = logits.softmax(1).clamp_(min=LEAST_WEIGHT)
        return logits

    def label_new(self, x: Tensor, cosines: Tensor, neighbours: Tensor) -> Tensor:
        """One sweep, as if the row's neighbours linked back to it."""
        votes = (cosines[..., None] * self.answers[neighbours].softmax(2)).sum(1)
        return self._evidence(x, self.log_zero_shot(x)) + votes / self.settings.neighbours

    def _evidence(self, x: Tensor, log_y_hat: Tensor) -> Tensor:
        tempered = self.log_likelihood(x) / self.settings.temperature
        return tempered.add_(log_y_hat, alpha=self.name_weight).add_(self.log_prior)
