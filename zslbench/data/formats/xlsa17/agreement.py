"""Whether class vectors belong to the classes that they are given to."""

import numpy as np
from numpy.typing import NDArray

from zslbench.data.dataset import Indices

CLEAR = 3
"""Standard deviations."""
ENOUGH_CLASSES = 30
"""With fewer, even the right vectors may not stand out from shuffled ones."""
SHUFFLES = 50


def agreement(features: NDArray, labels: Indices, rows: Indices, vectors: NDArray) -> float:
    """Mantel's test on the training `rows`: are classes with like vectors alike in features?

    The result counts standard deviations above the agreement of shuffled vectors.
    """
    classes = np.unique(labels[rows])
    means = _cosines(np.stack([features[rows[labels[rows] == c]].mean(0) for c in classes]))
    given, rng = _cosines(np.nan_to_num(vectors[classes].astype(float))), np.random.default_rng(0)
    orders = (rng.permutation(len(classes)) for _ in range(SHUFFLES))
    shuffled = [np.vdot(means, given[order][:, order]) for order in orders]
    return float((np.vdot(means, given) - np.mean(shuffled)) / (np.std(shuffled) + 1e-9))


def _cosines(rows: NDArray) -> NDArray:
    centred = rows - rows.mean(axis=0)
    unit = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)
    return unit @ unit.T
