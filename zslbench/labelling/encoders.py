"""A pretrained model from the hub or a folder, which turns images and texts into vectors."""

import inspect
import json
import logging
import string
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zslbench.data.checks import Matrix, content_hash, feature_matrix, some, unit_class_vectors
from zslbench.data.dataset import Extractor
from zslbench.data.labels import valid_text
from zslbench.errors import InputError
from zslbench.labelling.cache import Encoded, VectorCache
from zslbench.labelling.images import SCALING, UnreadableImage, open_image
from zslbench.labelling.items import Items, Photos

try:
    import PIL  # noqa: F401
    import transformers
except ImportError:
    raise InputError(
        "Images and texts need the extract extra: pip install 'zslbench[extract]'"
    ) from None

log = logging.getLogger("zslbench")

Inputs = dict[str, torch.Tensor]

DECODING = 2
"""It rises when `open_image` gives other pixels, so that kept vectors are not used again."""
MODEL_ADVICE = (
    "A model is downloaded from the Hugging Face hub on first use. If this machine cannot reach "
    "it, run `hf download NAME --local-dir FOLDER` on one that can, and give FOLDER as the model."
)


class Encoder:
    def __init__(self, name: str, device: str | None, revision: str | None = None) -> None:
        self.device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        folder = Path(name).expanduser()
        self.name = str(folder.resolve()) if folder.is_dir() else name
        if valid_text(self.name) != self.name:  # a record could not lead back to it
            raise InputError(f"The path {valid_text(self.name)} is not valid text. Rename it.")
        self.options = {"revision": revision, "trust_remote_code": False}
        with self.loading():
            config = transformers.utils.cached_file(self.name, "config.json", revision=revision)
            model, report = transformers.AutoModel.from_pretrained(
                self.name,
                use_safetensors=True,  # the older format is a pickle
                dtype=torch.float32,
                output_loading_info=True,
                **self.options,
            )
        # The hub's cache names each snapshot's folder after its commit.
        self.revision = None if folder.is_dir() else Path(config).parent.name
        # A classifier's checkpoint may lack the pooler, which transformers then fills at random.
        missing = set(report["missing_keys"])
        self.has_pooler = not any("pooler" in key for key in missing)
        untrained = sorted(key for key in missing if "pooler" not in key)
        if untrained:
            raise InputError(f"{name} lacks weights for {untrained[0]}, so its output is random.")
        weights = sorted(model.state_dict().items())
        self.weights_hash = content_hash(*(w.numpy() for key, w in weights if key not in missing))
        self.model = model.to(self.device).eval()
        self.has_two_towers = all(hasattr(model, f"get_{of}_features") for of in ("image", "text"))

    def record(self, pooling: str, preprocessing: dict[str, Any]) -> Extractor:
        return Extractor(
            model=self.name,
            revision=self.revision,
            weights_hash=self.weights_hash,
            pooling=pooling,
            preprocessing=preprocessing,
        )

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Silences the report on unused weights, and turns failures into InputError."""
        verbosity = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()
        try:
            yield
        except Exception as error:  # the hub, the file formats and each model raise their own
            reason = " ".join(str(error).split())[:400]
            advice = "" if Path(self.name).is_dir() else f"\n{MODEL_ADVICE}"
            raise InputError(f"Cannot load the model {self.name!r}: {reason}{advice}") from None
        finally:
            transformers.logging.set_verbosity(verbosity)

    @cached_property
    def tokenizer(self) -> Any:
        if self.model.main_input_name != "input_ids" and not self.has_two_towers:
            raise InputError(f"{self.name} is not a text model.")
        with self.loading():
            return transformers.AutoTokenizer.from_pretrained(self.name, **self.options)


def recorded_encoder(record: Extractor, device: str | None) -> Encoder:
    try:
        encoder = Encoder(record.model, device, record.revision)
    except InputError:
        if record.revision is None:
            raise
        # A commit may have only pickled weights. The hub's converted copy is found only for `main`.
        encoder = Encoder(record.model, device)
    if encoder.weights_hash != record.weights_hash:
        raise InputError(f"The weights of {record.model} have changed since the data was encoded.")
    return encoder


def encode_items(
    items: Items,
    encoder: Encoder,
    batch_size: int = 16,
    cache: Path | None = None,
    earlier: Extractor | None = None,
) -> tuple[Matrix, list[int], Extractor]:
    """The features, which items they are of, and the record that repeats the extraction.

    The folder `cache` keeps vectors for a later call. Images are prepared as the `earlier` were.
    """
    if isinstance(items, Photos):
        rows, readable, record = _encode_images(items, encoder, batch_size, cache, earlier)
    else:
        _warn_of_foreign_script(items.texts, encoder, "texts")
        rows, record = encode_texts(items.texts, encoder, batch_size, cache, column=items.column)
        readable = list(range(len(rows)))
    return feature_matrix(rows, f"The output of {encoder.name}"), readable, record


@torch.no_grad()
def _encode_images(
    photos: Photos, encoder: Encoder, batch_size: int, cache: Path | None, earlier: Extractor | None
) -> tuple[Matrix, list[int], Extractor]:
    with encoder.loading():
        # Always Pillow, so that features do not depend on whether torchvision is installed.
        processor = transformers.AutoImageProcessor.from_pretrained(
            encoder.name, backend="pil", **encoder.options
        )
        if earlier:
            processor = type(processor).from_dict(dict(earlier.preprocessing))
    preprocessing = json.loads(processor.to_json_string())
    kept = VectorCache(cache, json.dumps([encoder.weights_hash, preprocessing, DECODING]))
    keys = list(map(_image_key, photos.paths))
    paths, scalings = dict(zip(keys, photos.paths, strict=True)), Counter[str]()

    def encode(batch: Sequence[str]) -> Encoded:
        inputs = {}
        for key in batch:
            try:
                image = open_image(paths[key])
                inputs[key] = processor(image, return_tensors="pt")
                scalings.update(image.info.get(SCALING, ()))
            except UnreadableImage as error:
                log.warning("%s", error)
        rows, pooling = _image_vectors(encoder, list(inputs.values())) if inputs else ((), "")
        return dict(zip(inputs, rows, strict=True)), pooling

    waiting = [key for key in paths if key not in kept.vectors]
    if len(waiting) < len(paths):
        log.info("%d of %d images are encoded already.", len(paths) - len(waiting), len(paths))
    kept.fill("Images", _batches(waiting, batch_size), encode)
    if scalings:
        how = [f"{count} {scaling}" for scaling, count in scalings.most_common()]
        log.warning("Images that are not of 8 bits were scaled to 8 bits: %s.", some(how))
    readable = [i for i, key in enumerate(keys) if key in kept.vectors]
    if not readable:
        raise InputError(f"None of the images in {photos.source} can be read.")
    rows = np.stack([kept.vectors[keys[i]] for i in readable])
    return rows, readable, encoder.record(kept.pooling, preprocessing)


def _image_key(path: Path) -> str:
    """It changes when the file does, even if a copy keeps its size and date."""
    with suppress(OSError):
        status = path.stat()
        return f"{path.absolute()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return str(path)


def _batches(keys: list[str], size: int) -> list[list[str]]:
    return [keys[start : start + size] for start in range(0, len(keys), size)]


def _image_vectors(encoder: Encoder, images: list[Inputs]) -> tuple[Matrix, str]:
    if len({image["pixel_values"].shape for image in images}) > 1:  # each keeps its proportions
        parts = [_image_vectors(encoder, [image]) for image in images]
        return np.concatenate([rows for rows, _ in parts]), parts[0][1]
    forward = getattr(encoder.model, "get_image_features", encoder.model.forward)
    # A processor may give masks and shapes that its model needs, and sizes that it does not.
    names = images[0].keys() & {"pixel_values", *inspect.signature(forward).parameters}
    batch = {name: torch.cat([image[name] for image in images]) for name in names}
    output = forward(**{name: values.to(encoder.device) for name, values in batch.items()})
    if encoder.has_pooler and output.get("pooler_output") is not None:
        vectors, pooling = output["pooler_output"].flatten(1), "pooler output"
    elif output["last_hidden_state"].ndim == 4:
        vectors, pooling = output["last_hidden_state"].mean((2, 3)), "mean of the last map"
    else:
        vectors, pooling = output["last_hidden_state"][:, 0], "first token"
    return vectors.cpu().numpy().copy(), pooling  # a view would keep every token in memory


def encode_classes(
    words: list[Sequence[str]], prompts: Sequence[str], encoder: Encoder, cache: Path | None = None
) -> tuple[Matrix, Extractor]:
    """A class's vector is the mean over each of its wordings in each prompt, at unit length."""
    each = [[prompt.replace("{}", word) for prompt in prompts for word in own] for own in words]
    texts = [text for own in each for text in own]
    examples = [repr(own[i % len(own)]) for i, own in enumerate(each[:3])]
    log.info("Texts for the classes: %d, such as %s", len(texts), ", ".join(examples))
    _warn_of_foreign_script([own[0] for own in words], encoder, "classes")
    rows, record = encode_texts(texts, encoder, cache=cache, prompts=list(prompts))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    starts = np.cumsum([0, *map(len, each[:-1])])
    sums = np.add.reduceat(rows, starts)
    return unit_class_vectors(sums, f"The output of {encoder.name}"), record


