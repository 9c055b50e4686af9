"""A user's own rows, labels and class vectors as a Dataset, and how they are split."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslbench.data import checks
from zslbench.data.checks import Matrix
from zslbench.data.classes import ClassList, are_whole_numbers
from zslbench.data.dataset import UNLABELLED, Dataset, Indices, Origin
from zslbench.data.frames import column_names, index_names, matching_order
from zslbench.data.labels import as_text, folded, is_counting, match_labels, valid_text
from zslbench.data.orientation import could_be_columns, has_unit_rows
from zslbench.data.standard import standard_name
from zslbench.errors import InputError

log = logging.getLogger("zslbench")

HELD_OUT_SHARE = 0.2
SPLIT_SEED = 0
MAY_BE_TRANSPOSED = "is read with a vector in each row. If they are its columns, transpose it."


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
) -> Dataset:
    """A data set from NumPy arrays, tensors or lists.

    `features` is rows × dimensions. `labels` are names or numbers; None, NaN or "" marks an
    unlabelled row. `class_vectors` is a dict from label to vector, or a matrix with a row for each
    of `classes` (by default 0, 1, ...). `unseen` defaults to the classes with no labelled row.

    With `names_only`, no class is seen, the class vectors lie in the features' space, and
    `labels` serve only for scoring, so they may be left out. They may be positions in `classes`.

    Data frames and series are matched by their index and columns, wherever both sides have them.
    """
    if class_vectors is None:
        raise InputError("Give `class_vectors`: a vector for each class.")
    if names_only and unseen is not None:
        raise InputError("Leave out `unseen`: with `names_only`, every class is unseen.")
    is_dict = isinstance(class_vectors, Mapping)
    if is_dict:
        if classes is not None:
            raise InputError("Give `classes` only with a matrix: a dict names its own classes.")
        classes, class_vectors = list(class_vectors), list(class_vectors.values())
    rows = checks.feature_matrix(as_array(features, "features"), "features")
    matrix = as_array(class_vectors, "class_vectors")
    vectors = checks.unit_class_vectors(matrix, "class_vectors")
    texts = ("",) * len(rows)
    if labels is not None:
        texts = _for_each_row(labels, "labels", features, rows.shape)

    names, vectors = _named_vectors(vectors, index_names(class_vectors), classes, texts)
    if names_only:
        both = "The columns of `class_vectors` and of `features`"
        columns = matching_order(column_names(class_vectors), column_names(features), both)
        if columns:
            vectors = vectors[:, columns]
    where = "labels[{}]"
    if not names:
        where += f", where `class_vectors` of shape {matrix.shape} has a row for each class"
    listed = ClassList.of("class_vectors", names or _texts(range(len(vectors))), names_only)
    if unseen is not None:
        marked = list(filter(None, _texts(unseen)))
        listed = replace(listed, unseen=match_labels(marked, listed.labels, lambda _: "unseen"))
    row_ids = None if ids is None else _for_each_row(ids, "ids", features, rows.shape)
    data = own_dataset(name, rows, listed.match(texts, where.format), vectors, listed, ids=row_ids)

    # With no class named, a matrix whose last row nothing mentions may be attributes × classes.
    last = max([data.labels.max(), *(() if listed.unseen is None else listed.unseen)])
    has_spare_rows = not names and not names_only and last + 1 < len(matrix)
    fits_transposed = has_spare_rows and last < matrix.shape[1] and not has_unit_rows(matrix)
    warnings = []
    if could_be_columns(rows):
        warnings.append(f"`features` {MAY_BE_TRANSPOSED}")
    if not is_dict and (could_be_columns(matrix) or fits_transposed):
        warnings.append(f"`class_vectors` {MAY_BE_TRANSPOSED}")
    return replace(data, warnings=(*warnings, *data.warnings), feature_names=column_names(features))


def _for_each_row(values: Any, what: str, features: Any, shape: tuple[int, ...]) -> tuple[str, ...]:
    """In the order of the features' rows."""
    own, wanted = index_names(values), index_names(features)
    texts = _texts(values, what, shape)
    order = matching_order(own, wanted, f"The indexes of `{what}` and of `features`")
    if not order:
        return texts
    if is_counting(own or ()) or is_counting(wanted or ()):  # one index may have been reset
        log.warning(
            "`%s` is matched to `features` by the index, which is in another order. "
            "To match them by position, give `%s.to_numpy()`.",
            what,
            what,
        )
    return tuple(texts[i] for i in order)


