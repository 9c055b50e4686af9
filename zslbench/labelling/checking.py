"""Which answers a person should check first, so that the method learns most from them."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from zslbench.data.dataset import Indices
from zslbench.labelling.labelling import Labels

FEWEST, MOST = 24, 96
"""Between these, as many rows are chosen as there are classes."""
MOST_CANDIDATES = 10_000


def worth_checking(labels: Labels) -> Indices:
    """The central row of each cluster of doubtful rows, the most doubtful cluster first.

    The least sure rows alone are often alike, or unlike any other, and so teach less.
    """
    doubt = 1 - labels.table.confidence.to_numpy() + 1e-6  # k-means needs some weight
    rows = np.flatnonzero(~labels.table.id.isin(labels.known))
    rows = rows[np.argsort(-doubt[rows], kind="stable")][:MOST_CANDIDATES]
    count = min(max(len(labels.titles), FEWEST), MOST)
    if len(rows) <= count:
        return rows
    x, clusters = normalize(labels.features[rows]), KMeans(count, n_init=1, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # that copies leave fewer clusters
        distances = clusters.fit_transform(x, sample_weight=doubt[rows])
    order = np.argsort(-np.bincount(clusters.labels_, doubt[rows]), kind="stable")
    central = rows[distances.argmin(axis=0)[order]]
    return np.array(list(dict.fromkeys(central)))
