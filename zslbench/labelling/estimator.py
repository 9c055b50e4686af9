"""Any method as a scikit-learn estimator."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets

from zslbench.api import Method, Prior
from zslbench.data import Dataset, from_arrays
from zslbench.data.dataset import UNLABELLED, Indices
from zslbench.data.frames import as_array
from zslbench.data.known import with_known
from zslbench.errors import InputError
from zslbench.labelling.library import fit
from zslbench.registry import load_registry
from zslbench.runner.planning.grid import Grid

try:
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError:
    raise ImportError("This needs scikit-learn 1.6: pip install 'zslbench[sklearn]'") from None

MOST_RIVALS = 0.25
"""The share of other class vectors that may lie nearer to a class's rows than its own, if they
all lie in the features' space. Unrelated vectors would have a half."""

BY_POSITION: dict[str, Any] = {"labels_from": 0, "vectors_in": "rows"}
"""As scikit-learn has them, so there is nothing to ask."""


class ZeroShotClassifier(ClassifierMixin, BaseEstimator):
    """A classifier for classes that need no labelled row.

    `class_vectors` has a row for each class, and `y` holds their positions. As in
    `sklearn.semi_supervised`, -1 marks the pool, and a class with no labelled row is unseen.

    The class vectors must lie in the features' space if no class has a labelled row, if every
    class has one, or if the method works from names alone. Any labelled rows are then its shots,
    as they are whenever they show that the vectors lie there and the method can use that.

    `method`, `prior` and `settings` are as in `zslbench.fit`, and `flags` holds any other argument
    of that function, such as `preset` or `calibrate`. With `pool="unseen"`, the pool is taken to
    have no row of a seen class.

    After `fit`, `transduction_` has a class for each row, and `model_` is the trained model.
    """

    def __init__(
        self,
        class_vectors: Any,
        method: str | type[Method] = "anchormix",
        prior: str | type[Prior] | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        *,
        pool: str = "mixed",
        flags: Mapping[str, Any] | None = None,
    ) -> None:
        self.class_vectors = class_vectors
        self.method = method
        self.prior = prior
        self.settings = settings
        self.random_state = random_state
        self.pool = pool
        self.flags = flags

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float32, copy=True)
        # The labels are positions, so a data frame's index has no say.
        vectors = as_array(self.class_vectors, "class_vectors").copy()
        if vectors.ndim != 2:
            raise InputError("class_vectors must be a matrix with a row for each class.")
        y = _positions(y, len(vectors))
        data = self._dataset(X, y, vectors)
        # One preset, so that the answers do not depend on whether there is a GPU.
        flags = {"preset": "fast", "eval_every": 0, **(self.flags or {})}
        in_pool = y == UNLABELLED
        if not data.origin.names_only:
            flags["pool"] = self.pool if in_pool.any() else "mixed"
        self.model_ = fit(
            data, self.method, self.prior, seed=self._seed(), settings=self.settings, **flags
        )
        self.classes_ = np.arange(len(data.class_vectors))
        self.transduction_ = y.copy()
        if in_pool.any():
            self.transduction_[in_pool] = self._pool_answers(X[in_pool], np.unique(y[~in_pool]))
        return self

    def predict(self, X: Any) -> Indices:
        """Among all the classes, seen or not."""
        rows = self._rows(X)
        return self.model_.predict(rows, vectors_in="rows")["gzsl"].to_numpy().astype(np.int64)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The first call may train again, to calibrate the chances."""
        rows = self._rows(X)
        chances = self.model_.probabilities(rows, vectors_in="rows")
        return chances[self.classes_.astype(str)].to_numpy()

    def _pool_answers(self, pool: NDArray[np.float32], labelled: Indices) -> Indices:
        answers = self.model_.predictions["gzsl" if self.pool == "mixed" else "zsl"].astype(int)
        lacks_labelled_classes = self.pool != "mixed" and len(labelled) < len(self.classes_)
        if lacks_labelled_classes and answers.isin(labelled).any():
            # The labelled rows were shots, so the method was free to answer with their classes.
            chances = self.model_.probabilities(pool, vectors_in="rows")
            answers = chances.drop(columns=labelled.astype(str)).idxmax(axis=1).astype(int)
        return answers.to_numpy()

    def _rows(self, X: Any) -> NDArray[np.float32]:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float32, reset=False)

    def _dataset(self, X: NDArray[np.float32], y: Indices, vectors: NDArray[Any]) -> Dataset:
        labelled = np.flatnonzero(y != UNLABELLED)
        if len(labelled) == len(y):  # a run needs some rows to answer
            X, y = np.concatenate([X, X]), np.concatenate([y, np.full_like(y, UNLABELLED)])
        n_labelled_classes = len(np.unique(y[labelled]))
        if 0 < n_labelled_classes < len(vectors) and not self._are_names(X, y, vectors):
            data = from_arrays(X, np.where(y == UNLABELLED, np.nan, y), vectors, **BY_POSITION)
            # No row is held out for scoring.
            return replace(data, trainval=labelled, test_seen=labelled[:0])
        if vectors.shape[1:] != X.shape[1:]:
            raise InputError(
                f"{n_labelled_classes} of the {len(vectors)} classes have labelled rows. With none "
                "or all, or with a names-only method, class_vectors must lie in the features' "
                f"space, but its shape is {vectors.shape} and X has {X.shape[1]} features."
            )
        data = from_arrays(X, None, vectors, names_only=True, **BY_POSITION)
        return with_known(data, dict(zip(labelled, y[labelled], strict=True)))

    def _are_names(self, X: NDArray[np.float32], y: Indices, vectors: NDArray[Any]) -> bool:
        """Whether the method should compare the rows with the class vectors directly."""
        method = self.method
        if isinstance(method, str):
            method = load_registry(Grid(method=(method,), **self.flags or {}).plugin).method(method)
        if method.needs_seen_classes or not method.uses_shots or X.shape[1] != vectors.shape[1]:
            return method.needs_shared_space
        labelled = np.unique(y[y != UNLABELLED])
        # Less the means, since photos and texts lie apart even in a space that they share.
        means = np.stack([X[y == c].mean(0) for c in labelled]) - X.mean(0)
        cosines = cosine_similarity(means, vectors - vectors.mean(0))
        rivals = cosines > np.take_along_axis(cosines, labelled[:, None], 1)
        return method.needs_shared_space or bool(rivals.mean() < MOST_RIVALS)

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))


def _positions(y: NDArray[Any], n_classes: int) -> Indices:
    check_classification_targets(y)
    is_position = np.isin(y, np.arange(UNLABELLED, n_classes))
    if not is_position.all():
        raise InputError(
            f"y holds {y[~is_position].tolist()[0]!r}. It must hold positions in class_vectors, "
            f"from 0 to {n_classes - 1}, or -1 for a row of the pool."
        )
    return y.astype(np.int64)
