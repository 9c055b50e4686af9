"""New rows for a saved model, from a user's tables, arrays and images."""

import logging
from pathlib import Path
from typing import NamedTuple

from zslbench.data import checks
from zslbench.data.array_files import ArrayFile, is_array_file
from zslbench.data.checks import Matrix, some
from zslbench.data.dataset import Layout
from zslbench.data.images import id_of, list_images
from zslbench.data.importing import ROW_TEXTS, table_features
from zslbench.data.labels import folded
from zslbench.data.orientation import Axis, direction_of
from zslbench.data.tables import read_table
from zslbench.errors import InputError


class NewRows(NamedTuple):
    features: Matrix
    ids: tuple[str, ...] | None


def read_rows(path: Path, layout: Layout) -> NewRows:
    """New rows from a table, an array or a folder of images, as a saved model needs them."""
    if path.is_dir():
        return _image_rows(path, layout)
    if is_array_file(path):
        return _array_rows(path, layout)
    table = read_table(path, ROW_TEXTS, expected=layout.names or (), sheet="features")
    features = table_features(table)
    if layout.names and table.names and table.names != layout.names:
        features = features.take(_column_order(path, table.names, layout.names), axis=1)
    elif not layout.names and table.names and not table.texts:
        _check_is_header(path, table.names)
    if features.shape[1] != layout.dimensions:
        raise InputError(
            f"{path} has {features.shape[1]:,} feature columns; "
            f"the model was trained on {layout.dimensions:,}."
        )
    return NewRows(features, tuple(table.texts["id"]) if "id" in table.texts else None)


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


def _image_rows(folder: Path, layout: Layout) -> NewRows:
    if layout.extractor is None:
        raise InputError(
            f"{folder} is a folder, but the model's features did not come from "
            "`zslbench data extract`. Give a table of features."
        )
    images = list_images(folder)

    from zslbench.data.encoders import encode_images

    features, readable, _ = encode_images(folder, images, layout.extractor)
    return NewRows(features, tuple(id_of(images[i]) for i in readable))


def _array_rows(path: Path, layout: Layout) -> NewRows:
    values, where = ArrayFile(path).read("features")
    direction = direction_of(values, where, None, Axis([layout.dimensions], "the model's features"))
    if direction is None:
        direction = "columns" if path.suffix.casefold() == ".mat" else "rows"
        logging.getLogger("zslbench").warning(
            "%s is square; its %s are read as the items.", where, direction
        )
    return NewRows(checks.feature_matrix(values if direction == "rows" else values.T, where), None)
