import os
import struct

import numpy as np
import pytest

from zslbench import InputError
from zslbench.labelling.images import open_image
from zslbench.labelling.items import photos_in

Image = pytest.importorskip("PIL.Image")
features = pytest.importorskip("PIL.features")


def test_images_are_turned_upright_and_scaled_to_8_bits(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was on its side
    Image.new("L", (4, 2)).save(tmp_path / "a.jpg", exif=exif)
    assert open_image(tmp_path / "a.jpg").size == (2, 4)
    Image.fromarray(np.full((2, 2), 0x8000, np.uint16)).save(tmp_path / "b.png")
    assert open_image(tmp_path / "b.png").getpixel((0, 0)) == (128, 128, 128)
    (tmp_path / "c.pgm").write_bytes(b"P5 1 1 65535 \x80\x00")
    assert open_image(tmp_path / "c.pgm").getpixel((0, 0)) == (128, 128, 128)


PICTURE = np.random.default_rng(0).integers(0, 256, (6, 8, 3))
PICTURE[0, :2] = [[0], [255]]


@pytest.mark.parametrize("bands", [0, slice(None)], ids=["grey", "colour"])
@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        ("u2", 1, 0),
        ("u2", 16, 0),
        ("u2", 257, 0),
        ("u2", 2, 30_000),
        ("i2", 16, -1024),
        ("i1", 1, -128),
        ("u4", 2**24, 0),
        ("f2", 1 / 255, 0),
        ("f4", 1, 0),
        ("f8", 1e-6, -5),
    ],
)
def test_any_depth_keeps_its_contrast(tmp_path, bands, dtype, scale, offset):
    import imagecodecs
    import tifffile

    values = (PICTURE[..., bands] * scale + offset).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb" if bands else "minisblack")
    if bands:
        planes = np.moveaxis(values, 2, 0)
        tifffile.imwrite(tmp_path / "b.tif", planes, photometric="rgb", planarconfig="separate")
    if dtype == "u2":
        (tmp_path / "c.png").write_bytes(imagecodecs.png_encode(values))
    for path in tmp_path.iterdir():
        assert abs(np.asarray(open_image(path))[..., bands] - PICTURE[..., bands]).max() <= 1


def test_deep_images_with_holes_tags_or_many_bands(tmp_path):
    import tifffile

    path, grey = tmp_path / "a.tif", PICTURE[..., 0]
    tifffile.imwrite(path, np.where(grey == 0, np.nan, grey), extratags=[(274, "H", 1, 6)])
    assert np.asarray(open_image(path))[..., 0].tolist() == np.rot90(grey, -1).tolist()
    tifffile.imwrite(path, np.dstack([PICTURE, 0 * grey]).astype("u2"), extrasamples=[2])
    assert np.asarray(open_image(path)).min() == 255
    tifffile.imwrite(path, np.ones((13, 8, 8), "u2"), planarconfig="separate")
    with pytest.raises(InputError, match="has 13 bands"):
        open_image(path)


@pytest.mark.parametrize(
    ("mode", "options"), [("RGBA", {}), ("LA", {}), ("P", {"transparency": 0})]
)
def test_what_is_transparent_becomes_white(tmp_path, mode, options):
    Image.new(mode, (2, 2)).save(tmp_path / "a.png", **options)
    assert open_image(tmp_path / "a.png").getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(
    ("tag", "kind", "value"), [(282, 2, b"72"), (271, 3, b"\1"), (296, 2, b"in"), (34665, 2, b"x")]
)
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_a_mistyped_tag_does_not_stop_a_photo_being_turned(tmp_path, suffix, tag, kind, value):
    turned = struct.pack("<HHII", 274, 3, 1, 6)
    mistyped = struct.pack("<HHI4s", tag, kind, 3 if kind == 2 else 1, value)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + turned + mistyped + bytes(4)
    Image.new("RGB", (4, 2)).save(tmp_path / f"x.{suffix}", exif=exif)
    assert open_image(tmp_path / f"x.{suffix}").size == (2, 4)


@pytest.mark.skipif(not features.check("avif"), reason="needs a Pillow that reads AVIF")
def test_a_broken_avif_is_named(tmp_path):
    path = tmp_path / "x.avif"
    Image.new("RGB", (16, 16), "red").save(path)
    head, marker, data = path.read_bytes().partition(b"mdat")
    path.write_bytes(head + marker + bytes(len(data)))
    with pytest.raises(InputError, match=r"x\.avif is not a readable image"):
        open_image(path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_named_and_not_opened(tmp_path):
    os.mkfifo(tmp_path / "x.jpg")
    with pytest.raises(InputError, match=r"x\.jpg.*not a regular file"):
        open_image(tmp_path / "x.jpg")


def test_an_image_over_the_limit_is_called_too_large(tmp_path, monkeypatch, recwarn):
    Image.new("RGB", (20, 10)).save(tmp_path / "x.jpg")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 150)  # Pillow warns, up to twice this
    assert open_image(tmp_path / "x.jpg").size == (20, 10) and not recwarn
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 50)
    with pytest.raises(InputError, match="200 pixels"):
        open_image(tmp_path / "x.jpg")


def test_linked_folders_are_read_once_and_the_rest_are_named(tmp_path, caplog):
    for name in ("photos/2024/a.jpg", "disk/trip/b.jpg", "private/c.jpg"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    (tmp_path / "photos/2024/trip").symlink_to(tmp_path / "disk/trip")
    left_out = {
        "photos/1-latest": "photos/2024",
        "photos/up": ".",
        "disk/trip/home": "photos",
        "photos/unplugged": "drive",
        "photos/itself": "photos/itself",
    }
    for link, target in left_out.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert photos_in(tmp_path / "photos").ids == ["2024/a.jpg", "2024/trip/b.jpg"]
    for link in left_out:
        assert f"{link.rpartition('/')[2]} is left out" in caplog.text


def test_a_folder_that_cannot_be_listed_is_named(tmp_path, monkeypatch, caplog):
    (tmp_path / "locked").mkdir()
    (tmp_path / "a.jpg").touch()
    iterdir = type(tmp_path).iterdir

    def unless_locked(folder):
        if folder.name == "locked":
            raise PermissionError(13, "Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(type(tmp_path), "iterdir", unless_locked)
    assert len(photos_in(tmp_path).ids) == 1
    assert "locked cannot be read to its end: Permission denied" in caplog.text
