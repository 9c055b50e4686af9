"""What `data check` says about a data set."""

import numpy as np

from zslbench.data.dataset import Dataset, Indices
from zslbench.data.standard import FINGERPRINTS


def describe(data: Dataset) -> str:
    origin = data.origin
    known = [name for name, value in FINGERPRINTS.items() if value == origin.fingerprint]
    facts = {
        "Data set": origin.name + (" (synthetic)" if origin.synthetic else ""),
        "Features": f"{origin.features}: {len(data.features)} rows of "
        f"{data.features.shape[1]} dimensions",
        "Class vectors": f"{origin.semantics}: {data.class_vectors.shape[1]} dimensions",
        "Classes": f"{len(data.seen)} seen ({len(data.validation)} for validation), "
        f"{len(data.unseen)} unseen",
        "trainval": _balance(data, data.trainval, data.seen),
        "test_seen": _balance(data, data.test_seen, data.seen),
        "test_unseen": _balance(data, data.test_unseen, data.unseen),
        "Unlabelled": f"{len(data.unlabelled)} rows",
        "Generation": origin.generation,
        "Fingerprint": origin.fingerprint + (f" (the standard {known[0]} split)" if known else ""),
    }
    if origin.names_only:
        facts["Classes"] = f"{len(data.unseen)}, known by their names only"
    for title, used in (("Rows' model", data.image_extractor), ("Text model", data.text_extractor)):
        if used:
            facts[title] = f"{used.model}, {used.pooling}, in {used.precision}"
    lines = [*facts.items(), *(("Warning", warning) for warning in data.warnings)]
    return "\n".join(f"{title:<15}{fact}" for title, fact in lines)


def _balance(data: Dataset, rows: Indices, classes: Indices) -> str:
    if not len(rows):
        return "0 rows"
    counts = np.bincount(data.labels[rows], minlength=len(data.class_names))[classes]
    largest = data.class_names[classes[counts.argmax()]]
    return (
        f"{len(rows)} rows, {counts.min()} to {counts.max()} a class; "
        f"the largest is {counts.max() / len(rows):.1%} ({largest})"
    )
