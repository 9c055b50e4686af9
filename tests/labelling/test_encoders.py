"""Extraction, with tiny random models in local folders."""

import io
import json
import re
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from zslbench.data import load_dataset
from zslbench.errors import InputError
from zslbench.labelling.encoders import SAMPLE, Encoder
from zslbench.labelling.extracting import read_rows
from zslbench.labelling.images import open_image
from zslbench.labelling.items import TextRows, photos_in
from zslbench.runner.model.card import read_card

transformers = pytest.importorskip("transformers")
Image = pytest.importorskip("PIL.Image")

SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "red", "blue", "bird"]


def save_image_model(folder, kind):
    if kind == "vit":  # a classifier, whose checkpoint has no pooler
        config = transformers.ViTConfig(image_size=16, patch_size=8, **SMALL)
        model = transformers.ViTForImageClassification(config)
    elif kind == "mae":
        model = transformers.ViTMAEModel(
            transformers.ViTMAEConfig(image_size=16, patch_size=8, **SMALL)
        )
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
def extract(cli, tmp_path, hardware):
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


def sentence_model(folder, bert, pooling):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    transformers.set_seed(0)
    tokens = modules.Transformer(str(bert), max_seq_length=5)
    model = SentenceTransformer(modules=[tokens, modules.Pooling(8, pooling), modules.Dense(8, 3)])
    model.save(str(folder), create_model_card=False)
    return model


def test_a_sentence_encoder_is_obeyed_and_old_records_keep_the_mean(extract, tmp_path, caplog):
    folder, texts = tmp_path / "declared", ["red", "blue blue bird red red", "blue bird"]
    rows = TextRows(Path(), list("abc"), texts, "text", [])
    bert = transformers.AutoModel.from_pretrained(tmp_path / "bert")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "bert")
    with torch.no_grad():
        states = [bert(**tokenizer(text, return_tensors="pt"))[0][0] for text in texts]
        cut = bert(**tokenizer("blue blue bird", return_tensors="pt"))[0][0]
        records = []
        for pooling, pool in {"cls": lambda x: x[0], "max": lambda x: x.amax(0)}.items():
            dense = sentence_model(folder, tmp_path / "bert", pooling)[2].linear
            expected = dense(torch.stack([pool(x) for x in (states[0], cut, states[2])])).tanh()
            found, _, record = Encoder(str(folder), cache=tmp_path / "cache").items(rows)
            np.testing.assert_allclose(found, expected, atol=1e-5)
            records.append(record)
    assert caplog.text.count("length of 5 tokens: 1.") == 2
    np.testing.assert_allclose(Encoder(str(folder), earlier=record).items(rows)[0], found)
    with pytest.raises(InputError, match="have changed"):
        Encoder(str(folder), earlier=records[0]).items(rows)

    as_released = {"pooling": "mean of the tokens", "preprocessing": {"max_length": 512}}
    found, *_ = Encoder(str(folder), earlier=record.model_copy(update=as_released)).items(rows)
    np.testing.assert_allclose(found, torch.stack([x.mean(0) for x in states]), atol=1e-5)


def test_a_model_that_masks_patches_gives_the_same_features_or_is_refused(
    extract, tmp_path, monkeypatch
):
    save_image_model(tmp_path / "model", "mae")
    photos = photos_in(tmp_path / "images")
    one, other = (Encoder(str(tmp_path / "model")).items(photos)[0] for _ in range(2))
    np.testing.assert_allclose(one, other, atol=1e-5)
    encoder = Encoder(str(tmp_path / "model"))
    encoder.network.model.config.mask_ratio = 0.75
    encoder.network.model.embeddings.register_forward_pre_hook(
        lambda _, x: (x[0] + torch.rand(16),)
    )
    with pytest.raises(InputError, match="other features each time"):
        encoder.items(photos)


