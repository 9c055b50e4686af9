"""A sparse, symmetric matrix of links."""

from zslbench.api.lazy import Tensor, torch


class LinkMatrix:
    """W + Wᵀ, where W[i, targets[i, j]] = weights[i, j]. Nodes after the last i link to none."""

    def __init__(self, weights: Tensor, targets: Tensor, n_nodes: int) -> None:
        nodes = torch.arange(n_nodes, device=targets.device)
        sources = nodes[: len(targets), None].expand_as(targets).flatten()
        rows, order = torch.cat([sources, targets.flatten()]).sort(stable=True)
        self._starts = torch.searchsorted(rows, nodes)
        self._columns = torch.cat([targets.flatten(), sources])[order]
        self._weights = weights.flatten().repeat(2)[order]

    def __matmul__(self, values: Tensor) -> Tensor:
        # Unlike index_add, this sums in the same order every time on CUDA too.
        return torch.nn.functional.embedding_bag(
            self._columns, values, self._starts, mode="sum", per_sample_weights=self._weights
        )
