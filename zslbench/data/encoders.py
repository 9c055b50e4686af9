"""Images and descriptions as vectors, by a pretrained model from the hub or a folder."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.progress import MofNCompleteColumn

from zslbench.data.checks import Matrix, content_hash, feature_matrix
from zslbench.data.dataset import Extractor
from zslbench.data.images import open_image
from zslbench.data.limits import check_matrix
from zslbench.data.progress import progress_bar
from zslbench.errors import InputError

try:
    import PIL  # noqa: F401
    import transformers
except ImportError:
    raise InputError(
        "Images and descriptions need the extract extra: pip install 'zslbench[extract]'"
    ) from None

log = logging.getLogger("zslbench")


class Encoder:
    def __init__(self, name: str, device: str | None, revision: str | None = None) -> None:
        self.device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        folder = Path(name).expanduser()
        self.name = str(folder.resolve()) if folder.is_dir() else name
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
            raise InputError(f"Cannot load the model {self.name!r}: {reason}") from None
        finally:
            transformers.logging.set_verbosity(verbosity)


@torch.inference_mode()
def encode_images(
    folder: Path,
    images: Sequence[Path],
    model: str | Extractor,
    device: str | None = None,
    batch_size: int = 16,
) -> tuple[Matrix, list[int], Extractor]:
    """The features, which of `images` they are of, and the record that repeats the extraction."""
    encoder, processor = _image_model(model, device)
    features, readable, pooling = None, list[int](), ""
    with progress_bar(MofNCompleteColumn()) as progress:
        task = progress.add_task("Images", total=len(images))
        for start in range(0, len(images), batch_size):
            batch = range(start, min(start + batch_size, len(images)))
            pixels = []
            for index in batch:
                if (image := open_image(folder / images[index])) is None:
                    log.warning(
                        "%s is not a readable image, and is left out.", folder / images[index]
                    )
                    continue
                pixels.append(processor(image, return_tensors="pt")["pixel_values"])
                readable.append(index)
            if pixels:
                rows, pooling = _image_vectors(encoder, pixels)
                if features is None:
                    check_matrix(str(folder), len(images), rows.shape[1])
                    features = np.empty((len(images), rows.shape[1]), np.float32)
                features[len(readable) - len(rows) : len(readable)] = rows
            progress.advance(task, len(batch))
    if features is None:
        raise InputError(f"None of the images in {folder} can be read.")
    record = encoder.record(pooling, json.loads(processor.to_json_string()))
    return (
        feature_matrix(features[: len(readable)], f"The output of {encoder.name}"),
        readable,
        record,
    )


def _image_model(model: str | Extractor, device: str | None) -> tuple[Encoder, Any]:
    if isinstance(model, str):
        encoder = Encoder(model, device)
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


@torch.inference_mode()
def encode_texts(
    texts: Sequence[str], model: str, device: str | None = None, batch_size: int = 32
) -> tuple[Matrix, Extractor]:
    encoder = Encoder(model, device)
    if encoder.model.main_input_name != "input_ids":
        raise InputError(f"{model} is not a text model.")
    with encoder.loading():
        tokenizer = transformers.AutoTokenizer.from_pretrained(encoder.name, **encoder.options)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    config = encoder.model.config.get_text_config()
    limit = min(tokenizer.model_max_length, getattr(config, "max_position_embeddings", 512))
    forward = getattr(encoder.model, "get_text_features", None)
    blocks, cut = [], 0
    with progress_bar(MofNCompleteColumn()) as progress:
        task = progress.add_task("Descriptions", total=len(texts))
        for start in range(0, len(texts), batch_size):
            batch = list(texts[start : start + batch_size])
            tokens = tokenizer(
                batch, padding=True, truncation=True, max_length=limit, return_tensors="pt"
            ).to(encoder.device)
            mask = tokens["attention_mask"]
            cut += int((mask.sum(1) == limit).sum())
            if forward:
                vectors = forward(**tokens).pooler_output
            else:
                body = encoder.model.get_encoder() if config.is_encoder_decoder else encoder.model
                states = body(**tokens).last_hidden_state
                vectors = (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
            blocks.append(vectors.cpu().numpy())
            progress.advance(task, len(batch))
    if cut:
        log.warning("%d descriptions reach the model's limit and are cut to %d tokens.", cut, limit)
    pooling = "pooler output" if forward else "mean of the tokens"
    preprocessing = {"tokenizer": type(tokenizer).__name__, "max_length": limit}
    return np.concatenate(blocks), encoder.record(pooling, preprocessing)
