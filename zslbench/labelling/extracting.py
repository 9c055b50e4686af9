"""A data set from photos or texts and their classes, through pretrained models."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from zslbench.data.arrays import own_dataset
from zslbench.data.checks import Matrix, some
from zslbench.data.classes import ClassList
from zslbench.data.dataset import Dataset, Extractor, Indices
from zslbench.errors import InputError
from zslbench.labelling.items import Items, Photos
from zslbench.labelling.prompts import PHOTO_PROMPT, wordings

log = logging.getLogger("zslbench")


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
        log.warning(
            "%s has one class, which leaves nothing to compare: every row gets it, with "
            "confidence 1. To find one kind of thing, also list the other kinds that are there.",
            listed.where,
        )

    from zslbench.labelling.encoders import Encoder, encode_classes, encode_items

    encoder, are_photos = Encoder(how.model, how.device), isinstance(items, Photos)
    text_extractor: Extractor | None
    if listed.names_only:
        if are_photos and not encoder.has_two_towers:
            raise InputError(
                "Class names alone need a model that embeds both images and texts, such as SigLIP "
                f"or CLIP, and {encoder.name} does not."
            )
        is_bare = listed.classes[0].descriptions or not are_photos
        prompts = how.prompts or ["{}" if is_bare else PHOTO_PROMPT]
        vectors, text_extractor = encode_classes(words, prompts, encoder, how.cache)
        semantics = "names"
    else:
        vectors, semantics, text_extractor = vectors_of(listed, how.text_model or "", how.device)
    features, readable, extractor = encode_items(items, encoder, how.batch_size, how.cache)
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
        warnings += (f"Unreadable images were left out: {some(skipped)}.",)
    return replace(
        dataset, image_extractor=extractor, text_extractor=text_extractor, warnings=warnings
    )


def vectors_of(
    listed: ClassList, text_model: str, device: str | None
) -> tuple[Matrix, str, Extractor | None]:
    """From a class file's numbers or descriptions, with what tables call them and any record."""
    if listed.vectors is not None:
        return listed.vectors, Path(listed.where).stem, None

    from zslbench.labelling.encoders import Encoder, encode_classes

    vectors, record = encode_classes(wordings(listed), ["{}"], Encoder(text_model, device))
    return vectors, Path(record.model).name, record
