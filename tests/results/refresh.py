"""Tiny seeded runs of every built-in plugin, whose stored figures guard the run id's numbers.

`python tests/results/refresh.py` stores their figures, the presets and the product's digest.
It stores nothing if a figure has moved while `RESULTS_VERSION` and the revisions have not.
"""

import json
import logging
import sys
from pathlib import Path

import pytest
import torch

from zslbench.data.demo import tiny_dataset, tiny_names_dataset
from zslbench.registry import load_registry
from zslbench.runner import Grid, plan, train
from zslbench.runner.planning import identity

FIGURES_FILE = Path(__file__).with_name("figures.json")
PRESETS_FILE = Path(__file__).with_name("presets.json")
REGISTRY = load_registry()

# Other processors round differently. Over so few steps, that stays far below this tolerance.
TOLERANCE = {"rel": 1e-3, "abs": 1e-4}
SHORT = {"epochs": 3, "warmup": 1, "iterations": 4, "hidden": 32, "batch_size": 16}
SHORT |= {"ver_epochs": 1, "teacher_epochs": 1}
FEW_SYNTHETIC_ROWS = {"n_syn": 20, "n_syn_gzsl": 30, "cls_epochs": 3, "cls_epochs_gzsl": 2}


def cases():
    """The flags of each run, by its name."""
    found = {}
    for name, method in REGISTRY.methods.items():
        found[name] = {"method": name}
        if method.has_generator():  # whose presets take other paths through the code
            found[f"{name} paper"] = {"method": name, "preset": "paper", "set": FEW_SYNTHETIC_ROWS}
    for name, prior in REGISTRY.priors.items():
        found[f"prior {name}"] = {"method": "fvaegan", "prior": name, "set": prior.tiny}
    for name, method in REGISTRY.methods.items():
        if method.uses_shots:
            found[f"{name} names-only --shots"] = {
                "method": name,
                "dataset": tiny_names_dataset(),
                "shots": 3,
            }
    pools = {"present": "2-3", "pool_rows": 40, "draws": 3}
    return found | {
        "anchormix names-only": {"method": "anchormix", "dataset": tiny_names_dataset()},
        "eszsl --calibrate": {"method": "eszsl", "calibrate": True},
        "fvaegan --calibrate": {"method": "fvaegan", "calibrate": True},
        "fvaegan --refine": {"method": "fvaegan", "refine": True},
        "fvaegan --pool": {"method": "fvaegan", "pool": "mixed"},
        "anchormix --pool --skew": {"method": "anchormix", "pool": "mixed", "skew": 4},
        "anchormix --shots": {"method": "anchormix", "shots": 3},
        "anchormix --split": {"method": "anchormix", "split": "val"},
        "anchormix --draws": {"method": "anchormix", **pools},
        "eszsl --draws": {"method": "eszsl", **pools},
    }


def planned(flags):
    method = REGISTRY.method(flags["method"])
    short = {name: value for name, value in SHORT.items() if name in method.Settings.model_fields}
    data = tiny_names_dataset() if method.needs_shared_space else tiny_dataset()
    usual = {"dataset": data, "preset": "fast", "device": "cpu", "precision": "fp32", "seeds": 1}
    usual["calibrate"] = False
    [run] = plan(Grid(**usual | flags | {"set": short | flags.get("set", {})}))
    return run


def numbers_of(run):
    return {"RESULTS_VERSION": identity.RESULTS_VERSION, **run.code.sources.revisions}


def figures_of(run):
    """The record's figures, and the final classifiers' scores, which show far smaller changes."""
    model = train(run, threads=1)
    record = model.record
    figures = {"offset": record.offset, "spread": record.spread, **record.history[-1].losses}
    for select in ("last", "oracle"):
        figures |= {f"{select} {name}": value for name, value in getattr(record, select)}
    if run.method.has_generator():  # its margins lie so close that rounding can swap two
        del figures["last ausuc"], figures["oracle ausuc"]
    figures |= {f"share {at}": share for at, share in enumerate(record.classes.prior)}
    if not record.refine:  # which takes the classifiers' place
        figures |= score_figures(model.method, torch.tensor(run.data.features[::10]))
    return {name: float(f"{value:.6g}") for name, value in figures.items() if value is not None}


@torch.no_grad()
def score_figures(method, x):
    figures = {}
    for name in ("unseen", "classes"):
        scores = method.score(method.embed(x), getattr(method.task, name)).nan_to_num(neginf=0)
        figures[f"spread of scores, {name}"] = scores.std(1).mean().item()
        figures[f"best score, {name}"] = scores.amax(1).mean().item()
    return figures


def presets_of(plugin):
    """The `paper` preset for other data, and where each other preset differs from it."""
    usual = plugin.resolve("paper").as_json()
    others = {f"paper {name}": plugin.resolve("paper", name) for name in plugin.paper}
    presets = {"paper": usual}
    for name, settings in {**others, "fast": plugin.resolve("fast")}.items():
        presets[name] = {k: value for k, value in settings.as_json().items() if value != usual[k]}
    return {f"{plugin.name} {name}": values for name, values in presets.items() if values}


def all_presets():
    plugins = [*REGISTRY.methods.values(), *REGISTRY.priors.values()]
    return {name: values for plugin in plugins for name, values in presets_of(plugin).items()}


def store(file, entries):
    """One entry a line, so that a diff shows which have changed."""
    lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items()]
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def refresh():
    stored, entries, moved = json.loads(FIGURES_FILE.read_text()), {}, []
    for name, flags in cases().items():
        run = planned(flags)
        numbers, figures = numbers_of(run), figures_of(run)
        before = stored.get(name, {"numbers": None, "figures": {}})
        if figures == pytest.approx(before["figures"], **TOLERANCE):
            figures = before["figures"]  # so that this processor's rounding changes no line
        elif numbers == before["numbers"]:
            moved.append(name)
        entries[name] = {"numbers": numbers, "figures": figures}
    if moved:
        sys.exit(f"These have moved, so raise a revision or RESULTS_VERSION: {', '.join(moved)}.")
    store(FIGURES_FILE, entries)
    store(PRESETS_FILE, all_presets())
    identity.DIGEST_FILE.write_text(identity.product_digest() + "\n")


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # so short a run is often no better than chance
    refresh()
