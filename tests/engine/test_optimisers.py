import pytest
import torch

from zslbench import engine


def train(kit, weight_decay, resume_at=None):
    def start():
        torch.manual_seed(0)
        nets = engine.MLP(3, 5, 2).double(), engine.MLP(2, 1).double()
        return nets, [kit.adam(net, lr=0.01, weight_decay=weight_decay) for net in nets]

    nets, optimisers = start()
    x = torch.randn(8, 3, dtype=torch.float64)
    for step in range(6):
        if step == resume_at:
            states = [part.state_dict() for part in (*nets, *optimisers)]
            nets, optimisers = start()
            for part, state in zip((*nets, *optimisers), states, strict=True):
                part.load_state_dict(state)
        optimisers[0].minimise((nets[1](nets[0](x)) - 1).square().mean(), optimisers[1])
    return [net.state_dict() for net in nets]


@pytest.mark.parametrize("weight_decay", [0, 0.1])
def test_fused_steps_equal_torch_optim(weight_decay):
    tuned, plain = (train(kit, weight_decay) for kit in engine.KITS.values())
    torch.testing.assert_close(tuned, plain)


def test_state_resumes_exactly():
    kit = engine.KITS["tuned"]
    torch.testing.assert_close(train(kit, 0.1, resume_at=3), train(kit, 0.1), rtol=0, atol=0)


def test_every_moment_is_aligned_for_cudas_vector_path(monkeypatch):
    critic, given = engine.MLP(3, 5, 1), []
    monkeypatch.setattr(torch, "_fused_adamw_", lambda *lists, **_: given.extend(lists))
    engine.Adam(critic, lr=0.1).minimise(critic(torch.ones(3)).sum())
    _, _, first, second, *_ = given
    assert [moment.data_ptr() % 16 for moment in first + second] == [0] * 8
