"""Adam and AdamW: one fused kernel a step, and the plain version to compare it with."""

from collections.abc import Sequence
from itertools import islice
from math import ceil
from typing import Any

import torch
from torch import Tensor, nn

from zslbench.support.state import Stateful


class Adam(Stateful):
    """Adam over networks and bare tensors; with `weight_decay`, AdamW.

    Gradients go straight from autograd into the fused kernel. So none is computed for a network
    outside the step, none is kept or zeroed, and the step can be captured in a CUDA graph.
    """

    training_only = True

    def __init__(
        self,
        *parts: nn.Module | Tensor,
        lr: float,
        betas: tuple[float, float] = (0.5, 0.999),
        weight_decay: float = 0.0,
    ) -> None:
        self._lr = lr
        self._betas, self._weight_decay = betas, weight_decay
        self._weights: list[Tensor] = [
            weight
            for part in parts
            for weight in ([part] if isinstance(part, Tensor) else part.parameters())
        ]
        self._start()

    @property
    def weights(self) -> list[Tensor]:
        return self._weights

    def _start(self) -> None:
        # CUDA's kernel leaves its vector path unless each tensor starts at a multiple of 4 values.
        sizes = [4 * ceil(weight.numel() / 4) for weight in self._weights]
        self.moments = self._weights[0].new_zeros(2, sum(sizes))
        self.steps = self.moments.new_zeros((), dtype=torch.float32)
        self.rate = self.steps.new_full((), self._lr)
        self._first, self._second = (
            [
                part[: weight.numel()].view_as(weight)
                for part, weight in zip(moment.split(sizes), self._weights, strict=True)
            ]
            for moment in self.moments
        )

    def scale_lr(self, factor: float) -> None:
        """Use this multiple of the first learning rate from now on, in CUDA graphs too."""
        self.rate.fill_(self._lr * factor)

    def minimise(self, loss: Tensor, *others: "Adam") -> None:
        """Take one step on `loss`, together with any other optimisers."""
        weights = [weight for optimiser in (self, *others) for weight in optimiser._weights]
        gradients = iter(self._gradients(loss, weights))
        for optimiser in (self, *others):
            optimiser.step(list(islice(gradients, len(optimiser._weights))))

    def _gradients(self, loss: Tensor, weights: list[Tensor]) -> Sequence[Any]:
        return torch.autograd.grad(loss, weights, materialize_grads=True)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        """Take one step on gradients given in the order of the weights."""
        self.steps.add_(1)
        # What torch.optim.AdamW(fused=True) calls, less bookkeeping that outweighs a small step.
        torch._fused_adamw_(
            self._weights,
            [gradient.contiguous() for gradient in gradients],
            self._first,
            self._second,
            [],
            [self.steps] * len(self._weights),
            lr=self.rate,
            beta1=self._betas[0],
            beta2=self._betas[1],
            weight_decay=self._weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )


class PlainAdam(Adam):
    """torch.optim's default implementation, driven by `backward` and `step`."""

    def _start(self) -> None:
        self.optimiser = torch.optim.AdamW(
            self._weights, self._lr, self._betas, weight_decay=self._weight_decay
        )

    def scale_lr(self, factor: float) -> None:
        self.optimiser.param_groups[0]["lr"] = self._lr * factor

    def _gradients(self, loss: Tensor, weights: list[Tensor]) -> Sequence[Any]:
        for weight in weights:
            weight.grad = None
        loss.backward()
        return [weight.grad for weight in weights]

    def step(self, gradients: Sequence[Tensor]) -> None:
        for weight, gradient in zip(self._weights, gradients, strict=True):
            weight.grad = gradient
        self.optimiser.step()
