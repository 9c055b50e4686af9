import pytest
import torch

from zslbench import engine


def make_critic(condition_width, radius, dtype=torch.float64):
    torch.manual_seed(0)
    net = engine.MLP(7 + condition_width, 12, 1, std=None).to(dtype)
    critic = engine.TunedCritic(net, engine.Adam(net, lr=0.1), engine.Penalty(3.0), 5.0, radius)
    real, fake = torch.randn(2, 9, 7, dtype=dtype)
    condition = torch.randn(9, condition_width, dtype=dtype) if condition_width else None
    return critic, (real, fake, condition, torch.rand(9, 1, dtype=dtype))


def autograd_gradients(critic, batch):
    loss, penalty = critic.loss(*batch)
    return list(torch.autograd.grad(loss, critic.net.weights)), loss.detach(), penalty.detach()


@pytest.mark.parametrize("radius", [None, 1.0, 5.0])
@pytest.mark.parametrize("condition_width", [0, 4])
def test_closed_form_gradients_equal_autograd_in_float64(condition_width, radius):
    critic, batch = make_critic(condition_width, radius)
    expected = autograd_gradients(critic, batch)
    torch.testing.assert_close(critic.gradients(*batch), expected, rtol=1e-10, atol=1e-10)


def test_a_zero_centred_penalty_is_the_gradients_squared_length():
    critic, batch = make_critic(0, None)
    critic.penalty = engine.ZeroCentredPenalty(3.0)
    real, fake, _, mix = batch
    between = fake.lerp(real, mix).requires_grad_()
    [slope] = torch.autograd.grad(critic(between).sum(), between)
    expected = autograd_gradients(critic, batch)
    torch.testing.assert_close(expected[2], slope.square().sum(1).mean())
    torch.testing.assert_close(critic.gradients(*batch), expected, rtol=1e-10, atol=1e-10)


def test_a_head_weight_of_zero_still_gets_its_gradient():
    critic, batch = make_critic(4, 1.0)
    critic.net.weights[2].detach()[0, :3] = 0
    expected = autograd_gradients(critic, batch)
    torch.testing.assert_close(critic.gradients(*batch), expected, rtol=1e-8, atol=1e-8)


def test_bf16_products_give_fp32_gradients_that_point_the_same_way():
    critic, (real, fake, condition, mix) = make_critic(4, 1.0, torch.float32)
    expected, *_ = autograd_gradients(critic, (real, fake, condition, mix))
    with engine.products_in("bf16", real.device):
        found, *_ = critic.gradients(real, fake.bfloat16(), condition, mix)
    for ours, theirs in zip(found[:3], expected[:3], strict=True):
        assert ours.dtype == torch.float32
        assert not torch.equal(ours, theirs)
        assert torch.cosine_similarity(ours.flatten(), theirs.flatten(), dim=0) > 0.99


@pytest.mark.parametrize(("penalty", "weight"), [(1.06, 11), (1.02, 10), (1.0, 10 / 1.1)])
def test_adaptive_penalty_weight(penalty, weight):
    adaptive, fixed = engine.Penalty(adaptive=True), engine.Penalty()
    adaptive.adapt(torch.tensor(penalty))
    fixed.adapt(torch.tensor(penalty))
    assert adaptive.weight.item() == pytest.approx(weight)
    assert fixed.weight.item() == 10
