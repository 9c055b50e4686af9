"""Extraction, with tiny random models in local folders."""

import shutil

import numpy as np
import pytest

from zslbench.data import load_dataset, read_rows
from zslbench.data.images import open_image
from zslbench.errors import InputError

transformers = pytest.importorskip("transformers")
Image = pytest.importorskip("PIL.Image")

SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "red", "blue", "bird"]


def save_image_model(folder, kind):
    if kind == "vit":  # a classifier, whose checkpoint has no pooler
        config = transformers.ViTConfig(image_size=16, patch_size=8, **SMALL)
        model = transformers.ViTForImageClassification(config)
    elif kind == "clip":
        vision = {"image_size": 16, "patch_size": 8, **SMALL}
        config = transformers.CLIPConfig(text_config=SMALL, vision_config=vision, projection_dim=8)
        model = transformers.CLIPModel(config)
    else:
        config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
        model = transformers.ResNetModel(config)
    model.save_pretrained(folder)
    transformers.ViTImageProcessorPil(size={"height": 16, "width": 16}).save_pretrained(folder)


@pytest.fixture
def extract(cli, tmp_path):
    transformers.set_seed(0)
    bert = transformers.BertModel(transformers.BertConfig(vocab_size=len(WORDS), **SMALL))
    bert.save_pretrained(tmp_path / "bert")
    tokenizer = transformers.BertTokenizer({word: i for i, word in enumerate(WORDS)})
    tokenizer.save_pretrained(tmp_path / "bert")
    (tmp_path / "classes.csv").write_text("label,description\nred,red\nblue,blue blue bird\n")
    (tmp_path / "images/red").mkdir(parents=True)
    for i, name in enumerate(["red/1.png", "red/3.JPG", "loose.png"]):
        Image.new("RGB", (20 + i, 30), (200, 90 * i, 0)).save(tmp_path / "images" / name)
    for name in ("red/2.png", "red/._1.png", "red/Thumbs.db"):
        (tmp_path / "images" / name).write_text("not an image")

    def call(model="model"):
        return cli(
            *("data", "extract", tmp_path / "images", "--classes", tmp_path / "classes.csv"),
            *("--model", tmp_path / model, "--text-model", tmp_path / "bert"),
            *("--batch-size", 2, "--out", tmp_path / "set"),
        )

    return call


@pytest.mark.parametrize(
    ("kind", "pooling"),
    [("vit", "first token"), ("resnet", "pooler output"), ("clip", "pooler output")],
)
def test_new_images_get_the_features_that_extraction_gave(extract, tmp_path, kind, pooling):
    save_image_model(tmp_path / "model", kind)
    result = extract()
    assert result.code == 0 and "2.png is not a readable image" in result.err
    data = load_dataset(tmp_path / "set")
    assert data.ids == ("loose.png", "red/1.png", "red/3.JPG")
    assert (data.labels.tolist(), data.unseen.tolist()) == ([-1, 0, 0], [1])
    assert (data.origin.features, data.origin.semantics) == ("model", "bert")
    assert data.image_extractor.pooling == pooling

    transformers.ViTImageProcessorPil(do_normalize=False).save_pretrained(tmp_path / "model")
    rows = read_rows(tmp_path / "images", data.layout)
    assert rows.ids == data.ids
    np.testing.assert_allclose(rows.features, data.features, atol=1e-5)

    save_image_model(tmp_path / "model", kind)
    with pytest.raises(InputError, match="have changed"):
        read_rows(tmp_path / "images", data.layout)


def test_padding_does_not_change_a_description(extract, tmp_path):
    from zslbench.data.encoders import encode_texts

    texts, bert = ["red", "blue blue bird"], str(tmp_path / "bert")
    together, apart = (encode_texts(texts, bert, batch_size=size)[0] for size in (2, 1))
    np.testing.assert_allclose(together, apart, atol=1e-5)


def test_bad_input(extract, tmp_path):
    assert "Cannot load the model" in extract("bert").err
    assert "Cannot load the model" in extract("absent").err
    shutil.copytree(tmp_path / "images/red", tmp_path / "images/rde")
    assert "'rde' is not one of the classes" in extract("absent").err


def test_images_are_turned_upright_and_scaled_to_8_bits(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was on its side
    Image.new("L", (4, 2)).save(tmp_path / "a.jpg", exif=exif)
    assert open_image(tmp_path / "a.jpg").size == (2, 4)
    Image.fromarray(np.full((2, 2), 0x8000, np.uint16)).save(tmp_path / "b.png")
    assert open_image(tmp_path / "b.png").getpixel((0, 0)) == (128, 128, 128)
