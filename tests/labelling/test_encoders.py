"""Extraction, with tiny random models in local folders."""

import base64
import io
import json
import re
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pandas as pd
import pytest
import torch

from zslbench.data import load_dataset
from zslbench.errors import InputError
from zslbench.labelling.images import open_image
from zslbench.labelling.new_rows import read_rows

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
    from zslbench.labelling.encoders import Encoder, encode_texts

    texts, bert = ["red", "blue blue bird"], Encoder(str(tmp_path / "bert"), "cpu")
    together, apart = (encode_texts(texts, bert, batch_size=size)[0] for size in (2, 1))
    np.testing.assert_allclose(together, apart, atol=1e-5)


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


def vision_language_model(folder, kind):
    """A tiny random SigLIP, SigLIP 2 NaFlex or CLIP, with a tokenizer of its own kind."""
    transformers.set_seed(0)
    if kind == "Siglip":
        import sentencepiece

        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([ascii_lowercase]),
            model_prefix=folder,
            model_type="char",
            minloglevel=2,
        )
        tokenizer = transformers.SiglipTokenizer(f"{folder}.model", model_max_length=64)
    elif kind == "Siglip2":
        pieces = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "▁", *ascii_lowercase]
        tokenizer = transformers.Siglip2Tokenizer(
            {piece: i for i, piece in enumerate(pieces)}, model_max_length=64, padding_side="right"
        )
    else:
        letters = [c + end for c in f"{ascii_lowercase}.,-" for end in ("", "</w>")]
        pieces = [*letters, "<|startoftext|>", "<|endoftext|>"]
        tokenizer = transformers.CLIPTokenizer({piece: i for i, piece in enumerate(pieces)}, [])
    text = {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id, **SMALL}
    vision = {"image_size": 16, "patch_size": 8, **SMALL}
    config = getattr(transformers, f"{kind}Config")(text_config=text, vision_config=vision)
    model = getattr(transformers, f"{kind}Model")(config).eval()
    processor = transformers.ViTImageProcessorPil(size={"height": 16, "width": 16})
    if kind == "Siglip2":
        processor = transformers.Siglip2ImageProcessorPil(patch_size=8, max_num_patches=16)
    for part in (model, tokenizer, processor):
        part.save_pretrained(folder)
    return model, tokenizer, processor


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("classes.txt").write_text("Red-winged_Blackbird\nblue jay\nowl\n")
    for i, name in enumerate(["007.Blue_Jay/1", "007.Blue_Jay/2", "owl/1", "owl/2", "loose"]):
        (path := Path("photos", f"{name}.png")).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20, 30), (200, 60 * i, 0)).save(path)
    return ("data", "extract", "photos", "--names-only", "--classes", "classes.txt")


@pytest.mark.parametrize("kind", ["Siglip", "Siglip2", "CLIP"])
def test_names_only_vectors_are_the_models_own(cli, photos, kind):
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


def test_an_interrupted_extraction_goes_on(cli, photos, monkeypatch):
    vision_language_model("model", "CLIP")
    opened, stop_at = [], [4]

    def watched(path):
        if len(opened) in stop_at:
            raise KeyboardInterrupt
        opened.append(path.as_posix())
        return open_image(path)

    def extract(out):
        opened.clear()
        return cli(*photos, "--model", "model", "--batch-size", 2, "--out", out).code

    monkeypatch.setattr("zslbench.labelling.encoders.open_image", watched)
    assert extract("set") and extract("damaged") and extract("other") and not Path("set").exists()
    stop_at.clear()
    Image.new("RGB", (9, 9), "white").save("photos/007.Blue_Jay/2.png")
    assert extract("set") == 0 and opened == ["photos/007.Blue_Jay/2.png", "photos/owl/2.png"]
    assert not Path(".set.extracting").exists()

    for block in Path(".damaged.extracting").iterdir():
        content = block.read_bytes()
        block.write_bytes(content[:-900] + bytes(99) + content[-801:])
    assert extract("damaged") == 0 and len(opened) == 5
    np.testing.assert_allclose(*(load_dataset(s).features for s in ("set", "damaged")), atol=1e-5)

    transformers.ViTImageProcessorPil(
        size={"height": 16, "width": 16}, do_normalize=False
    ).save_pretrained("model")
    assert extract("other") == 0 and len(opened) == 5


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


