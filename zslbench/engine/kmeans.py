"""Lloyd's k-means on the device, with scikit-learn's stopping rule."""

import torch
from torch import Tensor

from zslbench.engine.chunks import in_chunks
from zslbench.engine.preprocess import add_by_class, class_sums


def kmeans(x: Tensor, centres: Tensor, iterations: int = 300, tolerance: float = 1e-4) -> Tensor:
    """Each row's cluster, starting from `centres`. A cluster that empties keeps its centre."""
    threshold = tolerance * x.var(0, correction=0).mean()
    clusters = _nearest(x, centres)
    sums = class_sums(x, clusters, len(centres))
    for _ in range(iterations):
        sizes = clusters.bincount(minlength=len(centres))[:, None]
        previous, centres = centres, torch.where(sizes > 0, sums / sizes, centres)
        before, clusters = clusters, _nearest(x, centres)
        moved = (before != clusters).nonzero().flatten()
        if len(moved) == 0 or (centres - previous).square().sum() <= threshold:
            break
        add_by_class(sums, x[moved], clusters[moved])
        add_by_class(sums, -x[moved], before[moved])
    return clusters


def _nearest(x: Tensor, centres: Tensor) -> Tensor:
    lengths = centres.square().sum(1)
    return in_chunks(lambda rows: torch.addmm(lengths, rows, centres.T, alpha=-2).argmin(1), x)
