"""A data set, or new rows for a saved model, from photos or texts through pretrained models."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zslbench.data.arrays import own_dataset
from zslbench.data.checks import Matrix, some
from zslbench.data.classes import ClassList
from zslbench.data.dataset import Dataset, Extractor, Indices, Layout
from zslbench.data.formats.array_files import is_array_file
from zslbench.data.new_rows import read_new_rows
from zslbench.errors import InputError
from zslbench.labelling.encoders import Encoder
from zslbench.labelling.items import Items, Photos, photos_in, texts_in
from zslbench.labelling.prompts import PHOTO_PROMPT, wordings


class NewRows(NamedTuple):
    features: Matrix
    ids: tuple[str, ...] | None


def extract(
    name: str,
    items: Items,
    labels: Indices,
    listed: ClassList,
    encoder: Encoder,
    prompts: Sequence[str],
    text_model: str = "",
) -> Dataset:
    """With names only, `encoder` reads the classes too. Otherwise `text_model` may."""
    # These errors come before a model is downloaded.
    listed.divide(labels)
    words = wordings(listed)
    if listed.names_only and len(words) == 1:
        raise InputError(
            f"{listed.where} has one class, which every row would get. To find one kind of thing, "
            "also list the other kinds that are there."
        )
    are_photos = isinstance(items, Photos)
    text_extractor: Extractor | None
    if listed.names_only:
        encoder.needs_two_towers = are_photos
        is_bare = listed.classes[0].descriptions or not are_photos
        prompts = prompts or ["{}" if is_bare else PHOTO_PROMPT]
        (vectors, text_extractor), semantics = encoder.classes(words, prompts), "names"
    else:
        vectors, semantics, text_extractor = vectors_of(
            listed, text_model, encoder.device, encoder.precision
        )
    features, readable, extractor = encoder.items(items)
    dataset = own_dataset(
        name,
        features,
        labels[readable],
        vectors,
        listed,
        ids=[items.ids[i] for i in readable],
        sources=(Path(extractor.model).name, semantics),
    )
    warnings = dataset.warnings
    skipped = [items.ids[i] for i in np.setdiff1d(range(len(labels)), readable)]
    if skipped:
        warnings += (f"What could not be read was left out: {some(skipped)}.",)
    return replace(
        dataset, image_extractor=extractor, text_extractor=text_extractor, warnings=warnings
    )


def vectors_of(
    listed: ClassList, text_model: str, device: str | None, precision: str | None
) -> tuple[Matrix, str, Extractor | None]:
    """From a class file's numbers or descriptions, with what tables call them and any record."""
    if listed.vectors is not None:
        return listed.vectors, Path(listed.where).stem, None
    encoder = Encoder(text_model, device, precision=precision)
    vectors, record = encoder.classes(wordings(listed), ["{}"])
    return vectors, Path(record.model).name, record


def read_rows(path: Path, layout: Layout, text_column: str | None = None, **how: Any) -> NewRows:
    """New rows from a table, an array or a folder of images, as a saved model needs them.

    A model of texts reads the column that it was made from, unless `text_column` names another.
    `how` goes to the `Encoder`.
    """
    record = layout.extractor
    if record and record.text_column and not is_array_file(path):
        return _encoded(texts_in(path, text_column or record.text_column), record, how)
    if text_column:
        raise InputError("--text-column is for a table of texts, and a model made from texts.")
    if path.is_dir():
        if record is None:
            raise InputError(
                f"{path} is a folder, but the model's features did not come from "
                "`zslbench data extract`. Give a table of features."
            )
        return _encoded(photos_in(path), record, how)
    return NewRows(*read_new_rows(path, layout))


def _encoded(items: Items, record: Extractor, how: dict[str, Any]) -> NewRows:
    features, readable, _ = Encoder(record.model, earlier=record, **how).items(items)
    return NewRows(features, tuple(items.ids[i] for i in readable))
