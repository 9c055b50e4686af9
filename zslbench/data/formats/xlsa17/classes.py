"""The classes of an xlsa17 folder: each row's, their vectors and their names."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslbench.data.checks import Matrix, check_numbers, some, unit_class_vectors
from zslbench.data.dataset import Indices
from zslbench.data.formats.array_files import ArrayFile, read_class_vectors
from zslbench.data.formats.xlsa17.agreement import CLEAR, ENOUGH_CLASSES, agreement
from zslbench.data.formats.xlsa17.files import STANDARD_SPLIT, Files
from zslbench.data.formats.xlsa17.rows import indices
from zslbench.data.frames import Named
from zslbench.data.labels import as_text, positions_of
from zslbench.data.orientation import as_rows
from zslbench.errors import InputError

NAME_THEM = "Save it as a CSV file whose column `label` names the classes."


def read_classes_of(
    files: Files, features: Matrix, listed: Indices, trainval: Indices
) -> tuple[Indices, Matrix, list[str]]:
    """The labels, vectors and names. Only the `listed` rows and their classes have to be sound."""
    names = _names_in(files.split.path)
    if files.vectors == files.split.path:
        stored = Named(files.split.array("att"), files.split.where("att"))
    else:
        stored = read_class_vectors(files.vectors, tuple(names or files.class_list()))
    check_numbers(stored.values, stored.where)
    count = len(names) or _class_count(files, files.split.shapes.get("att", stored.values.shape))
    names = names or files.class_list()
    if len(names) != count:
        names = [str(label + 1) for label in range(count)]
    labels = indices(files.labels, "labels", count, "classes", needed=listed)
    own_names = stored.rows or _names_in(files.vectors)
    vectors = _in_order(stored._replace(rows=own_names), names, files.vectors, bool(stored.rows))

    def fit(order: list[int] | slice) -> float:
        return agreement(features, labels, trainval, vectors[order])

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


def _in_order(stored: Named, names: list[str], path: Path, is_in_rows: bool) -> NDArray:
    """A row for each of `names`. The file's own names put its vectors in order, if it has any."""
    values, own = stored.values, list(stored.rows or names)
    if not is_in_rows:
        is_mat = path.suffix.casefold() == ".mat"
        values = as_rows(
            values, stored.where, [len(own)], (), "columns" if is_mat else None, NAME_THEM
        )
    position = positions_of(names, own)
    missing = [name for name in names if name not in position]
    if own != names and missing:
        raise InputError(f"{stored.where} has no vector for the classes {some(missing)}.")
    return values if own == names else values[[position[name] for name in names]]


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
