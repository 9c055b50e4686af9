"""Copy photos at 224 × 224, as the leaderboards' networks saw them.

    python benchmarks/squares.py PHOTOS OUT

If CUB's `bounding_boxes.txt` lies beside PHOTOS, each photo is first cut to its bird.
"""

import sys
from pathlib import Path

from PIL import Image

SIDE = 224
Box = tuple[float, float, float, float]


def boxes_in(folder: Path) -> dict[str, Box]:
    """By each photo's path. CUB's two lists share a number for each photo."""
    if not (folder / "bounding_boxes.txt").exists():
        return {}
    paths = dict(line.split() for line in (folder / "images.txt").read_text().splitlines())
    boxes = {}
    for line in (folder / "bounding_boxes.txt").read_text().splitlines():
        number, *numbers = line.split()
        left, top, width, height = map(float, numbers)
        boxes[paths[number]] = left, top, left + width, top + height
    return boxes


def copy_as_squares(photos: Path, out: Path) -> None:
    boxes = boxes_in(photos.parent)
    for path in photos.rglob("*.jpg"):
        name = path.relative_to(photos)
        photo = Image.open(path).convert("RGB").crop(boxes.get(name.as_posix()))
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        square = photo.resize((SIDE, SIDE), Image.Resampling.BILINEAR)
        with (out / name).open("xb") as file:  # never over a photo that is there
            square.save(file, "JPEG", quality=100, subsampling=0)


if __name__ == "__main__":
    copy_as_squares(*map(Path, sys.argv[1:]))
