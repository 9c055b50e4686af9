"""The classes of an xlsa17 folder: each row's, their vectors and their names."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslbench.data.checks import Matrix, check_numbers, some, unit_class_vectors
from zslbench.data.dataset import Indices
from zslbench.data.formats.array_files import ArrayFile
from zslbench.data.formats.feature_files import read_class_vectors
from zslbench.data.formats.xlsa17.files import STANDARD_SPLIT, Files, indices
from zslbench.data.frames import Direction, Named, as_rows
from zslbench.data.labels import as_text, match_labels, positions_of
from zslbench.errors import InputError

NAME_THEM = "Save it as a CSV file whose column `label` names the classes."
CLEAR = 3
"""Standard deviations."""
ENOUGH_CLASSES = 30
"""With fewer, even the right vectors may not stand out from shuffled ones."""
SHUFFLES = 50


def read_classes_of(
    files: Files, features: Matrix, listed: Indices, trainval: Indices
) -> tuple[Indices, Matrix, list[str]]:
    """The labels, vectors and names. Only the `listed` rows and their classes have to be sound."""
    names = _names_in(files.split.path)
    if files.vectors == files.split.path:
        stored = Named(files.split.array("att"), files.split.where("att"))
    else:
        stored = read_class_vectors(files.vectors, names or files.class_list())
    check_numbers(stored.values, stored.where)
    count = len(names) or _class_count(files, files.split.shapes.get("att", stored.values.shape))
    names = names or files.class_list()
    if len(names) != count:
        names = [str(label + 1) for label in range(count)]
    labels = indices(files.labels, "labels", count, "classes", needed=listed)
    own_names = list(stored.rows or _names_in(files.vectors))
    vectors = _in_order(stored, own_names or names, names, files.vectors)

    def fit(order: list[int] | slice) -> float:
        return _agreement(features, labels, trainval, vectors[order])

    as_stored = slice(None)
    if by_name := _order_of_neighbours(files, names):
        # The labels count as the standard files list the classes, unless the features say not.
        is_standard = files.split.path == files.features.path.with_name(STANDARD_SPLIT)
        if fit(by_name) - fit(as_stored) > (CLEAR if is_standard else -CLEAR):
            vectors, names = vectors[by_name], [names[i] for i in by_name]
    is_bare = not own_names and files.vectors != files.split.path
    if is_bare and len(set(labels[trainval])) >= ENOUGH_CLASSES and fit(as_stored) < CLEAR:
        raise InputError(
            f"{stored.where} fits the features no better than shuffled vectors would, so it is "
            f"not in the folder's order of classes: {some(names, 3)}. {NAME_THEM}"
        )
    return labels, _unit_vectors(vectors, stored.where, names, labels[listed]), names


def _names_in(path: Path) -> list[str]:
    """Empty if there are none that can be read, since a run can do without them."""
    with suppress(InputError):
        if path.suffix.casefold() == ".mat":
            names = list(map(as_text, ArrayFile(path).array("allclasses_names").ravel()))
            return names if any(names) else []
    return []


def _class_count(files: Files, shape: tuple[int, ...]) -> int:
    """With no names in the file: the axis that the labels or allclasses.txt fit, else the last."""
    labels = files.labels.array("labels")
    largest = int(labels[labels <= max(shape)].max(initial=1))
    for count in (largest, len(files.class_list())):
        if count in shape:
            return count
    return shape[-1] if shape[-1] >= largest else max(shape)


def _in_order(stored: Named, own: list[str], names: list[str], path: Path) -> NDArray:
    """A row for each of `names`, from a file that has a vector for each of its `own` names."""
    values = stored.values
    if not stored.rows:
        usual: Direction | None = "columns" if path.suffix.casefold() == ".mat" else None
        values = as_rows(values, stored.where, [len(own)], (), usual, NAME_THEM)
    if own == names:
        return values
    return values[match_labels(names, own, lambda _: f"Looking in {stored.where}")]


def _order_of_neighbours(files: Files, names: list[str]) -> list[int]:
    """Where the classes of the standard split or of allclasses.txt are, if in another order."""
    standard = files.features.path.with_name(STANDARD_SPLIT)
    for theirs in (_names_in(standard) if standard != files.split.path else [], files.class_list()):
        position = positions_of(theirs, names)
        order = [position.get(name, -1) for name in theirs]
        if sorted(order) == list(range(len(names))):
            return [] if order == sorted(order) else order
    return []


def _unit_vectors(vectors: NDArray, where: str, names: list[str], needed: Indices) -> Matrix:
    """A flaw in the vector of a class that is not needed makes it zeros."""
    is_used = np.isfinite(vectors).all(axis=1) & vectors.any(axis=1)
    is_used[needed] = True
    unit = np.zeros(vectors.shape, np.float32)
    unit[is_used] = unit_class_vectors(vectors[is_used], where, np.array(names)[is_used].tolist())
    return unit


def _agreement(features: NDArray, labels: Indices, rows: Indices, vectors: NDArray) -> float:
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