def _named_vectors(
    vectors: Matrix, index: list[str] | None, classes: Iterable[Any] | None, labels: Sequence[str]
) -> tuple[tuple[str, ...] | None, Matrix]:
    """The classes' names, if they have any, and the vectors in their order."""
    if index == list(map(str, range(len(vectors)))):
        index = None  # pandas' own numbering
    if classes is not None:
        names = _texts(classes, "classes", vectors.shape)
        order = matching_order(index, names, "`classes` and the index of `class_vectors`")
        return names, vectors[order] if order else vectors
    if index is None:
        return None, vectors
    has_no_number = not any(folded(name).isdecimal() for name in index)
    if has_no_number and any(labels) and are_whole_numbers(labels):
        return None, vectors  # the labels are positions
    return tuple(index), vectors


def own_dataset(
    name: str,
    features: Matrix,
    labels: Indices,
    vectors: Matrix,
    classes: ClassList,
    *,
    ids: Sequence[str] | None = None,
    feature_names: tuple[str, ...] | None = None,
    sources: tuple[str, str] = ("own", "own"),
) -> Dataset:
    """`sources` are what tables call the features and the class vectors."""
    if classes.names_only and vectors.shape[1] != features.shape[1]:
        raise InputError(
            f"{classes.where}: the class vectors have {vectors.shape[1]:,} dimensions and the "
            f"features {features.shape[1]:,}. With names only, both must come from one model, "
            "with a vector in each row."
        )
    seen, unseen = classes.divide(labels)
    trainval, test_seen = _hold_out(np.flatnonzero(np.isin(labels, seen)), labels)
    test_unseen = np.flatnonzero(np.isin(labels, unseen))
    # Names decide what predictions say, so a run on renamed data must not count as done.
    row_names = np.array([*(ids or ()), *map(folded, feature_names or ())], np.str_)
    warnings = checks.class_warnings(vectors, classes.labels, seen, labels[test_seen])
    if classes.names_only:
        warnings += checks.chance_warnings(features, labels, vectors)
    return Dataset(
        origin=Origin(
            name=standard_name(name) or valid_text(name),
            standard=standard_name(name),
            features=valid_text(sources[0]),
            semantics=valid_text(sources[1]),
            features_hash=checks.content_hash(features, labels, row_names),
            semantics_hash=checks.content_hash(vectors, np.array(classes.labels), unseen),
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
        validation=np.empty(0, np.int64),
        trainval=trainval,
        test_seen=test_seen,
        test_unseen=test_unseen,
        unlabelled=np.flatnonzero(labels == UNLABELLED),
        ids=None if ids is None else tuple(ids),
        warnings=(*classes.warnings, *warnings),
        feature_names=feature_names,
    )


def _hold_out(rows: Indices, labels: Indices) -> tuple[Indices, Indices]:
    """A share of each class is held out, rounded so that every class keeps a training row."""
    rows = np.random.default_rng(SPLIT_SEED).permutation(rows)
    rows = rows[np.argsort(labels[rows], kind="stable")]
    classes = labels[rows]
    rank = np.arange(len(rows)) - np.searchsorted(classes, classes)
    held = rank < np.round(HELD_OUT_SHARE * np.bincount(classes))[classes]
    return np.sort(rows[~held]), np.sort(rows[held])


def as_array(values: Any, what: str) -> NDArray:
    try:
        return np.asarray(_on_host(values))
    except ValueError:
        raise InputError(f"{what}: the rows differ in length.") from None


def _on_host(values: Any) -> Any:
    """Tensors, told by their methods so that torch is not imported, become arrays."""
    if isinstance(values, list | tuple):
        return [_on_host(item) for item in values]
    if hasattr(values, "toarray"):  # scipy's sparse matrices
        return values.toarray()
    if not hasattr(values, "detach"):
        return values
    tensor = values.detach().cpu().to_dense()
    try:
        return tensor.numpy()
    except TypeError:  # NumPy lacks bfloat16 and the 8-bit floats
        return tensor.float().numpy()


def _texts(values: Any, what: str = "", shape: tuple[int, ...] | None = None) -> tuple[str, ...]:
    if hasattr(values, "to_numpy"):  # pandas, which has missing values of its own
        values = values.astype(object).to_numpy(na_value=None)
    if not hasattr(values, "shape"):
        values = [values] if isinstance(values, str) else list(values)
    texts = tuple(map(as_text, np.array(_on_host(values), object).ravel()))
    if shape and len(texts) != shape[0]:
        hint = " The matrix has that many columns: transpose it." if len(texts) in shape else ""
        raise InputError(
            f"There are {len(texts):,} {what} for {shape[0]:,} rows; expected one each.{hint}"
        )
    return texts
