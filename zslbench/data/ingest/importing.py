"""`data import`: a data set from tables and files of arrays, in any mixture."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslbench.data import checks
from zslbench.data.arrays import own_dataset
from zslbench.data.checks import Matrix
from zslbench.data.classes import ClassList
from zslbench.data.dataset import UNLABELLED, Dataset, Indices
from zslbench.data.formats.array_files import (
    ArrayFile,
    Role,
    StoredArray,
    is_array_file,
    read_array,
)
from zslbench.data.formats.class_files import read_classes
from zslbench.data.formats.literals import file_and_key
from zslbench.data.formats.tables import InputTable, read_table
from zslbench.data.frames import matching_order
from zslbench.data.labels import as_text, folded, match_labels, valid_text, without_exponent
from zslbench.data.orientation import Axis, Direction, direction_of
from zslbench.errors import InputError
from zslbench.labelling.extracting import vectors_of

ROW_TEXTS = ("label", "id")


@dataclass(frozen=True)
class ImportFlags:
    features: Path
    labels: Path | None
    class_vectors: Path | None
    classes: Path | None
    names_only: bool
    vectors_in: Direction | None
    text_model: str


def table_features(table: InputTable) -> Matrix:
    if not table.values.shape[1]:
        raise InputError(f"{table.path} has no numeric feature columns.")
    return checks.feature_matrix(table.values, str(table.path), table.lines)


class ImportedFiles:
    """Each file's sizes tell which way round the others lie, so all are opened first."""

    def __init__(self, flags: ImportFlags) -> None:
        self.flags = flags
        self.warnings: list[str] = []
        self.arrays = ArrayFile(flags.features) if is_array_file(flags.features) else None
        self.labels = self._array("labels", flags.labels)
        self.are_one_hot = bool(self.labels and np.squeeze(self.labels.values).ndim == 2)
        if self.labels and self.are_one_hot:
            self.labels = self.labels._replace(values=_from_one_hot(self.labels))
        self.vectors = self._array("class vectors", flags.class_vectors)
        if flags.names_only and not self.vectors:
            raise InputError("--names-only needs --class-vectors, a text vector for each class.")
        if not flags.names_only and not flags.classes:
            raise InputError(
                "Give --classes, a list of class names or a table that says which are unseen, "
                "or --names-only if no class is seen."
            )
        if not flags.names_only and self.arrays and not self.labels:
            raise InputError(f"Seen classes need --labels, and {flags.features} has none.")
        self.classes = None
        if flags.classes:
            self.classes = read_classes(
                flags.classes, names_only=flags.names_only, with_vectors=not self.vectors
            )
        elif self.vectors and self.vectors.row_names:
            self.classes = ClassList.of(self.vectors.where, self.vectors.row_names, True)
        self.table = InputTable(flags.features)
        if not self.arrays:
            required = () if self.labels or flags.names_only else ("label",)
            self.table = read_table(flags.features, ROW_TEXTS, required=required, sheet="features")

    def dataset(self, name: str) -> Dataset:
        flags, extractor = self.flags, None
        features = self._features()
        if self.vectors:
            vectors = self._class_vectors(self.vectors, features.shape[1])
            positions = map(str, range(len(vectors)))
            listed = self.classes or ClassList.of("--class-vectors", positions, True)
            labels = self._labels(len(features), listed)
            semantics = (flags.class_vectors or flags.features).stem
        else:
            assert self.classes
            listed = self.classes
            labels = self._labels(len(features), listed)
            listed.divide(labels)  # its errors come before a model is downloaded
            vectors, semantics, extractor = vectors_of(listed, flags.text_model, None)
        dataset = own_dataset(
            name,
            features,
            labels,
            vectors,
            listed,
            ids=self.table.texts.get("id"),
            feature_names=self.table.names,
            sources=(flags.features.stem, semantics),
        )
        given = filter(None, (flags.features, flags.labels, flags.class_vectors, flags.classes))
        paths = [file_and_key(path)[0] for path in given]
        hashes = {valid_text(path.name): checks.file_hash(path) for path in dict.fromkeys(paths)}
        return replace(
            dataset,
            origin=dataset.origin.model_copy(update={"file_hashes": hashes}),
            text_extractor=extractor,
            warnings=(*map(valid_text, self.warnings), *dataset.warnings),
        )

    def _array(self, role: Role, path: Path | None) -> StoredArray | None:
        """From its flag's file, or else from the features' file if that has it."""
        if self.arrays and role in self.arrays and path in (None, self.arrays.path):
            return self.arrays.read(role)
        return read_array(path, role) if path else None

    def _features(self) -> Matrix:
        if not self.table.is_bare:
            return table_features(self.table)
        values, where = self.table.values, str(self.table.path)
        if self.arrays:
            values, where, *_ = self.arrays.read("features")
        count = width = None
        if self.labels:
            count = Axis([len(_vector(self.labels))], f"the labels in {self.labels.where}")
        elif self.vectors and self.vectors.values.ndim > 1:
            sizes = list(self.vectors.values.shape[-2:])
            if self.classes and len(self.classes.labels) in sizes:
                sizes.remove(len(self.classes.labels))
            width = Axis(set(sizes), f"the dimensions of {self.vectors.where}")
        direction = self._direction(values, where, count, width)
        return checks.feature_matrix(values if direction == "rows" else values.T, where)

    def _class_vectors(self, stored: StoredArray, dimensions: int) -> Matrix:
        """Of a matrix, or the unit mean of a stack with a matrix for each prompt."""
        classes, count, width = self.classes, None, None
        if classes:
            stored = stored.with_rows_for(classes.labels)
            count = Axis([len(classes.labels)], f"the classes in {classes.where}")
        values, where = stored.values, stored.where
        if self.flags.names_only:
            width = Axis([dimensions], f"the dimensions of {self.flags.features}")
            both = f"The columns of {where} and of {self.flags.features}"
            columns = matching_order(stored.column_names, self.table.names, both)
            if columns:
                values = values[:, columns]
        if classes and stored.row_names:
            rows = ClassList.of(where, stored.row_names).match(
                classes.labels, lambda i: f"{classes.where}, class {i + 1}, looked up in {where}"
            )
            return checks.unit_class_vectors(values[rows], where)

        if values.ndim != 3 or not values.size:
            stack = values[None]
        elif count and [n in count.sizes for n in values.shape] == [True, False, False]:
            stack = values.swapaxes(0, 1)  # classes × prompts × dimensions
        else:
            stack = values
        each = f"{where}, for each of its {len(stack)} prompts," if len(stack) > 1 else where
        if self._direction(stack[0], each, count, width) == "columns":
            stack = stack.swapaxes(1, 2)
        elif len(stack) > 1 and (not count or len(stack) in count.sizes):
            self.warnings.append(
                f"{where} is read as {len(stack)} prompts for each of {stack.shape[1]} classes."
            )
        return checks.unit_mean_vectors(stack, where)

    def _direction(
        self, matrix: NDArray, where: str, count: Axis | None, width: Axis | None
    ) -> Direction:
        direction = direction_of(matrix, where, count, width) or self.flags.vectors_in
        if direction is None:
            raise InputError(
                f"{where} has shape {matrix.shape}, which fits either way round. "
                "Say which with --vectors-in rows or --vectors-in columns."
            )
        return direction

    def _labels(self, count: int, listed: ClassList) -> Indices:
        table = self.table
        if self.labels:
            values, where = _vector(self.labels), self.labels.where
            if len(values) != count:
                raise InputError(f"{where} has {len(values):,} labels for {count:,} rows.")
            if self.are_one_hot:
                return _positions(values, where, len(listed.labels))
            both = f"The ids of {where} and of {table.path}"
            rows = matching_order(self.labels.row_names, table.texts.get("id"), both)
            labels = self._classes_of(values, where, listed)
            return labels[rows] if rows else labels
        if "label" in table.texts:
            return listed.match(table.texts["label"], lambda i: table.where(i, "label"))
        return np.full(count, UNLABELLED, np.int64)

    def _classes_of(self, values: NDArray, where: str, listed: ClassList) -> Indices:
        """A number is that of a numbered list, or a class's name, or a position in the list."""
        texts = [without_exponent(as_text(value)) for value in values]
        if values.dtype.kind in "US":
            if "" in texts or not listed.are_numbers(texts):
                return listed.match(texts, lambda i: f"{where}, label {i + 1}")
            values = np.array([int(folded(text)) for text in texts])
        numbers = set(map(folded, set(texts)))
        if numbers <= set(listed.numbers):
            if listed.numbers[0] != "0":
                self.warnings.append(f"{where} is read by the numbers in {listed.where}.")
            return match_labels(texts, listed.numbers, lambda _: where)
        if numbers <= set(map(folded, listed.labels)):
            return _named_by_numbers(values, where, listed)
        if values.min() > 0:
            self.warnings.append(f"{where} has no 0, yet is read as counting from 0, not 1.")
        return _positions(values, where, len(listed.labels))