@torch.no_grad()
def encode_texts(
    texts: Sequence[str],
    encoder: Encoder,
    batch_size: int = 32,
    cache: Path | None = None,
    **notes: Any,
) -> tuple[Matrix, Extractor]:
    """A text's vector does not depend on the others: a batch has texts of one length only.

    `notes` go into the record.
    """
    tokens, preprocessing = _tokens(texts, encoder)
    kept = VectorCache(cache, json.dumps([encoder.weights_hash, "tokens"]))
    keys = [sha256(str(ids).encode()).hexdigest()[:32] for ids in tokens["input_ids"]]
    position = {key: i for i, key in enumerate(keys)}

    def encode(batch: Sequence[str]) -> Encoded:
        inputs = {
            name: torch.tensor([values[position[key]] for key in batch], device=encoder.device)
            for name, values in tokens.items()
        }
        rows, pooling = _text_vectors(encoder.model, inputs)
        return dict(zip(batch, rows.cpu().numpy().copy(), strict=True)), pooling

    by_length = defaultdict(list)
    for key, i in position.items():
        if key not in kept.vectors:
            by_length[len(tokens["input_ids"][i])].append(key)
    batches = [batch for alike in by_length.values() for batch in _batches(alike, batch_size)]
    kept.fill("Texts", batches, encode)
    rows = np.stack([kept.vectors[key] for key in keys])
    return rows, encoder.record(kept.pooling, preprocessing | notes)


