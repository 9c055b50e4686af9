"""Measures confidence, novelty and `label`. docs/label.md has the commands and their results."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import typer
from sklearn.metrics import roc_auc_score

import zslbench
from zslbench.cli.data import NAMES_MODEL, SENTENCE_MODEL
from zslbench.data import Dataset
from zslbench.labelling.encoders import Encoder
from zslbench.labelling.items import labelled_photos, labelled_texts
from zslbench.labelling.labelling import label_items
from zslbench.labelling.model import ConfidentModel
from zslbench.labelling.sheet import worth_checking
from zslbench.registry import load_registry

app = typer.Typer(no_args_is_help=True, add_completion=False)

BINS = 15
RATE = 0.1
RARE_ROWS = 2


def calibration_error(confidence: pd.Series, right: pd.Series) -> float:
    """The gap between confidence and accuracy in bins of equal width, weighted by their rows."""
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return (confidence - right).groupby(bins).sum().abs().sum() / len(right)


def summary(confidence: pd.Series, right: pd.Series) -> str:
    return (
        f"{right.mean():.1%} right, mean confidence {confidence.mean():.1%}, "
        f"calibration error {calibration_error(confidence, right):.3f}"
    )


def answers(model, data: Dataset, rows: np.ndarray, **flags: float) -> pd.DataFrame:
    truth = np.array(data.class_names)[data.labels[rows]]
    return model.predict(data.features[rows], **flags).assign(truth=truth)


@app.command()
def confidence(dataset: str, method: str, shots: int = 0) -> None:
    """The calibration error on the test rows, with and without the fitted temperature."""
    data = zslbench.load_dataset(dataset)
    model = zslbench.fit(data, method, shots=shots, device="cpu", precision="fp32", eval_every=0)
    scored = np.intersect1d(data.test_unseen, model.predictions.row - 1)
    rows = np.concatenate([scored, data.test_seen])
    uncalibrated = ConfidentModel(model.method, model.card)
    for name, each in (("fitted", model), ("method's own", uncalibrated)):
        found = answers(each, data, rows, top=1)
        unseen = found[: len(scored)]
        print(f"{name}, zsl: {summary(unseen.confidence, unseen.zsl == unseen.truth)}")
        print(f"{name}, gzsl: {summary(found.gzsl_confidence, found.gzsl == found.truth)}")


@app.command()
def names_only(datasets: list[str], method: str = "anchormix", seeds: int = 3) -> None:
    """Accuracy and mean confidence on the pool: with no shots, with four, and on rare classes."""
    print("| data | no shots | four shots | rare classes |")
    for data in map(zslbench.load_dataset, datasets):
        cases = {"no shots": [], "four shots": [], "rare": []}
        for seed in range(seeds):
            cases["no shots"].append(pool_answers(data, method, seed=seed))
            cases["four shots"].append(pool_answers(data, method, seed=seed, shots=4))
            found = pool_answers(with_rare_classes(data, seed), method, seed=seed)
            cases["rare"].append(found.groupby("truth").filter(lambda x: len(x) <= RARE_ROWS))
        cells = [
            f"{(found.zsl == found.truth).mean():.0%} right at {found.confidence.mean():.0%} |"
            for found in map(pd.concat, cases.values())
        ]
        print(f"| {data.origin.name} |", *cells, flush=True)


def pool_answers(data: Dataset, method: str, **flags: int) -> pd.DataFrame:
    model = zslbench.fit(data, method, device="cpu", eval_every=0, **flags)
    return answers(model, data, model.predictions.row.to_numpy() - 1, top=1)


def with_rare_classes(data: Dataset, seed: int) -> Dataset:
    """A fifth of the classes keep all their rows, and each other one keeps two."""
    rng = np.random.default_rng(seed)
    rows = pd.Series(rng.permutation(data.test_unseen))
    labels = data.labels[rows]
    common = np.isin(labels, rng.permutation(data.unseen)[: round(len(data.unseen) / 5)])
    kept = rows[common | (rows.groupby(labels).cumcount() < RARE_ROWS)]
    return replace(data, test_unseen=np.sort(kept))


@app.command()
def novelty(dataset: str, method: str, draws: int = 10) -> None:
    """A fifth of the unseen classes is left off the list, and their rows are told from the rest."""
    data, results = zslbench.load_dataset(dataset), []
    rows = data.test_unseen
    for draw in range(draws):
        rng = np.random.default_rng(draw)
        left_off = rng.permutation(data.unseen)[: round(len(data.unseen) / 5)]
        unlisted = np.isin(data.labels[rows], left_off)
        # New rows are compared with new rows: a quarter of the listed ones stay out of the pool.
        new = unlisted | (rng.random(len(rows)) < 0.25)
        for case, pooled, scored in (("in the pool", rows >= 0, rows >= 0), ("new", ~new, new)):
            shorter = replace(
                data,
                unseen=np.setdiff1d(data.unseen, left_off),
                test_unseen=rows[pooled & ~unlisted],
                unlabelled=rows[pooled & unlisted],
            )
            model = zslbench.fit(shorter, method, device="cpu", precision="fp32", eval_every=0)
            found = answers(model, data, np.concatenate([rows, data.test_seen]), reject=RATE)
            unseen, seen = found[: len(rows)][scored], found[len(rows) :]
            off, rejected = unlisted[scored], unseen.zsl == ""
            with torch.no_grad():
                x, task = torch.from_numpy(data.features[rows[scored]]), model.method.task
                best = model.method.score(model.method.embed(x), task.unseen).amax(1)
            figures = {
                "AUROC": roc_auc_score(off, unseen.novelty),
                "AUROC of the best unseen score": roc_auc_score(off, -best),
                "rejected: unlisted": rejected[off].mean(),
                "rejected: listed unseen": rejected[~off].mean(),
                "rejected: seen": (seen.gzsl == "").mean(),
            }
            results.append({"rows": case, **figures})
            print(f"draw {draw}, {case}:", *(f"{x:.3f}" for x in figures.values()), flush=True)
    print(pd.DataFrame(results).groupby("rows").mean().T.round(3).to_string())


@app.command()
def corrections(source: Path, classes: Path, text_column: str = "", rounds: int = 2) -> None:
    """Labels, checks the rows that the contact sheet puts first, and labels again.

    The true class of a photo is its subfolder's, and that of a text is in the column `truth`.
    """
    if text_column:
        items, truth, listed = labelled_texts(source, text_column, "truth", classes, True)
    else:
        items, truth, listed = labelled_photos(source.resolve(), None, classes, True)
    encoder, known = Encoder(SENTENCE_MODEL if text_column else NAMES_MODEL), {}
    truth, method = np.array(listed.labels)[truth], load_registry(()).method("anchormix")
    first = None
    for _ in range(rounds + 1):
        labels = label_items(items, listed, known, encoder, method=method)
        right, rest = labels.table.label == truth, ~labels.table.id.isin(known)
        first = right if first is None else first
        print(
            f"{len(known)} checked, {(~first[~rest]).sum()} of them wrong at first: "
            f"{right.mean():.1%} of all are right. The others were {first[rest].mean():.1%} right, "
            f"and are {summary(labels.table.confidence[rest], right[rest])}"
        )
        known = known | {items.ids[row]: truth[row] for row in worth_checking(labels)}


if __name__ == "__main__":
    app()
