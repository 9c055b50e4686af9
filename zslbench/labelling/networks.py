"""A pretrained model from the hub or a folder, run on batches of images or texts."""

import inspect
import json
import string
from functools import cached_property
from typing import Any

import numpy as np
import torch
import transformers

from zslbench import engine
from zslbench.data.checks import Matrix
from zslbench.data.dataset import Extractor
from zslbench.errors import InputError
from zslbench.labelling.encoders import Encoder, loading
from zslbench.runner.hardware import choose_device
from zslbench.support.hashes import content_hash

transformers.logging.set_verbosity_error()  # it would list every weight that goes unused

Inputs = dict[str, torch.Tensor]

WEIGHTS = {"use_safetensors": True, "dtype": torch.float32}  # the older format is a pickle
MEAN = "mean of the tokens"
"""The pooling of every sentence encoder before they were obeyed, which their records still ask."""


class Network:
    def __init__(self, encoder: Encoder) -> None:
        self.name, self.revision, self.earlier = encoder.name, encoder.revision, encoder.earlier
        self._encoder = encoder
        self.device = torch.device(choose_device(encoder.device or "auto"))
        pinned = self.revision if self.earlier else None
        self.options: dict[str, Any] = {"revision": pinned, "trust_remote_code": False}
        with loading(self.name):
            try:
                model, report = self._load()
            except OSError:
                if not pinned:
                    raise
                # A commit may have only pickled weights. The hub converts those of `main` alone.
                self.options["revision"] = None
                model, report = self._load()
        # A classifier's checkpoint may lack the pooler, which transformers then fills at random.
        missing = set(report["missing_keys"])
        self.has_pooler = not any("pooler" in key for key in missing)
        untrained = sorted(key for key in missing if "pooler" not in key)
        if untrained:
            raise InputError(f"{self.name} has no {untrained[0]}, so its output would be random.")
        weights = sorted(model.state_dict().items())
        self.weights_hash = content_hash(*(w.numpy() for key, w in weights if key not in missing))
        self.has_two_towers = all(hasattr(model, f"get_{of}_features") for of in ("image", "text"))
        if encoder.needs_two_towers and not self.has_two_towers:
            raise InputError(
                "Class names alone need a model that embeds both images and texts, such as SigLIP "
                f"or CLIP, and {self.name} does not."
            )
        model.config.mask_ratio = 0.0  # or ViT-MAE hides most patches at random
        self.model, self._repeats = model.to(self.device).eval(), False

    def _load(self) -> Any:
        load = transformers.AutoModel.from_pretrained
        return load(self.name, output_loading_info=True, **WEIGHTS, **self.options)

    def _record(self, pooling: str, preprocessing: dict[str, Any]) -> Extractor:
        earlier = self.earlier
        if earlier and (earlier.weights_hash, earlier.pooling) != (self.weights_hash, pooling):
            raise InputError(
                f"The weights or the pooling of {self.name} have changed since it was first used."
            )
        return Extractor(
            model=self.name,
            revision=self.revision,
            weights_hash=self.weights_hash,
            pooling=pooling,
            preprocessing=preprocessing,
        )

    @cached_property
    def processor(self) -> Any:
        with loading(self.name):
            # Always Pillow, so that features do not depend on whether torchvision is installed.
            load = transformers.AutoImageProcessor.from_pretrained
            processor = load(self.name, backend="pil", **self.options)
            return (
                processor.from_dict(dict(self.earlier.preprocessing)) if self.earlier else processor
            )

    def images(self, images: list[Inputs]) -> tuple[Matrix, Extractor]:
        """From what `processor` made of them."""
        is_uneven = len({image["pixel_values"].shape for image in images}) > 1
        batches = [[image] for image in images] if is_uneven else [images]
        parts, poolings = zip(*map(self._image_vectors, batches), strict=True)
        rows = np.concatenate(parts)
        if not self._repeats:
            again, _ = self._image_vectors(images[:1])
            if np.linalg.norm(again[0] - rows[0]) > np.linalg.norm(rows[0]) / 1000:
                raise InputError(f"{self.name} gives one image other features each time.")
            self._repeats = True
        return rows, self._record(poolings[0], json.loads(self.processor.to_json_string()))

    def _image_vectors(self, images: list[Inputs]) -> tuple[Matrix, str]:
        forward = getattr(self.model, "get_image_features", self.model.forward)
        # A processor may give masks and shapes that its model needs, and sizes that it does not.
        names = images[0].keys() & {"pixel_values", *inspect.signature(forward).parameters}
        output = self._run(forward, {n: torch.cat([image[n] for image in images]) for n in names})
        if self.has_pooler and output.get("pooler_output") is not None:
            vectors, pooling = output["pooler_output"].flatten(1), "pooler output"
        elif output["last_hidden_state"].ndim == 4:
            vectors, pooling = output["last_hidden_state"].mean((2, 3)), "mean of the last map"
        else:
            vectors, pooling = output["last_hidden_state"][:, 0], "first token"
        return vectors.cpu().numpy(), pooling

    def _run(self, forward: Any, inputs: Inputs) -> Any:
        with torch.no_grad(), engine.products_in("fp32", self.device):
            return forward(**{name: values.to(self.device) for name, values in inputs.items()})

    @property
    def tokenizer(self) -> Any:
        return (self._encoder if self.has_two_towers else self._sentence_model).tokenizer

    @cached_property
    def limit(self) -> int:
        """The most tokens of a text."""
        if self.earlier:
            return self.earlier.preprocessing["max_length"]
        positions = getattr(self.model.config.get_text_config(), "max_position_embeddings", 512)
        return min(self.tokenizer.model_max_length, positions)

    def count_too_long(self, texts: list[str]) -> int:
        tokens = self.tokenizer(texts, verbose=False)["input_ids"]
        return sum(len(each) > self.limit for each in tokens)

    def texts(self, texts: list[str]) -> tuple[Matrix, Extractor]:
        rows, pooling = (
            self._tower_vectors(texts) if self.has_two_towers else self._sentences(texts)
        )
        notes = {"tokenizer": type(self.tokenizer).__name__, "max_length": self.limit}
        return rows, self._record(pooling, notes)

    def _tower_vectors(self, texts: list[str]) -> tuple[Matrix, str]:
        # SigLIP pools its last position, so a text must look as it did in training: in lower case,
        # without punctuation, and padded to the full length with no mask.
        is_siglip = self.model.config.model_type.startswith("siglip")
        if is_siglip:
            bare = str.maketrans("", "", string.punctuation)
            texts = [" ".join(text.lower().translate(bare).split()) for text in texts]
        inputs = self.tokenizer(
            texts,
            truncation=True,
            max_length=self.limit,
            padding="max_length" if is_siglip else "longest",
            padding_side="right",
            return_attention_mask=not is_siglip,
            return_tensors="pt",
        )
        output = self._run(self.model.get_text_features, inputs)
        return output.pooler_output.cpu().numpy(), "pooler output"

    def _sentences(self, texts: list[str]) -> tuple[Matrix, str]:
        model = self._sentence_model
        model.max_seq_length = self.limit
        with engine.products_in("fp32", self.device):
            rows = model.encode(texts, batch_size=len(texts), show_progress_bar=False)
        if self.earlier and self.earlier.pooling == MEAN:
            return rows, MEAN
        _, *later = model
        steps = [str(getattr(step, "pooling_mode", type(step).__name__)) for step in later]
        weights = [each.cpu().numpy() for step in later for each in step.state_dict().values()]
        return rows, ", ".join([*steps, content_hash(*weights)] if weights else steps)

    @cached_property
    def _sentence_model(self) -> Any:
        from sentence_transformers import SentenceTransformer
        from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

        if self.model.main_input_name != "input_ids":
            raise InputError(f"{self.name} is not a text model.")
        self.model.to("meta")  # sentence-transformers loads its own copy
        with loading(self.name):
            if self.earlier and self.earlier.pooling == MEAN:
                own: dict[str, Any] = {
                    f"{part}_kwargs": dict(self.options) for part in ("config", "processor")
                }
                tokens = Transformer(self.name, model_kwargs=WEIGHTS | self.options, **own)
                steps = [tokens, Pooling(tokens.get_embedding_dimension(), "mean")]
                model = SentenceTransformer(modules=steps, device=str(self.device))
            else:
                own = {"model_kwargs": dict(WEIGHTS), **self.options}
                model = SentenceTransformer(self.name, device=str(self.device), **own)
        model.tokenizer.pad_token = model.tokenizer.pad_token or model.tokenizer.eos_token
        return model
