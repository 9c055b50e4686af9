"""A data set from photos or texts and their classes, through pretrained models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from zslbench.data.arrays import own_dataset
from zslbench.data.checks import Matrix, some
from zslbench.data.classes import ClassList
from zslbench.data.dataset import Dataset, Extractor, Indices
from zslbench.errors import InputError
from zslbench.labelling.encoders import Encoder
from zslbench.labelling.items import Items, Photos
from zslbench.labelling.prompts import PHOTO_PROMPT, wordings


@dataclass(frozen=True)
class Encoding:
    model: str
    """Of the rows and, with names only, of the classes."""
    text_model: str | None = None
    """Of the descriptions of seen and unseen classes."""
    prompts: Sequence[str] = ()
    device: str | None = None
    batch_size: int = 16
    cache: Path | None = None
    """A folder that keeps the vectors, so that another call goes on from them."""


def extract(name: str, items: Items, labels: Indices, listed: ClassList, how: Encoding) -> Dataset:
    # These errors come before a model is downloaded.
    listed.divide(labels)
    words = wordings(listed)
    if listed.names_only and len(words) == 1:
        raise InputError(
            f"{listed.where} has one class, which every row would get. To find one kind of thing, "
            "also list the other kinds that are there."
        )
    are_photos = isinstance(items, Photos)
    encoder = Encoder(how.model, how.device, how.batch_size, how.cache)
    text_extractor: Extractor | None
    if listed.names_only:
        encoder.needs_two_towers = are_photos
        is_bare = listed.classes[0].descriptions or not are_photos
        prompts = how.prompts or ["{}" if is_bare else PHOTO_PROMPT]
        (vectors, text_extractor), semantics = encoder.classes(words, prompts), "names"
    else:
        vectors, semantics, text_extractor = vectors_of(listed, how.text_model or "", how.device)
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
    listed: ClassList, text_model: str, device: str | None
) -> tuple[Matrix, str, Extractor | None]:
    """From a class file's numbers or descriptions, with what tables call them and any record."""
    if listed.vectors is not None:
        return listed.vectors, Path(listed.where).stem, None
    vectors, record = Encoder(text_model, device).classes(wordings(listed), ["{}"])
    return vectors, Path(record.model).name, record