def test_encoding_takes_the_runners_device_and_ignores_the_callers_autocast(
    extract, tmp_path, monkeypatch
):
    save_image_model(tmp_path / "model", "resnet")
    asked, precisions = [], set()
    monkeypatch.setattr(
        "zslbench.labelling.encoders.choose_device", lambda name: asked.append(name) or "cpu"
    )
    hook = torch.nn.modules.module.register_module_forward_hook(
        lambda *_: precisions.add(torch.is_autocast_enabled("cpu"))
    )
    with hook, torch.autocast("cpu"):
        assert extract().code == 0
    assert asked == ["auto", "cpu"] and precisions == {False}


def test_bad_input(extract, tmp_path):
    assert "Cannot load the model" in extract("bert").err
    assert "Cannot load the model" in extract("absent").err
    shutil.copytree(tmp_path / "images/red", tmp_path / "images/rde")
    assert "'rde' is not one of the classes" in extract("absent").err


def test_a_hub_model_with_only_converted_weights_also_predicts(extract, tmp_path, monkeypatch):
    save_image_model(tmp_path / "model", "resnet")
    assert extract().code == 0
    data = load_dataset(tmp_path / "set")
    load, revisions = transformers.AutoModel.from_pretrained, []

    def as_the_hub_does(name, revision, **options):
        revisions.append(revision)
        if revision not in (None, "main"):
            raise OSError("It does not appear to have a file named model.safetensors")
        return load(name, **options)

    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", as_the_hub_does)
    pinned = data.image_extractor.model_copy(update={"revision": "a" * 40})
    layout = replace(data, image_extractor=pinned).layout
    rows = read_rows(tmp_path / "images", layout)
    np.testing.assert_allclose(rows.features, data.features, atol=1e-5)
    assert revisions == ["a" * 40, None]
    save_image_model(tmp_path / "model", "resnet")
    with pytest.raises(InputError, match="have changed"):
        read_rows(tmp_path / "images", layout)


@pytest.mark.parametrize("kind", ["Siglip", "Siglip2", "CLIP"])
def test_names_only_vectors_are_the_models_own(cli, photos, kind, vision_language_model):
    model, tokenizer, processor = vision_language_model("model", kind)
    prompts = ["A photo of a {}.", "{}"]
    flags = ["--model", "model", "--prompt", prompts[0], "--prompt", prompts[1], "--out", "set"]
    result = cli(*photos, *flags)
    assert result.code == 0, result.err
    data = load_dataset("set")
    assert data.origin.names_only and data.labels.tolist() == [1, 1, -1, 2, 2]
    assert data.text_extractor.preprocessing["prompts"] == prompts

    images = [open_image(Path("photos", name)) for name in data.ids]
    pixels = processor(images, return_tensors="pt")
    padding = False if kind == "CLIP" else "max_length"
    for name, vector in zip(
        ["Red-winged Blackbird", "blue jay", "owl"], data.class_vectors, strict=True
    ):
        texts = [prompt.format(name) for prompt in prompts]
        if kind == "Siglip2":  # its tokenizer leaves punctuation in
            texts = [re.sub("[.-]", "", text) for text in texts]
        texts = [tokenizer(text, padding=padding, return_tensors="pt") for text in texts]
        alone = [model(input_ids=text["input_ids"], **pixels) for text in texts]
        mean = sum(output.text_embeds[0].detach() for output in alone)
        np.testing.assert_allclose(vector, mean / mean.norm(), atol=1e-5)
    unit = data.features / np.linalg.norm(data.features, axis=1, keepdims=True)
    np.testing.assert_allclose(unit, alone[0].image_embeds.detach(), atol=1e-5)


