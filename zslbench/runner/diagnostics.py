"""Measurements of a trained method that need test labels. No method ever sees their results."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslbench.api import Method, View
from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.dataset import Indices
from zslbench.errors import InputError, unknown

Floats = NDArray[np.floating]

APE_FOLDS = 5
APE_SYNTHETIC_ROWS = 200
APE_PENALTY = 1e-5
"""On ½‖W‖², beside the mean cross-entropy: alike for both classifiers, whatever their rows."""
TSNE_CLASSES = 10
"""Of the seen classes, and as many of the unseen."""
TSNE_ROWS = 30


def accumulated_prior_error(
    method: Method, x: Tensor, y: Tensor, prior: Tensor | None
) -> list[float | None]:
    """APE_c = mean |p(c|x)/π*_c − q_c(x)/Σ_j π_j q_j(x)| over the pool, for each of the classes.

    π* is the true prior, and π the last epoch's. p is fitted on the pool's true labels, out of
    fold, and q on balanced synthetic rows. It is at most 2 if the generated pool is distributed as
    the real one, and |1 − π*_c/π_c| for a perfect generator of separate classes.
    """
    classes = method.task.pool_classes
    errors: list[float | None] = [None] * len(method.task.classes)
    pooled = torch.isin(y, classes)
    if pooled.sum() < 2:
        return errors
    shares = x.new_full(classes.shape, 1 / len(classes)) if prior is None else prior
    view = View(method, shares)
    fake, fake_labels = view.synthesize(APE_SYNTHETIC_ROWS)
    real, fake_rows = (_array(engine.unit(rows)) for rows in (view.embed(x[pooled]), fake))
    labels = _array(torch.searchsorted(classes, y[pooled]))

    folds = np.argsort(np.argsort(labels, kind="stable")) % APE_FOLDS  # stratified
    p = np.zeros((len(real), len(classes)))
    for fold in np.unique(folds):
        held = folds == fold
        p[held] = _posteriors(real[~held], labels[~held], real[held], len(classes))
    q = _posteriors(fake_rows, _array(fake_labels), real, len(classes))
    generated = q / np.maximum(q @ _array(shares), 1e-12)[:, None]
    for position in np.unique(labels):
        measured = p[:, position] / np.mean(labels == position)
        errors[int(classes[position])] = float(np.abs(measured - generated[:, position]).mean())
    return errors


def tsne(method: Method, x: Tensor, y: Tensor, prior: Tensor | None) -> dict[str, Any]:
    """Some test rows as the method's `visualize` gives them, by the Mahalanobis paper's t-SNE."""
    return _tsne(method.visualize, len(method.task.seen), x, y)


def tsne_of_input(method: Method, x: Tensor, y: Tensor, prior: Tensor | None) -> dict[str, Any]:
    """The same rows as the data set has them."""
    return _tsne(lambda rows: rows, len(method.task.seen), x, y)


DIAGNOSTICS: dict[str, Callable[[Method, Tensor, Tensor, Tensor | None], Any]] = {
    "ape": accumulated_prior_error,
    "tsne": tsne,
    "tsne-input": tsne_of_input,
}
"""Each takes the labelled test rows, their classes, and the shares of the last epoch."""


def check_diagnostics(names: Sequence[str], method: type[Method]) -> None:
    for name in names:
        if name not in DIAGNOSTICS:
            raise unknown("diagnostic", name, DIAGNOSTICS)
    if "ape" in names and not method.has_generator():
        raise InputError(f"The diagnostic ape needs a generator, and {method.name} has none.")


def _posteriors(x: Floats, y: Indices, queries: Floats, n_classes: int) -> Floats:
    from sklearn.linear_model import LogisticRegression

    posteriors, present = np.zeros((len(queries), n_classes)), np.unique(y)
    if len(present) == 1:
        posteriors[:, present] = 1
    else:
        model = LogisticRegression(C=1 / (APE_PENALTY * len(x)), max_iter=2000).fit(x, y)
        posteriors[:, present] = model.predict_proba(queries)
    return posteriors


def _tsne(view: Callable[[Tensor], Tensor], n_seen: int, x: Tensor, y: Tensor) -> dict[str, Any]:
    from sklearn.manifold import TSNE

    labels = _array(y)
    present = np.unique(labels)
    shown = [
        label
        for side in (present[present < n_seen], present[present >= n_seen])
        for label in side[:: max(1, len(side) // TSNE_CLASSES)][:TSNE_CLASSES]
    ]
    rows = [row for label in shown for row in np.flatnonzero(labels == label)[:TSNE_ROWS]]
    if len(rows) < 4:
        return {"classes": [], "points": []}
    viewed = _array(engine.in_chunks(view, x[rows]).float())
    viewed = np.pad(viewed, [(0, 0), (0, max(0, 3 - viewed.shape[1]))])
    perplexity = min(50, len(rows) / 3)
    # On this few rows the exact gradient is the faster one.
    model = TSNE(3, perplexity=perplexity, max_iter=2000, method="exact", random_state=42)
    points = model.fit_transform(viewed).astype(float).round(2)
    return {"classes": labels[rows].tolist(), "points": points.tolist()}


def _array(tensor: Tensor) -> NDArray[Any]:
    return tensor.cpu().numpy()
