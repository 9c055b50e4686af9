"""Images of more than 8 bits, or of floats, scaled to 8 bits so that they keep their contrast.

Pillow would clip their values, or drop the low byte of their colours.
"""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from zslbench.labelling.images import SCALING, UnreadableImage

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PNG_DEPTH_AT = 24
STRAY_PERCENT = 0.1
"""Of the darkest and of the brightest values, which may be faults of the sensor."""


def open_any_depth(path: Path) -> Image.Image:
    with path.open("rb") as file:
        start = file.read(PNG_DEPTH_AT + 1)
    deep = _deep_tiff(path) if start.startswith(TIFF_STARTS) else None
    if deep:
        return deep
    image = Image.open(path)
    if image.format == "PNG" and start[PNG_DEPTH_AT] == 16 and image.mode in ("RGB", "RGBA"):
        import imagecodecs

        with image:
            values = imagecodecs.png_decode(path.read_bytes())
            return _scaled(values, values.shape[2] in (2, 4), _orientation(image))
    if image.mode.startswith(("I", "F")):
        with image:
            return _scaled(np.asarray(image)[..., None], False, _orientation(image))
    return image


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _deep_tiff(path: Path) -> Image.Image | None:
    """None for any other TIFF, which Pillow reads."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        if page.dtype in (np.uint8, bool) or page.photometric > tifffile.PHOTOMETRIC.RGB:
            return None
        if page.samplesperpixel > 4:
            raise UnreadableImage(
                f"{path} has {page.samplesperpixel} bands, and is left out. Save three as RGB."
            )
        pixels, limit = page.imagelength * page.imagewidth, 2 * (Image.MAX_IMAGE_PIXELS or math.inf)
        if pixels > limit:
            raise Image.DecompressionBombError(f"It has {pixels} pixels")
        values = page.asarray()
        values = np.moveaxis(values, page.axes.index("S"), 2) if "S" in page.axes else values
        image = _scaled(np.atleast_3d(values), any(page.extrasamples), page.tags.valueof(274, 1))
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
        return image.point(lambda value: 255 - value)
    return image


def _scaled(values: NDArray, has_alpha: bool, orientation: int) -> Image.Image:
    """From height × width × bands."""
    colours, how = _eight_bits(values[..., :3] if values.shape[2] > 2 else values[..., 0])
    image = Image.fromarray(colours)
    if has_alpha:
        alpha = values[..., -1] / max(values[..., -1].max(), 1)
        image.putalpha(Image.fromarray((255 * alpha).astype(np.uint8)))
    image.getexif()[ExifTags.Base.Orientation] = int(orientation)
    image.info[SCALING] = [how]
    return image


def _eight_bits(values: NDArray) -> tuple[NDArray, str]:
    """White is the power of two above the values, if they fill a quarter of the range below it."""
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, [STRAY_PERCENT, 100 - STRAY_PERCENT], method="nearest")
    if low == high:
        low, high = finite.min(), finite.max()
    low, high = float(low), float(high)
    is_float = values.dtype.kind == "f"
    top = 2.0 ** math.ceil(math.log2(high + (0 if is_float else 1))) if high > 0 else 1
    if low == high or (low >= 0 and high - low >= top / 4):
        low, high, how = 0, top, f"with 0 as black and {top:g} as white"
    else:
        how = "stretched from their darkest to their brightest value"
    scaled = np.nan_to_num((values.astype(np.float64) - low) * (256 / (high - low)))
    return scaled.clip(0, 255).astype(np.uint8), how
