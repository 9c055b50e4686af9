"""Tiny random models in local folders, and some photos for them."""

from pathlib import Path
from string import ascii_lowercase

import pandas as pd
import pytest

from zslbench.labelling.images import open_image

SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}


def save_vision_language_model(folder, kind):
    """A tiny random SigLIP, SigLIP 2 NaFlex or CLIP, with a tokenizer of its own kind."""
    transformers = pytest.importorskip("transformers")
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
def hardware(monkeypatch):
    """Call it with the fastest precision. That starts as fp32, whatever this machine has."""

    def pretend(fastest):
        monkeypatch.setattr("zslbench.engine.fastest_precision", lambda device: fastest)

    pretend("fp32")
    return pretend


@pytest.fixture
def vision_language_model(hardware):
    return save_vision_language_model


@pytest.fixture
def photos(tmp_path, monkeypatch):
    Image = pytest.importorskip("PIL.Image")
    monkeypatch.chdir(tmp_path)
    Path("classes.txt").write_text("Red-winged_Blackbird\nblue jay\nowl\n")
    for i, name in enumerate(["007.Blue_Jay/1", "007.Blue_Jay/2", "owl/1", "owl/2", "loose"]):
        (path := Path("photos", f"{name}.png")).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20, 30), (200, 60 * i, 0)).save(path)
    return ("data", "extract", "photos", "--names-only", "--classes", "classes.txt")


@pytest.fixture
def label(cli, photos, tmp_path, monkeypatch, vision_language_model):
    """Runs `label` on the photos. Its result also has the `table`, and the photos `opened`."""
    vision_language_model("model", "CLIP")
    monkeypatch.setattr(
        "zslbench.labelling.labelling.user_cache_path", lambda _: tmp_path / "cache"
    )
    opened = []
    pytest.importorskip("zslbench.labelling.sheet")  # now, or it would keep the patch for good
    monkeypatch.setattr(
        "zslbench.labelling.images.open_image",
        lambda path, *how: opened.append(path) or open_image(path, *how),
    )

    def call(*flags, folder="photos"):
        opened.clear()
        for flag, usual in {"--classes": "classes.txt", "--model": "model"}.items():
            flags += () if flag in flags else (flag, usual)
        flags += () if "--out" in flags else ("--out", "labels.csv")
        result = cli("label", folder, *flags)
        result.opened = sorted(path.name for path in set(opened))
        if result.code == 0:
            result.table = pd.read_csv("labels.csv", index_col="id")
        return result

    return call
