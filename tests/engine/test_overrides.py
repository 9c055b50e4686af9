"""The tuned critic's shortcut gives way to whatever a subclass changes."""

import pytest
import torch
from torch import nn

from zslbench import engine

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
        cls = type("Changed", (base,), members) if members else base
        critic = cls(net, adam(net, lr=0.1), engine.Penalty())
        for _ in range(3):
            critic.step(*torch.randn(2, 8, 4))
        return net.state_dict()

    tuned, plain = (trained(kit.critic, **CHANGES[change]) for kit in KITS)
    torch.testing.assert_close(tuned, plain, rtol=0, atol=0)


def test_an_unchanged_critic_needs_no_autograd(monkeypatch):
    monkeypatch.delattr(torch.autograd, "grad")
    net = mlp()
    critic = engine.TunedCritic(net, engine.Adam(net, lr=0.1), engine.Penalty())
    assert critic.step(*torch.randn(2, 8, 4))[1] > 0