def test_an_interrupted_extraction_goes_on(cli, photos, monkeypatch, vision_language_model):
    vision_language_model("model", "CLIP")
    opened, stop_at = [], [SAMPLE + 4]

    def watched(path, *_):
        if len(opened) in stop_at:
            raise KeyboardInterrupt
        opened.append(path.as_posix())
        return open_image(path)

    def extract(out):
        opened.clear()
        return cli(*photos, "--model", "model", "--batch-size", 2, "--out", out).code

    monkeypatch.setattr("zslbench.labelling.images.open_image", watched)
    assert extract("set") and extract("damaged") and extract("other") and not Path("set").exists()
    stop_at.clear()
    Image.new("RGB", (9, 9), "white").save("photos/007.Blue_Jay/2.png")
    assert extract("set") == 0 and opened == ["photos/007.Blue_Jay/2.png", "photos/owl/2.png"]
    assert not Path(".set.extracting").exists()

    for block in Path(".damaged.extracting").iterdir():
        content = block.read_bytes()
        block.write_bytes(content[:-900] + bytes(99) + content[-801:])
    assert extract("damaged") == 0 and len(set(opened)) == 5
    np.testing.assert_allclose(*(load_dataset(s).features for s in ("set", "damaged")), atol=1e-5)

    transformers.ViTImageProcessorPil(
        size={"height": 16, "width": 16}, do_normalize=False
    ).save_pretrained("model")
    assert extract("other") == 0 and len(set(opened)) == 5


def test_bad_names_only_input(cli, photos):
    save_image_model("vit", "vit")
    flags = [*photos, "--model", "vit", "--out", "set"]
    assert "embeds both images and texts" in cli(*flags).err
    assert "needs {} where" in cli(*flags, "--prompt", "a photo").err
    assert "Leave out --text-model" in cli(*flags, "--text-model", "bert").err
    Path("photos/owl").rename("photos/olw")
    assert "Did you mean 'owl'" in cli(*flags).err
    Path("photos/007.Blue_Jay").rename("photos/2024")
    assert "all images are unlabelled" in cli(*flags).err


def test_label_gives_the_methods_answers_whatever_the_subfolders_are_called(label, cli, photos):
    assert cli(*photos, "--model", "model", "--out", "set").code == 0
    data = load_dataset("set")
    nearest = (data.features @ data.class_vectors.T).argmax(1)
    Path("photos/owl").rename("photos/olw")
    result = label("--method", "nearest", "--top", 2)
    assert list(result.table) == ["label", "confidence", "novelty", "label_2", "confidence_2"]
    assert result.table.label.tolist() == [data.class_names[c] for c in nearest]
    counts = zip(np.bincount(nearest, minlength=3), data.class_names, strict=True)
    assert result.out.splitlines() == [f"{count}  {name}" for count, name in counts]


def test_label_encodes_only_what_has_changed(label, vision_language_model):
    before = sorted(Path("photos").rglob("*"))
    assert len(label().opened) == 5 and sorted(Path("photos").rglob("*")) == before
    Path("classes.txt").write_text("cat\ndog\n")
    again = label()
    assert not again.opened and set(again.table.label) <= {"cat", "dog"}
    Path("photos/owl/1.png").unlink()
    for name in ("loose.png", "NEW.JPG"):
        Image.new("RGB", (9, 9), "white").save(Path("photos", name))
    again = label()
    assert again.opened == ["NEW.JPG", "loose.png"] and "owl/1.png" not in again.table.index
    vision_language_model("other", "Siglip")
    assert len(label("--model", "other").opened) == 5


def test_label_names_what_it_skips_and_takes_one_photo(label):
    Path("one").mkdir()
    assert "holds no images" in label(folder="one").err
    for name in ("phone.HEIC", "cut.jpg", "film.MOV"):
        Path("one", name).write_text("not an image")
    Image.new("CMYK", (9, 9)).save("one/print.jpeg")
    Path("one/again").symlink_to(".")
    result = label("--reject", 0.1, folder="one")
    assert result.table.index.tolist() == ["print.jpeg"] and result.table.notna().all(axis=None)
    for said in ("cut.jpg is not a readable", "phone.HEIC is not a readable", "over: 1 .mov"):
        assert said in result.err
    assert result.err.count("again is left out") == 1