@pytest.fixture
def label(cli, photos, tmp_path, monkeypatch):
    """Runs `label` on the photos. Its result also has the `table`, and the photos `opened`."""
    vision_language_model("model", "CLIP")
    monkeypatch.setattr(
        "zslbench.labelling.labelling.user_cache_path", lambda _: tmp_path / "cache"
    )
    opened = []
    monkeypatch.setattr(
        "zslbench.labelling.encoders.open_image", lambda p: opened.append(p.name) or open_image(p)
    )

    def call(*flags, folder="photos"):
        opened.clear()
        for flag, usual in {"--classes": "classes.txt", "--model": "model"}.items():
            flags += () if flag in flags else (flag, usual)
        flags += () if "--out" in flags else ("--out", "labels.csv")
        result = cli("label", folder, *flags)
        result.opened = list(opened)
        if result.code == 0:
            result.table = pd.read_csv("labels.csv", index_col="id")
        return result

    return call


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


def test_label_encodes_only_what_has_changed(label):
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


def test_label_names_what_it_skips_and_takes_one_photo_or_class(label):
    Path("one").mkdir()
    assert "holds no images" in label(folder="one").err
    for name in ("phone.HEIC", "cut.jpg", "film.MOV"):
        Path("one", name).write_text("not an image")
    Image.new("CMYK", (9, 9)).save("one/print.jpeg")
    Path("one/again").symlink_to(".")
    result = label("--reject", 0.1, folder="one")
    assert result.table.index.tolist() == ["print.jpeg"] and result.table.notna().all(axis=None)
    for said in ("cut.jpg is not a readable", "left out. Export it as JPEG", "over: 1 .mov"):
        assert said in result.err
    assert result.err.count("again is left out") == 1
    Path("classes.txt").write_text("owl\n")
    result = label("--top", 3)
    assert result.table.confidence.tolist() == [1] * 5 and "nothing to compare" in result.err


def test_label_refuses_bad_input_before_it_encodes(label, monkeypatch):
    Path("link.csv").hardlink_to("classes.txt")
    for flags, said in {
        ("--out", "link.csv"): "would overwrite the input",
        ("--sheet", "photos/owl/../loose.png"): "would overwrite the input",
        ("--sheet", "labels.csv"): "both name",
        ("--save-model", "classes.txt"): "needs a folder",
        ("--known", "link.csv"): "no column 'id'",
        ("--method", "eszsl"): "has class names only",
        ("--reject", 5): "such as 0.05",
        ("--prompt", "caf\udce9 {}"): "not UTF-8",
    }.items():
        result = label(*flags)
        assert (result.code, result.opened) == (2, []) and said in result.err
    monkeypatch.delitem(sys.modules, "zslbench.labelling.encoders")
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert "zslbench[extract]" in label().err


def test_the_contact_sheet_is_one_file_in_which_text_stays_text(label):
    Path("classes.txt").write_text("=<b>owl</b>\n")
    Path("photos/loose.png").rename("photos/@a'&b.png")
    table = label("--sheet", "sheet.html").table
    assert set(table.label) == {"'=<b>owl</b>"} and "'@a'&b.png" in table.index
    page = Path("sheet.html").read_text("utf-8")
    assert "<b>owl" not in page and "=&lt;b&gt;owl" in page and "@a&#39;&amp;b.png" in page
    sources = re.findall('src="data:image/jpeg;base64,(.+?)"', page)
    assert len(sources) == page.count("src=") == 15  # to check, under the class and as novel
    assert Image.open(io.BytesIO(base64.b64decode(sources[0]))).size == (20, 30)


