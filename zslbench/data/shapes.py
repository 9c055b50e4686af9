"""Random data with a standard set's shape, to time code without the real files."""

from dataclasses import replace

import numpy as np

from zslbench.data.arrays import from_arrays
from zslbench.data.dataset import Dataset
from zslbench.data.standard import COUNTS

FEATURES = 2048
ATTRIBUTES = {"AWA2": 85, "CUB": 312, "SUN": 102}


def shaped_like(name: str, times: int = 1) -> Dataset:
    """It takes the set's published settings too. `times` multiplies its rows."""
    counts, rng = COUNTS[name], np.random.default_rng(0)
    seen, unseen = np.split(np.arange(counts.seen + counts.unseen), [counts.seen])
    sizes = [times * rows for rows in (counts.trainval, counts.test_seen, counts.test_unseen)]
    labels = np.concatenate(
        [np.resize(*pair) for pair in zip((seen, seen, unseen), sizes, strict=True)]
    )
    trainval, test_seen, _ = np.split(np.arange(len(labels)), np.cumsum(sizes[:2]))

    vectors = rng.random((len(seen) + len(unseen), ATTRIBUTES[name]), dtype=np.float32)
    features = rng.random((len(labels), FEATURES), dtype=np.float32)
    for c, centre in enumerate(rng.random((len(vectors), FEATURES), dtype=np.float32)):
        features[labels == c] += centre  # classes, so that k-means has something to find

    data = from_arrays(features, labels, vectors, unseen=unseen, name=f"random-{name}")
    origin = data.origin.model_copy(update={"standard": name, "synthetic": True})
    return replace(data, origin=origin, validation=seen[:2], trainval=trainval, test_seen=test_seen)
