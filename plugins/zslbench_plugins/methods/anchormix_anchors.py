"""anchormix's anchors: the directions in which the class vectors say that the classes lie."""

from dataclasses import dataclass

from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.methods.anchormix_pool import ANCHOR_ROWS, LEAST, Tally

ATTRIBUTE_SCALE, NAME_SCALE = 0.05, 0.6
CLIP_SCALE = 100
ANCHOR_REACH = 0.45
# The regression reads at most this many classes, so its cost is linear in their number.
SUPPORT_CLASSES = 2048
ROWS_FOR_DOUBLE_NOISE = 400


@dataclass
class NameAnchors:
    """The names' own vectors, which never move."""

    directions: Tensor
    scale: float
    """The pool's logit scale."""
    shots: Tensor
    """The fewest known rows that a class has. A class without any has only its name to go by."""
    pull: float = 0.55
    """A factor on the rows term."""

    def weights(self, sharpness: Tensor) -> Tensor:
        """The anchor term of a row x is x · weights. It counts less the more rows are known."""
        share = ANCHOR_ROWS / (ANCHOR_ROWS + self.shots)
        return NAME_SCALE * share * sharpness * self.scale / CLIP_SCALE * self.directions

    def guessed_means(self, tally: Tally) -> Tensor:
        """Names lie far from all rows, so only their differences carry over."""
        guesses = ANCHOR_REACH * self.directions
        shift = (tally.sums - tally.sizes[:, None] * guesses).sum(0) / tally.sizes.sum()
        return guesses + shift


class AttributeAnchors:
    """Predicted from the class vectors, by kernel regression on the other classes' means."""

    pull = 1

    def __init__(
        self, vectors: Tensor, seen_means: Tensor, gamma: float, ridge: float, doubt: float
    ) -> None:
        self._vectors, self._seen_means = vectors, seen_means
        self._gamma, self._ridge = gamma, ridge
        n_seen = len(seen_means)
        predicted = regress(vectors, gamma, seen_means.new_full((n_seen,), ridge), seen_means)
        self._metric = trust(seen_means - predicted[:n_seen], doubt)
        self._first = predicted[n_seen:]
        self.directions = engine.unit(self._first)
        self.first_centres = engine.unit(torch.cat([seen_means, self.directions]))

    def move(self, tally: Tally, share: Tensor) -> None:
        """Go this share of the way to what the seen and the pool's classes together predict."""
        n_seen, sizes = len(self._seen_means), tally.sizes
        means = torch.cat([self._seen_means, tally.sums / sizes[:, None]])
        noise = torch.cat([sizes.new_ones(n_seen), 1 + ROWS_FOR_DOUBLE_NOISE / sizes])
        predicted = regress(self._vectors, self._gamma, self._ridge * noise, means)[n_seen:]
        self.directions = engine.unit(self._first.lerp(predicted, share))

    def weights(self, sharpness: Tensor) -> Tensor:
        """Directions in which the seen classes' own anchors err count less."""
        weights = self.directions @ self._metric
        lengths = (self.directions * weights).sum(1, keepdim=True).clamp(min=LEAST).sqrt()
        return ATTRIBUTE_SCALE * sharpness * weights / lengths

    def guessed_means(self, tally: Tally) -> Tensor:
        return ANCHOR_REACH * self.directions


def class_kernel(vectors: Tensor, gamma: float, among: Tensor | None = None) -> Tensor:
    """A Gaussian kernel on the centred roots of the class vectors, for the columns `among`."""
    roots = engine.unit(vectors.abs().sqrt().copysign(vectors))
    directions = engine.unit(roots - roots.mean(0))
    others = directions if among is None else directions[among]
    return (gamma * (directions @ others.T - 1)).exp()


def leave_one_out(kernel: Tensor, noise: Tensor, means: Tensor) -> Tensor:
    """Each row of `means` as kernel regression predicts it from all the others."""
    precision = torch.linalg.inv_ex(kernel + noise.diag()).inverse  # `inv` waits for the device
    return means - precision @ means / precision.diagonal()[:, None]


def regress(vectors: Tensor, gamma: float, noise: Tensor, means: Tensor) -> Tensor:
    """Every class's anchor, from the least noisy `means` of the first classes, but for its own."""
    support = noise.argsort(stable=True)[:SUPPORT_CLASSES]
    kernel, noise, means = class_kernel(vectors, gamma, support), noise[support], means[support]
    anchors = kernel @ torch.linalg.solve_ex(kernel[support] + noise.diag(), means).result
    anchors[support] = leave_one_out(kernel[support], noise, means)
    return anchors


def trust(errors: Tensor, doubt: float) -> Tensor:
    """(I + doubt · C / c)⁻¹, where C is the scatter of `errors` and c its mean eigenvalue."""
    scatter = errors.T @ errors
    identity = torch.eye(len(scatter), device=scatter.device)
    return torch.linalg.inv(identity + doubt * scatter / scatter.diagonal().mean().clamp(min=1e-12))
