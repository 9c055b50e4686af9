"""What holds for every data set, whichever files it came from. `where` names the file and key."""

import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslbench.data.dataset import Indices
from zslbench.errors import InputError
from zslbench.support.hashes import bytes_hash

Matrix = NDArray[np.float32]

MAX_ROWS = 100_000_000
MAX_DIMENSIONS = 100_000
MAX_CLASSES = 1_000_000
MAX_BYTES = 256 * 2**30
"""Of one matrix as float32, or of one archive unpacked."""


def check_limit(where: str, what: str, found: int, limit: int) -> None:
    if found > limit:
        raise InputError(f"{where} has {found:,} {what}; the limit is {limit:,}.")


def check_matrix(where: str, rows: int, dimensions: int) -> None:
    check_limit(where, "rows", rows, MAX_ROWS)
    check_limit(where, "dimensions", dimensions, MAX_DIMENSIONS)
    check_limit(where, "bytes as float32", 4 * rows * dimensions, MAX_BYTES)


def check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    check_limit(str(path), "bytes when unpacked", size, MAX_BYTES)


def check_numbers(values: NDArray, where: str) -> None:
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise InputError(
            f"{where} holds {values.dtype} of shape {values.shape}; expected a matrix of numbers."
        )


def unit_class_vectors(
    values: NDArray, where: str, names: Sequence[str] = (), needed: Indices | None = None
) -> Matrix:
    """If only some classes are `needed`, a flaw in another's vector makes it zeros."""
    check_numbers(values, where)
    check_limit(where, "classes", len(values), MAX_CLASSES)
    empty = [int(c) for c in np.flatnonzero(~values.any(axis=1)) if needed is None or c in needed]
    if empty and names:
        raise InputError(
            f"{where}: the class {names[empty[0]]!r} has no attribute: its vector is all zeros. "
            "Add an attribute, such as `none`, that is 1 for this class and 0 for the others."
        )
    vectors = feature_matrix(values, where, needed=needed).astype(np.float64)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / np.where(lengths, lengths, 1)).astype(np.float32)


def feature_matrix(
    values: NDArray, where: str, lines: Sequence[int] | None = None, needed: Indices | None = None
) -> Matrix:
    """Finite float32 rows, none all zero. Nothing is copied if the values already are that.

    `lines` are the numbers by which the user knows the rows, if not 1, 2, ...
    If only some rows are `needed`, a flaw in another makes it zeros.
    """
    check_numbers(values, where)
    check_matrix(where, *values.shape)
    with np.errstate(over="ignore"):
        rows = np.ascontiguousarray(values, dtype=np.float32)
    # Two reductions find every fault without a mask as large as the matrix.
    largest = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    bad = np.flatnonzero(~np.isfinite(largest) | (largest == 0))
    if needed is not None:
        rows[np.setdiff1d(bad, needed)] = 0
        bad = np.intersect1d(bad, needed)
    if not bad.size:
        return rows
    row, column = bad[0], np.isfinite(rows[bad[0]]).argmin()
    place = f"{where}: row {lines[row] if lines else row + 1}"
    if largest[row] == 0:
        raise InputError(f"{place} is all zeros, so it cannot be scaled to unit length.")
    raise InputError(
        f"{place}, dimension {column + 1} is {values[row, column]}; expected a finite float32."
    )


def twin_warnings(vectors: Matrix, names: Sequence[str]) -> list[str]:
    first_with: dict[bytes, str] = {}
    pairs = []
    for name, vector in zip(names, vectors, strict=True):
        earlier = first_with.setdefault(vector.tobytes(), name)
        if earlier != name and vector.any():
            pairs.append(f"{earlier} and {name}")
    return [f"Identical class vectors cannot be told apart: {some(pairs)}."] if pairs else []


def chance_warnings(features: Matrix, labels: Indices, vectors: Matrix) -> list[str]:
    """For names only: refuses labels that the names predict well in another order alone."""
    rows = np.flatnonzero(labels >= 0)
    rows = rows[:: 1 + len(rows) // 2000]
    if len(rows) < 50 or len(vectors) < 4:
        return []
    parts = np.array_split(features[rows], 16)
    nearest = np.concatenate([(part @ vectors.T).argmax(1) for part in parts])
    accuracy = np.mean(nearest == labels[rows])
    if accuracy > 1.5 / len(vectors):
        return []

    from scipy.optimize import linear_sum_assignment
    from scipy.stats.contingency import crosstab

    counts = crosstab(labels[rows], nearest).count
    reordered = counts[linear_sum_assignment(counts, maximize=True)].sum() / len(rows)
    fact = f"The nearest name is right for {accuracy:.1%} of the rows, which is about chance"
    if reordered > max(0.5, 3 / len(vectors)) and 4 <= len(counts) <= len(rows) / 5:
        raise InputError(
            f"{fact}, but for {reordered:.1%} with the classes in another order. Put the class "
            "vectors in the order that the labels count in, or give them with their names."
        )
    return [f"{fact}. Did one model make the features and the class vectors?"]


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
    return bytes_hash(rows.tobytes(), 12)
