"""The folder that `data import` and `data extract` write: a manifest beside the arrays."""

import json
import shutil
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Any, Final, Literal

import numpy as np
from pydantic import BaseModel

from zslbench.data.dataset import Dataset, Extractor, Origin
from zslbench.data.formats.stored_rows import AGAIN, StoredRows
from zslbench.data.standard import standard_name
from zslbench.errors import InputError
from zslbench.support.files import flush
from zslbench.support.hashes import file_hash, json_hash

FORMAT: Final = 2
CHECKSUM = "checksum"
MANIFEST = "dataset.json"
ARRAYS = "arrays.npz"
CLASS_FIELDS = ("class_vectors", "seen", "unseen", "validation")
ROW_FIELDS = ("labels", "trainval", "test_seen", "test_unseen", "unlabelled")
TEXT_FIELDS = ("class_labels", "class_names", "ids", "feature_names")


class Manifest(BaseModel):
    format: Literal[2] = FORMAT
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
    fields = {name: getattr(dataset, name) for name in (*ROW_FIELDS, *CLASS_FIELDS, *TEXT_FIELDS)}
    arrays = {name: value for name, value in fields.items() if value is not None}
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
            new = Path(scratch, "new")
            new.mkdir()
            np.savez(new / ARRAYS, features=np.ascontiguousarray(dataset.features), **arrays)
            manifest = Manifest(**vars(dataset), arrays_hash=file_hash(new / ARRAYS))
            content = manifest.model_dump(mode="json")
            text = json.dumps(content | {CHECKSUM: json_hash(content)}, indent=2)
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


def _migrated(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 differs only in having no checksum of the manifest."""
    if content["format"] == 1 and CHECKSUM not in content:
        content["format"] = 2
        content[CHECKSUM] = json_hash(content)
    return content


def _read_manifest(path: Path) -> Manifest:
    try:
        content = _migrated(json.loads(path.read_bytes()))
        is_newer = content["format"] > FORMAT
        if not is_newer and content.pop(CHECKSUM) == json_hash(content):
            return Manifest.model_validate(content)
    except (ValueError, KeyError, TypeError):
        is_newer = False
    if is_newer:
        raise InputError(f"{path} has format {content['format']}: upgrade zslbench.")
    raise InputError(f"{path} is damaged. {AGAIN}")


def read_stored(folder: Path, name: str, on_disk: bool) -> Dataset:
    try:
        manifest = _read_manifest(folder / MANIFEST)
        features = StoredRows(folder / ARRAYS, manifest.arrays_hash)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}. {AGAIN}") from None
    with np.load(folder / ARRAYS, allow_pickle=False) as arrays:
        fields: dict[str, Any] = {key: arrays[key] for key in (*ROW_FIELDS, *CLASS_FIELDS)}
        fields |= {key: tuple(arrays[key].tolist()) for key in TEXT_FIELDS if key in arrays}
    standard, dimensions = standard_name(name), features.shape[1]
    found = {"name": standard or name, "standard": standard, "dimensions": dimensions}
    return Dataset(
        origin=manifest.origin.model_copy(update=found),
        features=features if on_disk else np.asarray(features),
        warnings=manifest.warnings,
        image_extractor=manifest.image_extractor,
        text_extractor=manifest.text_extractor,
        **fields,
    )
