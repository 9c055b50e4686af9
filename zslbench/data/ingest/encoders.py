"""Images and texts as vectors, by a pretrained model from the hub or a folder."""

import inspect
import json
import logging
import string
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.progress import MofNCompleteColumn

from zslbench.data.checks import Matrix, content_hash, feature_matrix
from zslbench.data.dataset import Extractor
from zslbench.data.formats.images import UnreadableImage, open_image
from zslbench.data.ingest.progress import progress_bar
from zslbench.data.ingest.resuming import FinishedImages, image_key
from zslbench.data.labels import valid_text
from zslbench.errors import InputError

try:
    import PIL  # noqa: F401
    import transformers
except ImportError:
    raise InputError(
        "Images and descriptions need the extract extra: pip install 'zslbench[extract]'"
    ) from None

log = logging.getLogger("zslbench")

Inputs = dict[str, torch.Tensor]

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


@torch.no_grad()
def encode_images(
    folder: Path,
    images: Sequence[Path],
    model: str | Extractor | Encoder,
    device: str | None = None,
    batch_size: int = 16,
    scratch: Path | None = None,
) -> tuple[Matrix, list[int], Extractor]:
    """The features, which of `images` they are of, and the record that repeats the extraction.

    The folder `scratch` keeps finished images for a later call.
    """
    encoder, processor = _image_model(model, device)
    preprocessing = json.loads(processor.to_json_string())
    finished = FinishedImages(scratch, json.dumps([encoder.weights_hash, preprocessing]))
    paths = [folder / image for image in images]
    keys = list(map(image_key, paths))
    waiting = [i for i, key in enumerate(keys) if key not in finished.vectors]
    done = len(images) - len(waiting)
    if done:
        log.info("%d of %d images are encoded already.", done, len(images))
    with progress_bar(MofNCompleteColumn()) as progress:
        task = progress.add_task("Images", total=len(images), completed=done)
        try:
            for start in range(0, len(waiting), batch_size):
                batch, inputs = waiting[start : start + batch_size], {}
                for i in batch:
                    try:
                        inputs[keys[i]] = processor(open_image(paths[i]), return_tensors="pt")
                    except UnreadableImage as error:
                        log.warning("%s", error)
                if inputs:
                    finished.add(list(inputs), *_image_vectors(encoder, list(inputs.values())))
                progress.advance(task, len(batch))
        finally:
            finished.save()
    readable = [i for i, key in enumerate(keys) if key in finished.vectors]
    if not readable:
        raise InputError(f"None of the images in {folder} can be read.")
    rows = np.stack([finished.vectors[keys[i]] for i in readable])
    features = feature_matrix(rows, f"The output of {encoder.name}")
    return features, readable, encoder.record(finished.pooling, preprocessing)


def _image_model(model: str | Extractor | Encoder, device: str | None) -> tuple[Encoder, Any]:
    if isinstance(model, Extractor):
        encoder = _recorded_encoder(model, device)
    else:
        encoder = model if isinstance(model, Encoder) else Encoder(model, device)
    with encoder.loading():
        # Always Pillow, so that features do not depend on whether torchvision is installed.
        processor = transformers.AutoImageProcessor.from_pretrained(
            encoder.name, backend="pil", **encoder.options
        )
        if isinstance(model, Extractor):
            processor = type(processor).from_dict(dict(model.preprocessing))
    return encoder, processor


def _recorded_encoder(record: Extractor, device: str | None) -> Encoder:
    try:
        encoder = Encoder(record.model, device, record.revision)
    except InputError:
        if record.revision is None:
            raise
        # A commit may have only pickled weights. The hub's converted copy is found only for `main`.
        encoder = Encoder(record.model, device)
    if encoder.weights_hash != record.weights_hash:
        raise InputError(f"The weights of {record.model} have changed since `data extract`.")
    return encoder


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


@torch.no_grad()
def encode_texts(
    texts: Sequence[str], model: str | Encoder, device: str | None = None, batch_size: int = 32
) -> tuple[Matrix, Extractor]:
    """A text's vector does not depend on the others: a batch has texts of one length only."""
    encoder = model if isinstance(model, Encoder) else Encoder(model, device)
    if encoder.model.main_input_name != "input_ids" and not encoder.has_two_towers:
        raise InputError(f"{encoder.name} is not a text model.")
    tokens, preprocessing = _tokens(texts, encoder)
    lengths = np.array([len(ids) for ids in tokens["input_ids"]])
    vectors: dict[int, Matrix] = {}
    with progress_bar(MofNCompleteColumn()) as progress:
        task = progress.add_task("Texts", total=len(texts))
        for length in np.unique(lengths):
            alike = np.flatnonzero(lengths == length)
            for batch in np.split(alike, range(batch_size, len(alike), batch_size)):
                inputs = {
                    name: torch.tensor([values[i] for i in batch], device=encoder.device)
                    for name, values in tokens.items()
                }
                rows, pooling = _text_vectors(encoder.model, inputs)
                vectors.update(zip(batch, rows.cpu().numpy(), strict=True))
                progress.advance(task, len(batch))
    return np.stack([vectors[i] for i in range(len(texts))]), encoder.record(pooling, preprocessing)


def _tokens(texts: Sequence[str], encoder: Encoder) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's inputs for each text, and a record of how they were made."""
    with encoder.loading():
        tokenizer = transformers.AutoTokenizer.from_pretrained(encoder.name, **encoder.options)
    config = encoder.model.config.get_text_config()
    limit = min(tokenizer.model_max_length, getattr(config, "max_position_embeddings", 512))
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
