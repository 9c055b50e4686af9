"""The folder that `data import` and `data extract` write: a manifest beside the arrays."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from zslbench.data.checks import file_hash
from zslbench.data.dataset import Dataset, Extractor, Origin
from zslbench.data.standard import standard_name
from zslbench.errors import InputError

MANIFEST = "dataset.json"
ARRAYS = "arrays.npz"
ARRAY_FIELDS = (
    "features",
    "labels",
    "class_vectors",
    "seen",
    "unseen",
    "validation",
    "trainval",
    "test_seen",
    "test_unseen",
    "unlabelled",
)
TEXT_FIELDS = ("class_labels", "class_names", "ids", "feature_names")


class Manifest(BaseModel):
    format: Literal[1]
    origin: Origin
    arrays_hash: str
    image_extractor: Extractor | None
    text_extractor: Extractor | None
    warnings: tuple[str, ...]


def check_free(folder: Path, force: bool) -> None:
    """Only a folder that holds nothing but an earlier data set is ever replaced."""
    if not folder.exists():
        return
    if not folder.is_dir() or not {path.name for path in folder.iterdir()} <= {MANIFEST, ARRAYS}:
        raise InputError(f"{folder} exists and holds other files. Give a new folder as --out.")
    if any(folder.iterdir()) and not force:
        raise InputError(f"{folder} already holds a data set. Add --force to replace it.")


def write_stored(dataset: Dataset, folder: Path, force: bool = False) -> None:
    check_free(folder, force)
    folder = folder.resolve()
    arrays: dict[str, Any] = {
        name: value
        for name in (*ARRAY_FIELDS, *TEXT_FIELDS)
        if (value := getattr(dataset, name)) is not None
    }
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
            new = Path(scratch, "new")
            new.mkdir()
            np.savez(new / ARRAYS, **arrays)
            manifest = Manifest(
                format=1,
                origin=dataset.origin,
                arrays_hash=file_hash(new / ARRAYS),
                image_extractor=dataset.image_extractor,
                text_extractor=dataset.text_extractor,
                warnings=dataset.warnings,
            )
            (new / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")
            if folder.exists():
                folder.rename(Path(scratch, "old"))
            new.rename(folder)
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}.") from None


def read_stored(folder: Path, name: str) -> Dataset:
    again = "Import or extract the data again."
    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
        if file_hash(folder / ARRAYS) != manifest.arrays_hash:
            raise InputError(f"{folder / ARRAYS} is damaged: its checksum has changed. {again}")
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}. {again}") from None
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("format",) and first["type"] != "missing":
            raise InputError(f"{folder} has format {first['input']}: upgrade zslbench.") from None
        raise InputError(f"{folder / MANIFEST} is damaged: {first['msg']}. {again}") from None
    with np.load(folder / ARRAYS, allow_pickle=False) as arrays:
        fields: dict[str, Any] = {key: arrays[key] for key in ARRAY_FIELDS}
        fields |= {key: tuple(arrays[key].tolist()) for key in TEXT_FIELDS if key in arrays}
    standard = standard_name(name)
    return Dataset(
        origin=manifest.origin.model_copy(update={"name": standard or name, "standard": standard}),
        warnings=manifest.warnings,
        image_extractor=manifest.image_extractor,
        text_extractor=manifest.text_extractor,
        **fields,
    )
