"""`data extract`: a data set from a folder of images and a file of classes."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zslbench.data import checks
from zslbench.data.arrays import ClassList, own_dataset
from zslbench.data.checks import Matrix, some
from zslbench.data.dataset import UNLABELLED, Dataset, Extractor, Indices
from zslbench.data.formats.class_files import class_list, read_classes, vectors_of
from zslbench.data.formats.images import id_of, label_of, list_images
from zslbench.data.formats.tables import InputTable
from zslbench.data.labels import folded, match_labels, valid_text
from zslbench.errors import InputError

if TYPE_CHECKING:
    from zslbench.data.ingest.encoders import Encoder

log = logging.getLogger("zslbench")

DEFAULT_PROMPT = "a photo of a {}."


@dataclass(frozen=True)
class ExtractFlags:
    images: Path
    classes: Path
    model: str
    text_model: str | None
    """None for names only, where `model` encodes the names too."""
    prompts: Sequence[str] = ()
    device: str | None = None
    batch_size: int = 16


def extract_images(
    flags: ExtractFlags, name: str, scratch: Path | None = None, labelled: bool = True
) -> Dataset:
    """`scratch` is a folder that keeps finished images, so that another call goes on from them.

    `labelled` says that subfolders are named after their images' classes.
    """
    folder, names_only = flags.images, flags.text_model is None
    table = read_classes(flags.classes, with_vectors=not names_only)
    listed = class_list(table, names_only)
    images = list_images(folder, notify=True)
    labels = _labels(folder, images, listed) if labelled else np.full(len(images), UNLABELLED)
    # These errors come before a model is downloaded.
    listed.divide(labels)
    prompts = _prompts(flags.prompts, table) if names_only else []

    from zslbench.data.ingest.encoders import Encoder, encode_images

    model: str | Encoder = flags.model
    if flags.text_model is None:
        model = Encoder(flags.model, flags.device)
        vectors, text_extractor = _name_vectors(table, prompts, model)
        semantics = "names"
    else:
        vectors, semantics, text_extractor = vectors_of(table, flags.text_model, flags.device)
    features, readable, extractor = encode_images(
        folder, images, model, flags.device, flags.batch_size, scratch
    )
    dataset = own_dataset(
        name,
        features,
        labels[readable],
        vectors,
        listed,
        ids=[id_of(images[i]) for i in readable],
        sources=(Path(extractor.model).name, semantics),
    )
    warnings = dataset.warnings
    skipped = [id_of(images[i]) for i in np.setdiff1d(range(len(images)), readable)]
    if skipped:
        warnings += (f"Unreadable images were left out: {some(skipped)}.",)
    return replace(
        dataset, image_extractor=extractor, text_extractor=text_extractor, warnings=warnings
    )


def spoken(name: str) -> str:
    """A name as a sentence has it: "005.Crested_Auklet" gives "Crested Auklet"."""
    return re.sub(r"^\d+\.(?=[^\W\d])", "", name).replace("_", " ")


def _labels(folder: Path, images: Sequence[Path], listed: ClassList) -> Indices:
    labels, classes = [label_of(image) for image in images], listed.labels
    if listed.names_only and not set(labels) <= {"", *classes}:
        if len(set(map(spoken, classes))) == len(classes):
            labels, classes = list(map(spoken, labels)), tuple(map(spoken, classes))
        if set(map(folded, labels)).isdisjoint(map(folded, classes)):
            log.warning(
                "No subfolder of %s is named after a class, so all images are unlabelled.", folder
            )
            return np.full(len(images), UNLABELLED, np.int64)
    return match_labels(
        labels,
        classes,
        lambda i: f"{listed.where} has no row for the folder {folder / images[i].parts[0]}",
    )


def _prompts(given: Sequence[str], table: InputTable) -> list[str]:
    for prompt in given:
        if valid_text(prompt) != prompt:
            raise InputError(f"The prompt {valid_text(prompt)!r} is not UTF-8 text.")
        if "{}" not in prompt:
            raise InputError(f"The prompt {prompt!r} needs {{}} where the class's name goes.")
    if "" in table.texts.get("description", ()):
        row = table.texts["description"].index("")
        raise InputError(f"{table.where(row, 'description')} is empty.")
    return list(given) or ["{}" if "description" in table.texts else DEFAULT_PROMPT]


def _name_vectors(
    table: InputTable, prompts: list[str], encoder: "Encoder"
) -> tuple[Matrix, Extractor | None]:
    from zslbench.data.ingest.encoders import encode_texts

    if not encoder.has_two_towers:
        raise InputError(
            f"Class names alone need a model that embeds both images and texts, such as SigLIP or "
            f"CLIP, and {encoder.name} does not."
        )
    names = table.texts.get("description") or list(map(spoken, table.texts["label"]))
    texts = [prompt.replace("{}", name) for prompt in prompts for name in names]
    values, record = encode_texts(texts, encoder)
    stack = values.reshape(len(prompts), len(names), -1)
    preprocessing = record.preprocessing | {"prompts": prompts}
    return (
        checks.unit_mean_vectors(stack, f"The output of {encoder.name}"),
        record.model_copy(update={"preprocessing": preprocessing}),
    )