def _warn_of_foreign_script(texts: Sequence[str], encoder: Encoder, what: str) -> None:
    """A tokenizer spells out a script that its model has not learned, or drops it."""
    tokenizer, foreign = encoder.tokenizer, []
    sample = texts[:: 1 + len(texts) // 1000]
    for text in sample:
        letters = [letter for letter in text if letter.isalpha()]
        if sum(not letter.isascii() for letter in letters) <= len(letters) / 2:
            continue
        ids = tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
        lost = sum(i == tokenizer.unk_token_id or "\ufffd" in tokenizer.decode([i]) for i in ids)
        is_alphabet = text.lower() != text.upper()  # in Chinese, a token a sign is usual
        if lost >= len(ids) / 4 or (is_alphabet and len(ids) >= len(letters)):
            foreign.append(repr(text[:30]))
    if foreign:
        log.warning(
            "%s cannot read about %.0f%% of the %s, such as %s: its tokenizer spells them in raw "
            "bytes, single letters or unknown signs. Use English, or a multilingual --model.",
            encoder.name,
            100 * len(foreign) / len(sample),
            what,
            foreign[0],
        )


def _tokens(texts: Sequence[str], encoder: Encoder) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's inputs for each text, and a record of how they were made."""
    tokenizer, config = encoder.tokenizer, encoder.model.config.get_text_config()
    limit = min(tokenizer.model_max_length, getattr(config, "max_position_embeddings", 512))
    texts = [text.replace("\N{NO-BREAK SPACE}", " ") for text in texts]
    # SigLIP pools its last position, so a text must look as it did in training: in lower case,
    # without punctuation, and padded to the full length with no mask.
    is_siglip = config.model_type.startswith("siglip")
    if is_siglip:
        bare = str.maketrans("", "", string.punctuation)
        texts = [" ".join(text.lower().translate(bare).split()) for text in texts]
    tokens = dict(tokenizer(list(texts), truncation=True, max_length=limit))
    cut = sum(len(ids) == limit for ids in tokens["input_ids"])
    if cut:
        log.warning("%d texts reach the model's limit and are cut to %d tokens.", cut, limit)
    if is_siglip:
        padding = [tokenizer.pad_token_id] * limit
        tokens = {"input_ids": [(ids + padding)[:limit] for ids in tokens["input_ids"]]}
    return tokens, {"tokenizer": type(tokenizer).__name__, "max_length": limit}


def _text_vectors(model: Any, inputs: Inputs) -> tuple[torch.Tensor, str]:
    if hasattr(model, "get_text_features"):
        return model.get_text_features(**inputs).pooler_output, "pooler output"
    body = model.get_encoder() if model.config.get_text_config().is_encoder_decoder else model
    return body(**inputs).last_hidden_state.mean(1), "mean of the tokens"
