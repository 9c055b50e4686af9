"""New rows for a saved model, from a user's tables, arrays and images."""

import logging
from functools import partial
from pathlib import Path
from typing import NamedTuple

from numpy.typing import NDArray

from zslbench.data import checks
from zslbench.data.checks import Matrix
from zslbench.data.dataset import Extractor, Layout
from zslbench.data.formats.array_files import ArrayFile, is_array_file
from zslbench.data.formats.tables import read_table
from zslbench.data.frames import column_order
from zslbench.data.ingest.importing import ROW_TEXTS, table_features
from zslbench.data.orientation import Axis, Direction, direction_of
from zslbench.errors import InputError
from zslbench.labelling.encoders import Encoder
from zslbench.labelling.items import Items, photos_in, texts_in

log = logging.getLogger("zslbench")


class NewRows(NamedTuple):
    features: Matrix
    ids: tuple[str, ...] | None


def read_rows(
    path: Path, layout: Layout, text_column: str | None = None, device: str | None = None
) -> NewRows:
    """New rows from a table, an array or a folder of images, as a saved model needs them.

    A model of texts reads the column that it was made from, unless `text_column` names another.
    """
    record = layout.extractor
    if record and record.text_column and not is_array_file(path):
        return _encoded(texts_in(path, text_column or record.text_column), record, device)
    if text_column:
        raise InputError("--text-column is for a table of texts, and a model made from texts.")
    if path.is_dir():
        if record is None:
            raise InputError(
                f"{path} is a folder, but the model's features did not come from "
                "`zslbench data extract`. Give a table of features."
            )
        return _encoded(photos_in(path), record, device)
    if is_array_file(path):
        values, where, *_ = ArrayFile(path).read("features")
        usual: Direction = "columns" if path.suffix.casefold() == ".mat" else "rows"
        return NewRows(_oriented(values, where, layout, usual), None)
    names = layout.names or ()
    choose = partial(column_order, str(path), names) if names else None
    table = read_table(path, ROW_TEXTS, expected=names, choose=choose, sheet="features")
    if table.is_bare:
        features = _oriented(table.values, str(path), layout, "rows")
    else:
        features = table_features(table)
    if features.shape[1] != layout.dimensions:
        raise InputError(
            f"{path} has {features.shape[1]:,} feature columns; "
            f"the model was trained on {layout.dimensions:,}."
        )
    if table.lines and not table.names:
        log.warning("%s has no header, so its columns are taken to be in the model's order.", path)
    return NewRows(features, tuple(table.texts["id"]) if "id" in table.texts else None)


def _encoded(items: Items, record: Extractor, device: str | None) -> NewRows:
    features, readable, _ = Encoder(record.model, device, earlier=record).items(items)
    return NewRows(features, tuple(items.ids[i] for i in readable))


def _oriented(values: NDArray, where: str, layout: Layout, usual: Direction) -> Matrix:
    direction = direction_of(values, where, None, Axis([layout.dimensions], "the model's features"))
    if direction is None:
        log.warning("%s is square; its %s are read as the items.", where, usual)
    return checks.feature_matrix(values if (direction or usual) == "rows" else values.T, where)
