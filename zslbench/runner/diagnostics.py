"""Measurements of a trained method, most with test labels. No method ever sees their results."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zslbench.api import Method, View
from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.dataset import UNLABELLED, Indices
from zslbench.errors import InputError, unknown

Floats = NDArray[np.floating]

APE_FOLDS = 5
APE_SYNTHETIC_ROWS = 200
APE_PENALTY = 1e-5
"""On ½‖W‖², beside the mean cross-entropy: alike for both classifiers, whatever their rows."""
TSNE_CLASSES = 10
"""Of the seen classes, and as many of the unseen."""
TSNE_ROWS = 30
SPREAD_ROWS, SPREAD_ROWS_PER_CLASS = 2048, 20


class Trained(NamedTuple):
    """A method after its last epoch, with the labelled test rows and their classes."""

    method: Method
    x: Tensor
    y: Tensor
    prior: Tensor | None
    zsl: Indices
    """The run's answer for each row among the unseen classes, or UNLABELLED."""
    gzsl: Indices


def accumulated_prior_error(trained: Trained) -> list[float | None]:
    """APE_c = mean |p(c|x)/π*_c − q_c(x)/Σ_j π_j q_j(x)| over the pool, for each of the classes.

    π* is the true prior, and π the last epoch's. p is fitted on the pool's true labels, out of
    fold, and q on balanced synthetic rows. It is at most 2 if the generated pool is distributed as
    the real one, and |1 − π*_c/π_c| for a perfect generator of separate classes.
    """
    method, x, y, prior, *_ = trained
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


def confusion(trained: Trained) -> dict[str, list[tuple[int, int, int]]]:
    """For `zsl` and any `gzsl`: a true class, an answer, and how many rows have the two."""
    y, n_seen = _array(trained.y), len(trained.method.task.seen)
    answers = {"zsl": np.where(y >= n_seen, trained.zsl, UNLABELLED)}
    if n_seen:
        answers["gzsl"] = trained.gzsl
    found = {}
    for task, chosen in answers.items():
        counts = Counter(zip(y.tolist(), chosen.tolist(), strict=True))
        found[task] = [(*pair, rows) for pair, rows in counts.items() if pair[1] != UNLABELLED]
    return found


def tsne(trained: Trained) -> dict[str, Any]:
    """Real beside generated rows of the most confused unseen classes, as the classifier gets them.

    Without a generator, some test rows of seen and unseen classes, as `visualize` gives them.
    """
    method = trained.method
    if not method.has_generator():
        return _tsne(method.visualize, trained, _some_classes(trained))
    sizes = np.bincount(_array(trained.y))
    pairs = sorted(confusion(trained)["zsl"], key=lambda c: (c[0] == c[1], -c[2] / sizes[c[0]]))
    classes = list(dict.fromkeys(label for pair in pairs for label in pair[:2]))[:TSNE_CLASSES]
    return _tsne(method.embed, trained, classes, generate=True)


def tsne_of_input(trained: Trained) -> dict[str, Any]:
    """The rows that `tsne` shows without a generator, as the data set has them."""
    return _tsne(lambda rows: rows, trained, _some_classes(trained))


DIAGNOSTICS: dict[str, Callable[[Trained], Any]] = {
    "ape": accumulated_prior_error,
    "confusion": confusion,
    "tsne": tsne,
    "tsne-input": tsne_of_input,
}


def are_recorded(names: Sequence[str], found: Mapping[str, Any]) -> bool:
    """A t-SNE from release 0.3 or earlier lacks the generated rows, and so does not count."""
    return all(name in found and (name != "tsne" or "generated" in found[name]) for name in names)


def check_diagnostics(names: Sequence[str], method: type[Method]) -> None:
    for name in names:
        if name not in DIAGNOSTICS:
            raise unknown("diagnostic", name, DIAGNOSTICS)
    if "ape" in names and not method.has_generator():
        raise InputError(f"The diagnostic ape needs a generator, and {method.name} has none.")


def generator_spread(method: Method) -> float | None:
    """Synthetic unseen rows' variance within a class, over labelled rows', both as embedded."""
    task = method.task
    if not (method.has_generator() and len(task.x)):
        return None
    classes = task.unseen[: SPREAD_ROWS // SPREAD_ROWS_PER_CLASS]
    labels = classes.repeat_interleave(SPREAD_ROWS_PER_CLASS)
    rows = task.y.argsort(stable=True)[:SPREAD_ROWS]
    try:
        fake = _variance_within(engine.in_chunks(method.synthesize, labels.clone()), labels)
        spread = fake / _variance_within(engine.in_chunks(method.embed, task.x[rows]), task.y[rows])
    except Exception:  # nothing else may call `synthesize`, and `check` reports a faulty one
        return None
    return float(spread) if spread.isfinite() else None


def _variance_within(x: Tensor, y: Tensor) -> Tensor:
    x, (classes, y) = x.float(), torch.unique(y, return_inverse=True)
    residuals = x - engine.class_means(x, y, len(classes))[y]
    return residuals.square().sum() / (len(x) - len(classes))


def _posteriors(x: Floats, y: Indices, queries: Floats, n_classes: int) -> Floats:
    from sklearn.linear_model import LogisticRegression

    posteriors, present = np.zeros((len(queries), n_classes)), np.unique(y)
    if len(present) == 1:
        posteriors[:, present] = 1
    else:
        model = LogisticRegression(C=1 / (APE_PENALTY * len(x)), max_iter=2000).fit(x, y)
        posteriors[:, present] = model.predict_proba(queries)
    return posteriors


def _some_classes(trained: Trained) -> list[int]:
    present, n_seen = np.unique(_array(trained.y)), len(trained.method.task.seen)
    sides = present[present < n_seen], present[present >= n_seen]
    return [c for side in sides for c in side[:: max(1, len(side) // TSNE_CLASSES)][:TSNE_CLASSES]]


def _tsne(
    view: Callable[[Tensor], Tensor], trained: Trained, classes: list[int], generate: bool = False
) -> dict[str, Any]:
    """Each point's class and place. The last `generated` points are synthetic rows."""
    from sklearn.manifold import TSNE

    labels = _array(trained.y)
    rows = [row for label in classes for row in np.flatnonzero(labels == label)[:TSNE_ROWS]]
    if len(rows) < 4:
        return {"classes": [], "points": [], "generated": 0}
    viewed, y = engine.in_chunks(view, trained.x[rows]).float(), trained.y[rows]
    if generate:
        wanted = y.new_tensor(classes).repeat_interleave(TSNE_ROWS)
        viewed = torch.cat([viewed, engine.in_chunks(trained.method.synthesize, wanted).float()])
        y = torch.cat([y, wanted])
    perplexity = min(30, len(y) / 3)
    # A random start copes with rows that are all alike, as a collapsed method's are.
    model = TSNE(perplexity=perplexity, init="random", method="exact", random_state=42)
    points = model.fit_transform(_array(viewed)).astype(float).round(2)
    return {"classes": y.tolist(), "points": points.tolist(), "generated": len(y) - len(rows)}


def _array(tensor: Tensor) -> NDArray[Any]:
    return tensor.cpu().numpy()
