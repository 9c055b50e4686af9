"""The linear softmax classifier that scores test rows and estimates priors."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear

from zslbench.engine.optimisers import Adam, PlainAdam
from zslbench.engine.stepping import steps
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
        """Train from fresh weights, yielding after each shuffled epoch.

        If `x` is in bf16, so are the products. The weights stay in fp32.
        """
        dtype = torch.promote_types(x.dtype, torch.float32)
        self.weight = x.new_empty(n_classes, x.shape[1], dtype=dtype)
        self.bias = x.new_zeros(n_classes, dtype=dtype)
        if xavier:
            torch.nn.init.xavier_uniform_(self.weight)
        else:
            self.weight.normal_(std=0.02)
        optimiser = self.optimiser_type(self.weight, self.bias, lr=lr)
        for _ in steps(epochs):
            for rows in torch.randperm(len(x), device=x.device).split(batch_size):
                optimiser.step(self.gradients(x.index_select(0, rows), y.index_select(0, rows)))
            yield

    def gradients(self, x: Tensor, y: Tensor) -> list[Tensor]:
        logits = linear(x, self.weight.to(x.dtype), self.bias.to(x.dtype))
        error = logits.softmax(1, dtype=self.weight.dtype)
        error.scatter_add_(1, y[:, None], error.new_full((len(y), 1), -1)).div_(len(y))
        return [(error.T.to(x.dtype) @ x).to(error.dtype), error.sum(0)]


class PlainSoftmax(Softmax):
    """The same by autograd and torch.optim, in fp32."""

    optimiser_type = PlainAdam

    @torch.enable_grad()
    def gradients(self, x: Tensor, y: Tensor) -> list[Tensor]:
        weights = [self.weight.requires_grad_(), self.bias.requires_grad_()]
        gradients = torch.autograd.grad(cross_entropy(self(x), y), weights)
        self.weight.requires_grad = self.bias.requires_grad = False
        return list(gradients)