def test_a_class_with_several_sentences_gets_their_mean(cli, photos):
    vision_language_model("model", "CLIP")
    sentences = {"blue jay": ["It is blue.", "It has a crest."], "owl": ["It hunts at night."]}
    Path("mean.json").write_text(json.dumps(sentences))
    Path("each.txt").write_text("\n".join(sentences["blue jay"] + sentences["owl"]))
    extract = ("data", "extract", "photos", "--names-only", "--model", "model", "--classes")
    result = cli(*extract, "mean.json", "--out", "mean")
    assert ": 3, such as 'It is blue.', 'It hunts at night.'" in result.err
    assert cli(*extract, "each.txt", "--prompt", "{c}", "--out", "each").code == 0
    blue, crest, night = load_dataset("each").class_vectors
    expected = [(blue + crest) / np.linalg.norm(blue + crest), night]
    np.testing.assert_allclose(load_dataset("mean").class_vectors, expected, atol=1e-6)


def test_a_name_that_is_listed_twice(label, cli, photos):
    Path("classes.txt").write_text("owl\nblue jay\nowl\nwren\n")
    result = label()
    assert "read as one: owl" in result.err and len(result.out.splitlines()) == 3
    assert "numbered" in cli(*photos, "--model", "model", "--out", "set").out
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


def test_a_script_that_the_model_cannot_read_gets_a_warning(label):
    assert "multilingual" not in label().err
    Path("classes.txt").write_text("角海鹦\nтупик\némeu\nowl\n", "utf-8")
    assert re.search("about 50% of the classes.*multilingual --model", label().err)


def test_a_notice_says_how_deep_images_were_scaled(label):
    Image.fromarray(np.arange(4096, dtype=np.uint16).reshape(64, 64)).save("photos/deep.tif")
    assert "1 with 0 as black and 4096 as white" in label().err


@pytest.mark.parametrize("flag", ["--split-file", "--classes"])
def test_a_split_file_gives_the_classes_and_the_test_photos(cli, photos, flag):
    vision_language_model("model", "CLIP")
    test = [["loose.png", 2, "wren"], ["owl/2.png", 0, "owl"]]
    Path("split.json").write_text(json.dumps({"train": [["x.png", 1, "jay"]], "test": test}))
    command = ("data", "extract", "--model", "model", flag, "split.json", "--out", "set")
    assert "lacks 2 of the 2 test photos" in cli(*command, "photos/owl").err
    assert "2 photos of the test part" in cli(*command, "photos").err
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
    [lines] = re.findall("(?s)<textarea.*?>(.*)</textarea>", Path("sheet.html").read_text("utf-8"))
    assert set(pd.read_csv(io.StringIO(lines)).id) == set(result.table.index[[0, 1, 4]])
    assert label(*flags, "--method", "nearest").err.count("does not learn from known rows") == 1


def test_a_whole_output_may_be_known_but_is_never_replaced(label):
    first = label().table
    assert "would overwrite the input" in label("--known", "labels.csv", "--force").err
    shutil.copy("labels.csv", "known.csv")
    again = label("--known", "known.csv")
    assert again.table.label.equals(first.label) and "none can change" in again.err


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
    monkeypatch.delattr("zslbench.labelling.encoders._text_vectors")  # all are encoded already
    assert label(*column, "--sheet", "sheet.html", folder=file).code == 0
    assert "an &#34;owl&#34;" in Path("sheet.html").read_text("utf-8")


def test_a_saved_model_labels_later_photos_and_replaces_no_run(label, cli):
    table = label("--save-model", "saved").table
    assert label("--save-model", "saved").code == 0
    later = pd.read_csv(io.StringIO(cli("predict", "saved", "photos/owl").out))
    assert later.zsl.tolist() == table.label[["owl/1.png", "owl/2.png"]].tolist()
    assert "a model made from texts" in cli("predict", "saved", "x.csv", "--text-column", "x").err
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
