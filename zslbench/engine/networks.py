"""The layers that feature generators are made of."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

SLOPE = 0.2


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

    def is_plain(self) -> bool:
        """Whether it computes what it was made to: no subclass, other layer, hook or freezing."""
        return (
            type(self) is MLP
            and all(type(layer) is nn.Linear and layer.bias is not None for layer in self.layers)
            and not any(m._forward_hooks or m._forward_pre_hooks for m in self.modules())
            and all(weight.requires_grad and not weight._backward_hooks for weight in self.weights)
        )

    def hidden(self, x: Tensor) -> Tensor:
        """The last hidden layer, after its activation."""
        *layers, _ = self.layers
        for layer in layers:
            spare = not torch.is_grad_enabled() and type(layer) is nn.Linear
            x = leaky_relu(layer(x), SLOPE, inplace=spare and not layer._forward_hooks)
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
