"""The layers that feature generators are made of."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

SLOPE = 0.2


def overrides(part: object, base: type, *methods: str) -> bool:
    """Whether a subclass, or `part` itself, replaces one of these methods of `base`."""
    return any(getattr(getattr(part, m), "__func__", None) is not getattr(base, m) for m in methods)


class MLP(nn.Module):
    """Affine layers of the given widths with LeakyReLU between them.

    Weights start at N(0, std²) and biases at 0, or as PyTorch starts them if `std` is None.
    """

    def __init__(self, *widths: int, std: float | None = 0.02) -> None:
        super().__init__()
        layers = [nn.Linear(inputs, outputs) for inputs, outputs in pairwise(widths)]
        self.layers = nn.ModuleList(layers)
        if std is not None:
            for layer in layers:
                nn.init.normal_(layer.weight, std=std)
                nn.init.zeros_(layer.bias)

    @property
    def weights(self) -> list[Tensor]:
        """Each layer's weight and bias in turn."""
        return [tensor for layer in self.layers.children() for tensor in layer.parameters(False)]

    def hidden(self, x: Tensor) -> Tensor:
        """The last hidden layer, after its activation."""
        *layers, _ = self.layers
        for layer in layers:
            x = leaky_relu(layer(x), SLOPE)
        return x

    def output(self, hidden: Tensor) -> Tensor:
        return self.layers[-1](hidden)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.hidden(x))


class BatchNorm(nn.BatchNorm1d):
    """Always uses batch statistics. Stacked batches are normalised each on its own."""

    def __init__(self, width: int) -> None:
        super().__init__(width, track_running_stats=False)

    def forward(self, x: Tensor) -> Tensor:
        if x.dim() == 2:
            return super().forward(x)
        return torch.stack([self.forward(batch) for batch in x])
