"""Which precision encodes, and that two are never mixed unawares."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.io import loadmat, savemat

from zslbench import InputError, load_dataset
from zslbench.data.dataset import Extractor
from zslbench.labelling.encoders import Encoder
from zslbench.labelling.extracting import read_rows
from zslbench.labelling.items import TextRows, photos_in
from zslbench.runner.model.card import read_card

transformers = pytest.importorskip("transformers")
Image = pytest.importorskip("PIL.Image")


@pytest.fixture(autouse=True)
def model(photos, hardware, vision_language_model):
    """With photos that differ well, on hardware that has bf16."""
    hardware("bf16")
    rng = np.random.default_rng(0)
    for path in sorted(Path("photos").rglob("*.png")):
        Image.fromarray(rng.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(path)
    return vision_language_model("model", "CLIP")[0]


def encoded(**how):
    rows, _, record = Encoder("model", **how).items(photos_in(Path("photos")))
    return rows, record.precision


def test_bf16_is_the_default_where_the_hardware_has_it(hardware):
    (fast, default), (exact, asked) = encoded(), encoded(precision="fp32")
    assert (default, asked, encoded(precision="tf32")[1]) == ("bf16", "fp32", "fp32")
    assert fast.dtype == np.float32 and 1e-4 < abs(fast - exact).max() < 0.05
    hardware("fp32")
    np.testing.assert_array_equal(encoded()[0], exact)
    assert encoded(precision="bf16")[1] == "bf16"
    with pytest.raises(InputError, match="Did you mean 'bf16'"):
        encoded(precision="bf61")


def test_a_model_whose_differences_bf16_would_blur_gets_fp32(model, caplog):
    model.vision_model.post_layernorm.bias.data += 1000
    model.save_pretrained("model")
    caplog.set_level("INFO")
    rows, precision = encoded()
    assert precision == "fp32" and "not accurate enough in bf16" in caplog.text
    np.testing.assert_array_equal(rows, encoded(precision="fp32")[0])


@pytest.mark.parametrize(
    ("error", "distance", "precision"),
    [(0.01, 0.8, "bf16"), (0.01, 0.2, "bf16"), (0.01, 0.05, "fp32"), (0.04, 1.0, "fp32")],
)
def test_rows_that_are_alike_get_bf16_until_it_blurs_them(error, distance, precision, monkeypatch):
    def encode(inputs, precision):
        return [[1, distance * inputs[0], error * (precision == "bf16")]], None

    network = Encoder("model").network
    monkeypatch.setattr(network, "encode", encode)
    assert network.safe_precision([-0.5, 0.5]) == precision


@pytest.mark.parametrize("fault", [lambda x: x + torch.inf, lambda x: x.numpy(force=True)])
def test_a_model_that_fails_in_bf16_gets_fp32(fault):
    def hook(module, inputs, output):
        return fault(output) if getattr(output, "dtype", None) == torch.bfloat16 else None

    with torch.nn.modules.module.register_module_forward_hook(hook):
        rows, precision = encoded()
    assert precision == "fp32" and np.isfinite(rows).all()


def test_kept_features_serve_only_their_own_precision(hardware):
    fast, exact = encoded()[0], encoded(precision="fp32")[0]
    for _ in range(2):
        np.testing.assert_array_equal(encoded(cache=Path("kept"))[0], fast)
        np.testing.assert_array_equal(encoded(cache=Path("kept"), precision="fp32")[0], exact)
    hardware("fp32")
    np.testing.assert_array_equal(encoded(cache=Path("kept"))[0], exact)


def test_later_rows_join_the_kept_ones_in_their_precision():
    photos, fast, exact = photos_in(Path("photos")), encoded()[0], encoded(precision="fp32")[0]
    lone = photos._replace(ids=photos.ids[:1], paths=photos.paths[:1])
    assert Encoder("model", cache=Path("lone")).items(lone)[2].precision == "fp32"
    assert encoded(cache=Path("lone"))[1] == "bf16"

    shutil.copy(photos.paths[0], "copy.png")
    alike = photos._replace(ids=photos.ids[:2], paths=[photos.paths[0], Path("copy.png")])
    Encoder("model", cache=Path("kept")).items(alike)
    rows, precision = encoded(cache=Path("kept"))
    assert precision == "fp32"
    np.testing.assert_allclose(rows, exact, atol=1e-5)

    encoded(cache=Path("other"))  # as if another command had started at the same time
    for block in Path("other").iterdir():
        block.rename(Path("kept", block.name))
    rows, precision = encoded(cache=Path("kept"))
    np.testing.assert_allclose(rows, fast if precision == "bf16" else exact, atol=1e-5)


@pytest.mark.parametrize(("flags", "precision"), [((), "bf16"), (("--precision", "fp32"), "fp32")])
def test_every_command_records_its_precision(cli, photos, label, flags, precision):
    result = cli(*photos, "--model", "model", "--out", "set", *flags)
    data = load_dataset("set")
    assert data.image_extractor.precision == data.text_extractor.precision == precision
    assert result.out.count(f"in {precision}") == 2
    np.testing.assert_array_equal(data.features, encoded(precision=precision)[0])

    assert label("--save-model", "saved", *flags).code == 0
    layout = read_card(Path("saved")).layout
    assert layout.extractor.precision == precision
    np.testing.assert_array_equal(read_rows(Path("photos"), layout).features, data.features)

    Path("texts.csv").write_text("label,description\nowl,wise\nwren,tiny\nemu,so tall\n")
    Path("rows.csv").write_text("label,x,y\nowl,1,2\nowl,2,2\nwren,3,1\nwren,4,1\n,5,5\n")
    describing = ("--text-model", "model", *flags)
    files = ("--features", "rows.csv", "--classes", "texts.csv")
    assert cli("data", "import", *files, "--out", "own", *describing).code == 0
    assert load_dataset("own").text_extractor.precision == precision
    Path("photos/007.Blue_Jay").rename("photos/wren")
    assert cli(*photos[:3], *files[2:], "--model", "model", "--out", "seen", *describing).code == 0
    assert load_dataset("seen").text_extractor.precision == precision

    Path("split").mkdir()
    savemat("split/res101.mat", {"features": np.eye(5, 3), "labels": [1, 2, 3]})
    names = np.array(["owl", "wren", "emu"], object)[:, None]
    split = {"allclasses_names": names, "trainval_loc": [1, 2], "test_unseen_loc": [3]}
    savemat("split/att_splits.mat", {"att": np.eye(7, 3), **split})
    into = ("--into", "split", "--name", "new")
    assert cli("data", "extract", "texts.csv", *into, *describing).code == 0
    assert json.loads(loadmat("split/new_splits.mat")["extractor"][0])["precision"] == precision


def test_a_model_from_before_precisions_were_recorded_gets_fp32_rows(caplog):
    photos = photos_in(Path("photos"))
    exact, _, record = Encoder("model", precision="fp32").items(photos)
    released = Extractor(**record.model_dump(exclude={"precision"}))
    np.testing.assert_array_equal(encoded(earlier=released)[0], exact)
    assert not caplog.text


def test_new_rows_in_another_precision_are_announced(label, cli, hardware):
    assert label("--save-model", "saved").code == 0
    said = "encoded in fp32, and the model's own were in bf16"
    assert "encoded in" not in cli("predict", "saved", "photos").err
    assert said in cli("predict", "saved", "photos", "--precision", "fp32").err
    hardware("fp32")
    assert said in cli("predict", "saved", "photos").err
    assert "encoded in" not in cli("predict", "saved", "photos", "--precision", "bf16").err


def test_a_text_is_never_padded_to_fit_the_others(monkeypatch):
    texts = ["owl", "a blue jay", "emu", "a wren that sings", "jay"]
    encoder, batches = Encoder("model", precision="bf16"), []
    encode = encoder.network.encode
    monkeypatch.setattr(
        encoder.network,
        "encode",
        lambda inputs, precision: batches.append(inputs) or encode(inputs, precision),
    )
    together = encoder.items(TextRows(Path(), texts, texts, "text", []))[0]
    assert batches[-3:] == [["owl", "emu", "jay"], ["a blue jay"], ["a wren that sings"]]
    alone = [encode([text], "bf16")[0][0] for text in texts]
    np.testing.assert_allclose(together, alone, atol=0.02)


def test_a_large_jpeg_is_decoded_small_except_for_exact_features(monkeypatch):
    Path("large").mkdir()
    Image.linear_gradient("L").resize((2000, 1800)).save("large/1.jpg")
    photos, sizes = photos_in(Path("large")), []
    kind, preprocess = transformers.ViTImageProcessorPil, transformers.ViTImageProcessorPil.__call__
    monkeypatch.setattr(
        kind,
        "__call__",
        lambda *args, **how: sizes.append(args[1].size) or preprocess(*args, **how),
    )
    small, _, record = Encoder("model").items(photos)
    Encoder("model", earlier=record).items(photos)
    assert set(sizes) == {(500, 450)}
    del record.preprocessing["least_side"]
    whole = Encoder("model", earlier=record).items(photos)[0]
    assert sizes[-1] == (2000, 1800)
    np.testing.assert_allclose(small, whole, atol=0.05)
    np.testing.assert_array_equal(Encoder("model", precision="fp32").items(photos)[0], whole)
