"""An image as a person would see it.

One of more than 8 bits, or of floats, is *deep*. It is scaled to 8 bits so that it keeps its
contrast, where Pillow would clip its values or drop the low byte of its colours.
"""

import math
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from zslbench.errors import InputError

Scale = tuple[float, float]
"""The values that become black and white, in a deep image."""
Scales = dict[str, Scale]
"""For each type of number, such as uint16."""

NEVER_DEEP = {".avif", ".jfif", ".jpeg", ".jpg", ".webp"}
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PNG_DEPTH_AT = 24
STRAY_PERCENT = 0.1
"""Of the darkest and of the brightest values, which may be faults of the sensor."""


def open_image(path: Path, scales: Scales | None = None, side: int | None = None) -> Image.Image:
    """Upright, in RGB and on white. Without `scales`, it gets its own. Raises InputError.

    A JPEG is decoded at down to an eighth of its size, if both its sides stay at least `side`.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # about metadata, and large images
            return _decoded(path, scales or {}, side)
    except Exception as error:  # each decoder raises its own
        raise InputError(f"{path} is not a readable image, and is left out: {error}") from None


def _decoded(path: Path, scales: Scales, side: int | None) -> Image.Image:
    deep = _read_deep(path)
    with deep.in_eight_bits(scales) if deep else Image.open(path) as image:
        if side:
            image.draft(None, (side, side))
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


def common_scales(paths: Iterable[Path]) -> Scales:
    """They fit all the deep images among these, so that a darker one stays darker."""
    spans: dict[str, list[float]] = {}
    for path in paths:
        with suppress(Exception), warnings.catch_warnings(action="ignore"):  # as `open_image`
            if path.suffix.casefold() not in NEVER_DEEP and (deep := _read_deep(path)):
                span = deep.span()
                spans.setdefault(deep.values.dtype.name, []).extend(span)
    return {kind: _scale_for(kind, min(ends), max(ends)) for kind, ends in sorted(spans.items())}


class DeepImage(NamedTuple):
    values: NDArray
    """Height × width × bands."""
    has_alpha: bool
    orientation: int
    is_negative: bool = False

    @property
    def colours(self) -> NDArray:
        return self.values[..., :3] if self.values.shape[2] > 2 else self.values[..., 0]

    def span(self) -> tuple[float, float]:
        finite = self.colours[np.isfinite(self.colours)]
        low, high = np.percentile(finite, [STRAY_PERCENT, 100 - STRAY_PERCENT], method="nearest")
        return (
            (float(low), float(high)) if low < high else (float(finite.min()), float(finite.max()))
        )

    def in_eight_bits(self, scales: Scales) -> Image.Image:
        kind = self.values.dtype.name
        black, white = scales.get(kind) or _scale_for(kind, *self.span())
        levels = np.nan_to_num((self.colours.astype(np.float64) - black) * (256 / (white - black)))
        if np.mean((levels < 0) | (levels > 256)) > 0.5:
            raise ValueError(f"most values are outside the model's range, {black:g} to {white:g}")
        colours = levels.clip(0, 255).astype(np.uint8)
        image = Image.fromarray(255 - colours if self.is_negative else colours)
        if self.has_alpha:
            alpha = self.values[..., -1] / max(self.values[..., -1].max(), 1)
            image.putalpha(Image.fromarray((255 * alpha).astype(np.uint8)))
        image.getexif()[ExifTags.Base.Orientation] = int(self.orientation)
        return image


def _scale_for(kind: str, low: float, high: float) -> Scale:
    """White is the power of two above the values, if they fill a quarter of the range below it."""
    top = 2.0 ** math.ceil(math.log2(high + ("int" in kind))) if high > 0 else 1
    return (0, top) if low == high or (low >= 0 and high - low >= top / 4) else (low, high)


def _read_deep(path: Path) -> DeepImage | None:
    """None for an image that Pillow reads as it is."""
    if not path.is_file():  # reading a pipe would wait for ever
        raise ValueError("it is not a regular file")
    with path.open("rb") as file:
        start = file.read(PNG_DEPTH_AT + 1)
    if start.startswith(TIFF_STARTS):
        return _deep_tiff(path)
    with Image.open(path) as image:
        if image.format == "PNG" and start[PNG_DEPTH_AT] == 16 and image.mode in ("RGB", "RGBA"):
            import imagecodecs

            values = imagecodecs.png_decode(path.read_bytes())
        elif image.mode.startswith(("I", "F")):
            values = np.asarray(image)[..., None]
        else:
            return None
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return DeepImage(values, values.shape[2] in (2, 4), orientation)


def _deep_tiff(path: Path) -> DeepImage | None:
    import tifffile

    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        if page.dtype in (np.uint8, bool) or page.photometric > tifffile.PHOTOMETRIC.RGB:
            return None
        if page.samplesperpixel > 4:
            raise ValueError(f"it has {page.samplesperpixel} bands, so save three as RGB")
        pixels, limit = page.imagelength * page.imagewidth, 2 * (Image.MAX_IMAGE_PIXELS or math.inf)
        if pixels > limit:
            raise ValueError(f"it has {pixels} pixels, and the limit is {limit}")
        values = page.asarray()
        values = np.moveaxis(values, page.axes.index("S"), 2) if "S" in page.axes else values
        is_negative = page.photometric == tifffile.PHOTOMETRIC.MINISWHITE
        orientation = page.tags.valueof("Orientation", 1)
        return DeepImage(np.atleast_3d(values), any(page.extrasamples), orientation, is_negative)
