"""Generated data: for a first run, for tests, and to time code without the real files."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zslbench.data.arrays import from_arrays
from zslbench.data.dataset import Dataset, Origin
from zslbench.data.standard import COUNTS
from zslbench.support.hashes import bytes_hash

AWA2_UNSEEN_ROWS = (1645, 174, 1420, 988, 383, 1202, 310, 630, 215, 946)
FEATURES = 2048
ATTRIBUTES = {"AWA2": 85, "CUB": 312, "SUN": 102}


def demo_dataset() -> Dataset:
    """40 seen classes, and 10 unseen ones with AWA2's uneven shares."""
    unseen_rows = [round(rows / 6) for rows in AWA2_UNSEEN_ROWS]
    return generate("demo", [60] * 40, unseen_rows, attributes=24, width=96, noise=1.0, gap=0.6)


def tiny_dataset() -> Dataset:
    """12 seen and 4 uneven unseen classes, easy enough that any working method beats chance."""
    return generate("tiny", [20] * 12, [40, 10, 30, 20], attributes=6, width=24, noise=0.4, gap=0.1)


def tiny_names_dataset() -> Dataset:
    """4 uneven classes and no seen one. The nearest name is right for about four rows in five.

    As in a vision-language model, rows and names each share a direction of their own, so that a
    row's cosines with the names are small and close together.
    """
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(4), [40, 10, 30, 20])
    width = 32
    (row_side, name_side), centres = np.split(np.eye(width)[:6], [2])
    features = row_side + 0.4 * centres[labels] + 0.1 * rng.standard_normal((len(labels), width))
    names = name_side + 0.1 * centres + 0.018 * rng.standard_normal(centres.shape)
    data = from_arrays(
        features.round(3),
        labels + 1,
        dict(enumerate(names.round(3), start=1)),
        name="tiny-names",
        names_only=True,
    )
    made_up = {"features": "synthetic", "semantics": "names", "synthetic": True}
    return replace(data, origin=data.origin.model_copy(update=made_up))


def generate(
    name: str,
    seen_rows: Sequence[int],
    unseen_rows: Sequence[int],
    attributes: int,
    width: int,
    noise: float,
    gap: float,
) -> Dataset:
    """Non-negative rows around class centres that the class vectors explain only in part.

    `noise` is the spread within a class, and `gap` the part of a centre that its vector leaves
    unexplained; the explained part has spread 1.
    """
    rng = np.random.default_rng(0)
    n_seen, n_classes = len(seen_rows), len(seen_rows) + len(unseen_rows)
    labels = np.repeat(np.arange(n_classes), [*seen_rows, *unseen_rows])
    traits = rng.random((n_classes, attributes))
    hidden = (traits - traits.mean(0)) / traits.std(0)
    hidden += gap * rng.standard_normal(hidden.shape)
    hidden = hidden[labels] + noise * rng.standard_normal((len(labels), attributes))
    features = hidden @ rng.standard_normal((attributes, width)) / np.sqrt(attributes)
    features += noise * rng.standard_normal(features.shape)
    # Rounding keeps the hashes the same under any BLAS.
    features = np.maximum(features + 1, 0).round(3).astype(np.float32)
    vectors = (traits / np.linalg.norm(traits, axis=1, keepdims=True)).astype(np.float32)

    rows = np.arange(len(labels))
    trainval = rows[(labels < n_seen) & (rows % 5 > 0)]
    test_seen = rows[(labels < n_seen) & (rows % 5 == 0)]
    test_unseen = rows[labels >= n_seen]
    return Dataset(
        origin=Origin(
            name=name,
            features="synthetic",
            semantics="att",
            features_hash=_digest(features, labels),
            semantics_hash=_digest(vectors),
            fingerprint=_digest(trainval, test_seen, test_unseen),
            generation="custom",
            synthetic=True,
        ),
        features=features,
        labels=labels,
        class_vectors=vectors,
        class_labels=tuple(str(c + 1) for c in range(n_classes)),
        class_names=tuple(f"synthetic-{c + 1:02}" for c in range(n_classes)),
        seen=np.arange(n_seen),
        unseen=np.arange(n_seen, n_classes),
        validation=np.arange(n_seen - len(unseen_rows), n_seen),
        trainval=trainval,
        test_seen=test_seen,
        test_unseen=test_unseen,
    )


def _digest(*arrays: np.ndarray) -> str:
    return bytes_hash(b"".join(array.tobytes() for array in arrays), 12)


def shaped_like(name: str, times: int = 1) -> Dataset:
    """Random, with a standard set's shape and settings. `times` multiplies its rows."""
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
