"""ZLaP: labels spread from the class names over a graph of rows and names.

W links each row to its nearest other rows by max(cos, 0), and to its nearest names by
max(cos, 0)^power. With A = W + Wᵀ, its degrees D and S = D^−½ A D^−½, the scores f of class k
solve (I − α S) f = e_k, where e_k marks the node of its name. It has not been checked against its
authors' code.
"""

from math import ceil, log

from zslbench import setting
from zslbench.api.lazy import Tensor, torch
from zslbench_plugins.names.base import PoolMethod, PoolSettings
from zslbench_plugins.names.graph import LinkMatrix
from zslbench_plugins.names.neighbours import nearest

TOLERANCE = 1e-9
# The zero-shot answer decides for a row that no label reaches, and is too faint to move another.
LOG_FAINT = -80


class ZlapSettings(PoolSettings):
    neighbours: int = setting(
        4, "The nearest other rows that a row links to", "paper", ge=1, search=(1, 10)
    )
    names: int = setting(5, "The nearest class names that a row links to", "paper", ge=1)
    power: float = setting(5.0, "The exponent of a link to a name", "paper", gt=0, search=(1, 15))
    alpha: float = setting(0.3, "How far labels spread", "paper", gt=0, lt=1, search=(0.1, 0.9))


class Zlap(PoolMethod):
    """Label propagation from the class names through the pool."""

    name = "zlap"
    citation = (
        "Stojnić, Kalantidis and Tolias, Label Propagation for Zero-shot Classification with "
        "Vision-Language Models, CVPR 2024"
    )
    revision = 2
    Settings = ZlapSettings

    def label_pool(self, x: Tensor, cosines: Tensor, neighbours: Tensor) -> Tensor:
        n_rows, n_classes = len(x), len(self.task.classes)
        n_nodes, alpha = n_rows + n_classes, self.settings.alpha
        weights, targets = self._links(x, cosines, neighbours)
        degrees = (LinkMatrix(weights, targets, n_nodes) @ x.new_ones(n_nodes, 1)).flatten()
        scales = torch.where(degrees > 0, degrees, 1).rsqrt()
        spread = LinkMatrix(weights * scales[:n_rows, None] * scales[targets], targets, n_nodes)

        f = x.new_zeros(n_nodes, n_classes)
        for _ in range(ceil(log(TOLERANCE, alpha))):  # f ← α S f + e leaves α of the error
            f = (spread @ f).mul_(alpha)
            f[n_rows:].diagonal().add_(1)
        self.messages = scales[:, None] * f
        return self._logits(x, f[:n_rows])

    def label_new(self, x: Tensor, cosines: Tensor, neighbours: Tensor) -> Tensor:
        """A row's own line of the system, f_i = α Σ_j S_ij f_j, up to a factor."""
        weights, targets = self._links(x, cosines, neighbours)
        return self._logits(x, (weights[..., None] * self.messages[targets]).sum(1))

    def _links(self, x: Tensor, cosines: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
        """The rows of W. The names' nodes come after the pool's."""
        s = self.settings
        to_names, names = nearest(x, self.task.class_vectors, s.names)
        weights = torch.cat([cosines.clamp(min=0), to_names.clamp(min=0) ** s.power], 1)
        return weights, torch.cat([neighbours, len(self.pool.rows) + names], 1)

    def _logits(self, x: Tensor, f: Tensor) -> Tensor:
        faint = self.log_zero_shot(x).add_(LOG_FAINT)
        return f.clamp(min=0).log_().logaddexp(faint).add_(self.log_prior)
