"""A folder in the field's format: `<features>.mat` beside `<semantics>_splits.mat`."""

from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslbench.data import checks
from zslbench.data.checks import some
from zslbench.data.dataset import Dataset, Indices, Origin
from zslbench.data.labels import valid_text
from zslbench.data.limits import check_matrix
from zslbench.data.mat import MatFile
from zslbench.data.standard import FINGERPRINTS, XLSA17_URL, standard_name
from zslbench.errors import InputError, unknown

DEFAULT_FEATURES = "res101"
SPLITS = "_splits"
MAIN_LISTS = ("trainval_loc", "test_seen_loc", "test_unseen_loc")
OTHER_FORMATS = {
    "data.mat": "the already split format (train_fea and attribute, with label.mat)",
    "*.hdf5": "the HDF5 format with `feature` and `label` keys and 0-based indices",
    "*.p": "a pickle, which could run code when opened",
}


def read_xlsa17(folder: Path, name: str, features: str | None, semantics: str) -> Dataset:
    split_file = MatFile(_split_path(folder, semantics))
    feature_file = MatFile(_feature_path(folder, features))
    feature_file.shape("features")
    label_file = feature_file
    if "labels" not in feature_file and (folder / f"{DEFAULT_FEATURES}.mat").is_file():
        label_file = MatFile(folder / f"{DEFAULT_FEATURES}.mat")  # fine-tuned files leave them out

    warnings: list[str] = []
    labels, vectors, names = _classes(label_file, split_file, warnings)
    trainval, test_seen, test_unseen = _main_lists(split_file, labels, names)
    seen = np.unique(labels[trainval])
    generation, validation = _validation(split_file, labels, trainval, test_seen, names, warnings)
    rows = checks.feature_matrix(
        _oriented(feature_file, "features", len(labels), "labels", warnings),
        feature_file.where("features"),
    )

    standard, fingerprint = (
        standard_name(name),
        checks.fingerprint(trainval, test_seen, test_unseen),
    )
    if standard in FINGERPRINTS and fingerprint != FINGERPRINTS[standard]:
        warnings.append(
            f"The split's fingerprint is {fingerprint}, not the standard {standard} split's "
            f"{FINGERPRINTS[standard]}: scores cannot be compared with published ones."
        )
    warnings += checks.class_warnings(vectors, names, seen, labels[test_seen])
    paths = sorted({feature_file.path, label_file.path, split_file.path})
    return Dataset(
        origin=Origin(
            name=standard or name,
            standard=standard,
            features=valid_text(feature_file.path.stem),
            semantics=valid_text(split_file.path.stem.removesuffix(SPLITS)),
            features_hash=checks.content_hash(rows, labels),
            semantics_hash=checks.content_hash(vectors),
            fingerprint=fingerprint,
            generation=generation,
            file_hashes={valid_text(path.name): checks.file_hash(path) for path in paths},
        ),
        features=rows,
        labels=labels,
        class_vectors=vectors,
        class_labels=tuple(str(label + 1) for label in range(len(names))),
        class_names=tuple(names),
        seen=seen,
        unseen=np.unique(labels[test_unseen]),
        validation=validation,
        trainval=trainval,
        test_seen=test_seen,
        test_unseen=test_unseen,
        unlabelled=np.empty(0, np.int64),
        warnings=tuple(map(valid_text, warnings)),
    )


def _mat_files(folder: Path) -> dict[str, Path]:
    # Archives made on macOS leave a hidden "._NAME" beside each file.
    return {path.stem: path for path in sorted(folder.glob("[!.]*.mat"))}


def _split_path(folder: Path, semantics: str) -> Path:
    wanted = semantics.removesuffix(".mat").removesuffix(SPLITS)
    files = _mat_files(folder)
    if path := files.get(wanted + SPLITS):
        return path
    choices = [stem.removesuffix(SPLITS) for stem in files if stem.endswith(SPLITS)]
    raise _missing(folder, f"{wanted}{SPLITS}.mat", unknown("--semantics", wanted, choices))


def _feature_path(folder: Path, features: str | None) -> Path:
    files = {stem: path for stem, path in _mat_files(folder).items() if not stem.endswith(SPLITS)}
    if features is None and len(files) == 1:
        [features] = files
    wanted = (features or DEFAULT_FEATURES).removesuffix(".mat")
    if wanted not in files:
        raise _missing(folder, f"{wanted}.mat", unknown("--features", wanted, files))
    if "train_fea" in MatFile(files[wanted]):
        raise InputError(f"{files[wanted]} is in {OTHER_FORMATS['data.mat']}, which is not read.")
    return files[wanted]


def _missing(folder: Path, name: str, choice: InputError) -> InputError:
    present = [path.name for path in _mat_files(folder).values()]
    lines = [f"{folder / name} does not exist. The folder's .mat files: {some(present)}."]
    if present:
        lines.append(str(choice))
    lines += [
        f"{path.name} is not read: it is {description}."
        for pattern, description in OTHER_FORMATS.items()
        for path in sorted(folder.glob(pattern))[:1]
    ]
    lines.append(
        f"`zslbench data fetch` downloads the standard sets ({XLSA17_URL}); "
        "`zslbench data import` makes a data set from your own tables."
    )
    return InputError("\n".join(lines))


