"""The classes of an xlsa17 folder: each row's, their vectors and their names."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zslbench.data import checks
from zslbench.data.checks import Matrix, some
from zslbench.data.dataset import Indices
from zslbench.data.formats.array_files import StoredArray, read_array
from zslbench.data.formats.mat import MatFile
from zslbench.data.formats.xlsa17.files import STANDARD_SPLIT, Files, split_files
from zslbench.data.labels import loose, positions_of
from zslbench.data.orientation import Axis, direction_of
from zslbench.errors import InputError

NAMES = "allclasses_names"


class FolderClasses(NamedTuple):
    labels: Indices
    vectors: Matrix
    names: list[str]


def read_classes_of(files: Files, rows: Indices, warnings: list[str]) -> FolderClasses:
    """Only the listed `rows`, and their classes, have to be sound."""
    split = files.split
    bare = None if files.vectors == split.path else read_array(files.vectors, "class vectors")
    shape = bare.values.shape if bare and "att" not in split else split.shape("att")
    own_names = _names_in(split)
    largest = max(len(own_names), *shape) if bare and "att" in split else max(shape, default=0)
    labels = files.labels.indices("labels", largest, f"classes that fit {shape}", needed=rows)
    names = own_names or class_list(files.beside_split("allclasses.txt"))
    count = len(own_names) or _class_count(files, shape, labels, len(names), warnings)
    if len(names) != count:
        names = [str(label + 1) for label in range(count)]
    if bare:
        vectors, where = _bare_vectors(bare, files, names, warnings), bare.where
    else:
        counted = f"length of '{NAMES}'" if own_names else "number of classes"
        vectors, where = split.items("att", count, counted, warnings), split.where("att")
    # Only now is it known which axis counts the classes.
    labels = files.labels.indices("labels", count, "classes", needed=rows)
    warnings += _order_warnings(files, own_names)
    needed = np.unique(labels[rows])
    return FolderClasses(labels, checks.unit_class_vectors(vectors, where, needed=needed), names)


def class_list(path: Path) -> list[str]:
    with suppress(OSError):  # the lists are optional
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        return [line.strip() for line in text.splitlines() if line.strip()]
    return []


def _names_in(file: MatFile | Path) -> list[str]:
    """Empty if there are none that can be read, since a run can do without them."""
    with suppress(InputError):
        return (MatFile(file) if isinstance(file, Path) else file).strings(NAMES)
    return []


def _class_count(
    files: Files, shape: tuple[int, ...], labels: Indices, listed: int, warnings: list[str]
) -> int:
    """With no names in the file: the axis that the labels or allclasses.txt fit, else the last."""
    largest = int(labels.max(initial=0)) + 1
    for count in (largest, listed):
        if count in shape:
            return count
    if shape[-1] < largest:
        return max(shape)
    if min(shape) > largest:
        warnings.append(
            f"{files.vectors.name} has shape {shape} and the labels end at {largest}, so either "
            "axis could be the classes. The columns are read as classes."
        )
    return shape[-1]


def _bare_vectors(
    bare: StoredArray, files: Files, names: list[str], warnings: list[str]
) -> NDArray:
    """A row for each of `names`. The file's own names put its vectors in order, if it has any."""
    values, where, own_names, *_ = bare.with_rows_for(names)
    is_mat = files.vectors.suffix.casefold() == ".mat"
    if not own_names:
        count = Axis([len(names)], f"the classes of {files.split.path.name}")
        direction = direction_of(values, where, count, None)
        if direction is None:
            direction = "columns" if is_mat else "rows"
            warnings.append(f"{where} is square; its {direction} are read as the classes.")
        values = values if direction == "rows" else values.T
        own_names = _names_in(files.vectors) if is_mat else None
    if not own_names:
        warnings.append(
            f"{files.vectors.name} does not name its classes. They are taken to be in the order "
            f"of {files.split.path.name}: {some(names, 3)}."
        )
        return values
    position = positions_of(names, own_names)
    missing = [name for name in names if name not in position]
    if missing or len(own_names) != len(values):
        raise InputError(
            f"{where} has {len(values):,} vectors and {len(own_names):,} names, which must include "
            f"the classes of {files.split.path.name}. Missing: {some(missing)}."
        )
    return values[[position[name] for name in names]]


def _order_warnings(files: Files, names: list[str]) -> list[str]:
    """The labels count classes in one order, so vectors in another belong to the wrong classes."""
    if not names:
        return []
    keys = list(map(loose, names))
    splits = split_files(files.features.path.parent) + split_files(files.split.path.parent)
    splits = [path for path in splits if path != files.split.path]
    splits.sort(key=lambda path: path.name != STANDARD_SPLIT)  # the most trusted first
    for neighbour in (files.beside_split("allclasses.txt"), *splits):
        theirs = _names_in(neighbour) if neighbour in splits else class_list(neighbour)
        other = list(map(loose, theirs))
        if other == keys:
            return []
        if sorted(other) == sorted(keys):
            i = next(i for i, key in enumerate(keys) if key != other[i])
            return [
                f"{files.split.path.name} lists its class names in another order than "
                f"{neighbour.name}: class {i + 1} is {names[i]!r}, not {theirs[i]!r}. Vectors are "
                "matched to labels by position, so check which order the labels count in."
            ]
    return []