def test_one_class_is_refused(label):
    Path("classes.txt").write_text("owl\n")
    result = label()
    assert (result.code, result.opened) == (2, []) and "has one class" in result.err


def test_labelling_again_loads_no_model(label, monkeypatch):
    first = label().table
    monkeypatch.setitem(sys.modules, "zslbench.labelling.networks", None)
    assert label().table.equals(first)


def test_a_full_cache_disk_costs_no_label(label, monkeypatch):
    def savez(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", savez)
        result = label()
    assert "No space left" in result.err and result.table.equals(label().table)


def test_label_refuses_bad_input_before_it_encodes(label, monkeypatch):
    Path("link.csv").hardlink_to("classes.txt")
    for flags, said in {
        ("--out", "link.csv"): "would overwrite the input",
        ("--sheet", "photos/owl/../loose.png"): "cannot write .png",
        ("--sheet", "labels.csv"): "a name of their own",
        ("--save-model", "classes.txt"): "needs a folder",
        ("--known", "link.csv"): "no column 'id'",
        ("--method", "eszsl"): "has class names only",
        ("--reject", 5): "such as 0.05",
        ("--method", "zlap", "--save-model", "saved"): "needs --keep-rows",
        ("--prompt", "caf\udce9 {}"): "not UTF-8",
    }.items():
        result = label(*flags)
        assert (result.code, result.opened) == (2, []) and said in result.err
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert "zslbench[extract]" in label().err


def test_a_class_with_several_sentences_gets_their_mean(cli, photos, vision_language_model):
    vision_language_model("model", "CLIP")
    sentences = {"blue jay": ["It is blue.", "It has a crest."], "owl": ["It hunts at night."]}
    Path("mean.json").write_text(json.dumps(sentences))
    Path("each.txt").write_text("\n".join(sentences["blue jay"] + sentences["owl"]))
    extract = ("data", "extract", "photos", "--names-only", "--model", "model", "--classes")
    result = cli(*extract, "mean.json", "--out", "mean")
    assert ": 3, such as 'It is blue.'" in result.err
    assert cli(*extract, "each.txt", "--prompt", "{c}", "--out", "each").code == 0
    blue, crest, night = load_dataset("each").class_vectors
    expected = [(blue + crest) / np.linalg.norm(blue + crest), night]
    np.testing.assert_allclose(load_dataset("mean").class_vectors, expected, atol=1e-6)


def test_a_name_that_is_listed_twice(label, cli, photos):
    Path("classes.txt").write_text("owl\nblue jay\nowl\nwren\n")
    result = label()
    assert len(result.out.splitlines()) == 3
    assert cli(*photos, "--model", "model", "--out", "set").code == 0
    data = load_dataset("set")
    assert data.class_names == ("owl", "blue jay", "owl (2)", "wren")
    assert data.class_vectors[0].tolist() == data.class_vectors[2].tolist()


def test_ids_are_shown_and_names_are_encoded(label):
    Path("classes.txt").write_text("blue jay\nowl\n")
    plain = label().table
    Path("classes.txt").write_text("n01580077 blue jay, Cyanocitta\nn01621127 owl, hooter\n")
    result = label()
    ids = plain.label.map({"blue jay": "n01580077", "owl": "n01621127"})
    assert result.table.equals(plain.assign(label=ids)) and "n01621127 (owl)" in result.out


def test_a_script_that_the_model_cannot_read_gets_no_label(label):
    english, russian = [f"owl {n}" for n in range(10)], ["где моя карта", "角海鹦"]
    flags = {"folder": "rows.csv"}
    Path("rows.csv").write_text("\n".join(["text", *english, russian[0]]), "utf-8")
    result = label("--text-column", "text", **flags)
    assert result.table.text.tolist() == english and "left out" in result.err
    Path("rows.csv").write_text("\n".join(["text", *english, *russian]), "utf-8")
    result = label("--text-column", "text", **flags)
    assert result.code == 2 and "paraphrase-multilingual-MiniLM-L12-v2" in result.err
    Path("classes.txt").write_text("тупик\némeu\nowl\n", "utf-8")
    assert "cannot read тупик. Use English" in label().err


def test_deep_photos_share_one_scale_which_predict_keeps(label, cli, monkeypatch):
    ramp = np.linspace(0, 1, 4096).reshape(64, 64)
    for name, top in {"photos/a": 2040, "photos/b": 2060, "new/a": 2040, "new/c": 60_000}.items():
        Path(name).parent.mkdir(exist_ok=True)
        Image.fromarray((top * ramp).astype(np.uint16)).save(f"{name}.tif")
    brightest = []

    def watched(path, *how):
        image = open_image(path, *how)
        brightest.extend([np.max(image)] if path.suffix == ".tif" else [])
        return image

    monkeypatch.setattr("zslbench.labelling.images.open_image", watched)
    assert label("--save-model", "saved").code == 0
    assert "c.tif is not a readable image" in cli("predict", "saved", "new").err
    layout = read_card(Path("saved")).layout
    del layout.extractor.preprocessing["scales"]  # as in an older model
    read_rows(Path("new"), layout)
    assert brightest[-5:] == [127, 128, 127, 255, 234]


@pytest.mark.parametrize("flag", ["--split-file", "--classes"])
def test_a_split_file_gives_the_classes_and_the_test_photos(
    cli, photos, flag, vision_language_model
):
    vision_language_model("model", "CLIP")
    test = [["loose.png", 2, "wren"], ["owl/2.png", 0, "owl"]]
    Path("split.json").write_text(json.dumps({"train": [["x.png", 1, "jay"]], "test": test}))
    command = ("data", "extract", "--model", "model", flag, "split.json", "--out", "set")
    assert "lacks 2 of the 2 test photos" in cli(*command, "photos/owl").err
    assert cli(*command, "photos").code == 0
    data = load_dataset("set")
    assert (data.ids, data.labels.tolist()) == (("loose.png", "owl/2.png"), [2, 0])
    assert data.class_names == ("owl", "jay", "wren")


def test_known_rows_keep_their_labels_and_reach_the_method(label):
    Path("echo.py").write_text(
        "import zslbench\n"
        "class Echo(zslbench.Method):\n"
        "    name, needs_seen_classes, uses_shots = 'echo', False, True\n"
        "    def train_epoch(self, epoch, prior): pass\n"
        "    def score(self, x, classes):\n"
        "        return (classes == self.task.known_y.min()).float().expand(len(x), -1)\n"
    )
    Path("photos/loose.png").rename("photos/@loose.png")
    label()
    Path("known.csv").write_text("id;label;x\n'@loose.png;Owl;1\nowl\\1.png;blue jay;\nowl/2.png;;")
    flags = ("--known", "known.csv", "--top", 2, "--sheet", "sheet.html")
    result = label(*flags, "--plugin", "echo.py", "--method", "echo")
    assert result.code == 0, result.err
    assert result.table.label.tolist() == ["blue jay", "blue jay", "owl", "blue jay", "blue jay"]
    assert result.table.confidence["'@loose.png"] == 1 and not result.opened
    assert result.table.label_2.isna().tolist() == [False, False, True, True, False]
    assert label(*flags, "--method", "nearest").err.count("does not learn from known rows") == 1


def test_a_whole_output_may_be_known_but_is_never_replaced(label):
    first = label().table
    assert "would overwrite the input" in label("--known", "labels.csv", "--force").err
    shutil.copy("labels.csv", "known.csv")
    again = label("--known", "known.csv")
    assert again.table.label.equals(first.label)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".npz"])
