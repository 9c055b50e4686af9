"""A folder in the field's format: `<features>.mat` beside `<semantics>_splits.mat`."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslbench.data import checks
from zslbench.data.checks import Matrix, some
from zslbench.data.dataset import NO_INDICES, UNLABELLED, Dataset, Indices, Origin
from zslbench.data.formats.array_files import ArrayFile
from zslbench.data.formats.feature_files import read_class_vectors
from zslbench.data.formats.xlsa17.files import STANDARD_SPLIT, Files, find_files, short_name
from zslbench.data.frames import Direction, Named, as_rows
from zslbench.data.labels import as_text, positions_of, valid_text
from zslbench.data.standard import FINGERPRINTS, standard_name
from zslbench.errors import InputError
from zslbench.support.hashes import content_hash, file_hash

NAME_THEM = "Save it as a CSV file whose column `label` names the classes."
CLEAR = 3
"""Standard deviations."""
ENOUGH_CLASSES = 30
"""With fewer, even the right vectors may not stand out from shuffled ones."""
SHUFFLES = 50


def read_xlsa17(folder: Path, name: str, features: str | None, semantics: str) -> Dataset:
    files = find_files(folder, features, semantics)
    count = files.labels.array("labels").size
    trainval, test_seen, test_unseen = _main_lists(files.split, count)
    listed = np.concatenate([trainval, test_seen, test_unseen])
    where = files.features.where("features")
    rows = as_rows(files.features.array("features"), where, [count], given="columns")
    rows = checks.feature_matrix(rows, where, needed=listed)
    labels, vectors, names = _classes(files, rows, listed, trainval)
    seen, unseen = np.unique(labels[trainval]), np.unique(labels[test_unseen])
    faults = {
        "are both in 'trainval_loc' and in 'test_unseen_loc'": np.intersect1d(seen, unseen),
        "are in 'test_seen_loc' but not in 'trainval_loc'": np.setdiff1d(labels[test_seen], seen),
    }
    for fault, classes in faults.items():
        if classes.size:
            shown = some([names[c] for c in classes])
            raise InputError(f"{files.split.path}: some classes {fault}: {shown}.")

    warnings = checks.twin_warnings(vectors, names)
    generation, validation = _validation(files, labels, names, trainval, test_seen)
    if validation is None:
        warnings.append("The validation lists are ignored: they do not divide the seen classes.")
    standard = standard_name(name)
    fingerprint = checks.fingerprint(trainval, test_seen, test_unseen)
    if standard in FINGERPRINTS and fingerprint != FINGERPRINTS[standard]:
        warnings.append(
            f"The split's fingerprint is {fingerprint}, not the standard {standard} split's "
            f"{FINGERPRINTS[standard]}: scores cannot be compared with published ones."
        )
    paths = sorted({files.features.path, files.labels.path, files.split.path, files.vectors})
    return Dataset(
        origin=Origin(
            name=standard or name,
            standard=standard,
            features=valid_text(files.features.path.stem),
            semantics=valid_text(short_name(semantics)),
            features_hash=content_hash(rows, labels),
            semantics_hash=content_hash(vectors),
            fingerprint=fingerprint,
            generation=generation,
            dimensions=rows.shape[1],
            file_hashes={valid_text(path.name): file_hash(path) for path in paths},
        ),
        features=rows,
        labels=labels,
        class_vectors=vectors,
        class_labels=tuple(str(label + 1) for label in range(len(names))),
        class_names=tuple(names),
        seen=seen,
        unseen=unseen,
        validation=NO_INDICES if validation is None else validation,
        trainval=trainval,
        test_seen=test_seen,
        test_unseen=test_unseen,
        warnings=tuple(warnings),
    )


def _indices(
    file: ArrayFile, key: str, largest: int, counted: str, needed: Indices | slice = slice(None)
) -> Indices:
    """A vector of whole numbers from 1 to `largest`, returned counting from 0.

    Outside the `needed` positions, any other value gives UNLABELLED.
    """
    values = file.array(key)
    if values.dtype.kind not in "iuf" or (np.squeeze(values).ndim > 1 and values.size):
        raise InputError(f"{file.where(key)} is not a vector of whole numbers.")
    values = values.ravel()
    is_sound = (values == np.round(values)) & (values >= 1) & (values <= largest)
    bad = values[needed][~is_sound[needed]]
    if bad.size:
        raise InputError(
            f"{file.where(key)} holds {bad[0]:.12g}; expected 1 to {largest}, the number of "
            f"{counted}. This format counts from 1, in whole numbers."
        )
    return np.where(is_sound, values, UNLABELLED + 1).astype(np.int64) - 1


def _row_list(file: ArrayFile, key: str, count: int) -> Indices:
    """Empty if the file lacks it."""
    return np.sort(_indices(file, key, count, "rows")) if key in file.shapes else NO_INDICES


def _main_lists(file: ArrayFile, count: int) -> list[Indices]:
    """Without test_seen, only generalised zero-shot learning is ruled out."""
    keys = ("trainval_loc", "test_seen_loc", "test_unseen_loc")
    lists = {key: _row_list(file, key, count) for key in keys}
    for key in ("trainval_loc", "test_unseen_loc"):
        if not lists[key].size:
            raise InputError(f"{file.where(key)} is empty or missing; expected at least one row.")
    repeated = np.flatnonzero(np.bincount(np.concatenate(list(lists.values()))) > 1)
    if repeated.size:
        owners = some([key for key in keys if repeated[0] in lists[key]])
        raise InputError(f"{file.path} lists row {repeated[0] + 1} twice, in {owners}.")
    return list(lists.values())


def _validation(
    files: Files, labels: Indices, names: list[str], trainval: Indices, test_seen: Indices
) -> tuple[str, Indices | None]:
    """The split file's generation, and its validation classes unless they are unsound."""
    seen = np.unique(labels[trainval])
    if {"train_loc", "val_loc"}.isdisjoint(files.split.shapes):
        listed = set(files.class_list("valclasses1.txt"))
        chosen = seen[[names[c] in listed for c in seen]]
        return "2019", chosen if len(chosen) == len(listed) < len(seen) else None
    try:
        train, val = (_row_list(files.split, key, len(labels)) for key in ("train_loc", "val_loc"))
    except InputError:
        return "custom", None
    together, generation = np.sort(np.concatenate([train, val])), "custom"
    if np.array_equal(together, trainval):
        generation = "v2.0"
    elif np.array_equal(together, np.union1d(trainval, test_seen)):
        generation = "old"
    chosen = np.unique(labels[np.intersect1d(val, trainval)])
    is_sound = len(chosen) < len(seen) and not np.isin(labels[train], chosen).any()
    return generation, chosen if is_sound else None


