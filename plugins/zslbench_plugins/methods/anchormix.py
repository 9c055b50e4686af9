"""A mixture whose classes are anchored by their vectors, for a pool of any shape.

A row's logit for a class adds its cosine with the class's anchor, its cosine with the class's other
rows, the class's size and, with names alone, its neighbours' votes. A known row is a row whose
class is fixed. docs/anchormix.md has the equations.

This file has the rounds. anchormix_anchors.py places the anchors, and anchormix_pool.py holds the
rows.
"""

import logging
from collections.abc import Mapping
from copy import copy
from math import ceil

from zslbench import Losses, TrainingSettings, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins import embedding
from zslbench_plugins.methods.anchormix_anchors import AttributeAnchors, NameAnchors
from zslbench_plugins.methods.anchormix_pool import (
    ANCHOR_ROWS,
    KNOWN_WEIGHT,
    LEAST,
    Chunk,
    KnownRows,
    Steps,
    Tally,
    Voters,
    Whitening,
    cosines_without_self,
    steps_within_classes,
)

log = logging.getLogger("zslbench")

FULLNESS_POWER = 1.5
LEVELLING_STEPS, KEPT_UNEVENNESS = 4, 0.4
ROWS_FOR_HALF_PULL, ROWS_FOR_FULL_VOTES = 3, 30
STEP = 0.5
SCORE_TEMPERATURE = 3

# The pool is shuffled, so a chunk has the whole pool's shares and is balanced alone.
CHUNK_ROWS, CHUNK_CELLS = 32768, 2**24
BALANCING_STEPS = 20
# A pool below this share of the labelled rows would hardly move the embedding.
SMALL_POOL = 0.05
NEED_SEEN_CLASSES = ("pca", "whiten", "whiten_shrinkage", "gamma", "ridge", "doubt", "head_start")


