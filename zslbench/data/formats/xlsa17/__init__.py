"""A folder in the field's format: `<features>.mat` beside `<semantics>_splits.mat`."""

from pathlib import Path

import numpy as np

from zslbench.data import checks
from zslbench.data.dataset import Dataset, Origin
from zslbench.data.formats.xlsa17.classes import read_classes_of
from zslbench.data.formats.xlsa17.files import find_files, short_name
from zslbench.data.formats.xlsa17.rows import main_lists, seen_and_unseen, validation_of
from zslbench.data.labels import valid_text
from zslbench.data.standard import FINGERPRINTS, standard_name


def read_xlsa17(folder: Path, name: str, features: str | None, semantics: str) -> Dataset:
    warnings: list[str] = []
    files = find_files(folder, features, semantics, warnings)
    lists = main_lists(files.split, len(files.labels.vector("labels")))
    listed = np.concatenate(lists)
    classes = read_classes_of(files, listed, warnings)
    labels, vectors, names = classes
    seen, unseen = seen_and_unseen(files.split, lists, classes)
    generation, validation = validation_of(files, lists, classes, warnings)
    rows = checks.feature_matrix(
        files.features.items("features", len(labels), "labels", warnings),
        files.features.where("features"),
        needed=listed,
    )

    standard, fingerprint = standard_name(name), checks.fingerprint(*lists)
    if standard in FINGERPRINTS and fingerprint != FINGERPRINTS[standard]:
        warnings.append(
            f"The split's fingerprint is {fingerprint}, not the standard {standard} split's "
            f"{FINGERPRINTS[standard]}: scores cannot be compared with published ones."
        )
    warnings += checks.class_warnings(vectors, names, seen, labels[lists.test_seen])
    paths = sorted({files.features.path, files.labels.path, files.split.path, files.vectors})
    return Dataset(
        origin=Origin(
            name=standard or name,
            standard=standard,
            features=valid_text(files.features.path.stem),
            semantics=valid_text(short_name(semantics)),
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
        unseen=unseen,
        validation=validation,
        unlabelled=np.empty(0, np.int64),
        warnings=tuple(map(valid_text, warnings)),
        **lists._asdict(),
    )
