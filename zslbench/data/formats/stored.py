"""The folder that `data import` and `data extract` write: a manifest beside the arrays."""

import hashlib
import json
import shutil
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Any, Final, Literal

import numpy as np
from pydantic import BaseModel

from zslbench.data.checks import file_hash
from zslbench.data.dataset import Dataset, Extractor, Origin
from zslbench.data.standard import standard_name
from zslbench.errors import InputError
from zslbench.support.files import flush

FORMAT: Final = 2
"""Format 1 has no checksum of the manifest, and its readers do not know names-only data."""
CHECKSUM = "checksum"
AGAIN = "Import or extract the data again."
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
    format: Literal[1, 2]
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
    fields = {name: getattr(dataset, name) for name in (*ARRAY_FIELDS, *TEXT_FIELDS)}
    arrays = {name: value for name, value in fields.items() if value is not None}
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
            new = Path(scratch, "new")
            new.mkdir()
            np.savez(new / ARRAYS, **arrays)
            manifest = Manifest(
                format=FORMAT,
                origin=dataset.origin,
                arrays_hash=file_hash(new / ARRAYS),
                image_extractor=dataset.image_extractor,
                text_extractor=dataset.text_extractor,
                warnings=dataset.warnings,
            ).model_dump(mode="json")
            text = json.dumps(manifest | {CHECKSUM: _checksum(manifest)}, indent=2)
            (new / MANIFEST).write_text(text + "\n", "utf-8")
            for name in (ARRAYS, MANIFEST):
                flush(new / name)
            _swap_in(new, folder)
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}.") from None


def _swap_in(new: Path, folder: Path) -> None:
    """An earlier data set steps aside, in plain sight, and is deleted only once it is replaced."""
    earlier = folder.with_name(f"{folder.name}-earlier-{token_hex(3)}")
    try:
        if folder.exists():
            folder.rename(earlier)
        new.rename(folder)
    finally:
        if earlier.exists() and not folder.exists():
            earlier.rename(folder)
    shutil.rmtree(earlier, ignore_errors=True)


def _checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise InputError(f"{folder} has format {content['format']}: upgrade zslbench.")
        checksum = content.pop(CHECKSUM, None)
        if (checksum or content["format"] != 1) and checksum != _checksum(content):
            raise InputError(f"{path} is damaged: its checksum has changed. {AGAIN}")
        return Manifest.model_validate(content)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. {AGAIN}") from None


def read_stored(folder: Path, name: str) -> Dataset:
    try:
        manifest = _read_manifest(folder)
        if file_hash(folder / ARRAYS) != manifest.arrays_hash:
            raise InputError(f"{folder / ARRAYS} is damaged: its checksum has changed. {AGAIN}")
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}. {AGAIN}") from None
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
