"""A folder of images: a subfolder for each class, and loose files for the unlabelled ones."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zslbench.data.labels import as_text, valid_text
from zslbench.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

UNLABELLED_FOLDERS = ("unlabelled", "unlabeled")
HEIF_SUFFIXES = (".heic", ".heif")
"""Pillow cannot read these. They count as images so that each is named when it is left out."""
SUFFIXES = (
    ".avif",
    ".bmp",
    ".gif",
    *HEIF_SUFFIXES,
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
    """Relative to `folder`, in order."""
    if images := sorted(path for path in _files(folder) if path.suffix.casefold() in SUFFIXES):
        return images
    raise InputError(f"{folder} holds no images ({', '.join(SUFFIXES)}).")


def other_suffixes(folder: Path) -> Counter[str]:
    """Of the files that are not taken for images."""
    suffixes = (valid_text(path.suffix.casefold()) for path in _files(folder))
    return Counter(suffix or "with no suffix" for suffix in suffixes if suffix not in SUFFIXES)


def _files(folder: Path) -> list[Path]:
    """Hidden files and folders are left out."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder of images.")
    paths = [
        path.relative_to(folder)
        for entry in folder.iterdir()  # so that a class's folder may be a link
        for path in (entry.rglob("*") if entry.is_dir() else [entry])
        if not path.is_dir()
    ]
    return [path for path in paths if not any(part.startswith(".") for part in path.parts)]


def id_of(image: Path) -> str:
    return valid_text(image.as_posix())


def label_of(image: Path) -> str:
    loose = len(image.parts) == 1 or image.parts[0].casefold() in UNLABELLED_FOLDERS
    return "" if loose else as_text(valid_text(image.parts[0]))


def open_image(path: Path) -> "Image | None":
    """Upright, in RGB and on white, or None if it cannot be read."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I;16") or (image.mode, file.format) == ("I", "PPM"):
            # It has 16 bits, which converting would clip to white.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:  # converting would show the colours that are hidden
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return image.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