def _oriented(file: MatFile, key: str, count: int, counted: str, warnings: list[str]) -> NDArray:
    """The matrix with its `count` items as rows. The format stores them as columns."""
    shape, where = file.shape(key), file.where(key)
    if len(shape) != 2 or count not in shape:
        raise InputError(f"{where} has shape {shape}; expected an axis of {count}, the {counted}.")
    check_matrix(where, count, sum(shape) - count)
    if shape[1] != count:
        warnings.append(f"{file.path.name}: '{key}' is transposed, so its rows are read as items.")
        return file.array(key)
    if shape[0] == count:
        warnings.append(f"{file.path.name}: '{key}' is square; its columns are read as items.")
    return file.array(key).T


def _classes(
    label_file: MatFile, split_file: MatFile, warnings: list[str]
) -> tuple[Indices, checks.Matrix, list[str]]:
    """Each row's class, the class vectors and the class names."""
    shape = split_file.shape("att")
    labels = label_file.indices("labels", max(shape, default=0), f"classes that 'att' {shape} fits")
    if "allclasses_names" in split_file:
        names = split_file.strings("allclasses_names")
        count, counted = len(names), "length of 'allclasses_names'"
    else:
        names = _class_list(split_file.path.with_name("allclasses.txt"))
        count, counted = _class_count(shape, labels, len(names)), "number of classes"
    vectors = _oriented(split_file, "att", count, counted, warnings)
    if labels.max(initial=0) >= count:
        raise InputError(
            f"{label_file.where('labels')} holds {labels.max() + 1}; "
            f"expected 1 to {count}, the number of classes."
        )
    if len(names) != count:
        names = [str(label + 1) for label in range(count)]
    return labels, checks.unit_class_vectors(vectors, split_file.where("att")), names


def _class_count(att_shape: tuple[int, ...], labels: Indices, listed: int) -> int:
    """With no names in the file: the axis that the labels or allclasses.txt fit, else the last."""
    largest = int(labels.max(initial=0)) + 1
    return next((count for count in (largest, listed) if count in att_shape), att_shape[-1])


def _class_list(path: Path) -> list[str]:
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    return [line.strip() for line in text.splitlines() if line.strip()]


def _main_lists(file: MatFile, labels: Indices, names: list[str]) -> list[Indices]:
    lists = {key: np.sort(file.indices(key, len(labels), "rows")) for key in MAIN_LISTS}
    for key, rows in lists.items():
        if not rows.size and key != "test_seen_loc":
            raise InputError(f"{file.where(key)} is empty; expected at least one row.")
        if (repeated := rows[1:][np.diff(rows) == 0]).size:
            raise InputError(f"{file.where(key)} repeats row {repeated[0] + 1}; expected it once.")
    for first, second in combinations(MAIN_LISTS, 2):
        if (shared := np.intersect1d(lists[first], lists[second], assume_unique=True)).size:
            raise InputError(
                f"{file.path}: '{first}' and '{second}' overlap in rows {some(list(shared + 1))}; "
                "expected each row in one list."
            )
    seen, tested, unseen = (np.unique(labels[rows]) for rows in lists.values())
    if (both := np.intersect1d(seen, unseen)).size:
        raise InputError(
            f"{file.path}: 'trainval_loc' and 'test_unseen_loc' share classes, and none can be "
            f"both seen and unseen: {some([names[c] for c in both])}."
        )
    if (absent := np.setdiff1d(tested, seen)).size:
        raise InputError(
            f"{file.where('test_seen_loc')} has classes that are absent from 'trainval_loc': "
            f"{some([names[c] for c in absent])}."
        )
    return list(lists.values())


def _validation(
    file: MatFile,
    labels: Indices,
    trainval: Indices,
    test_seen: Indices,
    names: list[str],
    warnings: list[str],
) -> tuple[str, Indices]:
    """The split file's generation, and its validation classes."""
    none, seen = np.empty(0, np.int64), np.unique(labels[trainval])
    if "train_loc" not in file and "val_loc" not in file:
        listed = set(_class_list(file.path.with_name("valclasses1.txt")))
        classes = np.array([c for c in seen if names[c] in listed], np.int64)
        if len(classes) == len(listed) < len(seen):
            return "2019", classes
        warnings.append("valclasses1.txt is ignored: it does not name a part of the seen classes.")
        return "2019", none

    train, val = (
        file.indices(key, len(labels), "rows") if key in file else none
        for key in ("train_loc", "val_loc")
    )
    together, generation = np.sort(np.concatenate([train, val])), "custom"
    if np.array_equal(together, trainval):
        generation = "v2.0"
    elif np.array_equal(together, np.union1d(trainval, test_seen)):
        generation = "old"
        warnings.append(
            f"{file.path.name} is of the old generation, whose validation lists include "
            "test_seen rows. Only their trainval rows are used."
        )
    classes = np.unique(labels[np.intersect1d(val, trainval)])
    if len(classes) == len(seen) or np.isin(labels[train], classes).any():
        warnings.append("'val_loc' is ignored: it shares classes with the training rows.")
        return generation, none
    return generation, classes
