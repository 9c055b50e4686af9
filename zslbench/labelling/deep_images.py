"""Images of more than 8 bits, or of floats, scaled to 8 bits so that they keep their contrast.

Pillow would clip their values, or drop the low byte of their colours.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from zslbench.labelling.images import Scale, Scales, UnreadableImage

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PNG_DEPTH_AT = 24
STRAY_PERCENT = 0.1
"""Of the darkest and of the brightest values, which may be faults of the sensor."""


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

    def in_eight_bits(self, scales: Scales, path: Path) -> Image.Image:
        kind = self.values.dtype.name
        black, white = scales.get(kind) or scale_for(kind, *self.span())
        levels = np.nan_to_num((self.colours.astype(np.float64) - black) * (256 / (white - black)))
        if np.mean((levels < 0) | (levels > 256)) > 0.5:
            raise UnreadableImage(
                f"{path} is left out: most of its values are not between {black:g} and {white:g}, "
                "as those of the model's images were."
            )
        colours = levels.clip(0, 255).astype(np.uint8)
        image = Image.fromarray(255 - colours if self.is_negative else colours)
        if self.has_alpha:
            alpha = self.values[..., -1] / max(self.values[..., -1].max(), 1)
            image.putalpha(Image.fromarray((255 * alpha).astype(np.uint8)))
        image.getexif()[ExifTags.Base.Orientation] = int(self.orientation)
        return image


def scale_for(kind: str, low: float, high: float) -> Scale:
    """White is the power of two above the values, if they fill a quarter of the range below it."""
    top = 2.0 ** math.ceil(math.log2(high + ("int" in kind))) if high > 0 else 1
    return (0, top) if low == high or (low >= 0 and high - low >= top / 4) else (low, high)


def read_deep(path: Path) -> DeepImage | None:
    """None for an image that Pillow reads as it is."""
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
            raise UnreadableImage(
                f"{path} has {page.samplesperpixel} bands, and is left out. Save three as RGB."
            )
        pixels, limit = page.imagelength * page.imagewidth, 2 * (Image.MAX_IMAGE_PIXELS or math.inf)
        if pixels > limit:
            raise Image.DecompressionBombError(f"It has {pixels} pixels")
        values = page.asarray()
        values = np.moveaxis(values, page.axes.index("S"), 2) if "S" in page.axes else values
        is_negative = page.photometric == tifffile.PHOTOMETRIC.MINISWHITE
        orientation = page.tags.valueof("Orientation", 1)
        return DeepImage(np.atleast_3d(values), any(page.extrasamples), orientation, is_negative)
