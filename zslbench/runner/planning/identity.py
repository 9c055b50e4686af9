"""A run's id: a hash of all that decides its result, and of nothing that belongs to a machine."""

import hashlib
import json
import re
from typing import Any

from zslbench.data.dataset import Dataset
from zslbench.runner.planning.sources import Sources

# The parts of zslbench, beside the engine, that decide a run's figures.
RUNNER = (
    "zslbench.api.method",
    "zslbench.api.prior",
    "zslbench.data.split",
    "zslbench.runner.metrics",
    "zslbench.runner.model.scoring",
    "zslbench.runner.training.evaluation",
    "zslbench.runner.training.loop",
    "zslbench.runner.model.seeding",
)
REFINEMENT = "zslbench.runner.model.refinement"
# The flags that decide a run's figures, beside those that choose its data, plugins and settings.
FLAGS = {"preset", "eval_every", "precision", "calibrate", "refine"}
FLAGS |= {"split", "pool", "skew", "present", "pool_rows", "draws"}


def run_id(data: str, method: str, prior: str, seed: int, **deciding: Any) -> str:
    """Readable in a folder listing, and unique through the hash at its end."""
    names = [re.sub(r"[^A-Za-z0-9_]+", "_", name)[:32] for name in (data, method, prior)]
    return "-".join([*names, f"s{seed}", digest([data, method, prior, seed, deciding])])


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def data_hash(data: Dataset) -> str:
    content = data.origin.model_dump(exclude={"file_hashes", "generation"})
    lists = [each.tolist() for each in (data.seen, data.unseen, data.validation, data.unlabelled)]
    return digest([content, data.class_labels, data.class_names, data.ids, lists])


def sources_of(method: type, prior: type | None, refine: bool) -> Sources:
    return Sources(filter(None, (method, prior)), [*RUNNER, *[REFINEMENT] * refine])
