"""New rows for a saved model, from a user's tables, arrays and images."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from numpy.typing import NDArray

from zslbench.data import checks
from zslbench.data.checks import Matrix, some
from zslbench.data.dataset import Layout
from zslbench.data.formats.array_files import ArrayFile, is_array_file
from zslbench.data.formats.images import id_of, list_images
from zslbench.data.formats.tables import read_table
from zslbench.data.formats.tables.table import check_distinct
from zslbench.data.ingest.importing import ROW_TEXTS, table_features
from zslbench.data.labels import folded
from zslbench.data.orientation import Axis, Direction, direction_of
from zslbench.errors import InputError

log = logging.getLogger("zslbench")


class NewRows(NamedTuple):
    features: Matrix
    ids: tuple[str, ...] | None


def read_rows(path: Path, layout: Layout) -> NewRows:
    """New rows from a table, an array or a folder of images, as a saved model needs them."""
    if path.is_dir():
        return _image_rows(path, layout)
    if is_array_file(path):
        values, where, *_ = ArrayFile(path).read("features")
        usual: Direction = "columns" if path.suffix.casefold() == ".mat" else "rows"
        return NewRows(_oriented(values, where, layout, usual), None)
    names = layout.names or ()
    choose = partial(_column_order, path, names) if names else None
    table = read_table(path, ROW_TEXTS, expected=names, choose=choose, sheet="features")
    if table.is_bare:
        features = _oriented(table.values, str(path), layout, "rows")
    elif (features := table_features(table)).shape[1] != layout.dimensions:
        raise InputError(
            f"{path} has {features.shape[1]:,} feature columns; "
            f"the model was trained on {layout.dimensions:,}."
        )
    if table.lines and not table.names:
        log.warning("%s has no header, so its columns are taken to be in the model's order.", path)
    return NewRows(features, tuple(table.texts["id"]) if "id" in table.texts else None)


def _column_order(path: Path, wanted: Sequence[str], found: list[str]) -> list[int]:
    """Where each of the model's columns is. Letter case counts only where it tells two apart."""
    key = folded if len(set(map(folded, wanted))) == len(wanted) else str
    position, known = {key(name): i for i, name in enumerate(found)}, set(map(key, wanted))
    check_distinct(path, filter(known.__contains__, map(key, found)))
    extra = [name for name in found if key(name) not in known]
    if missing := [name for name in wanted if key(name) not in position]:
        raise InputError(
            f"{path} does not have the {len(wanted):,} feature columns that the model was trained "
            f"on. Missing: {some(missing)}. Unexpected: {some(extra)}."
        )
    if extra:
        log.warning("%s: columns that the model does not use are left out: %s.", path, some(extra))
    return [position[key(name)] for name in wanted]


def _image_rows(folder: Path, layout: Layout) -> NewRows:
    if layout.extractor is None:
        raise InputError(
            f"{folder} is a folder, but the model's features did not come from "
            "`zslbench data extract`. Give a table of features."
        )
    images = list_images(folder)

    from zslbench.data.ingest.encoders import encode_images

    features, readable, _ = encode_images(folder, images, layout.extractor)
    return NewRows(features, tuple(id_of(images[i]) for i in readable))


def _oriented(values: NDArray, where: str, layout: Layout, usual: Direction) -> Matrix:
    direction = direction_of(values, where, None, Axis([layout.dimensions], "the model's features"))
    if direction is None:
        log.warning("%s is square; its %s are read as the items.", where, usual)
    return checks.feature_matrix(values if (direction or usual) == "rows" else values.T, where)
