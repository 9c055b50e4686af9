"""A pretrained model from the hub or a folder, run on batches of images or texts."""

import copy
import inspect
import json
import logging
import string
from contextlib import suppress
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
from zslbench.support.hashes import content_hash

log = logging.getLogger("zslbench")
transformers.logging.set_verbosity_error()  # it would list every weight that goes unused

Inputs = dict[str, torch.Tensor]

WEIGHTS = {"use_safetensors": True, "dtype": torch.float32}  # the older format is a pickle
MEAN = "mean of the tokens"
"""The pooling of every sentence encoder before they were obeyed, which their records still ask."""
USUAL_SIDE = 224
"""Of a model's input. A photo of under four times this is always decoded whole."""
SHARE_OF_LENGTH, SHARE_OF_DISTANCE = 0.02, 0.1
"""How far bf16 may move a row, beside its length and beside the mean distance between rows.

SigLIP's move by about 1% of their length, and ResNet-50's by 3 to 10%.
"""


class Network:
    def __init__(self, encoder: Encoder) -> None:
        self.name, self.revision, self.earlier = encoder.name, encoder.revision, encoder.earlier
        self._encoder = encoder
        self.device = torch.device(encoder.device or "cpu")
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
        self.model = model.to(self.device).eval()
        self._in_bf16: Any = None
        # Once it has freed a block this large, glibc keeps a layer's memory for the next layer.
        np.empty(30_000_000, np.uint8)

    def _load(self) -> Any:
        load = transformers.AutoModel.from_pretrained
        return load(self.name, output_loading_info=True, **WEIGHTS, **self.options)

    def safe_precision(self, sample: list[Any]) -> str:
        """`auto` is bf16 if that leaves the sample's vectors about where fp32 puts them."""

        def vectors(inputs: list[Any], precision: str) -> torch.Tensor:
            return torch.tensor(np.array([self.encode([each], precision)[0][0] for each in inputs]))

        wanted = self._encoder.wanted
        if wanted == "auto" and len(sample) > 1:
            exact = vectors(sample, "fp32")
            with suppress(RuntimeError, TypeError):  # an operation may have no bf16 form
                error = (vectors(sample, "bf16") - exact).norm(dim=1).mean()
                length, distance = exact.norm(dim=1).mean(), torch.pdist(exact).mean()
                if error <= min(SHARE_OF_LENGTH * length, SHARE_OF_DISTANCE * distance):
                    return "bf16"
            log.info("%s is not accurate enough in bf16 on these rows, so it uses fp32.", self.name)
        if sample:
            first, again = vectors(2 * sample[:1], "fp32")
            if (again - first).norm() > first.norm() / 1000:
                raise InputError(f"{self.name} gives one input other features each time.")
        return "fp32" if wanted == "auto" else wanted

    def encode(self, inputs: list[Any], precision: str) -> tuple[Matrix, Extractor]:
        """Texts, or what `processor` made of images."""
        with torch.no_grad(), engine.products_in(precision, self.device):
            if isinstance(inputs[0], str):
                encode = self._tower_vectors if self.has_two_towers else self._sentences
                rows, pooling = encode(inputs, precision)
                notes = {"tokenizer": type(self.tokenizer).__name__, "max_length": self.limit}
            else:
                rows, pooling = self._image_vectors(inputs, precision)
                notes = self._image_settings | {"least_side": self.least_side}
        earlier = self.earlier
        if earlier and (earlier.weights_hash, earlier.pooling) != (self.weights_hash, pooling):
            raise InputError(
                f"The weights or the pooling of {self.name} have changed since it was first used."
            )
        return rows.float().cpu().numpy(), Extractor(
            model=self.name,
            revision=self.revision,
            weights_hash=self.weights_hash,
            pooling=pooling,
            preprocessing=notes,
            precision=precision,
        )

    def _for(self, precision: str, model: Any) -> Any:
        """A CPU would spend much of its time on casting the same weights for each batch."""
        if precision != "bf16" or self.device.type != "cpu":
            return model
        if self._in_bf16 is None:
            self._in_bf16 = _with_bf16_matrices(model)
            if model is self.model:  # for so few tokens, torch's fused kernel is slower
                self._in_bf16.set_attn_implementation("eager")
        return self._in_bf16

    @cached_property
    def processor(self) -> Any:
        with loading(self.name):
            # Always Pillow, so that features do not depend on whether torchvision is installed.
            load = transformers.AutoImageProcessor.from_pretrained
            processor = load(self.name, backend="pil", **self.options)
            return (
                processor.from_dict(dict(self.earlier.preprocessing)) if self.earlier else processor
            )

    @cached_property
    def _image_settings(self) -> dict[str, Any]:
        return json.loads(self.processor.to_json_string())

    @property
    def least_side(self) -> int | None:
        """For decoding: at least twice what the model sees, since finer detail is lost anyway."""
        if self._encoder.wanted == "fp32":  # which asks for the model's exact features
            return None
        settings = self._image_settings
        sides = settings.get("do_resize") and settings.get("size")
        return 2 * max(USUAL_SIDE, *sides.values()) if sides else None

    def _image_vectors(self, images: list[Inputs], precision: str) -> tuple[torch.Tensor, str]:
        if len({image["pixel_values"].shape for image in images}) > 1:
            parts = [self._image_vectors([image], precision) for image in images]
            return torch.cat([rows for rows, _ in parts]), parts[0][1]
        model = self._for(precision, self.model)
        forward = getattr(model, "get_image_features", model.forward)
        # A processor may give masks and shapes that its model needs, and sizes that it does not.
        names = images[0].keys() & {"pixel_values", *inspect.signature(forward).parameters}
        output = forward(
            **{n: torch.cat([each[n] for each in images]).to(self.device) for n in names}
        )
        if self.has_pooler and output.get("pooler_output") is not None:
            return output["pooler_output"].flatten(1), "pooler output"
        if output["last_hidden_state"].ndim == 4:
            return output["last_hidden_state"].mean((2, 3)), "mean of the last map"
        return output["last_hidden_state"][:, 0], "first token"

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

    def lengths(self, texts: list[str]) -> list[int]:
        """In tokens, once they are cut to the limit."""
        lengths = [len(self.tokenizer(text, verbose=False)["input_ids"]) for text in texts]
        if cut := sum(length > self.limit for length in lengths):
            log.warning("Texts cut to the model's length of %d tokens: %d.", self.limit, cut)
        return [min(length, self.limit) for length in lengths]

    def _tower_vectors(self, texts: list[str], precision: str) -> tuple[torch.Tensor, str]:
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
        output = self._for(precision, self.model).get_text_features(**inputs.to(self.device))
        return output.pooler_output, "pooler output"

    def _sentences(self, texts: list[str], precision: str) -> tuple[torch.Tensor, str]:
        model = self._for(precision, self._sentence_model)
        model.max_seq_length = self.limit
        rows = model.encode(
            texts, batch_size=len(texts), convert_to_tensor=True, show_progress_bar=False
        )
        return rows, self._sentence_pooling

    @cached_property
    def _sentence_pooling(self) -> str:
        if self.earlier and self.earlier.pooling == MEAN:
            return MEAN
        _, *later = self._sentence_model
        steps = [str(getattr(step, "pooling_mode", type(step).__name__)) for step in later]
        weights = [each.cpu().numpy() for step in later for each in step.state_dict().values()]
        return ", ".join([*steps, content_hash(*weights)] if weights else steps)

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


def _with_bf16_matrices(model: torch.nn.Module) -> torch.nn.Module:
    """A copy that shares the other weights. Under autocast, it gives the model's own result."""
    weights = {id(each): each for each in model.parameters()}
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear | torch.nn.MultiheadAttention):
            weights |= {
                id(each): torch.nn.Parameter(each.bfloat16()) for each in layer.parameters()
            }
    return copy.deepcopy(model, memo=weights)
