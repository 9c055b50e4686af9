"""What holds for every data set, whichever files it came from. `where` names the file and key."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslbench.data.dataset import Indices
from zslbench.data.limits import MAX_CLASSES, check_limit, check_matrix
from zslbench.errors import InputError

Matrix = NDArray[np.float32]


def check_numbers(values: NDArray, where: str) -> None:
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise InputError(
            f"{where} holds {values.dtype} of shape {values.shape}; expected a matrix of numbers."
        )


def unit_class_vectors(
    values: NDArray, where: str, lines: Sequence[int] | None = None, needed: Indices | None = None
) -> Matrix:
    item = "row" if lines else "class"
    vectors = feature_matrix(values, where, lines, needed, item).astype(np.float64)
    check_limit(where, "classes", len(vectors), MAX_CLASSES)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / np.where(lengths, lengths, 1)).astype(np.float32)


def unit_mean_vectors(stack: NDArray, where: str) -> Matrix:
    """Each class's unit mean of its unit vectors, from prompts × classes × dimensions."""
    if len(stack) == 1:
        return unit_class_vectors(stack[0], where)
    each = (unit_class_vectors(matrix, f"{where}, prompt {n}") for n, matrix in enumerate(stack, 1))
    return unit_class_vectors(reduce(np.add, each), where)


def feature_matrix(
    values: NDArray,
    where: str,
    lines: Sequence[int] | None = None,
    needed: Indices | None = None,
    item: str = "row",
) -> Matrix:
    """Finite float32 rows, none all zero. Nothing is copied if the values already are that.

    `lines` are the numbers by which the user knows the rows, if not 1, 2, ...
    If only some rows are `needed`, a flaw in another makes it zeros.
    """
    check_numbers(values, where)
    check_matrix(where, *values.shape)
    lines = lines or range(1, len(values) + 1)
    with np.errstate(over="ignore"):
        rows = np.ascontiguousarray(values, dtype=np.float32)
    # Two reductions find every fault without a mask as large as the matrix.
    largest = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    if needed is not None:
        spare = np.setdiff1d(np.flatnonzero(~np.isfinite(largest) | (largest == 0)), needed)
        rows[spare], largest[spare] = 0, 1
    bad = np.flatnonzero(~np.isfinite(largest))
    if bad.size:
        column = np.flatnonzero(~np.isfinite(rows[bad[0]]))[0]
        raise InputError(
            f"{where}: {item} {lines[bad[0]]}, dimension {column + 1} is {values[bad[0], column]}; "
            "expected a finite float32, not NaN or infinity."
        )
    bad = np.flatnonzero(largest == 0)
    if bad.size:
        raise InputError(
            f"{where}: {item} {lines[bad[0]]} is all zeros, so it cannot be scaled to unit length."
        )
    return rows


def class_warnings(
    vectors: Matrix, names: Sequence[str], seen: Indices, tested: Indices
) -> list[str]:
    """`tested` holds the classes of the test_seen rows."""
    warnings = []
    untested = [names[c] for c in np.setdiff1d(seen, tested)]
    if seen.size and not tested.size:
        warnings.append("No seen row is held out for testing, so S and H cannot be scored.")
    elif untested:
        warnings.append(f"Seen classes with no test row: {some(untested)}.")
    first_with: dict[bytes, int] = {}
    pairs = []
    for index, vector in enumerate(vectors):
        earlier = first_with.setdefault(vector.tobytes(), index)
        if earlier != index and vector.any():
            pairs.append(f"{names[earlier]} and {names[index]}")
    if pairs:
        warnings.append(f"Identical class vectors cannot be told apart: {some(pairs)}.")
    return warnings


def chance_warnings(features: Matrix, labels: Indices, vectors: Matrix) -> list[str]:
    """For names only: labels that the nearest names do not predict point to mismatched files."""
    rows = np.flatnonzero(labels >= 0)
    rows = rows[:: 1 + len(rows) // 2000]
    if len(rows) < 50 or len(vectors) < 4:
        return []
    nearest = [(part @ vectors.T).argmax(1) for part in np.array_split(features[rows], 16)]
    accuracy = np.mean(np.concatenate(nearest) == labels[rows])
    if accuracy > 1.5 / len(vectors):
        return []
    return [
        f"The nearest name is right for {accuracy:.1%} of the rows, which is about chance. Check "
        "that labels count from 0 in the class vectors' order, and that one model made both."
    ]


def check_distinct(where: str | Path, column_names: Iterable[str]) -> None:
    for name, count in Counter(column_names).items():
        if count > 1:
            raise InputError(f"{where} has {count} columns named {name!r}; expected one.")


def some(items: Sequence[object], shown: int = 8) -> str:
    rest = f" and {len(items) - shown:,} more" if len(items) > shown else ""
    return (", ".join(str(item) for item in items[:shown]) or "none") + rest


def fingerprint(trainval: Indices, test_seen: Indices, test_unseen: Indices) -> str:
    """Names a test protocol, by its sorted row lists."""
    rows = np.concatenate([trainval, test_seen, test_unseen]).astype("<i8")
    return hashlib.sha256(rows.data).hexdigest()[:12]


def content_hash(*arrays: NDArray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