def _classes(
    files: Files, features: Matrix, listed: Indices, trainval: Indices
) -> tuple[Indices, Matrix, list[str]]:
    """The labels, vectors and names. Only the `listed` rows and their classes have to be sound."""
    names = _names_in(files.split.path)
    if files.vectors == files.split.path:
        stored = Named(files.split.array("att"), files.split.where("att"))
    else:
        stored = read_class_vectors(files.vectors, names or files.class_list())
    checks.check_numbers(stored.values, stored.where)
    count = len(names) or _class_count(files, stored.values)
    names = names or files.class_list()
    if len(names) != count:
        names = [str(label + 1) for label in range(count)]
    labels = _indices(files.labels, "labels", count, "classes", needed=listed)
    if not stored.rows:
        own = _names_in(files.vectors)
        usual: Direction | None = "columns" if files.vectors.suffix.casefold() == ".mat" else None
        values = as_rows(stored.values, stored.where, [len(own or names)], (), usual, NAME_THEM)
        stored = Named(values, stored.where, own)
    vectors = stored.rows_of(names)

    def fit(order: list[int] | slice) -> float:
        return _agreement(features, labels, trainval, vectors[order])

    as_stored = slice(None)
    if by_name := _order_of_neighbours(files, names):
        # The labels count as the standard files list the classes, unless the features say not.
        is_standard = files.split.path == files.features.path.with_name(STANDARD_SPLIT)
        if fit(by_name) - fit(as_stored) > (CLEAR if is_standard else -CLEAR):
            vectors, names = vectors[by_name], [names[i] for i in by_name]
    is_bare = not stored.rows and files.vectors != files.split.path
    if is_bare and len(set(labels[trainval])) >= ENOUGH_CLASSES and fit(as_stored) < CLEAR:
        raise InputError(
            f"{stored.where} fits the features no better than shuffled vectors would, so it is "
            f"not in the folder's order of classes: {some(names, 3)}. {NAME_THEM}"
        )
    return labels, checks.unit_class_vectors(vectors, stored.where, names, labels[listed]), names


def _names_in(path: Path) -> list[str]:
    """Empty if there are none that can be read, since a run can do without them."""
    with suppress(InputError):
        if path.suffix.casefold() == ".mat":
            names = list(map(as_text, ArrayFile(path).array("allclasses_names").ravel()))
            return names if any(names) else []
    return []


def _class_count(files: Files, vectors: NDArray) -> int:
    """With no names in the file: the axis that the labels or allclasses.txt fit, else the last."""
    shape = files.split.shapes.get("att", vectors.shape)
    labels = files.labels.array("labels")
    largest = int(labels[labels <= max(shape)].max(initial=1))
    for count in (largest, len(files.class_list())):
        if count in shape:
            return count
    return shape[-1] if shape[-1] >= largest else max(shape)


def _order_of_neighbours(files: Files, names: list[str]) -> list[int]:
    """Where the classes of the standard split or of allclasses.txt are, if in another order."""
    standard = files.features.path.with_name(STANDARD_SPLIT)
    for theirs in (_names_in(standard) if standard != files.split.path else [], files.class_list()):
        position = positions_of(theirs, names)
        order = [position.get(name, -1) for name in theirs]
        if sorted(order) == list(range(len(names))):
            return [] if order == sorted(order) else order
    return []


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