def test_texts_are_labelled_saved_and_predicted(label, cli, monkeypatch, suffix):
    texts = ["blue jay", "", 'an "owl",\nat night', "owl", "@a jay"]
    rows = pd.DataFrame({"My_Query": texts, "truth": ["blue jay", "", "owl", "owl", ""]})
    file = Path(f"rows{suffix}")
    {
        ".csv": rows.to_csv,
        ".xlsx": rows.to_excel,
        ".parquet": rows.to_parquet,
        ".npz": lambda path: np.savez(path, **{name: list(rows[name]) for name in rows}),
    }[suffix](file)
    column = ("--text-column", "My_Query")
    result = label(*column, "--method", "nearest", "--save-model", "saved", folder=file)
    assert result.table.index.tolist() == [0, 2, 3, 4] and "Their ids: 1" in result.err
    assert result.table.label[[0, 3]].tolist() == ["blue jay", "owl"]
    assert result.table.text.tolist() == [texts[0], *texts[2:4], "'@a jay"]
    assert cli("predict", "saved", file, "--out", "again.csv").code == 0
    assert pd.read_csv("again.csv").zsl.tolist() == result.table.label.tolist()

    extract = ("data", "extract", file, *column, "--label-column", "truth", "--model", "model")
    assert cli(*extract, "--out", "set").code == 0
    data = load_dataset("set")
    assert (data.class_names, data.labels.tolist()) == (("blue jay", "owl"), [0, 1, 1, -1])
    monkeypatch.setitem(sys.modules, "zslbench.labelling.networks", None)  # all are encoded already
    assert label(*column, folder=file).code == 0


