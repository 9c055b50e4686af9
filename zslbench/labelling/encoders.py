"""Photos, texts and classes as vectors. A model is loaded only for what the cache lacks."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zslbench.data.checks import Matrix, feature_matrix, some, unit_class_vectors
from zslbench.data.dataset import Extractor
from zslbench.data.labels import valid_text
from zslbench.errors import InputError
from zslbench.labelling.cache import VectorCache
from zslbench.labelling.items import Items, Photos, TextRows
from zslbench.labelling.scripts import foreign_texts
from zslbench.support.hashes import bytes_hash

if TYPE_CHECKING:
    from zslbench.labelling.networks import Network

log = logging.getLogger("zslbench")

RECIPE = 3
"""It rises when the same input gets another vector, so that kept ones are not used again."""
MOST_FOREIGN = 0.1
"""Up to this share of a table's texts are left out if the model cannot read them."""
MULTILINGUAL = (
    "Use English, or a multilingual --model: google/siglip2-base-patch16-224 for photos, or "
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 for texts."
)
OFFLINE = (
    "A model is downloaded from the Hugging Face hub on first use. If this machine cannot reach "
    "it, run `hf download NAME --local-dir FOLDER` on one that can, and give FOLDER as the model."
)


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub, the file formats and each model raise their own
        reason = " ".join(str(error).split())[:400]
        advice = "" if Path(name).is_dir() else f"\n{OFFLINE}"
        raise InputError(f"Cannot load the model {name!r}: {reason}{advice}") from None


