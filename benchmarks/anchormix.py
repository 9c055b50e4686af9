"""Measures what leaderboards/anchormix.md reports."""

from collections.abc import Iterator
from contextlib import ExitStack
from statistics import fmean
from typing import Any
from unittest.mock import patch

import numpy as np
import optuna
import torch
import typer
from sklearn.metrics import precision_score, recall_score

import zslbench
from zslbench.data import Dataset
from zslbench.engine import unit
from zslbench.registry import load_registry
from zslbench_plugins.methods import anchormix, anchormix_pool
from zslbench_plugins.methods.anchormix import AnchorMix
from zslbench_plugins.studies.own import SHAPES

app = typer.Typer(no_args_is_help=True, add_completion=False)

PLAIN: dict[str, Any] = {"device": "cpu", "precision": "fp32", "eval_every": 0, "calibrate": False}


def fixed_fullness(value: float) -> Any:
    return patch.object(AnchorMix, "fullness", lambda _: torch.tensor(value))


def with_self(rows: torch.Tensor, _: torch.Tensor, totals: torch.Tensor) -> torch.Tensor:
    return rows @ unit(totals).T


# Each variant's settings, and then what it patches.
VARIANTS: dict[str, tuple[Any, ...]] = {
    "whole": ({},),
    "start": (
        {"pull": 0, "sparsity": 0, "epochs": 2, "rounds": 1},
        fixed_fullness(0.0),
        patch.object(anchormix, "SMALL_POOL", np.inf),
    ),
    "no-rows": ({"pull": 0},),
    "no-size": ({"sparsity": 0},),
    "with-self": ({}, patch.object(anchormix, "cosines_without_self", with_self)),
    "always-sparse": ({}, fixed_fullness(0.0)),
    "always-full": ({}, fixed_fullness(1.0)),
    "no-levelling": ({}, patch.object(anchormix, "LEVELLING_STEPS", 0)),
    "no-votes": ({}, patch.object(anchormix, "ROWS_FOR_FULL_VOTES", np.inf)),
    "no-doubt": ({"doubt": 0},),
    "no-whitening": ({}, patch.object(anchormix_pool, "WHITENING_PER_STEP", 0)),
}

# The peers' settings, as (low, high), around their authors' values. Otter's change no answer.
SCALE, NEIGHBOURS, TEMPERATURE = (30.0, 300.0), (1, 10), (10.0, 250.0)
MIXTURE = {"scale": SCALE, "neighbours": NEIGHBOURS, "temperature": TEMPERATURE}
RANGES: dict[str, dict[str, tuple[float, float]]] = {
    "zlap": {"neighbours": NEIGHBOURS, "names": (1, 10), "power": (1.0, 15.0), "alpha": (0.1, 0.9)},
    "transclip": MIXTURE | {"first_rows": (2, 32)},
    "stata": MIXTURE | {"anchor_rows": (0.1, 10.0)},
    "moon": {"scale": SCALE, "neighbours": NEIGHBOURS, "max_kappa": (50.0, 5000.0)},
}


def runs_of(shape: str, first_seed: int = 0, share: float = 1) -> Iterator[dict[str, Any]]:
    """The arguments of `fit` for one of the five shapes, with a `share` of its pools."""
    flags = {flag[2:].replace("-", "_"): value for flag, value in SHAPES[shape].items()}
    n_seeds = len(flags.pop("seeds", "0").split(","))
    flags["draws"] = max(1, round(share * flags.get("draws", 1)))
    for seed in range(first_seed, first_seed + max(1, round(share * n_seeds))):
        yield flags | PLAIN | {"seed": seed}


def accuracies(data: Dataset, method: str, settings: dict[str, Any], **pools: Any) -> list[float]:
    return [
        fmean(
            zslbench.fit(data, method, settings=settings, **flags).record.last.acc
            for flags in runs_of(shape, **pools)
        )
        for shape in SHAPES
    ]


def show(label: str, figures: Any) -> None:
    print(f"| {label} |", *(f"{figure:.1f} |" for figure in figures), flush=True)


@app.command()
def ablate(datasets: list[str], variants: str = ",".join(VARIANTS)) -> None:
    """Accuracy in each shape with one part changed, as a mean over the data sets."""
    sets = [zslbench.load_dataset(name) for name in datasets]
    print("| variant |", *(f"{shape} |" for shape in SHAPES))
    for name in variants.split(","):
        settings, *patches = VARIANTS[name]
        with ExitStack() as stack:
            for each in patches:
                stack.enter_context(each)
            show(name, np.mean([accuracies(data, "anchormix", settings) for data in sets], 0))


@app.command()
def peer(method: str, choose_on: str, report_on: str, trials: int = 30) -> None:
    """Search a peer's settings on a few other pools, then score the best in the five shapes."""
    choosing = [zslbench.load_dataset(name) for name in choose_on.split(",")]

    def objective(trial: optuna.Trial) -> float:
        settings = {
            name: (trial.suggest_int if type(low) is int else trial.suggest_float)(
                name, low, high, log=True
            )
            for name, (low, high) in RANGES[method].items()
        }
        return np.mean([accuracies(d, method, settings, first_seed=3, share=0.2) for d in choosing])

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    defaults = load_registry().methods[method].resolve()
    study.enqueue_trial({name: getattr(defaults, name) for name in RANGES[method]})
    study.optimize(objective, n_trials=1 + trials)
    print(f"{method}: {study.trials[0].value:.1f} to {study.best_value:.1f}", study.best_params)
    for name in f"{choose_on},{report_on}".split(","):
        show(name, accuracies(zslbench.load_dataset(name), method, study.best_params))


@app.command()
def presence(datasets: list[str], draws: int = 10) -> None:
    """Precision and recall of the classes that are believed present, in the sparse shapes."""
    for data in map(zslbench.load_dataset, datasets):
        figures = []
        for shape in ("few", "some", "large"):
            flags = next(runs_of(shape, share=0))
            pools = [
                zslbench.fit(data, "anchormix", **flags | {"seed": seed}).record.classes
                for seed in range(draws)
            ]
            pairs = [pair for c in pools for pair in zip(c.true_prior, c.present, strict=True)]
            shares, beliefs = np.array([pair for pair in pairs if None not in pair]).T
            figures += [100 * f(shares > 0, beliefs > 0.5) for f in (precision_score, recall_score)]
        show(data.origin.name, figures)


if __name__ == "__main__":
    torch.set_num_threads(1)
    app()
