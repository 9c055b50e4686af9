"""The tuned parts' shortcuts give way to whatever a subclass changes."""

import pytest
import torch
from torch import nn

from zslbench import InputError, engine

KITS = engine.KITS.values()


def hinge(self, real, fake, condition, mix):
    loss = (1 - self(real)).relu().mean() + (1 + self(fake)).relu().mean()
    return loss, loss


def squashed(self, x, condition=None):
    return self.net(x).tanh()


class Smooth(engine.MLP):
    def hidden(self, x):
        return self.layers[0](x).tanh()


class Ascent(engine.Adam):
    def minimise(self, loss, *others):
        super().minimise(-loss, *others)


def mlp(*widths, cls=engine.MLP):
    return cls(*widths or (4, 6, 1), std=None)


def with_layer(change):
    net = mlp()
    change(net.layers[0])
    return net


CHANGES = {
    "loss": {"members": {"loss": hinge}},
    "call": {"members": {"__call__": squashed}},
    "deeper": {"net": lambda: mlp(4, 6, 1, 1)},
    "linear": {"net": lambda: mlp(4, 1)},
    "two outputs": {"net": lambda: mlp(4, 6, 2)},
    "sequential": {"net": lambda: nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 1))},
    "activation": {"net": lambda: mlp(cls=Smooth)},
    "spectral norm": {"net": lambda: with_layer(nn.utils.parametrizations.spectral_norm)},
    "hook": {"net": lambda: with_layer(lambda x: x.register_forward_hook(lambda *a: a[2].sin()))},
    "minimise": {"adam": Ascent},
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_critic_takes_autograds_steps(change):
    def trained(base, members=(), net=mlp, adam=engine.Adam):
        torch.manual_seed(0)
        net = net()
        critic = type("Changed", (base,), dict(members))(net, adam(net, lr=0.1), engine.Penalty())
        for _ in range(3):
            critic.step(*torch.randn(2, 8, 4))
        return net.state_dict()

    tuned, plain = (trained(kit.critic, **CHANGES[change]) for kit in KITS)
    torch.testing.assert_close(tuned, plain, rtol=0, atol=0)


def test_an_unchanged_critic_needs_no_autograd(monkeypatch):
    monkeypatch.delattr(torch.autograd, "grad")
    net = mlp()
    critic = engine.TunedCritic(net, engine.Adam(net, lr=0.1), engine.Penalty())
    assert critic.step(*torch.randn(2, 8, 4)) > 0


@pytest.mark.parametrize("kit", KITS)
def test_a_softmax_is_trained_through_its_own_call(kit):
    class Negated(kit.softmax):
        def __call__(self, x):
            return -super().__call__(x)

    head, y = Negated(), torch.arange(3)
    list(head.fit(torch.eye(3), y, 3, lr=0.1, epochs=5, batch_size=3))
    assert torch.equal(head(torch.eye(3)).argmax(1), y)
    assert not head.weight.requires_grad


@pytest.mark.parametrize("kit", KITS)
def test_an_optimisers_own_step_is_taken_and_its_own_minimise_is_not_skipped(kit):
    class Backwards(kit.adam):
        def step(self, gradients):
            super().step([-gradient for gradient in gradients])

    x, y = torch.zeros(1, requires_grad=True), torch.zeros(1, requires_grad=True)
    first = kit.adam(x, lr=0.1)
    first.minimise((x + y).sum(), Backwards(y, lr=0.1))
    assert [x.item(), y.item()] == pytest.approx([-0.1, 0.1])
    with pytest.raises(InputError, match=r"Ascent\.minimise"):
        first.minimise((x + y).sum(), Ascent(y, lr=0.1))
