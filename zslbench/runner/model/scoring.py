"""A method's scores and choices for rows. No label is needed here."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from zslbench.api import Method
from zslbench.api.lazy import Tensor, engine, torch
from zslbench.data.dataset import Indices
from zslbench.data.formats.stored_rows import StoredRows
from zslbench.errors import RunError
from zslbench.runner.metrics import Choices

Features = NDArray[np.float32] | StoredRows


def on_device(array: NDArray[np.generic], device: "str | torch.device") -> Tensor:
    return torch.from_numpy(array).to(device)


def map_rows(
    function: Callable[[Tensor], Tensor], features: Features, rows: Indices, device: "torch.device"
) -> Tensor:
    """`function` of some rows, which are copied to the device a chunk at a time."""
    return engine.in_chunks(
        lambda chunk: function(on_device(features[chunk.numpy()], device)), torch.from_numpy(rows)
    )


def scores_of(method: Method, embedded: Tensor, classes: Tensor) -> Tensor:
    scores = method.score(embedded.clone(), classes.clone())  # which it may change in place
    shape = (len(embedded), len(classes))
    if not isinstance(scores, Tensor) or scores.shape != shape:
        found = tuple(scores.shape) if isinstance(scores, Tensor) else type(scores).__name__
        raise RunError(f"score must return a tensor of rows × classes, {shape}, not {found}.")
    return scores


def choose(method: Method, embedded: Tensor, classes: Tensor) -> Choices:
    """The best seen and unseen of `classes` for each row. A score of -inf rules a class out."""
    n_seen = len(classes) - len(method.task.unseen)

    def best_of_each_side(rows: Tensor) -> Tensor:
        scores = scores_of(method, rows, classes)
        unseen_top, unseen = scores[:, n_seen:].max(1)  # NaN wins a maximum
        seen_top, seen = scores[:, :n_seen].max(1) if n_seen else (unseen_top - torch.inf, unseen)
        columns = (classes[seen], classes[n_seen + unseen], seen_top, unseen_top)
        return torch.stack([column.double() for column in columns], 1)

    seen, unseen, seen_top, unseen_top = (
        engine.in_chunks(best_of_each_side, embedded).cpu().numpy().T
    )
    broken = np.count_nonzero(~np.isfinite(np.maximum(seen_top, unseen_top)))
    if broken:
        raise RunError(f"The scores of {broken} of {len(seen)} rows are not finite.")
    return Choices(seen.astype(np.int64), unseen.astype(np.int64), seen_top - unseen_top)
