"""How unlike every class a row is.

A method that learns from the pool moves its classes towards the very rows that belong to none, so
its scores hide them. Here it only says which rows of the pool go with which class.

Rows are compared by their cosine, after a whitened projection if there are seen classes. A new row
is judged by the nearest core (see `Novelty`). A row of the pool is also judged by its neighbours
there, which should lie near that core too, and fit its anchor as well as any rows do.
"""

from __future__ import annotations

from copy import copy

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
CHUNK_ROWS = 256


class Novelty(Stateful):
    """In standard deviations above a typical row of the pool. Its tensors stay on the CPU.

    An unseen class has an anchor, where its class vector says that it lies, and a core: the half of
    its rows in the pool that lie nearest to that anchor. A seen class's core is its labelled rows.
    """

    def __init__(self) -> None:
        self.projection = engine.Projection(DIMENSIONS, whiten=True, shrinkage="auto")

    def fit(self, x: Tensor, y: Tensor, vectors: Tensor, pool: Tensor, chosen: Tensor) -> Tensor:
        """From labelled rows and their classes, the class vectors, and the pool and its classes.

        Returns the novelty of the pool's rows.
        """
        self.n_seen = n_seen = len(y.unique())
        if n_seen:
            self.projection.fit([x, pool], y, n_seen)
        x, pool = (engine.in_chunks(self._embed, rows) for rows in (x, pool))
        sizes = torch.bincount(chosen, minlength=len(vectors))
        typical_size = int(sizes[chosen].median())

        self.n_neighbours = min(typical_size // CLASS_ROWS_PER_NEIGHBOUR, MOST_NEIGHBOURS)
        self.pool = pool.half()
        places, neighbours = self._find_in_pool(pool)
        self.blurred = _mean_rows(self.pool, neighbours).half()
        around = _mean_rows(self.blurred, neighbours)

        means = engine.class_means(pool, chosen, len(vectors))
        means[:n_seen], sizes[:n_seen] = engine.class_means(x, y, n_seen), torch.bincount(y)
        self.seen_cores = means[:n_seen] * sizes[:n_seen, None]
        self.anchors = _anchors(vectors, means, sizes, n_seen)
        self._find_cores(pool, around, chosen - n_seen, max(typical_size // 2, FEWEST_CORE_ROWS))

        likeness = self._likeness(pool, around, places)
        # A mixed pool's seen rows say nothing of how near a row of an unseen class lies.
        is_unseen = chosen >= n_seen
        alone, together, _ = (likeness[is_unseen] if is_unseen.any() else likeness).T
        to_own_class = _cosines_without(x, self.seen_cores[y]) if n_seen else pool.new_zeros(1)
        usual = [alone, together, to_own_class]
        self.typical = torch.stack([each.mean() for each in usual])
        deviations = torch.stack([each.std(correction=0) for each in usual])
        self.deviations = deviations.clamp(min=LEAST_DEVIATION)
        return self._novelty(likeness, places)

    def __call__(self, rows: Tensor) -> Tensor:
        x = engine.in_chunks(self._embed, rows)
        places, neighbours = self._find_in_pool(x)
        likeness = self._likeness(x, _mean_rows(self.blurred, neighbours), places)
        return self._novelty(likeness, places)

    def without_rows(self) -> Novelty:
        """A copy to which every row is new."""
        bare = copy(self)
        bare.n_neighbours, bare.core_of = 0, torch.tensor([-1])
        bare.pool = bare.blurred = torch.zeros_like(self.pool[:1])
        # A core of one row would give that row away.
        sizes = torch.bincount(self.core_of + 1, minlength=len(self.cores) + 1)[1:]
        bare.cores = self.cores.where(sizes[:, None] != 1, self.anchors)
        return bare

    def _novelty(self, likeness: Tensor, places: Tensor) -> Tensor:
        alone, together, seen = ((self.typical - likeness) / self.deviations).T
        # A row of the pool has its own kind around it. A new row's kind may not be there at all.
        unseen = torch.where((places >= 0) & (self.n_neighbours > 0), together, alone)
        return unseen.minimum(seen.maximum(SEEN_FLOOR + SEEN_SLOPE * seen))

    def _embed(self, x: Tensor) -> Tensor:
        return self.projection(x) if self.n_seen else engine.unit(x)

    def _find_in_pool(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's own place in the pool or -1, and the places of its neighbours."""
        pool = self.pool.float()

        def search(rows: Tensor) -> Tensor:
            cosines = rows @ pool.T
            nearest = torch.from_numpy(cosines.numpy().argmax(1))[:, None]  # faster than torch's
            place = nearest.masked_fill(cosines.gather(1, nearest) <= SAME_ROW, -1)
            if not self.n_neighbours:
                return place
            others = cosines.masked_fill_(cosines > SAME_ROW, -2).topk(self.n_neighbours).indices
            return torch.column_stack([place, others])

        found = engine.in_chunks(search, x, CHUNK_ROWS)
        return found[:, 0], found[:, 1:]

    def _find_cores(self, pool: Tensor, around: Tensor, chosen: Tensor, size: int) -> None:
        rows = engine.unit(around if self.n_neighbours else pool)

        def mean_of_best_fits(anchors: Tensor) -> Tensor:
            return (anchors @ rows.T).topk(min(size, len(pool))).values.mean(1)

        self.best_fits = torch.zeros(len(self.anchors))
        if self.n_neighbours:
            self.best_fits = engine.in_chunks(mean_of_best_fits, self.anchors, CHUNK_ROWS)
        # The anchor counts as one row, so that a class that the pool lacks has a core too.
        self.cores, self.core_of = self.anchors.clone(), torch.full_like(chosen, -1)
        for k in chosen[chosen >= 0].unique().tolist():
            members = (chosen == k).nonzero()[:, 0]
            core = members[(rows[members] @ self.anchors[k]).topk(min(size, len(members))).indices]
            self.core_of[core] = k
            self.cores[k] += pool[core].sum(0)

    def _likeness(self, x: Tensor, around: Tensor, places: Tensor) -> Tensor:
        """Rows × 3: to the best unseen class alone and with its neighbours, and to a seen class."""
        cores, seen_cores = engine.unit(self.cores), engine.unit(self.seen_cores)
        cores_and_anchors = cores + (ANCHOR_WEIGHT if self.n_seen else 1) * self.anchors

        def of_chunk(chunk: Tensor) -> Tensor:
            rows, surroundings = x[chunk], engine.unit(around[chunk])
            own = self.core_of[places[chunk]]
            in_a_core = (places[chunk] >= 0) & (own >= 0)
            alone = rows @ cores.T
            own = own[in_a_core]
            alone[in_a_core, own] = _cosines_without(rows[in_a_core], self.cores[own])
            to_seen = (rows @ seen_cores.T).amax(1) if self.n_seen else rows[:, 0] - torch.inf
            together = torch.zeros(len(rows))
            if self.n_neighbours:
                # A group of rows that is not the best fit to any anchor is probably of no class.
                together = (alone + surroundings @ cores_and_anchors.T - self.best_fits).amax(1)
                if self.n_seen:
                    together -= _crowding(surroundings @ seen_cores.T)
            return torch.column_stack([alone.amax(1), together, to_seen])

        return engine.in_chunks(of_chunk, torch.arange(len(x)), CHUNK_ROWS)


def _crowding(seen_cosines: Tensor) -> Tensor:
    """Anchors are made from the seen classes, so anything near those fits some anchor well."""
    return CROWDING_WEIGHT * (CROWDING_SHARPNESS * seen_cosines).logsumexp(1) / CROWDING_SHARPNESS


def _mean_rows(rows: Tensor, places: Tensor) -> Tensor:
    """For each row of `places`, the mean of those `rows`, or zeros if it lists none."""
    sums = engine.in_chunks(lambda chunk: rows[chunk].float().sum(1), places, CHUNK_ROWS)
    return sums / max(places.shape[1], 1)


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
