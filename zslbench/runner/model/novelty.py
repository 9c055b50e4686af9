"""How unlike every class a row is. docs/label.md explains the score.

A method that learns from the pool moves its classes towards the very rows that belong to none, so
its scores hide them. Here it only says which rows of the pool go with which class.
"""

from __future__ import annotations

from zslbench.api.lazy import Tensor, engine, torch
from zslbench.support.state import Stateful

# Chosen on the validation classes of CUB and FLO and, for class names alone, on WHU-RS19.
DIMENSIONS = 512
MOST_NEIGHBOURS, CLASS_ROWS_PER_NEIGHBOUR = 10, 4
FEWEST_CORE_ROWS = 6
KERNEL_NOISE, ROWS_FOR_DOUBLE_NOISE = 0.05, 5
ANCHOR_WEIGHT, CROWDING_WEIGHT, CROWDING_SHARPNESS = 3, 3.75, 10
SEEN_FLOOR, SEEN_SLOPE = 1, 0.25
"""One of many seen classes lies near almost any row, so a match there counts for less."""

SAME_ROW = 0.999
"""A row is no neighbour of itself, or of a copy. The pool is kept in half precision."""
LEAST_DEVIATION = 0.02
CHUNK_ROWS = 512


class Novelty(Stateful):
    """In standard deviations above a typical row of the pool. Its tensors stay on the CPU.

    An unseen class has an anchor, where its class vector says that it lies, and a core: the half of
    its rows in the pool that lie nearest to that anchor. A seen class's core is its labelled rows.
    """

    def __init__(self) -> None:
        self.projection = engine.Projection(DIMENSIONS, whiten=True, shrinkage="auto")

    def fit(self, x: Tensor, y: Tensor, vectors: Tensor, pool: Tensor, chosen: Tensor) -> None:
        """From labelled rows and their classes, the class vectors, and the pool and its classes."""
        self.n_seen = n_seen = len(y.unique())
        if n_seen:
            self.projection.fit([x, pool], y, n_seen)
        x, pool = (engine.in_chunks(self._embed, rows) for rows in (x, pool))
        sizes = torch.bincount(chosen, minlength=len(vectors))
        typical_size = int(sizes[chosen].median())

        self.n_neighbours = min(typical_size // CLASS_ROWS_PER_NEIGHBOUR, MOST_NEIGHBOURS)
        self.pool = self.blurred = pool.half()
        self.blurred = self._surroundings(pool)[0].half()
        around, places = self._surroundings(pool)

        means = engine.class_means(pool, chosen, len(vectors))
        means[:n_seen], sizes[:n_seen] = engine.class_means(x, y, n_seen), torch.bincount(y)
        self.seen_cores = means[:n_seen] * sizes[:n_seen, None]
        self.anchors = _anchors(vectors, means, sizes, n_seen)
        self._find_cores(pool, around, chosen - n_seen, max(typical_size // 2, FEWEST_CORE_ROWS))

        # A mixed pool's seen rows say nothing of how near a row of an unseen class lies.
        unseen = chosen >= n_seen if (chosen >= n_seen).any() else chosen >= 0
        likeness = [
            *self._likeness(pool, around, places)[unseen].T,
            _cosines_without(x, self.seen_cores[y]) if n_seen else pool.new_zeros(1),
        ]
        self.typical = torch.stack([each.mean() for each in likeness])
        deviations = torch.stack([each.std(correction=0) for each in likeness])
        self.deviations = deviations.clamp(min=LEAST_DEVIATION)

    def __call__(self, rows: Tensor) -> Tensor:
        return engine.in_chunks(self._of_chunk, rows)

    def _of_chunk(self, rows: Tensor) -> Tensor:
        x = self._embed(rows)
        around, places = self._surroundings(x)
        to_seen = (
            (x @ engine.unit(self.seen_cores).T).amax(1) if self.n_seen else x[:, 0] - torch.inf
        )
        likeness = torch.column_stack([self._likeness(x, around, places), to_seen])
        alone, together, seen = ((self.typical - likeness) / self.deviations).T
        # A row of the pool has its own kind around it. A new row's kind may not be there at all.
        unseen = torch.where((places >= 0) & (self.n_neighbours > 0), together, alone)
        return unseen.minimum(seen.maximum(SEEN_FLOOR + SEEN_SLOPE * seen))

    def _embed(self, x: Tensor) -> Tensor:
        return self.projection(x) if self.n_seen else engine.unit(x)

    def _surroundings(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The mean of `blurred` over each row's neighbours, and its own place in the pool or -1."""
        pool, means, places = self.pool.float(), [], []
        for chunk in x.split(CHUNK_ROWS):
            cosines = chunk @ pool.T
            best, place = cosines.max(1)
            places.append(place.masked_fill_(best <= SAME_ROW, -1))
            others = cosines.masked_fill_(cosines > SAME_ROW, -2).topk(self.n_neighbours).indices
            means.append(self.blurred[others].float().sum(1) / max(self.n_neighbours, 1))
        return torch.cat(means), torch.cat(places)

    def _find_cores(self, pool: Tensor, around: Tensor, chosen: Tensor, size: int) -> None:
        fits = engine.unit(around if self.n_neighbours else pool) @ self.anchors.T
        self.best_fits = fits.topk(min(size, len(pool)), dim=0).values.mean(0)
        # The anchor counts as one row, so that a class that the pool lacks has a core too.
        self.cores, self.core_of = self.anchors.clone(), torch.full_like(chosen, -1)
        for k in chosen[chosen >= 0].unique().tolist():
            rows = (chosen == k).nonzero()[:, 0]
            core = rows[fits[rows, k].topk(min(size, len(rows))).indices]
            self.core_of[core] = k
            self.cores[k] += pool[core].sum(0)

    def _likeness(self, x: Tensor, around: Tensor, places: Tensor) -> Tensor:
        """To the likeliest unseen class: of each row alone, and together with its surroundings."""
        cores, around = engine.unit(self.cores), engine.unit(around)
        alone = x @ cores.T
        rows = ((places >= 0) & (self.core_of[places] >= 0)).nonzero()[:, 0]
        own = self.core_of[places[rows]]
        alone[rows, own] = _cosines_without(x[rows], self.cores[own])
        # A group of rows that is not the best fit to any anchor is probably of no class.
        weight = ANCHOR_WEIGHT if self.n_seen else 1
        together = alone + around @ (cores + weight * self.anchors).T - self.best_fits
        return torch.column_stack([alone.amax(1), together.amax(1) - self._crowding(around)])

    def _crowding(self, x: Tensor) -> Tensor | float:
        """Anchors are made from the seen classes, so anything near those fits some anchor well."""
        if not self.n_seen:
            return 0
        cosines = x @ engine.unit(self.seen_cores).T
        return CROWDING_WEIGHT * (CROWDING_SHARPNESS * cosines).logsumexp(1) / CROWDING_SHARPNESS


def _cosines_without(x: Tensor, sums: Tensor) -> Tensor:
    """Of each row with the other rows of its sum."""
    return (x * engine.unit(sums - x)).sum(1)


def _anchors(vectors: Tensor, means: Tensor, sizes: Tensor, n_seen: int) -> Tensor:
    """Each unseen class's mean, as kernel regression predicts it from those of all the others.

    Without seen classes, the vectors lie in the rows' space already.
    """
    directions = engine.unit(vectors - vectors.mean(0)) if len(vectors) > 1 else vectors
    if not n_seen:
        return directions
    noise = KERNEL_NOISE * (1 + ROWS_FOR_DOUBLE_NOISE / (sizes + 1e-3))
    precision = torch.linalg.inv((directions @ directions.T - 1).exp() + noise.diag())
    return engine.unit(means - precision @ means / precision.diagonal()[:, None])[n_seen:]
