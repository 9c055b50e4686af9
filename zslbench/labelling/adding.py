"""`data extract --into`: other features or class vectors for the split of an xlsa17 folder."""

import os
import re
import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.io import savemat

from zslbench.data.checks import some
from zslbench.data.dataset import Dataset, Extractor
from zslbench.data.formats.array_files import ArrayFile
from zslbench.data.formats.class_files import read_classes
from zslbench.data.formats.xlsa17.files import DEFAULT_FEATURES, SPLITS, SUFFIXES, feature_files
from zslbench.data.labels import as_text
from zslbench.data.load import load_dataset
from zslbench.errors import InputError
from zslbench.labelling.encoders import Encoder
from zslbench.labelling.items import Photos, photos_in
from zslbench.labelling.prompts import wordings
from zslbench.support.files import replacing

PATHS = "image_files"


def add_features(source: Path, folder: Path, name: str, encoder: Encoder, force: bool) -> Path:
    data, reference = _open(folder)
    target = _target(source, folder, name, ".mat", force)
    if PATHS not in reference.shapes:
        raise InputError(
            f"No file in {folder} has the key {PATHS!r}, which lists each row's photo."
        )
    listed = list(map(as_text, reference.array(PATHS).ravel()))
    if len(listed) != len(data.labels):
        raise InputError(f"{reference.where(PATHS)} does not have one path for each row.")
    photos = _photos_of_rows(photos_in(source), listed, data.labels.tolist())
    scratch = folder / f".{name}.extracting"
    features, readable, record = replace(encoder, cache=scratch).items(photos)
    unreadable = [photos.ids[row] for row in np.setdiff1d(range(len(listed)), readable)]
    if unreadable:
        raise InputError(f"Every row needs its photo, and these are damaged: {some(unreadable)}.")
    labels = data.labels[:, None] + 1
    _write(target, {"features": features.T, "labels": labels, PATHS: _cells(listed)}, record)
    shutil.rmtree(scratch, ignore_errors=True)
    return target


def add_class_vectors(source: Path, folder: Path, name: str, encoder: Encoder, force: bool) -> Path:
    names = list(_open(folder)[0].class_names)
    target = _target(source, folder, name, f"{SPLITS}.mat", force)
    listed = read_classes(source, names_only=False)
    if not listed.classes[0].descriptions:
        raise InputError(f"{source} needs the columns `label` and `description`.")
    found, words = listed.find(names), wordings(listed)
    missing = [each for each in names if each not in found]
    if missing:
        raise InputError(f"{source} has no row for these classes of {folder}: {some(missing)}.")
    vectors, record = encoder.classes([words[found[each]] for each in names], ["{}"])
    # With no lists of rows, the file takes the folder's standard split.
    _write(target, {"att": vectors.T, "allclasses_names": _cells(names)}, record)
    return target


def _open(folder: Path) -> tuple[Dataset, ArrayFile]:
    """Its files of features share their rows, so any will do. One with the paths is preferred."""
    files = list(map(ArrayFile, feature_files(folder)))
    if not files:
        raise InputError(f"--into needs a folder of .mat files, such as CUB's, unlike {folder}.")
    file = max(files, key=lambda each: (PATHS in each.shapes, each.path.stem == DEFAULT_FEATURES))
    return load_dataset(folder, features=file.path.name), file


def _target(source: Path, folder: Path, name: str, ending: str, force: bool) -> Path:
    """The file to write. It may not change what another command reads, except by `force`."""
    if not re.fullmatch(r"\w[\w-]*", name):
        raise InputError(f"--name may have only letters, digits, _ and -, unlike {name!r}.")
    if name.casefold() in (DEFAULT_FEATURES, "att") or name.casefold().endswith(SPLITS):
        raise InputError(f"The name {name} is kept for a data set's own files. Choose another.")
    target = folder / (name + ending)
    if target.exists() and not force:
        raise InputError(f"{target} exists. Add --force to replace it.")
    harmless = {path.resolve() for path in (source, target, *feature_files(folder))}
    for path in (folder / (name + suffix) for suffix in SUFFIXES):
        if path.exists() and path.resolve() not in harmless:
            raise InputError(
                f"--semantics {name} would no longer mean {path}. Choose another name."
            )
    if not os.access(folder, os.W_OK):  # found out now, and not after an hour of encoding
        raise InputError(f"Cannot write in {folder}. Give --into a copy of it.")
    return target


def _photos_of_rows(photos: Photos, listed: list[str], labels: list[int]) -> Photos:
    """A listed path starts on its author's machine, so it fits if one path ends with the other."""
    by_name = defaultdict(list)
    for photo, id_ in enumerate(photos.ids):
        by_name[_backwards(id_)[0]].append((photo, _backwards(id_)))
    chosen, missing = [], []
    first_row: dict[int, tuple[str, int]] = {}
    for path, label in zip(listed, labels, strict=True):
        parts = _backwards(path)
        fits = [i for i, own in by_name[parts[0]] if own[: len(parts)] == parts[: len(own)]]
        if len(fits) > 1:
            shown = some([photos.ids[i] for i in fits])
            raise InputError(f"Several photos in {photos.source} could be {path}: {shown}.")
        if not fits:
            missing.append(path)
        elif first_row.setdefault(fits[0], (path, label)) != (path, label):
            raise InputError(
                f"{photos.paths[fits[0]]} would stand for two rows that differ in path or class: "
                f"{first_row[fits[0]][0]} and {path}. Each row needs a whole photo of its own."
            )
        chosen += fits
    if missing:
        raise InputError(
            f"{photos.source} lacks {len(missing):,} of the {len(listed):,} photos: "
            f"{some(missing, 3)}. Give a folder in which the paths end as these do."
        )
    return Photos(photos.source, [photos.ids[i] for i in chosen], [photos.paths[i] for i in chosen])


def _backwards(path: str) -> list[str]:
    """Its parts, from the file's name. AWA2's paths have a doubled slash."""
    return re.split(r"[/\\]+", as_text(path))[::-1]


def _cells(texts: list[str]) -> NDArray:
    return np.array(texts, dtype=object)[:, None]


def _write(target: Path, arrays: dict[str, NDArray], record: Extractor) -> None:
    with replacing(target) as partial:
        savemat(partial, arrays | {"extractor": record.model_dump_json()})
