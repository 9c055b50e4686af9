"""The pool as anchormix holds it: its rows, how they vary, and their class weights z."""

from zslbench import Stateful
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.names.base import SAME_ROW

SAMPLED_ROWS = 1000
WHITENED_AXES, WHITENING_PER_STEP = 64, 0.3
# A row keeps only its highest weights, so that no array of all rows × all classes is held.
KEPT_CLASSES = 64
LEAST = 1e-6


class Steps:
    """From some rows to their nearest other rows. Most such steps stay within a class."""

    def __init__(self, rows: Tensor) -> None:
        starts = rows[:SAMPLED_ROWS]
        cosines = starts @ rows.T
        best, self._ends = cosines.masked_fill_(cosines > SAME_ROW, -2).max(1)
        self._moves = best > -2
        self.vectors = (starts - rows[self._ends]) * self._moves[:, None]

    def dimension(self) -> Tensor:
        """In how many directions they vary: in d, unrelated steps have a mean cos² of 1 / d."""
        ends, directions = self._ends, engine.unit(self.vectors)
        starts = torch.arange(len(ends), device=ends.device)
        unrelated = (ends != ends[:, None]) & (ends != starts[:, None]) & (starts != ends[:, None])
        unrelated &= self._moves & self._moves[:, None]
        squares = ((directions @ directions.T).square() * unrelated).sum()
        return ((unrelated.sum() + 1) / (squares + LEAST)).clamp(1, directions.shape[1])


class Whitening(Stateful):
    """Shrinks the directions in which rows differ from their neighbours, the more with more rows.

    It stands in for the within-class whitening that labelled rows would give.
    """

    def fit(self, rows: Tensor, steps: Tensor) -> None:
        _, lengths, axes = torch.linalg.svd(steps, full_matrices=False)
        shares = lengths[:WHITENED_AXES].square() / (steps.square().sum() + LEAST)
        self.cuts = 1 - (1 + WHITENING_PER_STEP * len(steps) * shares).rsqrt()
        self.axes, self.mean = axes[:WHITENED_AXES].clone(), rows.mean(0)

    def __call__(self, x: Tensor) -> Tensor:
        return engine.unit(x - ((x - self.mean) @ self.axes.T * self.cuts) @ self.axes)


class Chunk:
    """Some rows of the pool, as embedded and as whitened, with their weights for unseen classes."""

    def __init__(self, x: Tensor, whitened: Tensor, n_classes: int) -> None:
        self.x, self.whitened, self._n_classes = x, whitened, n_classes

    def keep(self, z: Tensor) -> None:
        if self._n_classes > KEPT_CLASSES:
            self._weights, self._classes = z.topk(KEPT_CLASSES, sorted=False)
        else:
            self._weights = z

    def weights(self) -> Tensor:
        if self._n_classes <= KEPT_CLASSES:
            return self._weights
        z = self.x.new_zeros(len(self.x), self._n_classes)
        return z.scatter_(1, self._classes, self._weights)


class Tally:
    """Each class's soft count of rows, and its weighted sum of whitened rows."""

    def __init__(self, like: Tensor) -> None:
        self.sums = torch.zeros_like(like)
        self.sizes = like.new_full((len(like),), LEAST)  # so that an empty class has a mean
        self._own_pairs, self._own_matches = like.new_zeros(()), like.new_zeros(())

    def add(self, chunk: Chunk) -> None:
        z = chunk.weights()
        self.sums.addmm_(z.T, chunk.whitened)
        self.sizes += z.sum(0)
        self._own_pairs += z.sum(1).square().sum()
        self._own_matches += z.square().sum()

    def match_rate(self) -> Tensor:
        """The chance that two different rows share a class. It is never below an even pool's."""
        matches = self.sizes.square().sum() - self._own_matches
        pairs = self.sizes.sum().square() - self._own_pairs
        return (matches / pairs.clamp(min=1)).clamp(1 / len(self.sizes), 1)

    def typical_size(self) -> Tensor:
        """The size of a random row's class."""
        return self.sizes.sum() * self.match_rate()


def cosines_without_self(rows: Tensor, z: Tensor, totals: Tensor) -> Tensor:
    """cos(x_i, totals_k − z_ik x_i), for rows x of unit length."""
    products = rows @ totals.T
    squared_lengths = (z - 2 * products).mul_(z).add_(totals.square().sum(1))
    return products.sub_(z).mul_(squared_lengths.clamp_(min=LEAST).rsqrt_()).clamp_(-1, 1)