@dataclass
class Encoder:
    name: str
    """On the hub, or of a folder."""
    device: str | None = None
    batch_size: int = 16
    cache: Path | None = None
    earlier: Extractor | None = None
    """An extraction to repeat."""
    needs_two_towers: bool = False

    def __post_init__(self) -> None:
        if not all(map(find_spec, ("PIL", "transformers", "sentence_transformers"))):
            raise InputError("Images and texts need an extra: pip install 'zslbench[extract]'")
        folder = Path(self.name).expanduser()
        self.name = str(folder.resolve()) if folder.is_dir() else self.name
        if valid_text(self.name) != self.name:  # a record could not lead back to it
            raise InputError(f"The path {valid_text(self.name)} is not valid text. Rename it.")

    @cached_property
    def revision(self) -> str | None:
        """The commit of a model on the hub, whose cache names each snapshot's folder after it."""
        from huggingface_hub import hf_hub_download

        if self.earlier or Path(self.name).is_dir():
            return self.earlier.revision if self.earlier else None
        with loading(self.name):
            return Path(hf_hub_download(self.name, "config.json")).parent.name

    @cached_property
    def tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        with loading(self.name):
            load = AutoTokenizer.from_pretrained
            return load(self.name, revision=self.revision, trust_remote_code=False)

    @cached_property
    def network(self) -> Network:
        from zslbench.labelling.networks import Network

        return Network(self)

    def items(self, items: Items) -> tuple[Matrix, list[int], Extractor]:
        """The features, which items they are of, and the record that repeats the extraction."""
        if isinstance(items, Photos):
            rows, readable, record = self._photos(items)
        else:
            readable = self._readable(items)
            rows, record = self._texts([items.texts[i] for i in readable], column=items.column)
        return feature_matrix(rows, f"The output of {self.name}"), readable, record

    def classes(
        self, words: list[Sequence[str]], prompts: Sequence[str]
    ) -> tuple[Matrix, Extractor]:
        """A class's vector is the mean over each of its wordings in each prompt, at unit length."""
        foreign = foreign_texts([own[0] for own in words], lambda: self.tokenizer)
        if foreign:
            raise InputError(f"{self.name} cannot read {some(foreign, 3)}. {MULTILINGUAL}")
        each = [[prompt.replace("{}", word) for prompt in prompts for word in own] for own in words]
        texts = [text for own in each for text in own]
        log.info("Texts for the classes: %d, such as %r", len(texts), texts[0])
        rows, record = self._texts(texts, prompts=list(prompts))
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        sums = np.add.reduceat(rows, np.cumsum([0, *map(len, each[:-1])]))
        return unit_class_vectors(sums, f"The output of {self.name}"), record

    def _readable(self, rows: TextRows) -> list[int]:
        foreign = set(foreign_texts(rows.texts, lambda: self.tokenizer))
        ids = [id_ for id_, text in zip(rows.ids, rows.texts, strict=True) if text in foreign]
        problem = (
            f"{self.name} cannot read the script of {len(ids)} texts, whose ids are {some(ids)}"
        )
        if len(ids) > MOST_FOREIGN * len(rows.ids):
            raise InputError(f"{problem}. {MULTILINGUAL}")
        if ids:
            log.warning("%s. They are left out. %s", problem, MULTILINGUAL)
        return [row for row, text in enumerate(rows.texts) if text not in foreign]

    def _texts(self, texts: list[str], **notes: Any) -> tuple[Matrix, Extractor]:
        """`notes` go into the record."""
        kept, keys = self._cache("texts"), [bytes_hash(text.encode(), 32) for text in texts]
        # Texts of like length need little padding.
        by_key = dict(sorted(zip(keys, texts, strict=True), key=lambda pair: len(pair[1])))
        cut = 0

        def encode(batch: list[str]) -> None:
            nonlocal cut
            own = [by_key[key].replace("\N{NO-BREAK SPACE}", " ") for key in batch]
            rows, kept.record = self.network.texts(own)
            kept.vectors.update(zip(batch, rows, strict=True))
            cut += self.network.count_too_long(own)

        kept.fill("Texts", list(by_key), self.batch_size, encode)
        if cut:
            log.warning(
                "Texts cut to the model's length of %d tokens: %d.", self.network.limit, cut
            )
        return np.stack([kept.vectors[key] for key in keys]), _with_notes(kept.record, notes)

    def _photos(self, photos: Photos) -> tuple[Matrix, list[int], Extractor]:
        from zslbench.labelling.images import common_scales, open_image

        # An extraction that recorded no scales gave each deep image its own.
        scales = self.earlier.preprocessing.get("scales") if self.earlier else {}
        if scales is not None:
            scales = common_scales(photos.paths) | scales
        kept, keys = self._cache("photos", scales), list(map(_file_key, photos.paths))
        paths = dict(zip(keys, photos.paths, strict=True))

        def encode(batch: list[str]) -> None:
            inputs = {}
            for key in batch:
                try:
                    image = open_image(paths[key], scales)
                except InputError as error:
                    log.warning("%s", error)
                else:
                    inputs[key] = self.network.processor(image, return_tensors="pt")
            if inputs:
                rows, kept.record = self.network.images(list(inputs.values()))
                kept.vectors.update(zip(inputs, rows, strict=True))

        kept.fill("Images", list(paths), self.batch_size, encode)
        readable = [i for i, key in enumerate(keys) if key in kept.vectors]
        if not readable:
            raise InputError(f"None of the images in {photos.source} can be read.")
        rows = np.stack([kept.vectors[keys[i]] for i in readable])
        return rows, readable, _with_notes(kept.record, {"scales": scales})

    def _cache(self, *what: Any) -> VectorCache:
        """A folder's files name its weights, pooling and preprocessing, as a commit does."""
        version = self.revision or sorted(map(_file_key, Path(self.name).rglob("*")))
        return VectorCache(self.cache, json.dumps([RECIPE, self.name, version, *what]))


def _with_notes(record: Extractor, notes: dict[str, Any]) -> Extractor:
    return record.model_copy(update={"preprocessing": record.preprocessing | notes})


def _file_key(path: Path) -> str:
    """It changes when the file does, even if a copy keeps its size and date."""
    with suppress(OSError):
        status = path.stat()
        return f"{path.absolute()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return str(path)
