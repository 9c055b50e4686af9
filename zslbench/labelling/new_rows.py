"""New rows for a saved model, from a user's tables, arrays and images."""

from pathlib import Path
from typing import NamedTuple

from zslbench.data.checks import Matrix
from zslbench.data.dataset import Extractor, Layout
from zslbench.data.formats.array_files import is_array_file
from zslbench.data.new_rows import read_new_rows
from zslbench.errors import InputError
from zslbench.labelling.encoders import Encoder
from zslbench.labelling.items import Items, photos_in, texts_in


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
    return NewRows(*read_new_rows(path, layout))


def _encoded(items: Items, record: Extractor, device: str | None) -> NewRows:
    features, readable, _ = Encoder(record.model, device, earlier=record).items(items)
    return NewRows(features, tuple(items.ids[i] for i in readable))