def test_a_saved_model_labels_later_photos_and_replaces_no_run(label, cli):
    table = label("--save-model", "saved").table
    assert label("--save-model", "saved").code == 0
    later = pd.read_csv(io.StringIO(cli("predict", "saved", "photos/owl").out))
    assert later.zsl.tolist() == table.label[["owl/1.png", "owl/2.png"]].tolist()
    assert "a model made from texts" in cli("predict", "saved", "x.csv", "--text-column", "x").err
    Path("classes.txt").write_text("cat\ndog\n")
    assert "holds another model" in label("--save-model", "saved").err
    assert len(read_card(Path("saved")).class_labels) == 3
    assert label("--save-model", "saved", "--force").code == 0
    Path("saved/record.json").write_text("{}")
    assert "belongs to a stored run" in label("--save-model", "saved", "--force").err


def commands_in(page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    return re.findall("^zslbench (.*)", "".join(re.findall("(?s)```sh(.*?)```", text)), re.M)


def test_the_guide_to_labelling(cli, label, monkeypatch):
    for default in ("NAMES_MODEL", "SENTENCE_MODEL"):
        monkeypatch.setattr(f"zslbench.cli.data.{default}", "model")
    shutil.copy("classes.txt", "names.txt")
    shutil.copytree("photos/owl", "new-photos")
    Path("known.csv").write_text("id,label\nloose.png,owl\n")
    Path("queries.csv").write_text("text\nan owl\na blue jay\na blackbird\n")
    for command in commands_in("label.md"):
        result = cli(*shlex.split(command))
        assert result.code == 0, f"{command}\n{result.err}"
    assert all(word in result.out for word in ("ACC", "nearest", "stata", "anchormix"))
    assert pd.read_csv("answers.csv").id.tolist() == ["1.png", "2.png"]


def test_the_guide_to_cached_features(cli, photos):
    torch.save((torch.eye(8)[:3].repeat(4, 1) + torch.rand(12, 8) / 4).half(), "test_f.pt")
    torch.save(torch.arange(3).repeat(4), "test_l.pt")
    torch.save(torch.eye(8)[:, :3], "texts.pt")
    for command in commands_in("names-only.md"):
        if "cached" in command:
            result = cli(*shlex.split(command))
            assert result.code == 0, f"{command}\n{result.err}"
    assert "ACC" in result.out
    page = (Path(__file__).parents[2] / "docs/names-only.md").read_text("utf-8")
    exec(re.search("```python\n(.*?)```", page, re.DOTALL)[1], {})
