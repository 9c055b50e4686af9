"""The linear softmax classifier that scores test rows and estimates priors."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear

from zslbench.engine.networks import overrides
from zslbench.engine.optimisers import Adam, PlainAdam
from zslbench.support.state import Stateful


class Softmax(Stateful):
    """One affine layer trained on mean cross-entropy, with its gradient in closed form."""

    weight: Tensor
    bias: Tensor
    optimiser_type = Adam

    def __call__(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)

    def fit(
        self,
        x: Tensor,
        y: Tensor,
        n_classes: int,
        *,
        lr: float,
        epochs: int,
        batch_size: int,
        xavier: bool = False,
    ) -> Iterator[None]:
        """Train from fresh weights, yielding after each shuffled epoch."""
        self.weight = x.new_empty(n_classes, x.shape[1])
        self.bias = x.new_zeros(n_classes)
        if xavier:
            torch.nn.init.xavier_uniform_(self.weight)
        else:
            self.weight.normal_(std=0.02)
        optimiser = self.optimiser_type(self.weight, self.bias, lr=lr)
        for _ in range(epochs):
            order = torch.randperm(len(x), device=x.device)
            for rows, labels in zip(
                order.split(batch_size), y[order].split(batch_size), strict=True
            ):
                optimiser.step(self.gradients(x.index_select(0, rows), labels))
            yield

    def gradients(self, x: Tensor, y: Tensor) -> list[Tensor]:
        if overrides(self, Softmax, "__call__"):
            return self._by_autograd(x, y)
        error = self(x).softmax(1)
        error.scatter_add_(1, y[:, None], error.new_full((len(y), 1), -1)).div_(len(y))
        return [error.T @ x, error.sum(0)]

    @torch.enable_grad()
    def _by_autograd(self, x: Tensor, y: Tensor) -> list[Tensor]:
        weights = [self.weight.requires_grad_(), self.bias.requires_grad_()]
        gradients = torch.autograd.grad(cross_entropy(self(x), y), weights, materialize_grads=True)
        self.weight.requires_grad = self.bias.requires_grad = False
        return list(gradients)


class PlainSoftmax(Softmax):
    """The same by autograd and torch.optim."""

    optimiser_type = PlainAdam
    gradients = Softmax._by_autograd
