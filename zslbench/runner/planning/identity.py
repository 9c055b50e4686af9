"""A run's id: a hash of all that decides its result, and of nothing that belongs to a machine."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from zslbench.data.dataset import Dataset
from zslbench.runner.planning.grid import Grid
from zslbench.runner.planning.sources import Sources

RESULTS_VERSION = 2
"""Raise this when a change outside the built-in plugins' classes moves any run's results."""

DIGEST_FILE = Path(__file__).with_name("product-digest.txt")
"""The digest of the code whose results are known to be those of the version and revisions."""

# The flags that decide a run's figures, beside those that choose its data, plugins and settings.
FLAGS = {"preset", "eval_every", "precision", "calibrate", "refine"}
FLAGS |= {"split", "pool", "skew", "present", "pool_rows", "draws"}


def deciding_flags(grid: Grid) -> dict[str, Any]:
    """`shots` counts only where it is used, so that older runs keep their ids."""
    return grid.model_dump(include=FLAGS | {"shots"} if any(grid.shots) else FLAGS)


def run_id(data: str, method: str, prior: str, seed: int, **deciding: Any) -> str:
    """Readable in a folder listing, and unique through the hash at its end."""
    names = [re.sub(r"[^A-Za-z0-9_]+", "_", name)[:32] for name in (data, method, prior)]
    return "-".join([*names, f"s{seed}", digest([data, method, prior, seed, deciding])])


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def data_hash(data: Dataset) -> str:
    content = data.origin.model_dump(exclude={"file_hashes", "generation"})
    if data.feature_names:  # which a saved model keeps
        content["feature_names"] = data.feature_names
    lists = [each.tolist() for each in (data.seen, data.unseen, data.validation, data.unlabelled)]
    return digest([content, data.class_labels, data.class_names, data.ids, lists])


def source_hash(sources: Sources) -> str:
    """Names zslbench by its numbers, and an edited copy or another's plugin by its source."""
    found = product_digest(sources)
    edits = None if found == DIGEST_FILE.read_text().strip() else found
    code = [RESULTS_VERSION, sources.revisions, edits, sorted(sources.trees)]
    return digest([*code, ascii(sources.classes)])


def product_digest(sources: Sources) -> str:
    return digest(sources.product_trees())
