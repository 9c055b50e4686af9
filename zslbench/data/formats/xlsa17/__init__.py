"""A folder in the field's format: `<features>.mat` beside `<semantics>_splits.mat`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from zslbench.data import checks
from zslbench.data.dataset import Dataset, Origin
from zslbench.data.formats.xlsa17.classes import read_classes_of
from zslbench.data.formats.xlsa17.files import find_files, short_name
from zslbench.data.formats.xlsa17.rows import check_classes, main_lists, validation_of
from zslbench.data.labels import valid_text
from zslbench.data.orientation import as_rows
from zslbench.data.standard import FINGERPRINTS, standard_name
from zslbench.support.hashes import content_hash, file_hash


def read_xlsa17(folder: Path, name: str, features: str | None, semantics: str) -> Dataset:
    files = find_files(folder, features, semantics)
    count = files.labels.array("labels").size
    lists = main_lists(files.split, count)
    listed = np.concatenate(list(lists.values()))
    where = files.features.where("features")
    rows = as_rows(files.features.array("features"), where, [count], given="columns")
    rows = checks.feature_matrix(rows, where, needed=listed)
    labels, vectors, names = read_classes_of(files, rows, listed, lists["trainval"])
    standard, fingerprint = standard_name(name), checks.fingerprint(*lists.values())
    paths = sorted({files.features.path, files.labels.path, files.split.path, files.vectors})
    data = Dataset(
        origin=Origin(
            name=standard or name,
            standard=standard,
            features=valid_text(files.features.path.stem),
            semantics=valid_text(short_name(semantics)),
            features_hash=content_hash(rows, labels),
            semantics_hash=content_hash(vectors),
            fingerprint=fingerprint,
            generation="",
            dimensions=rows.shape[1],
            file_hashes={valid_text(path.name): file_hash(path) for path in paths},
        ),
        features=rows,
        labels=labels,
        class_vectors=vectors,
        class_labels=tuple(str(label + 1) for label in range(len(names))),
        class_names=tuple(names),
        seen=np.unique(labels[lists["trainval"]]),
        unseen=np.unique(labels[lists["test_unseen"]]),
        trainval=lists["trainval"],
        test_seen=lists["test_seen"],
        test_unseen=lists["test_unseen"],
    )
    check_classes(files.split, data)

    warnings = checks.class_warnings(vectors, names, data.seen, labels[data.test_seen])
    generation, validation = validation_of(files, data, warnings)
    if standard in FINGERPRINTS and fingerprint != FINGERPRINTS[standard]:
        warnings.append(
            f"The split's fingerprint is {fingerprint}, not the standard {standard} split's "
            f"{FINGERPRINTS[standard]}: scores cannot be compared with published ones."
        )
    origin = data.origin.model_copy(update={"generation": generation})
    return replace(
        data, origin=origin, validation=validation, warnings=tuple(map(valid_text, warnings))
    )