class AnchorMixSettings(embedding.EmbeddingSettings, TrainingSettings):
    pca: embedding.Components = embedding.pca_setting(512)
    whiten: embedding.Whiten = embedding.whiten_setting(True)
    whiten_shrinkage: embedding.Shrinkage = embedding.shrinkage_setting("auto")
    epochs: int = setting(4, "Groups of rounds; an estimated prior is refreshed after each", ge=1)
    warmup: int = setting(1, "First epochs, run with no prior", ge=0)
    rounds: int = setting(3, "Rounds of assigning rows and fitting classes per epoch", ge=1)
    sharpness: float = setting(30.0, "Weight of the cosine with a class's anchor", gt=0, le=1e3)
    gamma: float = setting(0.5, "The class kernel's decay", gt=0, le=1e3, search=(0.25, 1.5))
    ridge: float = setting(0.05, "The kernel's noise", ge=1e-4, le=1e3, search=(0.01, 0.2))
    doubt: float = setting(
        0.2, "Distrust of directions in which seen anchors err", ge=0, le=1e3, search=(0.05, 0.8)
    )
    pull: float = setting(2.0, "Weight of the cosine with a class's other rows", ge=0, le=1e3)
    sparsity: float = setting(4.5, "Weight of a class's log size in a sparse pool", ge=0, le=1e3)
    smoothing: float = setting(
        0.2, "Rows added to each class of a full pool, in mean class sizes", gt=0, le=1e3
    )
    head_start: float = setting(
        0.1, "Cosine lent to unseen classes in a mixed pool; it fades to 0", ge=0, le=2
    )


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
    """An anchored mixture for attributes or names, which needs no prior and takes seconds."""

    name = "anchormix"
    citation = "zslbench's own method"
    revision = 5
    transductive = True
    needs_seen_classes = False
    uses_shots = True
    memory_settings = ("pca",)
    names_only_search = {"sharpness": (10, 90), "pull": (0.7, 6), "sparsity": (1.5, 12)}
    Settings = AnchorMixSettings

    # Only names-only data has these two parts.
    whitening: Whitening | None = None
    _voters: Voters | None = None
    # Only a model that was saved before revision 4 scores by its voters.
    voters: Voters | None = None
    vote_weight = 0.0
    _anchors: AttributeAnchors | NameAnchors
    _tally: Tally

    def build(self) -> None:
        if len(self.task.seen):
            super().build()
        else:
            self.whitening, self._voters = Whitening(), Voters()

    def prepare(self) -> None:
        self._anchors = self._learn_from_seen() if len(self.task.seen) else self._read_names()
        self._hold_rows()
        self._weigh_anchors()
        if isinstance(self._anchors, AttributeAnchors):
            self.centres = self._anchors.first_centres.clone()
        self.row_weights = torch.zeros_like(self._anchors.directions)
        self.bias = self._offsets = torch.zeros_like(self._known.counts)
        self._fit_offsets()
        # Anchors from attributes err too often for their answers to show that a class is present.
        self._coverage = 0.0 if len(self.task.seen) else self._share_of_classes_named()

    def _learn_from_seen(self) -> AttributeAnchors:
        """It also fits the embedding."""
        task, s, n_seen = self.task, self.settings, len(self.task.seen)
        assert task.pool is not None

        def learn() -> AttributeAnchors:
            means = engine.class_means(engine.in_chunks(self.embed, task.x), task.y, n_seen)
            return AttributeAnchors(task.class_vectors, means, s.gamma, s.ridge, s.doubt)

        def without_pool() -> tuple[engine.Projection | None, AttributeAnchors]:
            if self.projection:
                self.projection.fit([task.x], task.y, n_seen)
            return self.projection, learn()

        if len(task.pool) >= SMALL_POOL * len(task.x):
            super().prepare()
            return learn()
        self.projection, shared = task.once((type(self), repr(s)), without_pool)
        return copy(shared)

    def _read_names(self) -> NameAnchors:
        assert self.task.pool is not None
        self.task.once("anchormix's unused settings", self._warn_of_unused_settings)
        names = self.task.class_vectors
        shots = self.task.known_y.bincount(minlength=len(names)).min()
        return NameAnchors(names, engine.logit_scale(self.task.pool, names), shots)

    def _warn_of_unused_settings(self) -> None:
        presets = self.resolve("paper"), self.resolve("fast")
        for name in NEED_SEEN_CLASSES:
            if all(getattr(self.settings, name) != getattr(preset, name) for preset in presets):
                log.warning("%s's setting %s has no effect without seen classes.", self.name, name)

    def _hold_rows(self) -> None:
        """Embed the pool and the known rows, measure how they vary, and split the pool up."""
        task, n_unseen = self.task, len(self.task.unseen)
        assert task.pool is not None
        pool, known = engine.in_chunks(self.embed, task.pool), self.embed(task.known_x)
        labels = task.known_y - len(task.seen)
        steps = Steps(torch.cat([pool[:CHUNK_ROWS], known]))
        self._root_dimension = steps.dimension().sqrt()
        if self.whitening:
            known_steps = steps_within_classes(known, labels, n_unseen)
            self.whitening.fit(pool, torch.cat([steps.vectors, known_steps]))
        chunk_rows = min(CHUNK_ROWS, max(1, CHUNK_CELLS // len(task.classes)))
        blocks = pool.tensor_split(ceil(len(pool) / chunk_rows))
        self._chunks = [Chunk(x, self._whitened(x), n_unseen) for x in blocks]
        self._known = KnownRows(known, self._whitened(known), labels, n_unseen)
        if self._voters:
            self._voters.link(self._known, self._chunks)

    def _weigh_anchors(self) -> None:
        """The anchor term is x · anchor_weights, with the known rows' correction."""
        sharpness = self.settings.sharpness * self._root_dimension
        self.anchor_weights = self._anchors.weights(sharpness)
        self._slopes, self._intercepts = self._known.correction(self.anchor_weights)

    def _fit_offsets(self) -> None:
        """Start z. In a full pool, offsets even out most of the anchors' bias for some classes."""

        def log_sizes() -> Tensor:
            self._assign(0, None)
            return (self._tally.sizes / self._tally.sizes.mean() + 0.01).log()

        found = log_sizes()
        wanted, rate = KEPT_UNEVENNESS * found, self.fullness()
        for _ in range(LEVELLING_STEPS):
            self._offsets = self._offsets + rate * (wanted - found)
            found = log_sizes()

    def _share_of_classes_named(self) -> Tensor:
        """The mean over classes of the highest probability that the anchors alone give a row."""
        highest = self._known.counts.clamp(max=1)
        for chunk in self._chunks:
            probabilities = (chunk.x @ self.anchor_weights.T).softmax(1)
            highest = highest.maximum(probabilities.amax(0))
        return highest.mean()

    def fullness(self) -> Tensor:
        """Near 1 if many unseen classes share the pool equally, and 0 if one class has it all."""
        further_classes = 1 / self._tally.match_rate() - 1
        return (further_classes / len(self.task.unseen)) ** FULLNESS_POWER

    def train_epoch(self, epoch: int, prior: Tensor | None) -> Losses:
        s = self.settings
        for done in range(epoch * s.rounds, (epoch + 1) * s.rounds):
            progress = (done + 1) / (s.epochs * s.rounds)
            self._fit_classes(progress)
            self._assign(progress, prior)
        self._fit_classes(progress)
        self._keep_for_scoring(progress)
        return {"distance": self._distance}

    def _fit_classes(self, progress: float) -> None:
        tally, anchors = self._tally, self._anchors
        if isinstance(anchors, AttributeAnchors):
            # In a sparse pool, new anchors would draw absent classes towards present ones.
            anchors.move(tally, self.fullness())
            self._weigh_anchors()
            self._move_centres(progress)
        # The tally has each known row once already.
        sums = tally.sums + (KNOWN_WEIGHT - 1) * self._known.sums
        self._totals = sums + ANCHOR_ROWS * anchors.guessed_means(tally)
        if self._voters:
            self._voters.update(self._known, self._chunks)

    def _assign(self, progress: float, prior: Tensor | None) -> None:
        """Share every row of the pool among the classes. A progress of 0 starts afresh."""
        n_unseen, tally = len(self.task.unseen), Tally(self._known)
        seen_sizes = self._offsets.new_zeros(len(self.task.pool_classes) - n_unseen)
        for chunk in self._chunks:
            logits = torch.addmm(self._offsets + self._intercepts, chunk.x, self.anchor_weights.T)
            if len(self.task.known_y):
                logits.addmm_(chunk.whitened, self._slopes.T)
            if progress:
                earlier = chunk.weights()
                logits += self._rows_term(chunk.whitened, earlier, progress)
                if prior is None:
                    logits += self._size_term((self._tally.sizes - earlier).clamp_(min=0), progress)
                if self._voters:
                    votes = self._voters.votes(chunk.neighbours, n_unseen)
                    logits += self._votes_weight(progress) * votes
            if len(seen_sizes):
                logits = self._with_seen_classes(chunk.x, logits, self._mixed_bias(progress, prior))
            z = logits.softmax(1) if prior is None else balance(logits, prior)
            seen_sizes += z[:, :-n_unseen].sum(0)
            z_unseen = z[:, -n_unseen:]
            chunk.keep(earlier.lerp(z_unseen, STEP) if progress else z_unseen)
            tally.add(chunk)
        self._tally = tally
        self.sizes = torch.cat([seen_sizes, (tally.sizes - self._known.counts).clamp(min=LEAST)])

    def _rows_term(self, rows: Tensor, z: Tensor, progress: float) -> Tensor:
        """A row is left out of its own class, whose sum it would otherwise resemble."""
        cosines = cosines_without_self(rows, z, self._totals)
        self._distance = (1 - (z * cosines).sum() / (z.sum() + LEAST)).clamp(min=1e-3)
        return cosines.mul_(self._rows_weight(progress))

    def _rows_weight(self, progress: float) -> Tensor:
        """It is less in the first rounds, and where a row's class has few others to learn from."""
        typical = self._tally.typical_size()
        pull = self.settings.pull * progress**0.5 * typical / (typical + ROWS_FOR_HALF_PULL)
        return self._anchors.pull * pull * self._root_dimension / self._distance

    def _votes_weight(self, progress: float) -> Tensor:
        """In small classes, many of a row's neighbours are of another class."""
        return progress**0.5 * (self._tally.typical_size() / ROWS_FOR_FULL_VOTES).clamp(max=1) ** 2

    def _size_term(self, sizes: Tensor, progress: float) -> Tensor:
        s, fullness = self.settings, self.fullness()
        added = 1 + s.smoothing * fullness * self._tally.sizes.mean()
        return (sizes + added).log_().mul_(progress**0.5 * s.sparsity * (1 - fullness))

    def _keep_for_scoring(self, progress: float) -> None:
        """A row that is scored later has no weights to leave out, so its terms are simpler."""
        # If few classes are large but the names find most, the others are rare rather than absent.
        # The pool's terms would all hand their rows to large classes, so they count less.
        pool_weight = 1 - self._coverage**2 * (1 - self.fullness())
        weights = self._rows_weight(progress) * engine.unit(self._totals)
        if self._voters:  # they are the user's rows, which a saved model must not need
            fit = self._voters.linear_fit(self._chunks, len(weights))
            weights += self._votes_weight(progress) * fit
        self.row_weights = self._slopes + pool_weight * weights
        size_term = self._size_term(self._tally.sizes, progress)
        self.bias = self._offsets + self._intercepts + pool_weight * size_term
        # A class is doubtful at a tenth of the typical class's rows, or at half a row.
        doubtful = (self._tally.typical_size() / 10).clamp(min=0.5)
        self.presence = 1 / (1 + (doubtful / self.sizes).square())

    def _move_centres(self, progress: float) -> None:
        """An unseen class meets the seen ones by a centre between its anchor and its rows."""
        sizes = self._tally.sizes[:, None]
        pull = self.settings.pull * progress * sizes / (sizes + ROWS_FOR_HALF_PULL)
        centres = self._anchors.directions + pull * engine.unit(self._tally.sums)
        self.centres[len(self.task.seen) :] = engine.unit(centres)

    def _mixed_bias(self, progress: float, prior: Tensor | None) -> Tensor:
        s, bias = self.settings, torch.zeros_like(self.centres[:, 0])
        if progress and prior is None:
            bias += progress * (self.sizes + s.smoothing * self.sizes.mean()).log()
        # Until they have settled, unseen centres would lose their rows to exact seen ones.
        bias[len(self.task.seen) :] += s.sharpness * s.head_start * (1 - progress)
        return bias

    def _with_seen_classes(self, x: Tensor, logits: Tensor, bias: Tensor | float = 0) -> Tensor:
        """Logits for all classes. A row's best unseen class meets the seen ones by its centre."""
        n_seen = len(self.task.seen)
        scores = x @ (self.settings.sharpness * self.centres).T + bias
        highest, best = logits.max(1, keepdim=True)
        scores[:, n_seen:] = logits - highest + scores.gather(1, n_seen + best)
        return scores

    def _whitened(self, x: Tensor) -> Tensor:
        return self.whitening(x) if self.whitening else x

    def embed(self, x: Tensor) -> Tensor:
        return self.project(x) if self.projection else engine.unit(x)

    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        rows = self._whitened(x)
        logits = x @ self.anchor_weights.T + rows @ self.row_weights.T + self.bias
        if self.voters:
            neighbours = self.voters.nearest_to(rows)
            logits += self.vote_weight * self.voters.votes(neighbours, len(self.bias))
        logits /= SCORE_TEMPERATURE  # the terms overlap, so their sum is too sure of itself
        if len(self.task.seen):
            logits = self._with_seen_classes(x, logits)
        return logits[:, classes]

    def estimate_prior(self) -> Tensor:
        return self.sizes / self.sizes.sum()

    def estimate_presence(self) -> Tensor:
        return self.presence

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Earlier releases' models have other terms, and score as they did."""
        if "voters.rows.@tensor" in state:
            self.voters, self.needs_rows = Voters(), True
        super().load_state_dict(state)
        if "anchor_weights.@tensor" not in state:  # the nearest centre won
            centres = self.centres[self.task.unseen]
            self.anchor_weights = SCORE_TEMPERATURE * self.settings.sharpness * centres
            self.row_weights, self.bias = 0 * centres, 0 * centres[:, 0]
        if self.whitening and "whitening.centring.@number" not in state:
            self.whitening.centring = 0
