"""A run's id: a hash of all that decides its result, and of nothing that belongs to a machine."""

import re
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from zslbench.api import Method, Prior
from zslbench.data.dataset import Dataset
from zslbench.data.split import Split
from zslbench.runner.metrics import has_few_unseen_classes
from zslbench.runner.planning.grid import Spec
from zslbench.runner.planning.sources import Sources, product_sources
from zslbench.runner.planning.syntax import tree_digest
from zslbench.support.hashes import json_hash, text_hash
from zslbench.support.reads import Files

RESULTS_VERSION = 2
"""Raise this when a change outside the built-in plugins' classes moves any run's results."""

DIGEST_FILE = Path(__file__).with_name("product-digest.txt")
"""The digest of the code whose results are known to be those of the version and revisions."""


def deciding_flags(spec: Spec, split: Split) -> dict[str, Any]:
    """Those beside its data, plugins and settings. Any other spelling would move every id."""
    flags = spec.model_dump(include={"preset", "eval_every", "precision", "calibrate", "refine"})
    flags |= asdict(spec.shape) | {"skew": [spec.shape.skew]}
    if spec.calibrate and spec.shape.split == "val" and has_few_unseen_classes(split):
        flags["calibrate"] = "cautiously"  # which release 0.3.0 did not
    shots = flags.pop("shots")
    return flags | {"shots": [shots]} if shots else flags


def run_id(data: str, method: str, prior: str, seed: int, **deciding: Any) -> str:
    """Readable in a folder listing, and unique through the hash at its end."""
    names = [re.sub(r"[^A-Za-z0-9_]+", "_", name)[:32] for name in (data, method, prior)]
    return "-".join([*names, f"s{seed}", digest([data, method, prior, seed, deciding])])


def digest(value: Any) -> str:
    return json_hash(value, 12)


def data_hash(data: Dataset) -> str:
    content = data.origin.model_dump(exclude={"file_hashes", "generation", "dimensions"})
    if data.feature_names:  # which a saved model keeps
        content["feature_names"] = data.feature_names
    if data.units:  # not their values, whose last digits depend on the machine
        content["standardised"] = True
    lists = [each.tolist() for each in (data.seen, data.unseen, data.validation, data.unlabelled)]
    return digest([content, data.class_labels, data.class_names, data.ids, lists])


class Code(NamedTuple):
    sources: Sources
    hash: str
    by_kind: dict[str, str]
    """The hash of the method alone, and of any prior alone."""
    alone: dict[str, Sources]
    """What each of those hashes is of."""


def code_of(method: type[Method], prior: type[Prior] | None) -> Code:
    plugins = {"method": method, "prior": prior} if prior else {"method": method}
    sources = Sources(plugins.values())
    alone = {kind: Sources([plugin]) for kind, plugin in plugins.items()}
    by_kind = {kind: source_hash(each) for kind, each in alone.items()}
    return Code(sources, source_hash(sources), by_kind, alone)


def files_hash(files: Files) -> str:
    """What a run's id ends in if its plugins read these files as it trained. Empty for none."""
    return digest(sorted((Path(name).name, files[name]) for name in files))[:6] if files else ""


def source_hash(sources: Sources) -> str:
    """Names zslbench by its numbers, and an edited copy or another's plugin by its source."""
    code = [RESULTS_VERSION, sources.revisions, product_edits(), sorted(sources.trees)]
    return digest([*code, ascii(sources.classes)])


def product_digest() -> str:
    """Of zslbench's own text, and then of its syntax, which takes far longer to read."""
    return f"{_product_hash(text_hash)} {_product_hash(tree_digest)}"


@cache
def product_edits() -> str | None:
    """The digest of its syntax, unless that is the stored one."""
    stored = DIGEST_FILE.read_text().split()
    if _product_hash(text_hash) in stored:
        return None
    found = _product_hash(tree_digest)
    return None if found in stored else found


def _product_hash(of_module: Callable[[bytes], str]) -> str:
    return digest({name: of_module(source) for name, source in product_sources().items()})
