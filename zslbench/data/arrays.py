"""A user's own rows, labels and class vectors as a Dataset, whether from Python or from files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from zslbench.data import checks
from zslbench.data.checks import Matrix
from zslbench.data.classes import ClassList, are_whole_numbers, first_number
from zslbench.data.dataset import UNLABELLED, Dataset, Indices, Origin
from zslbench.data.frames import Direction, Named, confirmed_rows, index_of, matching_order, on_host
from zslbench.data.labels import as_text, caseless, folded, is_counting, valid_text
from zslbench.data.standard import standard_name
from zslbench.errors import InputError
from zslbench.support.hashes import content_hash

HELD_OUT_SHARE = 0.2
SPLIT_SEED = 0


def from_arrays(
    features: Any,
    labels: Iterable[Any] | None = None,
    class_vectors: Any = None,
    *,
    classes: Iterable[Any] | None = None,
    unseen: Iterable[Any] | None = None,
    ids: Iterable[Any] | None = None,
    name: str = "arrays",
    names_only: bool = False,
    labels_from: int | None = None,
    vectors_in: Direction | None = None,
) -> Dataset:
    """A data set from NumPy arrays, tensors or lists.

    `features` is rows × dimensions. `labels` are names or numbers; None, NaN or "" marks an
    unlabelled row. `class_vectors` is a dict from label to vector, or a matrix with a row for each
    of `classes` (by default 0, 1, ...). `unseen` defaults to the classes with no labelled row.

    With `names_only`, no class is seen, the class vectors lie in the features' space, and
    `labels` serve only for scoring, so they may be left out.

    Data frames and series are matched by their index and columns, wherever both sides have them.
    Where the input leaves it open, say whether labels that are positions count from 0 or 1
    (`labels_from`), and whether a matrix has its vectors in "rows" or "columns" (`vectors_in`).
    """
    if class_vectors is None:
        raise InputError("Give `class_vectors`: a vector for each class.")
    if names_only and unseen is not None:
        raise InputError("Leave out `unseen`: with `names_only`, every class is unseen.")
    rows = _matrix(features, "features", vectors_in)
    if rows.values.dtype == np.float32:  # it would be shared with the caller, who may change it
        rows = rows._replace(values=rows.values.copy())
    given = None if labels is None else _in_order(_texts(labels, "labels"), rows)
    row_ids = None if ids is None else _in_order(_texts(ids, "ids"), rows).values.tolist()
    marked = None if unseen is None else _texts(unseen, "unseen")
    if isinstance(class_vectors, Mapping):
        if classes is not None:
            raise InputError("Give `classes` only with a matrix: a dict names its own classes.")
        classes = list(class_vectors)
        vectors = Named.of(list(class_vectors.values()), "class_vectors")
    else:
        met = {folded(text) for each in (given, marked) if each for text in each.texts()}
        last = max(map(int, filter(str.isdecimal, met)), default=None)
        is_open = classes is None and not names_only
        vectors = _matrix(class_vectors, "class_vectors", vectors_in, last if is_open else None)
    if vectors.rows == list(map(str, range(len(vectors.values)))):
        vectors = vectors._replace(rows=None)  # pandas' own numbering
    listed = None
    if classes is not None:
        listed = ClassList.of("classes", _texts(classes, "classes").values.tolist(), names_only)
        order = matching_order(vectors.rows, listed.labels, "`classes` and the vectors' index")
        vectors = vectors._replace(values=vectors.values[order], rows=None)
    rows = rows._replace(rows=row_ids)
    return assemble(name, rows, given, vectors, listed, names_only, labels_from, unseen=marked)


def assemble(
    name: str,
    rows: Named,
    labels: Named | None,
    vectors: Named | None,
    listed: ClassList | None,
    names_only: bool,
    labels_from: int | None,
    sources: tuple[str, str] = ("own", "own"),
    unseen: Named | None = None,
) -> Dataset:
    """Matches the parts by their names, or else by position. `vectors` may be the list's own."""
    features = checks.feature_matrix(rows.values, rows.where, rows.lines)
    labels = _in_order(labels, rows) if labels else Named(np.full(len(features), ""), "labels")
    mentioned = labels.texts() + (unseen.texts() if unseen else [])
    if vectors:
        listed = listed or _classes_of(vectors, mentioned, names_only, labels_from)
        listed = replace(listed, vectors=_vectors_for(listed, vectors, rows))
    assert listed and listed.vectors is not None
    matrix = listed.vectors
    if unseen:
        labels_from = listed.counts_from(mentioned, labels.where, labels_from)
        marked = listed.match_rows(unseen, labels_from)
        listed = replace(listed, unseen=marked[marked != UNLABELLED])
    classes = listed.match_rows(labels, labels_from)
    # A data frame's column names have never been in the hash, and runs' ids must not move.
    hashed = rows.columns if rows.lines else None
    data = own_dataset(name, features, classes, matrix, listed, rows.rows, hashed, sources)
    return replace(data, feature_names=tuple(rows.columns) if rows.columns else None)


def _classes_of(
    vectors: Named, labels: list[str], names_only: bool, labels_from: int | None
) -> ClassList:
    """With no list, they are the vectors' own names, or numbers that count as the labels do."""
    names, count = vectors.rows, len(vectors.values)
    if not names:
        if labels_from is None and are_whole_numbers(labels):
            labels_from = first_number(labels, count, "labels")
        names = [str(number + (labels_from or 0)) for number in range(count)]
    return ClassList.of(vectors.where, names, names_only)


