"""The pool and the known rows as anchormix holds them, with their class weights z."""

from math import ceil

from zslbench import Stateful
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.names.base import SAME_ROW
from zslbench_plugins.names.neighbours import nearest

SAMPLED_ROWS = 1000
WHITENED_AXES, WHITENING_PER_STEP = 64, 0.3
CENTRING = 0.5
# How many rows of the pool a known row and an anchor count as.
KNOWN_WEIGHT, ANCHOR_ROWS = 3, 4
VOTES = 6
# A row's voters come from its own cell, so that time does not grow with the square of the pool.
CELL_ROWS, CLUSTERS_PER_CELL = 4096, 4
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


def steps_within_classes(known: Tensor, labels: Tensor, n_classes: int) -> Tensor:
    """From each class's mean to its known rows. They surely stay in the class, so count more."""
    steps = known - engine.class_means(known, labels, n_classes)[labels]
    return KNOWN_WEIGHT * steps[:SAMPLED_ROWS]


class Whitening(Stateful):
    """Shrinks the directions in which rows differ from their neighbours, the more with more rows.

    It stands in for the within-class whitening that labelled rows would give.
    """

    def fit(self, rows: Tensor, steps: Tensor) -> None:
        _, lengths, axes = torch.linalg.svd(steps, full_matrices=False)
        shares = lengths[:WHITENED_AXES].square() / (steps.square().sum() + LEAST)
        self.cuts = 1 - (1 + WHITENING_PER_STEP * len(steps) * shares).rsqrt()
        self.axes, self.mean = axes[:WHITENED_AXES].clone(), rows.mean(0)
        self.centring = CENTRING  # the share of the mean that is taken away

    def __call__(self, x: Tensor) -> Tensor:
        cut = ((x - self.mean) @ self.axes.T * self.cuts) @ self.axes
        return engine.unit(x - cut - self.centring * self.mean)


class Chunk:
    """Some rows of the pool, as embedded and as whitened, with their weights for unseen classes."""

    neighbours: Tensor
    """The places of each row's nearest voters."""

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


class KnownRows:
    """The rows whose classes are fixed, as embedded and as whitened."""

    def __init__(self, x: Tensor, whitened: Tensor, labels: Tensor, n_classes: int) -> None:
        self.x, self.whitened, self.labels = x, whitened, labels
        self.counts = engine.class_sums(x.new_ones(len(x)), labels, n_classes)
        self.sums = engine.class_sums(whitened, labels, n_classes)

    def correction(self, anchor_weights: Tensor) -> tuple[Tensor, Tensor]:
        """Slopes and intercepts for whitened rows, which reverse the anchors' errors on these.

        Where a class's mean known row trails another class by some logits, it comes to lead by as
        many. Only classes with known rows count, since the others could not win their own back.
        """
        slopes = torch.zeros_like(self.sums)
        if not len(self.labels):
            return slopes, torch.zeros_like(self.counts)
        classes, labels = self.labels.unique(return_inverse=True)
        logits = engine.class_means(self.x, labels, len(classes)) @ anchor_weights[classes].T
        # If no class can be robbed, a narrow lead is widened too.
        rivals = logits.logsumexp(1) if len(classes) == len(slopes) else logits.amax(1)
        shortfalls = rivals - logits.diagonal()
        means = engine.class_means(self.whitened, labels, len(classes))
        origin = means.mean(0)
        away = means - origin
        slopes[classes] = (2 * shortfalls / (away.square().sum(1) + LEAST))[:, None] * away
        return slopes, -slopes @ origin


def cells(rows: Tensor) -> tuple[Tensor, ...]:
    """The rows' places, sorted by their k-means clusters and cut into groups of equal size."""
    count = ceil(len(rows) / CELL_ROWS)
    if count == 1:
        return (torch.arange(len(rows), device=rows.device),)
    clusters = engine.kmeans(rows, rows[-CLUSTERS_PER_CELL * count :], iterations=10)
    return clusters.argsort(stable=True).tensor_split(count)


class Voters(Stateful):
    """The known rows and then the pool's. Each gives its likeliest class its weight."""

    rows: Tensor
    """Only a model that was saved before revision 4 has them."""

    def nearest_to(self, rows: Tensor) -> Tensor:
        return nearest(rows, self.rows, VOTES)[1]

    def link(self, known: KnownRows, chunks: list[Chunk]) -> None:
        """Give each chunk its neighbours. A voter is its own nearest."""
        blocks = [known.whitened, *(chunk.whitened for chunk in chunks)]
        rows = torch.cat(blocks)
        neighbours = known.labels.new_empty(len(rows), min(VOTES, len(rows)))
        for cell in cells(rows):
            neighbours[cell] = cell[nearest(rows[cell], rows[cell], VOTES)[1]]
        _, *of_chunks = neighbours.split([len(block) for block in blocks])
        gram = torch.eye(rows.shape[1], device=rows.device)
        for chunk, own in zip(chunks, of_chunks, strict=True):
            chunk.neighbours = own
            gram.addmm_(chunk.whitened.T, chunk.whitened)
        self._gram_factor = torch.linalg.cholesky(gram)

    def update(self, known: KnownRows, chunks: list[Chunk]) -> None:
        weights, classes = zip(*(chunk.weights().max(1) for chunk in chunks), strict=True)
        self.weights = torch.cat([known.x.new_ones(len(known.labels)), *weights])
        self.classes = torch.cat([known.labels, *classes])

    def votes(self, neighbours: Tensor, n_classes: int) -> Tensor:
        """Rows × classes: the weights of each row's neighbours, summed by their classes."""
        votes = self.weights.new_zeros(len(neighbours), n_classes)
        for voter in neighbours.split(1, dim=1):  # in turn, so that the sums' order is fixed
            votes.scatter_add_(1, self.classes[voter], self.weights[voter])
        return votes

    def linear_fit(self, chunks: list[Chunk], n_classes: int) -> Tensor:
        """Classes × dimensions: the ridge regression of the pool's votes on its rows."""
        sums = self.weights.new_zeros(len(self._gram_factor), n_classes)
        for chunk in chunks:
            sums.addmm_(chunk.whitened.T, self.votes(chunk.neighbours, n_classes))
        return torch.cholesky_solve(sums, self._gram_factor).T


class Tally:
    """Each class's soft count of rows, and its weighted sum of whitened rows."""

    def __init__(self, known: KnownRows) -> None:
        self.sums = known.sums.clone()
        self.sizes = known.counts + LEAST  # so that an empty class has a mean
        self._own_pairs, self._own_matches = known.counts.sum(), known.counts.sum()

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
