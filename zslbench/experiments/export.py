"""`data export`: one pool as an xlsa17 folder, so that a paper's own script meets the same rows.

The folder has every row of the data set, in its order, and only the lists of rows are the pool's.
So a row has the same number in both.
"""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import numpy as np

from zslbench.data.dataset import Dataset, Origin
from zslbench.data.load import load_dataset
from zslbench.data.pool import PoolShape
from zslbench.data.split import Split, split_rows
from zslbench.errors import InputError
from zslbench.records import Part, sealed
from zslbench.runner.planning.grid import DATA_FLAGS, scored_rows
from zslbench.support.files import check_empty, replacing

TASK_FILE = "task.json"
MOST_BYTES = 2**31
"""In one matrix of the MAT version that the papers' scripts read."""


class ExportedTask(Part):
    """`task.json`: what `score` needs to grade answers as it would on the data set itself."""

    format: Literal[1] = 1
    shape: PoolShape
    seed: int
    origin: Origin
    class_labels: tuple[str, ...]
    class_names: tuple[str, ...]
    indices: dict[str, list[int]]
    """The data set's labels, and its lists of classes and rows."""

    def dataset(self) -> Dataset:
        """Its rows and its class vectors have no columns."""
        indices: Any = {name: np.array(each, np.int64) for name, each in self.indices.items()}
        return Dataset(
            origin=self.origin,
            features=np.empty((len(indices["labels"]), 0), np.float32),
            class_vectors=np.empty((len(self.class_labels), 0), np.float32),
            class_labels=self.class_labels,
            class_names=self.class_names,
            **indices,
        )


def export(dataset: str, folder: Path, **flags: Any) -> Split:
    """`flags` are those of `zslbench data export`."""
    from scipy.io import savemat

    files = {name: flags.pop(name) for name in flags.keys() & DATA_FLAGS}
    data = load_dataset(dataset, **files)
    shape, seed = scored_rows(data, **flags)
    _check(data)
    check_empty(folder)
    split = split_rows(data, shape, seed)
    arrays = {name: each for name, each in vars(data).items() if isinstance(each, np.ndarray)}
    task = ExportedTask(
        shape=shape,
        seed=seed,
        origin=data.origin,
        class_labels=data.class_labels,
        class_names=data.class_names,
        indices={name: each.tolist() for name, each in arrays.items() if each.ndim == 1},
    )
    seen, unseen = np.split(split.classes, [split.n_seen])
    lists = {"all": range(len(data.class_names)), "trainval": sorted(seen), "test": sorted(unseen)}
    with ExitStack() as stack:  # none takes its place until all are written

        def file(name: str) -> Path:
            return stack.enter_context(replacing(folder / name))

        columns = np.transpose(data.features)
        savemat(file("res101.mat"), {"features": columns, "labels": _column(data.labels)})
        savemat(file("att_splits.mat"), _classes_and_rows(data, split))
        for kind, classes in lists.items():
            names = "".join(f"{data.class_names[c]}\n" for c in classes)
            file(f"{kind}classes.txt").write_bytes(names.encode())
        file(TASK_FILE).write_bytes(sealed(task))
    return split


def _check(data: Dataset) -> None:
    name = data.origin.name
    if data.origin.names_only or len(data.unlabelled):
        raise InputError(
            f"An xlsa17 folder needs seen classes and every row's label, unlike {name}."
        )
    if np.asarray(data.features).nbytes >= MOST_BYTES:
        raise InputError(f"The features of {name} take over 2 GB, which that format cannot hold.")


def _classes_and_rows(data: Dataset, split: Split) -> dict[str, Any]:
    is_unseen = split.test_labels >= split.n_seen
    is_validation = np.isin(split.train_labels, split.validation)
    rows = {
        "trainval_loc": split.train,
        "train_loc": split.train[~is_validation],
        "val_loc": split.train[is_validation],
        "test_seen_loc": split.test[~is_unseen],
        "test_unseen_loc": split.test[is_unseen],
        "known_loc": split.known,
    }
    return {
        "att": data.class_vectors.T.astype(np.float64),
        "allclasses_names": np.array(data.class_names, dtype=object)[:, None],
        **{key: _column(np.sort(each)) for key, each in rows.items()},
    }


def _column(indices: np.ndarray) -> np.ndarray:
    """Counted from 1."""
    return (indices + 1).astype(np.int32)[:, None]