def _vector(labels: StoredArray) -> NDArray:
    values = labels.values
    if values.dtype.kind not in "biufUS" or np.squeeze(values).ndim > 1:
        raise InputError(
            f"{labels.where} holds {values.dtype} of shape {values.shape}; "
            "expected a vector with one label for each row."
        )
    return values.ravel()


def _from_one_hot(labels: StoredArray) -> NDArray:
    """Each row's position, from a matrix with a column for each class, or from its transpose."""
    matrix = np.squeeze(labels.values)
    if matrix.dtype.kind not in "biuf":
        return matrix

    def are_sound(rows: NDArray) -> NDArray:
        return ((rows == 1).sum(axis=1) == 1) & ((rows != 0).sum(axis=1) == 1)

    if not are_sound(matrix).all() and are_sound(matrix.T).all():
        matrix = matrix.T
    bad = np.flatnonzero(~are_sound(matrix))
    if bad.size:
        raise InputError(
            f"{labels.where} holds {matrix.dtype} of shape {matrix.shape}, so it is read as "
            f"one-hot labels. But row {bad[0] + 1} does not have exactly one 1 among zeros."
        )
    return matrix.argmax(axis=1)


def _named_by_numbers(values: NDArray, where: str, listed: ClassList) -> Indices:
    """Refused if the numbers could as well be positions, which give other classes."""
    named = match_labels(list(map(as_text, values)), listed.labels, lambda _: where)
    differing = np.flatnonzero(named != values)
    if differing.size and np.isin(values, np.arange(len(listed.labels))).all():
        number = int(values[differing[0]])
        raise InputError(
            f"{where}: the label {number} may be the class of that name in {listed.where}, or the "
            f"class at that position, which is {listed.labels[number]!r}. Give the labels as "
            "text, with each row's class name on a line of a .txt file."
        )
    return named


def _positions(values: NDArray, where: str, n_classes: int) -> Indices:
    bad = np.flatnonzero(~np.isin(values, np.arange(n_classes)))
    if not bad.size:
        return values.astype(np.int64)
    message = (
        f"{where}: label {bad[0] + 1} is {values[bad[0]]}; expected a position in the list of "
        f"{n_classes} classes, a whole number from 0 to {n_classes - 1}."
    )
    if values.min() >= 1 and values.max() == n_classes:
        message += " These labels seem to count from 1: subtract 1, or number the class list."
    raise InputError(message)
