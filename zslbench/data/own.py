"""Data sets, and new rows for a saved model, from a user's tables and images."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zslbench.data import checks
from zslbench.data.arrays import ClassList, own_dataset
from zslbench.data.checks import Matrix, some
from zslbench.data.dataset import Dataset, Extractor, Layout
from zslbench.data.images import label_of, list_images
from zslbench.data.labels import folded, match_labels
from zslbench.data.tables import Table, read_table
from zslbench.errors import InputError

ROW_TEXTS = ("label", "id")
CLASS_TEXTS = ("label", "split", "description", "id")


class Rows(NamedTuple):
    features: Matrix
    ids: tuple[str, ...] | None


def import_tables(features: Path, classes: Path, name: str, text_model: str) -> Dataset:
    class_table, listed = _read_classes(classes)
    table = read_table(features, ROW_TEXTS, required=("label",), sheet="features")
    rows = _features(table)
    labels = match_labels(table.texts["label"], listed.labels, lambda i: table.where(i, "label"))
    listed.divide(labels)  # its errors come before a model is downloaded
    vectors, semantics, text_extractor = _class_vectors(class_table, text_model, None)
    dataset = own_dataset(
        name,
        rows,
        labels,
        vectors,
        listed,
        ids=table.texts.get("id"),
        feature_names=table.names,
        sources=(features.stem, semantics),
    )
    hashes = {path.name: checks.file_hash(path) for path in (features, classes)}
    origin = dataset.origin.model_copy(update={"file_hashes": hashes})
    return replace(dataset, origin=origin, text_extractor=text_extractor)


def extract_images(
    folder: Path,
    classes: Path,
    name: str,
    model: str,
    text_model: str,
    device: str | None = None,
    batch_size: int = 16,
) -> Dataset:
    class_table, listed = _read_classes(classes)
    images = list_images(folder)
    labels = match_labels(
        [label_of(image) for image in images],
        listed.labels,
        lambda i: f"{classes} has no row for the folder {folder / images[i].parts[0]}",
    )
    listed.divide(labels)  # its errors come before a model is downloaded
    vectors, semantics, text_extractor = _class_vectors(class_table, text_model, device)

    from zslbench.data.encoders import encode_images

    features, readable, extractor = encode_images(folder, images, model, device, batch_size)
    dataset = own_dataset(
        name,
        features,
        labels[readable],
        vectors,
        listed,
        ids=[images[i].as_posix() for i in readable],
        sources=(Path(extractor.model).name, semantics),
    )
    warnings = dataset.warnings
    if skipped := [images[i].as_posix() for i in np.setdiff1d(range(len(images)), readable)]:
        warnings += (f"Unreadable images were left out: {some(skipped)}.",)
    return replace(
        dataset, image_extractor=extractor, text_extractor=text_extractor, warnings=warnings
    )


def read_rows(path: Path, layout: Layout) -> Rows:
    """New rows from a table, a MAT file or a folder of images, as a saved model needs them."""
    if path.is_dir():
        return _image_rows(path, layout)
    if path.suffix.casefold() == ".mat":
        return _mat_rows(path, layout)
    table = read_table(path, ROW_TEXTS, expected=layout.names or (), sheet="features")
    features = _features(table)
    if layout.names and table.names and table.names != layout.names:
        features = features.take(_column_order(path, table.names, layout.names), axis=1)
    elif not layout.names and table.names and not table.texts:
        _check_is_header(path, table.names)
    if features.shape[1] != layout.dimensions:
        raise InputError(
            f"{path} has {features.shape[1]:,} feature columns; "
            f"the model was trained on {layout.dimensions:,}."
        )
    return Rows(features, tuple(table.texts["id"]) if "id" in table.texts else None)


def _features(table: Table) -> Matrix:
    if not table.values.shape[1]:
        raise InputError(f"{table.path} has no numeric feature columns.")
    return checks.feature_matrix(table.values, str(table.path), table.lines)


def _read_classes(path: Path) -> tuple[Table, ClassList]:
    table = read_table(path, CLASS_TEXTS, required=("label",), sheet="classes")
    if ("description" in table.texts) == bool(table.values.shape[1]):
        found = "both" if table.values.shape[1] else "neither"
        raise InputError(f"{path} needs numeric columns or a `description` column; it has {found}.")
    for column in ("label", "description"):
        if "" in table.texts.get(column, ()):
            raise InputError(f"{table.where(table.texts[column].index(''), column)} is empty.")
    unseen = None
    if "split" in table.texts:
        splits = [folded(split) for split in table.texts["split"]]
        for row, split in enumerate(splits):
            if split not in ("seen", "unseen"):
                raise InputError(
                    f"{table.where(row, 'split')} holds {split!r}; expected 'seen' or 'unseen'."
                )
        unseen = np.flatnonzero(np.array(splits) == "unseen")
    return table, ClassList(str(path), tuple(table.texts["label"]), unseen)


def _class_vectors(
    table: Table, text_model: str, device: str | None
) -> tuple[Matrix, str, Extractor | None]:
    """The vectors, what tables call them, and how they were made from descriptions."""
    values, name, extractor = table.values, table.path.stem, None
    if "description" in table.texts:
        from zslbench.data.encoders import encode_texts

        values, extractor = encode_texts(table.texts["description"], text_model, device)
        name = Path(extractor.model).name
    return checks.unit_class_vectors(values, str(table.path), table.lines), name, extractor


def _column_order(path: Path, found: tuple[str, ...], wanted: tuple[str, ...]) -> list[int]:
    """Where each of the model's columns is. Letter case counts only where it tells two apart."""
    key = folded if len(set(map(folded, wanted))) == len(wanted) else str
    position, known = {key(name): i for i, name in enumerate(found)}, set(map(key, wanted))
    missing = [name for name in wanted if key(name) not in position]
    extra = [n for i, n in enumerate(found) if key(n) not in known or position[key(n)] != i]
    if missing or extra:
        raise InputError(
            f"{path} does not have the {len(wanted):,} feature columns that the model was trained "
            f"on. Missing: {some(missing)}. Unexpected: {some(extra)}."
        )
    return [position[key(name)] for name in wanted]


def _check_is_header(path: Path, names: tuple[str, ...]) -> None:
    """A first row of numbers is data, unless it counts the columns as pandas does."""
    counting = [tuple(str(start + i) for i in range(len(names))) for start in (0, 1)]
    if names not in counting and all(name.lstrip("+-.,")[:1].isdigit() for name in names):
        raise InputError(f"{path} starts with numbers. Add a header row that names the columns.")


def _image_rows(folder: Path, layout: Layout) -> Rows:
    if layout.extractor is None:
        raise InputError(
            f"{folder} is a folder, but the model's features did not come from "
            "`zslbench data extract`. Give a table of features."
        )
    images = list_images(folder)

    from zslbench.data.encoders import encode_images

    features, readable, _ = encode_images(folder, images, layout.extractor)
    return Rows(features, tuple(images[i].as_posix() for i in readable))


def _mat_rows(path: Path, layout: Layout) -> Rows:
    from zslbench.data.mat import MatFile

    file = MatFile(path)
    shape, where = file.shape("features"), file.where("features")
    if layout.dimensions not in shape:
        raise InputError(f"{where} has shape {shape}; expected an axis of {layout.dimensions}.")
    values = file.array("features")
    items = values.T if shape[0] == layout.dimensions else values
    return Rows(checks.feature_matrix(items, where), None)
