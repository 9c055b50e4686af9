import shutil
import subprocess
from hashlib import sha256
from itertools import count
from statistics import fmean

import pytest

from zslbench.data.standard import FINGERPRINTS
from zslbench.records import RECORD_FILE, Record

MANY_ROWS = 10**10  # in each class, so that the choice of rows adds no luck of its own


def fabricate(method="alpha", t1=(60, 70, 80), *, unseen=None, seen=(80, 90), data=(), **fields):
    """A record whose figures follow from per-class accuracies. Each oracle figure is 2 higher."""
    unseen = unseen or [value / 2 for value in t1]
    u, s = fmean(unseen), fmean(seen)
    if fields.get("external"):
        unknown = {"preset": "external", "settings": {}, "history": [], "seconds": 0}
        unknown["source_hash"] = "external"
        fields = {"prior": "none", **unknown, **fields}
    prior = fields.setdefault("prior", "cpe")
    last = {"t1": fmean(t1), "u": u, "s": s, "h": 2 * u * s / (u + s)}
    if dict(data).get("names_only"):
        last, seen, unseen = {"t1": fmean(t1), "acc": fmean(t1)}, (), [None] * len(t1)
    last |= fields.pop("also", {})
    rows = fields.pop("rows", MANY_ROWS)
    pb = None if prior == "none" else 0.0 if prior == "gt" else 1.5
    blank, total = [None] * len(seen), len(seen) + len(t1)
    shares = [1 / len(t1)] * len(t1)
    data = {"name": "CUB", "features": "res50", "semantics": "att", **dict(data)}
    standard = data["name"] if data["name"] in FINGERPRINTS else None
    record = {
        "finished": "2026-01-01T00:00:00Z",
        "method": method,
        "transductive": prior != "none",
        "oracle_prior": prior == "gt",
        "preset": "fast",
        "overrides": {},
        "settings": {"epochs": 2, **fields.get("overrides", {})},
        "prior_settings": {},
        "source_hash": "5" * 16,
        "data": {
            "standard": standard,
            "features_hash": sha256(data["name"].encode()).hexdigest(),
            "semantics_hash": "a" * 16,
            "fingerprint": FINGERPRINTS.get(standard, "0" * 12),
            "generation": "v2.0",
            **data,
        },
        "split": "test",
        "pool": "unseen",
        "skew": 1,
        "seed": 0,
        "random_training": False,
        "eval_every": 1,
        "versions": {"zslbench": "0.1.0"},
        "device": "cpu",
        "hardware": "a CPU",
        "precision": "fp32",
        "threads": 1,
        "seconds": 10,
        "last": {**last, "pb": pb},
        "oracle": {**{key: value + 2 for key, value in last.items()}, "pb": pb},
        "classes": {
            "labels": [str(label + 1) for label in range(total)],
            "names": [f"class {label + 1}" for label in range(total)],
            "seen": [True] * len(seen) + [False] * len(t1),
            "test_rows": [rows] * total,
            "zsl": [*blank, *t1],
            "gzsl": [*seen, *unseen],
            "prior": blank + ([None] * len(t1) if pb is None else shares),
            "true_prior": blank + shares,
        },
        "history": [
            {"epoch": 1, "seconds": 5, "losses": {}, "pb": pb, "scores": {"t1": 10}},
            {"epoch": 2, "seconds": 10, "losses": {}, "pb": pb, "scores": last},
        ],
        **fields,
    }
    return Record.model_validate({"id": sha256(repr(record).encode()).hexdigest()[:12], **record})


@pytest.fixture(scope="session")
def run():
    return fabricate


@pytest.fixture
def pdflatex(tmp_path):
    """Compiles a document, or else a body within one, and returns the log. All must fit."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")

    def compiled(text, start=r"\documentclass{article}"):
        if r"\documentclass" not in text:
            text = rf"{start}\usepackage{{booktabs}}\begin{{document}}{text}\end{{document}}"
        (tmp_path / "t.tex").write_text(text, "utf-8")
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "t.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
        if "booktabs.sty' not found" in done.stdout:
            pytest.skip("needs LaTeX's booktabs")
        assert done.returncode == 0, done.stdout
        assert "Overfull" not in done.stdout and "too large" not in done.stdout, done.stdout
        return done.stdout

    return compiled


@pytest.fixture
def saved(tmp_path):
    """Writes records into a new results folder, and returns the folder."""
    folders = count()

    def save(*records):
        folder = tmp_path / f"results{next(folders)}"
        for number, record in enumerate(records):
            (folder / str(number)).mkdir(parents=True)
            (folder / str(number) / RECORD_FILE).write_text(record.model_dump_json(), "utf-8")
        return folder

    return save
