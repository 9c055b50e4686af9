"""A split file's lists of rows: for training, for testing and for validation."""

import numpy as np

from zslbench.data.checks import some
from zslbench.data.dataset import NO_INDICES, UNLABELLED, Dataset, Indices
from zslbench.data.formats.array_files import ArrayFile
from zslbench.data.formats.xlsa17.files import Files
from zslbench.errors import InputError

MAIN_LISTS = ("trainval", "test_seen", "test_unseen")


def indices(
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


def main_lists(file: ArrayFile, count: int) -> dict[str, Indices]:
    """Without test_seen, only generalised zero-shot learning is ruled out."""
    lists = dict.fromkeys(MAIN_LISTS, NO_INDICES)
    for name in MAIN_LISTS:
        if name != "test_seen" or f"{name}_loc" in file.shapes:
            lists[name] = np.sort(indices(file, f"{name}_loc", count, "rows"))
        if name != "test_seen" and not lists[name].size:
            raise InputError(f"{file.where(f'{name}_loc')} is empty; expected at least one row.")
    repeated = np.flatnonzero(np.bincount(np.concatenate(list(lists.values()))) > 1)
    if repeated.size:
        keys = [f"{name}_loc" for name, rows in lists.items() if repeated[0] in rows]
        raise InputError(f"{file.path} lists row {repeated[0] + 1} twice, in {some(keys)}.")
    return lists


def check_classes(file: ArrayFile, data: Dataset) -> None:
    faults = {
        "are both in 'trainval_loc' and in 'test_unseen_loc'": np.intersect1d(
            data.seen, data.unseen
        ),
        "are in 'test_seen_loc' but not in 'trainval_loc'": np.setdiff1d(
            data.labels[data.test_seen], data.seen
        ),
    }
    for fault, classes in faults.items():
        if classes.size:
            names = some([data.class_names[c] for c in classes])
            raise InputError(f"{file.path}: some classes {fault}: {names}.")


def validation_of(files: Files, data: Dataset, warnings: list[str]) -> tuple[str, Indices]:
    """The split file's generation, and its validation classes."""
    file, labels, trainval = files.split, data.labels, data.trainval
    if "train_loc" not in file.shapes and "val_loc" not in file.shapes:
        listed = set(files.class_list("valclasses1.txt"))
        chosen = np.array([c for c in data.seen if data.class_names[c] in listed], np.int64)
        if len(chosen) == len(listed) < len(data.seen):
            return "2019", chosen
        warnings.append("valclasses1.txt is ignored: it does not name a part of the seen classes.")
        return "2019", NO_INDICES

    try:
        train, val = (
            indices(file, key, len(labels), "rows") if key in file.shapes else NO_INDICES
            for key in ("train_loc", "val_loc")
        )
    except InputError as error:
        warnings.append(f"The validation lists are ignored. {error}")
        return "custom", NO_INDICES
    together, generation = np.sort(np.concatenate([train, val])), "custom"
    if np.array_equal(together, trainval):
        generation = "v2.0"
    elif np.array_equal(together, np.union1d(trainval, data.test_seen)):
        generation = "old"
        warnings.append(
            f"{file.path.name} is of the old generation, whose validation lists include "
            "test_seen rows. Only their trainval rows are used."
        )
    chosen = np.unique(labels[np.intersect1d(val, trainval)])
    if len(chosen) == len(data.seen) or np.isin(labels[train], chosen).any():
        warnings.append("'val_loc' is ignored: it shares classes with the training rows.")
        return generation, NO_INDICES
    return generation, chosen
