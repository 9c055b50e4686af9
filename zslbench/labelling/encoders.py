"""Photos, texts and classes as vectors. A model is loaded only for what the cache lacks."""

from __future__ import annotations

import json
import logging
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from rich.console import Console
from rich.progress import track

from zslbench.data.checks import Matrix, feature_matrix, some, unit_class_vectors
from zslbench.data.dataset import Extractor
from zslbench.data.labels import valid_text
from zslbench.errors import InputError, unknown
from zslbench.labelling.cache import VectorCache
from zslbench.labelling.items import Items, Photos, TextRows
from zslbench.labelling.scripts import foreign_texts
from zslbench.runner.hardware import Precision, choose_device, choose_precision
from zslbench.support.hashes import bytes_hash

if TYPE_CHECKING:
    from zslbench.labelling.networks import Network

log = logging.getLogger("zslbench")

RECIPE = 4
"""It rises when the same input gets another vector, so that kept ones are not used again."""
PRECISIONS = get_args(Precision)
PHOTOS_AT_A_TIME, TEXTS_AT_A_TIME = 4, 64
"""On a CPU, larger batches are no faster, and need more memory."""
SAMPLE = 3
"""How many rows show whether a model is accurate enough in bf16."""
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
    batch_size: int | None = None
    precision: str | None = None
    """Of the products. By default, that of `earlier`, or else bf16 if it is fast and accurate."""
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
        if self.precision and self.precision not in PRECISIONS:
            raise unknown("precision", self.precision, PRECISIONS)
        self.device = choose_device(self.device or "auto")
        self.wanted = self._resolved(self.precision or "auto", self.device)
        self._chosen: dict[str, str] = {}
        """The precision for photos and that for texts. Class names share it with rows of text."""

    def _resolved(self, asked: str, device: str) -> str:
        """It is still `auto` where that is for the model and the rows to decide."""
        wanted = choose_precision(asked, device, may_be_low=True)
        if asked == "auto" and wanted == "bf16":
            if not self.earlier:
                return "auto"
            wanted = choose_precision(self.earlier.precision, device, may_be_low=True)
        if self.earlier and wanted != self.earlier.precision:
            log.warning(
                "The new rows are encoded in %s, and the model's own were in %s, so a close call "
                "may go the other way. --precision chooses it.",
                wanted,
                self.earlier.precision,
            )
        return wanted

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
        texts = [text.replace("\N{NO-BREAK SPACE}", " ") for text in texts]
        keys = [bytes_hash(text.encode(), 32) for text in texts]
        kept = self._cache(keys, "texts")
        waiting = kept.lacking(keys, texts)
        # Padding would cost time, and in bf16 it would make a vector depend on the other texts.
        by_length = defaultdict(list)
        if waiting:
            for key, length in zip(waiting, self.network.lengths([*waiting.values()]), strict=True):
                by_length[length].append(key)
        size = self.batch_size or TEXTS_AT_A_TIME
        self._fill(kept, "texts", _batches(by_length.values(), size), waiting.get)
        return np.stack([kept.vectors[key] for key in keys]), _with_notes(kept.record, notes)

    def _photos(self, photos: Photos) -> tuple[Matrix, list[int], Extractor]:
        from zslbench.labelling.images import common_scales, open_image

        # An extraction that recorded no scales gave each deep image its own.
        scales = self.earlier.preprocessing.get("scales") if self.earlier else {}
        if scales is not None:
            scales = common_scales(photos.paths) | scales
        keys = list(map(_file_key, photos.paths))
        kept = self._cache(keys, "photos", scales)
        waiting = kept.lacking(keys, photos.paths)
        # From a record where there is one, so that an unreadable photo alone loads no model.
        record = kept.record if kept.vectors else self.earlier
        side = record.preprocessing.get("least_side") if record else self.network.least_side
        problems = {}

        def read(key: str) -> Any:
            try:
                image = open_image(waiting[key], scales, side)
            except InputError as error:
                problems[key] = error
                return None
            return self.network.processor(image, return_tensors="pt")

        size = self.batch_size or PHOTOS_AT_A_TIME
        self._fill(kept, "photos", _batches([list(waiting)], size), read)
        for problem in problems.values():
            log.warning("%s", problem)
        readable = [i for i, key in enumerate(keys) if key in kept.vectors]
        if not readable:
            raise InputError(f"None of the images in {photos.source} can be read.")
        rows = np.stack([kept.vectors[keys[i]] for i in readable])
        return rows, readable, _with_notes(kept.record, {"scales": scales})

    def _fill(
        self, kept: VectorCache, kind: str, batches: list[list[str]], read: Callable[[str], Any]
    ) -> None:
        """`read` gives a key's input, or None. What is finished outlasts an interruption."""
        if kept.vectors:  # the new ones must match them
            self._chosen[kind] = kept.record.precision
        elif self.earlier:
            self._chosen[kind] = self.wanted
        elif kind not in self._chosen:
            keys = list(chain(*batches))
            random.Random(0).shuffle(keys)
            sample = list(islice(filter(None, map(read, keys)), SAMPLE))
            self._chosen[kind] = self.network.safe_precision(sample)
        console = Console(stderr=True)
        try:
            for batch in track(batches, kind.capitalize(), console=console, disable=not batches):
                inputs = {key: found for key in batch if (found := read(key))}
                if inputs:
                    rows, record = self.network.encode(list(inputs.values()), self._chosen[kind])
                    kept.add(list(inputs), rows, record)
        finally:
            kept.save()

    def _cache(self, keys: list[str], *what: Any) -> VectorCache:
        """A folder's files name its weights, pooling and preprocessing, as a commit does."""
        version = self.revision or sorted(map(_file_key, Path(self.name).rglob("*")))
        # A lone row cannot vouch for bf16, and its fp32 should not bind those that come later.
        recipe = [RECIPE, self.name, version, self.wanted, len(keys) == 1, *what]
        return VectorCache(self.cache, json.dumps(recipe))


def _batches(groups: Iterable[list[str]], size: int) -> list[list[str]]:
    return [group[start : start + size] for group in groups for start in range(0, len(group), size)]


def _with_notes(record: Extractor, notes: dict[str, Any]) -> Extractor:
    return record.model_copy(update={"preprocessing": record.preprocessing | notes})


def _file_key(path: Path) -> str:
    """It changes when the file does, even if a copy keeps its size and date."""
    with suppress(OSError):
        status = path.stat()
        return f"{path.absolute()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return str(path)
