"""Row-wise work on many rows, in bounded memory."""

from collections.abc import Callable

import torch
from torch import Tensor

CHUNK_ROWS = 2048


@torch.no_grad()
def in_chunks(
    function: Callable[[Tensor], Tensor],
    rows: Tensor,
    size: int = CHUNK_ROWS,
    out: Tensor | None = None,
) -> Tensor:
    """`function(rows)` without gradients, written piece by piece into one tensor."""
    for start in range(0, max(len(rows), 1), size):
        piece = function(rows[start : start + size])
        if out is None:
            out = piece.new_empty(len(rows), *piece.shape[1:])
        out[start : start + size] = piece
    assert out is not None
    return out
