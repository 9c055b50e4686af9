"""A split file's lists of rows: for training, for testing and for validation."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from zslbench.data.checks import some
from zslbench.data.dataset import Indices
from zslbench.data.formats.mat import MatFile
from zslbench.data.formats.xlsa17.classes import FolderClasses, class_list
from zslbench.data.formats.xlsa17.files import Files
from zslbench.errors import InputError

MAIN_LISTS = ("trainval_loc", "test_seen_loc", "test_unseen_loc")
NONE = np.empty(0, np.int64)


class RowLists(NamedTuple):
    trainval: Indices
    test_seen: Indices
    test_unseen: Indices


def main_lists(file: MatFile, count: int) -> RowLists:
    """Without test_seen, only generalised zero-shot learning is ruled out."""
    lists = dict.fromkeys(MAIN_LISTS, NONE)
    for key in MAIN_LISTS:
        is_optional = key == "test_seen_loc"
        if is_optional and key not in file and not file.is_cut:
            continue
        rows = np.sort(file.indices(key, count, "rows"))
        if not rows.size and not is_optional:
            raise InputError(f"{file.where(key)} is empty; expected at least one row.")
        repeated = rows[1:][np.diff(rows) == 0]
        if repeated.size:
            raise InputError(f"{file.where(key)} repeats row {repeated[0] + 1}; expected it once.")
        lists[key] = rows
    for first, second in combinations(MAIN_LISTS, 2):
        shared = np.intersect1d(lists[first], lists[second], assume_unique=True)
        if shared.size:
            raise InputError(
                f"{file.path}: '{first}' and '{second}' overlap in rows {some(list(shared + 1))}; "
                "expected each row in one list."
            )
    return RowLists(*lists.values())


def seen_and_unseen(
    file: MatFile, lists: RowLists, classes: FolderClasses
) -> tuple[Indices, Indices]:
    seen, tested, unseen = (np.unique(classes.labels[rows]) for rows in lists)
    both = np.intersect1d(seen, unseen)
    if both.size:
        raise InputError(
            f"{file.path}: 'trainval_loc' and 'test_unseen_loc' share classes, and none can be "
            f"both seen and unseen: {some([classes.names[c] for c in both])}."
        )
    absent = np.setdiff1d(tested, seen)
    if absent.size:
        raise InputError(
            f"{file.where('test_seen_loc')} has classes that are absent from 'trainval_loc': "
            f"{some([classes.names[c] for c in absent])}."
        )
    return seen, unseen


def validation_of(
    files: Files, lists: RowLists, classes: FolderClasses, warnings: list[str]
) -> tuple[str, Indices]:
    """The split file's generation, and its validation classes."""
    file, labels, trainval = files.split, classes.labels, lists.trainval
    seen = np.unique(labels[trainval])
    if "train_loc" not in file and "val_loc" not in file:
        listed = set(class_list(files.beside_split("valclasses1.txt")))
        chosen = np.array([c for c in seen if classes.names[c] in listed], np.int64)
        if len(chosen) == len(listed) < len(seen):
            return "2019", chosen
        warnings.append("valclasses1.txt is ignored: it does not name a part of the seen classes.")
        return "2019", NONE

    try:
        train, val = (
            file.indices(key, len(labels), "rows") if key in file else NONE
            for key in ("train_loc", "val_loc")
        )
    except InputError as error:
        warnings.append(f"The validation lists are ignored. {error}")
        return "custom", NONE
    together, generation = np.sort(np.concatenate([train, val])), "custom"
    if np.array_equal(together, trainval):
        generation = "v2.0"
    elif np.array_equal(together, np.union1d(trainval, lists.test_seen)):
        generation = "old"
        warnings.append(
            f"{file.path.name} is of the old generation, whose validation lists include "
            "test_seen rows. Only their trainval rows are used."
        )
    chosen = np.unique(labels[np.intersect1d(val, trainval)])
    if len(chosen) == len(seen) or np.isin(labels[train], chosen).any():
        warnings.append("'val_loc' is ignored: it shares classes with the training rows.")
        return generation, NONE
    return generation, chosen
