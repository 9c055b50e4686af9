"""The images in a folder, each opened as a person would see it."""

import logging
import warnings
from collections import Counter, deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from zslbench.data.labels import valid_text
from zslbench.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

log = logging.getLogger("zslbench")

Scale = tuple[float, float]
"""The values that become black and white, in an image of more than 8 bits."""
Scales = dict[str, Scale]
"""For each type of number, such as uint16."""

HEIF_SUFFIXES = {".heic", ".heif"}
"""Pillow cannot read these. They count as images so that each is named when it is left out."""
PHOTO_SUFFIXES = {".avif", ".jfif", ".jpeg", ".jpg", ".webp", *HEIF_SUFFIXES}
SUFFIXES = PHOTO_SUFFIXES | {".bmp", ".gif", ".pgm", ".png", ".ppm", ".tif", ".tiff"}


class UnreadableImage(InputError):
    """One image cannot be used, which does not stop the others."""


def list_images(folder: Path, notify: bool = False) -> list[Path]:
    """Relative to `folder`, in order. `notify` logs whatever else it holds that is not hidden."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder of images. For a table, give --text-column.")
    files, notices = _files(folder)
    images = sorted(path for path in files if path.suffix.casefold() in SUFFIXES)
    if not images:
        empty = f"{folder} holds no images ({', '.join(sorted(SUFFIXES))})."
        raise InputError("\n".join([empty, *notices]))
    if notify:
        for notice in notices:
            log.warning("%s", notice)
        suffixes = Counter(path.suffix.casefold() or "with no suffix" for path in files)
        others = [f"{n} {suffix}" for suffix, n in suffixes.most_common() if suffix not in SUFFIXES]
        if others:
            log.info("Files of other kinds are passed over: %s.", valid_text(", ".join(others)))
    return [path.relative_to(folder) for path in images]


def _files(top: Path) -> tuple[list[Path], list[str]]:
    """Also in linked folders, and a notice for each folder or link that is left out."""
    files, notices = [], []
    waiting, visited = deque([top]), {*top.resolve().parents}
    while waiting:
        folder = waiting.popleft()
        if folder.resolve() in visited:
            notices.append(f"{folder} is left out: it leads back to photos that are read already.")
            continue
        visited.add(folder.resolve())
        try:
            for path in sorted(folder.iterdir()):
                if path.name.startswith("."):
                    continue
                if not path.exists():
                    notices.append(f"{path} is left out: it is a link that leads nowhere.")
                elif not path.is_dir():
                    files.append(path)
                elif path.is_symlink():
                    waiting.append(path)  # last, so that a folder is read under its own name
                else:
                    waiting.appendleft(path)
        except OSError as error:
            notices.append(f"{folder} cannot be read to its end: {error.strerror}.")
    return files, notices


def id_of(image: Path) -> str:
    return valid_text(image.as_posix())


def common_scales(paths: Iterable[Path]) -> Scales:
    """They fit all the deep images among these, so that a darker one stays darker."""
    from zslbench.labelling.deep_images import read_deep, scale_for

    spans: dict[str, list[float]] = {}
    for path in paths:
        if path.suffix.casefold() not in PHOTO_SUFFIXES and path.is_file():
            with suppress(Exception), warnings.catch_warnings(action="ignore"):  # as `open_image`
                if deep := read_deep(path):
                    span = deep.span()
                    spans.setdefault(deep.values.dtype.name, []).extend(span)
    return {kind: scale_for(kind, min(ends), max(ends)) for kind, ends in sorted(spans.items())}


def open_image(path: Path, scales: Scales | None = None) -> "Image":
    """Upright, in RGB and on white. Without `scales`, it gets its own. Raises UnreadableImage."""
    from PIL.Image import DecompressionBombError

    if not path.is_file():  # reading a pipe would wait for ever
        raise UnreadableImage(f"{path} is not a regular file, and is left out.")
    try:
        with warnings.catch_warnings(action="ignore"):  # about metadata, and large images
            return _decoded(path, scales or {})
    except UnreadableImage:
        raise
    except DecompressionBombError as error:
        reason = str(error).partition(",")[0]
        raise UnreadableImage(
            f"{path} is too large, and is left out. {reason}, so save a smaller copy."
        ) from None
    except Exception:  # each decoder raises its own
        advice = " Export it as JPEG." if path.suffix.casefold() in HEIF_SUFFIXES else ""
        raise UnreadableImage(f"{path} is not a readable image, and is left out.{advice}") from None


def _decoded(path: Path, scales: Scales) -> "Image":
    from PIL import ExifTags, Image, ImageOps

    from zslbench.labelling.deep_images import read_deep

    deep = read_deep(path)
    with deep.in_eight_bits(scales, path) if deep else Image.open(path) as image:
        image.load()
        # Turning an image writes its tags again, which fails if a camera gave one the wrong type.
        exif = image.getexif()
        for tag in set(exif) - {ExifTags.Base.Orientation}:
            del exif[tag]
        ImageOps.exif_transpose(image, in_place=True)
        if not image.has_transparency_data:
            return image.convert("RGB")
        # Converting would show the colours that are hidden.
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
