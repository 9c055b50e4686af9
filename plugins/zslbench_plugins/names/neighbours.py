"""Nearest rows by cosine, in memory that grows with the rows and not with their square."""

import logging
import sys

from zslbench import InputError, Stateful
from zslbench.api.lazy import Tensor, engine, torch

CHUNK_ROWS = 256
SLOW_EXACT_ROWS = 200_000
HNSW_LINKS, HNSW_CANDIDATES = 16, 48

log = logging.getLogger("zslbench")


def nearest(x: Tensor, among: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each row's highest cosines with `among`, the highest first, and their places in it."""
    count = min(count, len(among))
    cosines = x.new_empty(len(x), count)
    places = torch.empty_like(cosines, dtype=torch.int64)
    for start in range(0, len(x), CHUNK_ROWS):
        chunk = slice(start, start + CHUNK_ROWS)
        cosines[chunk], places[chunk] = (x[chunk] @ among.T).topk(count)
    return cosines, places


def nearest_by_faiss(x: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Close to `nearest(x, x, count)`, from a hierarchical navigable small world (HNSW) index."""
    if sys.platform == "darwin":
        raise InputError(
            "search=faiss is not available on macOS, where FAISS and PyTorch each load their own "
            "OpenMP library and crash. Use search=exact."
        )
    try:
        import faiss
    except ImportError:
        raise InputError(
            "search=faiss needs the faiss extra: pip install 'zslbench[faiss]'"
        ) from None
    rows, threads = x.cpu().numpy(), torch.get_num_threads()
    index = faiss.IndexHNSWFlat(x.shape[1], HNSW_LINKS, faiss.METRIC_INNER_PRODUCT)
    index.hnsw.efConstruction = index.hnsw.efSearch = max(HNSW_CANDIDATES, count)
    faiss.omp_set_num_threads(1)  # several would build another index each time
    try:
        index.add(rows)
    finally:
        faiss.omp_set_num_threads(threads)
    found = index.search(rows, min(count, len(rows)))
    cosines, places = (torch.from_numpy(part).to(x.device) for part in found)
    # FAISS gives the place -1 where it finds too few, which becomes a link of no weight.
    return cosines.masked_fill(places < 0, 0), places.clamp(min=0)


class StoredPool(Stateful):
    """Rows of unit length, which can be recognised again without a search."""

    def keep(self, rows: Tensor) -> None:
        self.rows = rows
        self.keys, self.places = engine.in_chunks(_keys, rows).sort(stable=True)

    def find(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's first place, and whether it was found. Rarely, an equal key hides a row."""
        ranks = torch.searchsorted(self.keys, _keys(x)).clamp(max=len(self.keys) - 1)
        places = self.places[ranks]
        return places, (self.rows[places] == x).all(1)

    def links(self, count: int, search: str) -> tuple[Tensor, Tensor]:
        """The cosines and places of each row's `count` nearest other rows, or of all others."""
        x = self.rows
        if search == "faiss":
            cosines, places = nearest_by_faiss(x, count + 1)
        else:
            if len(x) > SLOW_EXACT_ROWS and not x.is_cuda and sys.platform != "darwin":
                log.warning("An exact search of %d rows is slow: try --set search=faiss.", len(x))
            cosines, places = nearest(x, x, count + 1)
        # A row that has copies need not come first in its own list, or be in it at all.
        is_itself = places == torch.arange(len(x), device=x.device)[:, None]
        others = is_itself.int().argsort(dim=1, stable=True)[:, :-1]
        return cosines.gather(1, others), places.gather(1, others)


def _keys(x: Tensor) -> Tensor:
    """A hash of each row's bits. It is summed in integers, so no batch or device rounds it."""
    multipliers = torch.arange(1, 2 * x.shape[1], 2, dtype=torch.int32, device=x.device) ** 3
    return (x.contiguous().view(torch.int32) * multipliers).sum(1, dtype=torch.int32)
