"""A folder of images: a subfolder for each class, and loose files for the unlabelled ones."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zslbench.data.labels import as_text, valid_text
from zslbench.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

UNLABELLED_FOLDERS = ("unlabelled", "unlabeled")
SUFFIXES = (
    ".avif",
    ".bmp",
    ".gif",
    ".heic",
    ".jfif",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
)


def list_images(folder: Path) -> list[Path]:
    """Relative to `folder`, in order. Hidden files and folders are left out."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder of images.")
    paths = [
        path.relative_to(folder)
        for entry in folder.iterdir()  # so that a class's folder may be a link
        for path in (entry.rglob("*") if entry.is_dir() else [entry])
        if path.suffix.casefold() in SUFFIXES and not path.is_dir()
    ]
    visible = sorted(path for path in paths if not any(p.startswith(".") for p in path.parts))
    if not visible:
        raise InputError(f"{folder} holds no images ({', '.join(SUFFIXES)}).")
    return visible


def id_of(image: Path) -> str:
    return valid_text(image.as_posix())


def label_of(image: Path) -> str:
    loose = len(image.parts) == 1 or image.parts[0].casefold() in UNLABELLED_FOLDERS
    return "" if loose else as_text(valid_text(image.parts[0]))


def open_image(path: Path) -> "Image | None":
    """Upright and in RGB, or None if it cannot be read."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I;16"):  # converting would clip it to white
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return image.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
