"""`data import`: tables and files of arrays, in any mixture, are read and turned the right way."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zslbench.data.arrays import assemble
from zslbench.data.checks import Matrix, unit_class_vectors
from zslbench.data.classes import LABELS_FROM, ClassList
from zslbench.data.dataset import Dataset, Extractor
from zslbench.data.formats import feature_files
from zslbench.data.formats.array_files import LOADERS, ArrayFile
from zslbench.data.formats.class_files import read_classes
from zslbench.data.formats.literals import file_and_key
from zslbench.data.frames import Direction, Named, as_rows
from zslbench.data.labels import as_text, positions_of, valid_text
from zslbench.errors import InputError
from zslbench.support.hashes import file_hash

Encode = Callable[[ClassList], tuple[Matrix, str, Extractor | None]]
"""Gives a class table's vectors, what tables call them, and the record of any model."""


class ImportFlags(NamedTuple):
    features: Path
    labels: Path | None
    class_vectors: Path | None
    classes: Path | None
    names_only: bool
    vectors_in: Direction | None
    labels_from: int | None


def import_files(name: str, flags: ImportFlags, encode: Encode) -> Dataset:
    names_only, first = flags.names_only, flags.labels_from
    vectors_file = flags.class_vectors or _with_class_vectors(flags.features)
    if names_only and not vectors_file:
        raise InputError("--names-only needs --class-vectors, a text vector for each class.")
    if not names_only and not flags.classes:
        raise InputError(
            "Give --classes, a list of class names or a table that says which are unseen, "
            "or --names-only if no class is seen."
        )
    listed = None
    if flags.classes:
        listed = read_classes(flags.classes, names_only=names_only, with_vectors=not vectors_file)
    class_names = listed.labels if listed else ()
    required = () if flags.labels or names_only else ("label",)
    rows, labels = feature_files.read_features(flags.features, required=required)
    labels = feature_files.read_labels(flags.labels) if flags.labels else labels
    if labels:
        first = 0 if np.squeeze(labels.values).ndim == 2 else first  # one-hot
        labels = feature_files.as_vector(labels)
    elif not names_only:
        raise InputError(f"Seen classes need --labels, and {flags.features} has none.")
    if labels and listed and first is None:
        _check_numeric_names(labels, listed)

    vectors = feature_files.read_class_vectors(vectors_file, class_names) if vectors_file else None
    rows = _features_in_rows(rows, labels, vectors, len(class_names), flags)
    semantics, extractor = (vectors_file or flags.features).stem, None
    if vectors:
        widths = rows.values.shape[1:] if names_only else ()
        vectors = _vectors_in_rows(vectors, class_names, widths, flags.vectors_in)
    elif listed and labels:
        listed.divide(listed.match_rows(labels, first))  # errors come before a model is downloaded
        encoded, semantics, extractor = encode(listed)
        listed = replace(listed, vectors=encoded)
    data = assemble(
        name, rows, labels, vectors, listed, names_only, first, (flags.features.stem, semantics)
    )
    given = filter(None, (flags.features, flags.labels, flags.class_vectors, flags.classes))
    paths = {file_and_key(path)[0]: None for path in given}
    hashes = {valid_text(path.name): file_hash(path) for path in paths}
    origin = data.origin.model_copy(update={"file_hashes": hashes})
    return replace(data, origin=origin, text_extractor=extractor)


def _with_class_vectors(features: Path) -> Path | None:
    """One file of arrays may supply everything. An `att` beside the features is not asked for."""
    keys = (
        ArrayFile(features).keys_for("class vectors")
        if features.suffix.casefold() in LOADERS
        else []
    )
    return features if set(keys) - {"att"} else None


def _check_numeric_names(labels: Named, listed: ClassList) -> None:
    """Numbers in an array could as well be positions, which may give other classes."""
    if labels.values.dtype.kind not in "iuf":
        return
    numbers = set(map(as_text, np.unique(labels.values))) - {""}
    named = positions_of(numbers, listed.labels)
    by_position = positions_of(numbers, list(map(str, range(len(listed.labels)))))
    if len(named) == len(by_position) == len(numbers) and named != by_position:
        raise InputError(
            f"{labels.where} may hold the names of the classes in {listed.where}, or their "
            f"positions. Give names in a .txt file. For positions: {LABELS_FROM}"
        )


def _features_in_rows(
    rows: Named, labels: Named | None, vectors: Named | None, n_classes: int, flags: ImportFlags
) -> Named:
    """The number of labels settles it, or else the class vectors' dimensions."""
    rows = rows.without_counters()
    if rows.columns or (rows.lines and labels and not flags.labels):
        return rows
    counts, widths = [len(labels.values)] if labels else [], []
    if vectors and not labels:
        widths = list(vectors.values.shape[-2:])
        if n_classes in widths:
            widths.remove(n_classes)
    where = f"{rows.where}, beside {(labels or vectors or rows).where},"
    values = as_rows(rows.values, where, counts, widths, flags.vectors_in)
    return Named(values, rows.where, rows.rows)


def _vectors_in_rows(
    vectors: Named, classes: Sequence[str], widths: Sequence[int], given: Direction | None
) -> Named:
    """A stack with a matrix for each prompt becomes the sum of its unit vectors."""
    values, where, counts = vectors.values, vectors.where, [len(classes)] if classes else []
    if vectors.rows:
        return vectors
    if values.ndim != 3 or not values.size:
        rows = as_rows(values, where, counts, widths, given)
        return vectors if rows is values else Named(rows, where)
    if [size in counts for size in values.shape] == [True, False, False]:
        values = values.swapaxes(0, 1)  # it was classes × prompts × dimensions
    first = values[0]
    if as_rows(first, f"{where}, for each of its prompts,", counts, widths, given) is not first:
        values = values.swapaxes(1, 2)
    if len(values) == 1:
        return Named(values[0], where)
    each = (unit_class_vectors(rows, f"{where}, prompt {n}") for n, rows in enumerate(values, 1))
    return Named(reduce(np.add, each), where)
