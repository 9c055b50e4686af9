"""A mixture on the sphere whose unseen centres are anchored by their class vectors.

Each round shares the pool among the classes. It then moves each unseen centre to a blend of its
rows' mean and its anchor: where the other classes say that a class with its vector should lie.
"""

from typing import Any

from zslbench import Losses, TrainingSettings, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins import embedding

# The pool is shuffled, so a chunk this large has the whole pool's shares and is balanced alone.
CHUNK_ROWS = 32768
BALANCING_STEPS = 20
ROWS_FOR_HALF_PULL = 3
ROWS_FOR_DOUBLE_NOISE = 5
SHRINKAGE_ROWS_PER_DIMENSION = 2  # a released name: whiten_shrinkage=auto does this now


class AnchorMixSettings(embedding.EmbeddingSettings, TrainingSettings):
    pca: int = embedding.pca_setting(512)
    whiten: bool = embedding.whiten_setting(True)
    whiten_shrinkage: embedding.Shrinkage = embedding.shrinkage_setting("auto")
    epochs: int = setting(4, "Groups of rounds; an estimated prior is refreshed after each", ge=1)
    warmup: int = setting(1, "First epochs, run with no prior unless it is known", ge=0)
    rounds: int = setting(3, "Rounds of assigning rows and moving centres per epoch", ge=1)
    sharpness: float = setting(30.0, "Logits per unit of cosine", gt=0, le=1e3, search=(20, 50))
    gamma: float = setting(0.5, "The class kernel's decay", gt=0, le=1e3, search=(0.25, 1.5))
    ridge: float = setting(0.05, "The kernel's noise", ge=1e-4, le=1e3)
    pull: float = setting(
        2.0, "Final weight of a class's rows against its anchor", ge=0, le=1e3, search=(1, 4)
    )
    smoothing: float = setting(0.2, "Rows added to each class, in mean class sizes", gt=0, le=1e3)
    head_start: float = setting(
        0.1, "Cosine lent to unseen classes in a mixed pool; it fades to 0", ge=0, le=2
    )


def class_kernel(vectors: Tensor, gamma: float) -> Tensor:
    """A Gaussian kernel on the centred roots of the class vectors."""
    roots = engine.unit(vectors.abs().sqrt().copysign(vectors))
    directions = engine.unit(roots - roots.mean(0))
    return (gamma * (directions @ directions.T - 1)).exp()


def leave_one_out(kernel: Tensor, noise: Tensor, means: Tensor) -> Tensor:
    """Each row of `means` as kernel regression predicts it from all the others."""
    precision = torch.linalg.inv_ex(kernel + noise.diag()).inverse  # `inv` waits for the device
    return means - precision @ means / precision.diagonal()[:, None]


def balance(logits: Tensor, shares: Tensor) -> Tensor:
    """Sinkhorn's scaling: each row's class probabilities, whose column means approach `shares`."""
    # The floor lets a class that is far from every row still claim its share.
    odds = logits.softmax(1).clamp_(min=1e-20)
    weights = shares
    for _ in range(BALANCING_STEPS):
        weights = shares / ((odds @ weights).reciprocal() @ odds)
        weights = weights / weights.sum()
    odds *= weights
    return odds.div_(odds.sum(1, keepdim=True))


class AnchorMix(embedding.Embedded):
    """An attribute-anchored mixture that needs no prior and takes seconds."""

    name = "anchormix"
    citation = "zslbench's own method"
    transductive = True
    memory_settings = ("pca",)
    Settings = AnchorMixSettings
    fast = {
        # The best trial of leaderboards/tuning.
        "pca": 457,
        "whiten_shrinkage": "auto",
        "sharpness": 49.4,
        "gamma": 1.33,
        "pull": 2.8,
    }

    @classmethod
    def memory_advice(cls, settings: Any, n_rows: int, n_classes: int) -> str:
        if n_classes**2 < n_rows * (settings.pca or n_classes):
            return super().memory_advice(settings, n_rows, n_classes)
        return f"It inverts a matrix of {n_classes:,} × {n_classes:,} classes: use fewer of them."

    def prepare(self) -> None:
        super().prepare()
        task, s, n_seen = self.task, self.settings, len(self.task.seen)
        assert task.pool is not None
        self._pool = engine.in_chunks(self.embed, task.pool)
        self._seen_means = engine.class_means(engine.in_chunks(self.embed, task.x), task.y, n_seen)
        self._kernel = class_kernel(task.class_vectors, s.gamma)
        self._seen_noise = task.x.new_full((n_seen,), s.ridge)

        among_seen = self._kernel[:n_seen, :n_seen] + self._seen_noise.diag()
        anchors = self._kernel[n_seen:, :n_seen] @ torch.linalg.solve(among_seen, self._seen_means)
        self.centres = engine.unit(torch.cat([self._seen_means, anchors]))
        self.sizes = task.x.new_ones(len(task.pool_classes))

    def train_epoch(self, epoch: int, prior: Tensor | None) -> Losses:
        s, n_unseen = self.settings, len(self.task.unseen)
        for done in range(epoch * s.rounds, (epoch + 1) * s.rounds):
            progress = (done + 1) / (s.epochs * s.rounds)
            self.sizes, sums = self._assign(progress, prior)
            self._move(progress, self.sizes[-n_unseen:], sums)
        closeness = (sums * self.centres[-n_unseen:]).sum() / self.sizes[-n_unseen:].sum()
        return {"distance": 1 - closeness}

    def _assign(self, progress: float, prior: Tensor | None) -> tuple[Tensor, Tensor]:
        """Each pool class's soft count of rows, and each unseen class's weighted sum of rows."""
        s, n_unseen = self.settings, len(self.task.unseen)
        # Mixing weights fade in, because early sizes say more about the anchors than the pool.
        bias = progress * (self.sizes + s.smoothing * self.sizes.mean()).log()
        # Until they have settled, unseen centres would lose their rows to exact seen ones.
        bias[-n_unseen:] += s.sharpness * s.head_start * (1 - progress)

        sizes = torch.full_like(self.sizes, 1e-6)  # so that an empty class has a mean
        sums = torch.zeros_like(self.centres[-n_unseen:])
        for rows in self._pool.tensor_split(1 + len(self._pool) // CHUNK_ROWS):
            logits = self.score(rows, self.task.pool_classes)
            weights = (logits + bias).softmax(1) if prior is None else balance(logits, prior)
            sizes += weights.sum(0)
            sums.addmm_(weights[:, -n_unseen:].T, rows)
        return sizes, sums

    def _move(self, progress: float, sizes: Tensor, sums: Tensor) -> None:
        s, n_seen = self.settings, len(self.task.seen)
        means = sums / sizes[:, None]
        noise = torch.cat([self._seen_noise, s.ridge * (1 + ROWS_FOR_DOUBLE_NOISE / sizes)])
        anchors = leave_one_out(self._kernel, noise, torch.cat([self._seen_means, means]))[n_seen:]
        pull = s.pull * progress * sizes / (sizes + ROWS_FOR_HALF_PULL)
        blend = engine.unit(anchors) + pull[:, None] * engine.unit(means)
        self.centres[n_seen:] = engine.unit(blend)

    def embed(self, x: Tensor) -> Tensor:
        return self.project(x) if self.projection else engine.unit(x)

    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        return x @ (self.settings.sharpness * self.centres[classes]).T

    def estimate_prior(self) -> Tensor:
        return self.sizes / self.sizes.sum()
