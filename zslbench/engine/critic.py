"""Wasserstein critics with a gradient penalty: by autograd, and in closed form."""

from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from zslbench.engine.networks import MLP, SLOPE
from zslbench.engine.optimisers import Adam
from zslbench.engine.preprocess import unit
from zslbench.support.state import Stateful

TINY = 1e-12


class Penalty(Stateful):
    """The gradient penalty's weight. Several critics may share one.

    If `adaptive`, it grows by a tenth while the penalty is above 1.05 and shrinks while it is below
    1.001, as in the code of TF-VAEGAN and its successors. `target` is the length that the critic's
    gradient is pulled to.
    """

    target = 1.0

    def __init__(self, weight: float = 10.0, adaptive: bool = False) -> None:
        self.weight = torch.tensor(weight)
        self._adaptive = adaptive

    def adapt(self, penalty: Tensor) -> None:
        if self._adaptive:
            factor = torch.where(penalty > 1.05, 1.1, torch.where(penalty < 1.001, 1 / 1.1, 1.0))
            self.weight.mul_(factor).clamp_(min=TINY)


class ZeroCentredPenalty(Penalty):
    """Lets a critic go flat where fakes match real rows (Thanh-Tung et al., ICLR 2019)."""

    target = 0.0


class Critic(Stateful):
    """Trains any network on scale · (mean D(fake) − mean D(real) + λ · penalty) by autograd.

    With a `radius`, the penalty is taken at interpolates rescaled to that length.
    """

    training_only = True

    def __init__(
        self,
        net: nn.Module,
        optimiser: Adam,
        penalty: Penalty,
        scale: float = 1.0,
        radius: float | None = None,
    ) -> None:
        self.net, self.optimiser, self.penalty = net, optimiser, penalty
        self._scale, self._radius = scale, radius

    def __call__(self, x: Tensor, condition: Tensor | None = None) -> Tensor:
        return self.net(x if condition is None else torch.cat([x, condition], -1))

    def step(
        self, real: Tensor, fake: Tensor, condition: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """One update on detached batches. Returns the loss and the unweighted penalty."""
        loss, penalty = self.loss(real, fake, condition, torch.rand_like(real[:, :1]))
        self.optimiser.minimise(loss)
        return loss.detach(), penalty.detach()

    def loss(
        self, real: Tensor, fake: Tensor, condition: Tensor | None, mix: Tensor
    ) -> tuple[Tensor, Tensor]:
        between = mix * real + (1 - mix) * fake
        if self._radius is not None:
            between = self._radius * unit(between)
        between.requires_grad_()
        (slope,) = torch.autograd.grad(self(between, condition).sum(), between, create_graph=True)
        penalty = (slope.norm(dim=1) - self.penalty.target).square().mean()
        distance = self(fake, condition).mean() - self(real, condition).mean()
        return self._scale * (distance + self.penalty.weight * penalty), penalty


class TunedCritic(Critic):
    """The same step with no graph, for an MLP with one hidden layer and one output.

    D(x, a) = w · LeakyReLU(W_x x + W_a a + b). Write v for w times the activation's slopes at a
    row. Then ∇ₓD = v W_x, and v is piecewise constant, so each gradient is a matrix product.
    A subclass, or any other network or optimiser, is trained by autograd as `Critic` does it.
    """

    _gradient: Tensor | None = None  # reused, because fresh pages cost half as much as the product

    @cached_property
    def _has_closed_form(self) -> bool:
        net = self.net
        return (
            (type(self), type(self.optimiser)) == (TunedCritic, Adam)
            and isinstance(net, MLP)
            and net.is_plain()
            and [len(weight) for weight in net.weights[2:]] == [1, 1]  # the head, and no more
            and list(map(id, net.weights)) == list(map(id, self.optimiser.weights))
        )

    def step(
        self, real: Tensor, fake: Tensor, condition: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        if not self._has_closed_form:
            return super().step(real, fake, condition)
        mix = torch.rand_like(real[:, :1])
        gradients, loss, penalty = self.gradients(real, fake, condition, mix)
        self.optimiser.step(gradients)
        return loss, penalty

    @torch.no_grad()
    def gradients(
        self, real: Tensor, fake: Tensor, condition: Tensor | None, mix: Tensor
    ) -> tuple[list[Tensor], Tensor, Tensor]:
        """The gradients of `loss` in the order of the network's weights, and its two values."""
        assert isinstance(self.net, MLP)
        weight, bias, head, head_bias = self.net.weights
        batch, width = real.shape
        cast = weight.to(_product_type(weight))
        w_x, w_a = cast[:, :width], cast[:, width:]
        head = torch.where(head.abs() < TINY, TINY, head).T  # its gradient divides by it, below

        # Activations are units × rows, which BLAS multiplies faster than the other way round.
        # The first layer is linear, so the interpolate's product is a mix of the other two.
        rows = torch.cat([real, fake.to(real.dtype), real])
        pre = cast.new_empty(len(weight), 3 * batch)
        at_real, at_fake, at_between = pre.split(batch, 1)
        _product(w_x, rows[: 2 * batch].T, out=pre[:, : 2 * batch])
        torch.lerp(at_fake, at_real, mix.T.to(pre.dtype), out=at_between)
        if self._radius is not None:
            at_between.mul_(self._radius / _lengths(rows[batch : 2 * batch].lerp(real, mix)).T)
        shift = bias[:, None] if condition is None else torch.addmm(bias[:, None], w_a, condition.T)
        pre.unflatten(1, (3, batch)).add_(shift[:, None])
        gaps = (leaky_relu(at_fake, SLOPE) - leaky_relu(at_real, SLOPE)).mean(1, dtype=head.dtype)
        distance = (gaps * head.T).sum()
        torch.ops.aten.leaky_relu_backward(head.to(pre.dtype), pre, SLOPE, False, grad_input=pre)
        v, v_real, v_fake, v_between = pre, at_real, at_fake, at_between  # overwritten in place

        slope = (w_x.T @ v_between).T.to(real.dtype)
        length = _lengths(slope)
        excess = length - self.penalty.target
        torch.mul(slope, excess / length * (2 * self.penalty.weight), out=rows[2 * batch :])

        # One product over the stacked rows gives all of W_x's gradient.
        if self._gradient is None:
            self._gradient = torch.empty_like(weight)
        d_weight, share = self._gradient, self._scale / batch
        rows[:batch].neg_()
        _product(v, rows.mul_(share), out=d_weight[:, :width])
        d_pre = (v_fake - v_real).mul_(share)
        if condition is not None:
            _product(d_pre, condition, out=d_weight[:, width:])
        d_bias = d_pre.sum(1, dtype=bias.dtype)

        # Scaling a unit's inputs or its head changes the loss alike, which saves a product.
        with torch.autocast(weight.device.type if weight.is_cuda else "cpu", enabled=False):
            along_weight = torch.bmm(weight[:, None], d_weight[:, None].mT).flatten()
        d_head = along_weight.addcmul_(bias, d_bias) / head.T

        penalty = excess.square().mean()
        loss = self._scale * (distance + self.penalty.weight * penalty)
        return [d_weight, d_bias, d_head, torch.zeros_like(head_bias)], loss, penalty


def _lengths(x: Tensor) -> Tensor:
    return torch.linalg.vector_norm(x, dim=1, keepdim=True).clamp_(min=TINY)


def _product_type(x: Tensor) -> torch.dtype:
    device = "cuda" if x.is_cuda else "cpu"
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else x.dtype


def _product(a: Tensor, b: Tensor, out: Tensor) -> None:
    """`out = a @ b` in the current precision, which `out=` alone would ignore."""
    if a.dtype == b.dtype == out.dtype:
        torch.mm(a, b, out=out)
    else:
        out.copy_(a @ b)
