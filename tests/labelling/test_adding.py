"""`data extract --into`, with a tiny random model."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from zslbench import InputError, load_dataset

NAMES = ["002.Owl", "003.Blue_Jay", "001.Wren"]
PATHS = ["002.Owl/2.png", "001.Wren/1.png", "003.Blue_Jay/1.png", "002.Owl/1.png"]
PHOTOS = ("photos", "--model", "model")
TABLE = ("texts.csv", "--text-model", "model")


def write_set(paths, labels=(1, 3, 2, 1), names=NAMES):
    """The last class is unseen. The paths start elsewhere, as in the official files."""
    labels, rng = np.array(labels), np.random.default_rng(0)
    listed = np.array([f"/authors/data//images/{path}" for path in paths], object)[:, None]
    rows = {"features": rng.random((5, len(labels))), "labels": labels, "image_files": listed}
    split = {
        "att": rng.random((7, len(names))),
        "allclasses_names": np.array(names, object)[:, None],
        "trainval_loc": np.flatnonzero(labels < len(names)) + 1,
        "test_unseen_loc": np.flatnonzero(labels == len(names)) + 1,
    }
    Path("set").mkdir(exist_ok=True)
    savemat("set/res101.mat", rows)
    savemat("set/att_splits.mat", split)


def contents():
    return {path.name: path.read_bytes() for path in Path("set").glob("[!.]*")}


@pytest.fixture
def model(tmp_path, monkeypatch, vision_language_model):
    monkeypatch.chdir(tmp_path)
    return vision_language_model("model", "CLIP")


@pytest.fixture
def add(cli, model):
    from PIL import Image

    for i, path in enumerate(Path("photos", path) for path in PATHS):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20, 30), (200, 60 * i, 0)).save(path)
    write_set(PATHS)
    Path("texts.csv").write_text(
        "label,description\nwren,tiny\nemu,tall\nowl,wise\nblue jay,loud\n"
    )
    return lambda *flags, name="new": cli(
        "data", "extract", *flags, "--into", "set", "--name", name
    )


@pytest.fixture
def refusal(add):
    def call(*flags, **name):
        before, result = contents(), add(*flags, **name)
        assert result.code == 2 and contents() == before
        return " ".join(result.err.split())

    return call


def test_real_photos_come_in_the_data_sets_order(cli, model, real_data):
    from PIL import Image

    photos = real_data / "cub-images"
    paths = sorted(path.relative_to(photos) for path in photos.glob("*/*.jpg"))
    paths = [paths[i] for i in np.random.default_rng(0).permutation(len(paths))[:100]]
    names = list(dict.fromkeys(path.parent.name for path in paths))
    write_set(paths, [names.index(path.parent.name) + 1 for path in paths], names)
    flags = ("--into", "set", "--name", "tiny", "--model", "model")
    assert cli("data", "extract", photos, *flags).code == 0

    network, _, processor = model
    inputs = processor([Image.open(photos / p).convert("RGB") for p in paths], return_tensors="pt")
    expected = network.get_image_features(**inputs).pooler_output.detach()
    new, usual = load_dataset("set", features="tiny"), load_dataset("set")
    np.testing.assert_allclose(new.features, expected, atol=1e-4)
    assert new.labels.tolist() == usual.labels.tolist()
    assert (usual.origin.features, usual.origin.fingerprint) == ("res101", new.origin.fingerprint)


def test_class_vectors_come_in_the_data_sets_order_and_may_share_a_name(add, model):
    assert add(*PHOTOS).code == add(*TABLE).code == 0
    network, tokenizer, _ = model
    inputs = tokenizer(["wise", "loud", "tiny"], return_tensors="pt")
    expected = network.get_text_features(**inputs).pooler_output.detach().numpy()
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    data = load_dataset("set", features="new", semantics="new")
    np.testing.assert_allclose(data.class_vectors, expected, atol=1e-5)
    assert data.origin.fingerprint == load_dataset("set").origin.fingerprint


def test_each_row_needs_one_photo_of_its_own(refusal):
    Path("photos/001.Wren/1.png").write_text("cut short")
    assert "damaged: 001.Wren/1.png" in refusal(*PHOTOS)
    Path("photos/001.Wren/1.png").unlink()  # other classes have a photo of this name
    assert "1 of the 4 photos: /authors/data//images/001.Wren/1.png" in refusal(*PHOTOS)
    shutil.copytree("photos/002.Owl", "photos/images/002.Owl")
    assert "002.Owl/2.png, images/002.Owl/2.png" in refusal(*PHOTOS)
    assert "two rows" in refusal("photos/002.Owl", "--model", "model")
    write_set(["003.Blue_Jay/1.png"] * 4)
    assert "two rows" in refusal(*PHOTOS)
    savemat("set/res101.mat", {"features": np.ones((5, 4)), "labels": [1, 3, 2, 1]})
    assert "image_files" in refusal(*PHOTOS)


def test_each_class_needs_a_description(refusal):
    Path("texts.csv").write_text("label,description\nowl,wise\nblue jay,loud\n")
    assert "001.Wren" in refusal(*TABLE)
    Path("texts.csv").write_text("label,text\nowl,wise\nblue jay,loud\nwren,tiny\n")
    assert "description" in refusal(*TABLE)


@pytest.mark.parametrize("source", [PHOTOS, TABLE])
def test_nothing_is_replaced_or_hidden(add, refusal, source):
    assert add(*source).code == 0
    assert "--force" in refusal(*source)
    assert add(*source, "--force").code == 0
    np.save("set/mine.npy", np.eye(3))
    for name in ("res101", "att", "att_splits", "../up", "mine"):
        assert name in refusal(*source, "--force", name=name)


def test_a_folder_without_res101_asks_which_features(add, refusal):
    Path("set/res101.mat").rename("set/old.mat")
    refusal(*PHOTOS, name="res101")
    assert "needs --features" in " ".join(add(*PHOTOS).out.split())
    with pytest.raises(InputError, match=r"new, old\. Choose one with --features"):
        load_dataset("set")
    assert add(*TABLE).code == 0


def test_flags_that_would_be_ignored_are_refused(cli, refusal):
    refusal("photos", "--text-model", "model")
    refusal("texts.csv", "--model", "model")
    refusal(*PHOTOS, "--names-only")
    refusal(*PHOTOS, "--out", "other")
    assert "--name" in cli("data", "extract", *PHOTOS, "--into", "set").err
    assert "--out" in cli("data", "extract", *PHOTOS).err
    assert "synthetic" in cli("data", "extract", *PHOTOS, "--into", "demo", "--name", "new").err
