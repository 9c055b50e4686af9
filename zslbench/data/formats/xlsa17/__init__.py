"""A folder in the field's format: `<features>.mat` beside `<semantics>_splits.mat`."""

from pathlib import Path

import numpy as np

from zslbench.data import checks
from zslbench.data.dataset import NO_INDICES, Dataset, Indices, Origin
from zslbench.data.formats.array_files import ArrayFile
from zslbench.data.formats.xlsa17.classes import read_classes_of
from zslbench.data.formats.xlsa17.files import Files, find_files, indices, short_name
from zslbench.data.frames import as_rows
from zslbench.data.labels import valid_text
from zslbench.data.standard import FINGERPRINTS, standard_name
from zslbench.errors import InputError
from zslbench.support.hashes import content_hash, file_hash


def read_xlsa17(folder: Path, name: str, features: str | None, semantics: str) -> Dataset:
    files = find_files(folder, features, semantics)
    count = files.labels.array("labels").size
    trainval, test_seen, test_unseen = _main_lists(files.split, count)
    listed = np.concatenate([trainval, test_seen, test_unseen])
    where = files.features.where("features")
    rows = as_rows(files.features.array("features"), where, [count], given="columns")
    rows = checks.feature_matrix(rows, where, needed=listed)
    labels, vectors, names = read_classes_of(files, rows, listed, trainval)
    seen, unseen = np.unique(labels[trainval]), np.unique(labels[test_unseen])
    faults = {
        "are both in 'trainval_loc' and in 'test_unseen_loc'": np.intersect1d(seen, unseen),
        "are in 'test_seen_loc' but not in 'trainval_loc'": np.setdiff1d(labels[test_seen], seen),
    }
    for fault, classes in faults.items():
        if classes.size:
            shown = checks.some([names[c] for c in classes])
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


def _row_list(file: ArrayFile, key: str, count: int) -> Indices:
    """Empty if the file lacks it."""
    return np.sort(indices(file, key, count, "rows")) if key in file.shapes else NO_INDICES


def _main_lists(file: ArrayFile, count: int) -> list[Indices]:
    """Without test_seen, only generalised zero-shot learning is ruled out."""
    keys = ("trainval_loc", "test_seen_loc", "test_unseen_loc")
    lists = {key: _row_list(file, key, count) for key in keys}
    for key in ("trainval_loc", "test_unseen_loc"):
        if not lists[key].size:
            raise InputError(f"{file.where(key)} is empty or missing; expected at least one row.")
    repeated = np.flatnonzero(np.bincount(np.concatenate(list(lists.values()))) > 1)
    if repeated.size:
        owners = checks.some([key for key in keys if repeated[0] in lists[key]])
        raise InputError(f"{file.path} lists row {repeated[0] + 1} twice, in {owners}.")
    return list(lists.values())


def _validation(
    files: Files, labels: Indices, names: list[str], trainval: Indices, test_seen: Indices
) -> tuple[str, Indices | None]:
    """The split file's generation, and its validation classes unless they are unsound."""
    seen = np.unique(labels[trainval])
    if files.split.shapes.keys().isdisjoint(["train_loc", "val_loc"]):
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
