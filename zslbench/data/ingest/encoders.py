"""Images and texts as vectors, by a pretrained model from the hub or a folder."""

import json
import logging
import string
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.progress import MofNCompleteColumn

from zslbench.data.checks import Matrix, content_hash, feature_matrix
from zslbench.data.dataset import Extractor
from zslbench.data.formats.images import HEIF_SUFFIXES, open_image
from zslbench.data.ingest.progress import progress_bar
from zslbench.data.ingest.resuming import FinishedImages, image_key
from zslbench.data.labels import valid_text
from zslbench.data.limits import check_matrix
from zslbench.errors import InputError

try:
    import PIL  # noqa: F401
    import transformers
except ImportError:
    raise InputError(
        "Images and descriptions need the extract extra: pip install 'zslbench[extract]'"
    ) from None

log = logging.getLogger("zslbench")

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
        if untrained := sorted(key for key in missing if "pooler" not in key):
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
    keys = [image_key(folder / image) for image in images]
    places = {key: index for index, key in enumerate(keys)}
    features, done, pooling = np.empty((0, 0), np.float32), np.zeros(len(images), bool), ""

    def keep(block_keys: list[str], rows: Matrix, how: str) -> None:
        nonlocal features, pooling
        if not features.size:
            check_matrix(str(folder), len(images), rows.shape[1])
            features, pooling = np.empty((len(images), rows.shape[1]), np.float32), how
        for key, row in zip(block_keys, rows, strict=True):
            if key in places:
                features[places[key]], done[places[key]] = row, True

    for block in finished.earlier():
        keep(*block)
    if done.any():
        log.info("%d of %d images are encoded already.", done.sum(), len(images))
    with progress_bar(MofNCompleteColumn()) as progress, ExitStack() as at_the_end:
        at_the_end.callback(finished.save)
        task = progress.add_task("Images", total=len(images), completed=int(done.sum()))
        for start in range(0, len(images), batch_size):
            batch = start + np.flatnonzero(~done[start : start + batch_size])
            pixels = {
                keys[i]: processor(image, return_tensors="pt")["pixel_values"]
                for i in batch.tolist()
                if (image := _open(folder / images[i]))
            }
            if pixels:
                block = (list(pixels), *_image_vectors(encoder, list(pixels.values())))
                keep(*block)
                finished.add(*block)
            progress.advance(task, len(batch))
    if not done.any():
        raise InputError(f"None of the images in {folder} can be read.")
    return (
        feature_matrix(features if done.all() else features[done], f"The output of {encoder.name}"),
        np.flatnonzero(done).tolist(),
        encoder.record(pooling, preprocessing),
    )


def _open(path: Path) -> Any:
    if (image := open_image(path)) is None:
        advice = " Export it as JPEG." * (path.suffix.casefold() in HEIF_SUFFIXES)
        log.warning("%s is not a readable image, and is left out.%s", path, advice)
    return image


def _image_model(model: str | Extractor | Encoder, device: str | None) -> tuple[Encoder, Any]:
    if not isinstance(model, Extractor):
        encoder = model if isinstance(model, Encoder) else Encoder(model, device)
    else:
        encoder = Encoder(model.model, device, model.revision)
        if encoder.weights_hash != model.weights_hash:
            raise InputError(f"The weights of {model.model} have changed since `data extract`.")
    with encoder.loading():
        # Always Pillow, so that features do not depend on whether torchvision is installed.
        processor = transformers.AutoImageProcessor.from_pretrained(
            encoder.name, backend="pil", **encoder.options
        )
        if isinstance(model, Extractor):
            processor = type(processor).from_dict(dict(model.preprocessing))
    return encoder, processor


def _image_vectors(encoder: Encoder, pixels: list[torch.Tensor]) -> tuple[Matrix, str]:
    if len({image.shape for image in pixels}) > 1:  # this model keeps each image's proportions
        parts = [_image_vectors(encoder, [image]) for image in pixels]
        return np.concatenate([rows for rows, _ in parts]), parts[0][1]
    forward = getattr(encoder.model, "get_image_features", encoder.model)  # CLIP has two towers
    output = forward(pixel_values=torch.cat(pixels).to(encoder.device))
    if encoder.has_pooler and output.get("pooler_output") is not None:
        vectors, pooling = output["pooler_output"].flatten(1), "pooler output"
    elif output["last_hidden_state"].ndim == 4:
        vectors, pooling = output["last_hidden_state"].mean((2, 3)), "mean of the last map"
    else:
        vectors, pooling = output["last_hidden_state"][:, 0], "first token"
    return vectors.cpu().numpy(), pooling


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
    if cut := sum(len(ids) == limit for ids in tokens["input_ids"]):
        log.warning("%d texts reach the model's limit and are cut to %d tokens.", cut, limit)
    if is_siglip:
        padding = [tokenizer.pad_token_id] * limit
        tokens = {"input_ids": [(ids + padding)[:limit] for ids in tokens["input_ids"]]}
    return tokens, {"tokenizer": type(tokenizer).__name__, "max_length": limit}


def _text_vectors(model: Any, inputs: dict[str, torch.Tensor]) -> tuple[torch.Tensor, str]:
    if hasattr(model, "get_text_features"):
        return model.get_text_features(**inputs).pooler_output, "pooler output"
    body = model.get_encoder() if model.config.get_text_config().is_encoder_decoder else model
    return body(**inputs).last_hidden_state.mean(1), "mean of the tokens"