def _vectors_for(listed: ClassList, vectors: Named, rows: Named) -> Matrix:
    checks.check_numbers(vectors.values, vectors.where)
    values, where = vectors.rows_of(listed.labels), vectors.where
    if len(values) != len(listed.labels):
        raise InputError(f"{where} has shape {values.shape}, for {len(listed.labels):,} classes.")
    if listed.names_only:
        both = f"The columns of {where} and of {rows.where}"
        values = values[:, matching_order(vectors.columns, rows.columns, both)]
    return checks.unit_class_vectors(values, where, listed.labels)


def own_dataset(
    name: str,
    features: Matrix,
    labels: Indices,
    vectors: Matrix,
    classes: ClassList,
    ids: Sequence[str] | None = None,
    feature_names: Sequence[str] | None = None,
    sources: tuple[str, str] = ("own", "own"),
) -> Dataset:
    """Splits parts that are already matched. `sources` name the features and the class vectors."""
    if classes.names_only and vectors.shape[1] != features.shape[1]:
        raise InputError(
            f"{classes.where}: the class vectors have {vectors.shape[1]:,} dimensions and the "
            f"features {features.shape[1]:,}. With names only, both must come from one model, "
            "with a vector in each row."
        )
    _check_spellings(classes, labels, vectors)
    seen, unseen = classes.divide(labels)
    trainval, test_seen = _hold_out(np.flatnonzero(np.isin(labels, seen)), labels)
    test_unseen = np.flatnonzero(np.isin(labels, unseen))
    # Names decide what predictions say, so a run on renamed data must not count as done.
    row_names = np.array([*(ids or ()), *map(folded, feature_names or ())], np.str_)
    warnings = checks.twin_warnings(vectors, classes.labels)
    if classes.names_only:
        warnings += checks.chance_warnings(features, labels, vectors)
    return Dataset(
        origin=Origin(
            name=standard_name(name) or valid_text(name),
            standard=standard_name(name),
            features=valid_text(sources[0]),
            semantics=valid_text(sources[1]),
            features_hash=content_hash(features, labels, row_names),
            semantics_hash=content_hash(vectors, np.array(classes.labels), unseen),
            fingerprint=checks.fingerprint(trainval, test_seen, test_unseen),
            generation="custom",
            names_only=classes.names_only,
        ),
        features=features,
        labels=labels,
        class_vectors=vectors,
        class_labels=classes.labels,
        class_names=classes.labels,
        seen=seen,
        unseen=unseen,
        trainval=trainval,
        test_seen=test_seen,
        test_unseen=test_unseen,
        unlabelled=np.flatnonzero(labels == UNLABELLED),
        ids=None if ids is None else tuple(ids),
        warnings=tuple(warnings),
    )


def _check_spellings(classes: ClassList, labels: Indices, vectors: Matrix) -> None:
    """Names that differ only in case are two classes if each has its own rows and vector."""
    first_with: dict[str, int] = {}
    for c, name in enumerate(classes.labels):
        twin = first_with.setdefault(caseless(name), c)
        if twin != c and (not np.isin([twin, c], labels).all() or np.allclose(*vectors[[twin, c]])):
            raise InputError(
                f"{classes.where} has both {classes.labels[twin]!r} and {name!r}. If they are one "
                "class, delete one. If they are two, give them names that differ in more than case."
            )


def _hold_out(rows: Indices, labels: Indices) -> tuple[Indices, Indices]:
    """A share of each class is held out, rounded so that every class keeps a training row."""
    rows = np.random.default_rng(SPLIT_SEED).permutation(rows)
    rows = rows[np.argsort(labels[rows], kind="stable")]
    classes = labels[rows]
    rank = np.arange(len(rows)) - np.searchsorted(classes, classes)
    held = rank < np.round(HELD_OUT_SHARE * np.bincount(classes))[classes]
    return np.sort(rows[~held]), np.sort(rows[held])


def _matrix(values: Any, what: str, given: Direction | None, last: int | None = None) -> Named:
    """Class vectors with rows beyond the `last` label's may be attributes × classes."""
    matrix = Named.of(values, what)
    checks.check_numbers(matrix.values, what)
    count, width = matrix.values.shape
    fits_transposed = count == width or (last is not None and last < min(count - 1, width))
    if matrix.columns or not fits_transposed:
        return matrix.without_counters()
    return matrix._replace(values=confirmed_rows(matrix.values, f"`{what}`", given))


def _texts(values: Any, what: str) -> Named:
    index = index_of(values)
    if hasattr(values, "to_numpy"):  # pandas, which has missing values of its own
        values = values.astype(object).to_numpy(na_value=None)
    if not hasattr(values, "shape"):
        values = [values] if isinstance(values, str) else list(values)
    texts = list(map(as_text, np.array(on_host(values), object).ravel()))
    return Named(np.array(texts, object), what, index)


def _in_order(each: Named, rows: Named) -> Named:
    """One value for each of the features' rows, in their order."""
    count = len(each.values)
    if count != len(rows.values):
        raise InputError(
            f"{each.where} has {count:,} values, and {rows.where} has shape {rows.values.shape}. "
            "Give one value for each row."
        )
    order = matching_order(each.rows, rows.rows, f"The rows of {each.where} and of {rows.where}")
    was_reset = not each.lines and (is_counting(each.rows or ()) or is_counting(rows.rows or ()))
    if was_reset and isinstance(order, list):
        raise InputError(
            f"The indexes of `{each.where}` and `features` are in different orders, and one may "
            f"have been reset. Give `{each.where}.to_numpy()` to match them by position, or "
            f"`{each.where}.loc[features.index]` to match them by index."
        )
    lines = each.lines and np.array(each.lines)[order].tolist()
    return Named(each.values[order], each.where, lines=lines)
