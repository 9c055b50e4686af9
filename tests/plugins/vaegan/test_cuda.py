import pytest
import torch

from zslbench import RunError, engine
from zslbench.runner import Grid, plan, train
from zslbench_plugins.methods.fvaegan import FVaeGan

pytestmark = pytest.mark.cuda


def test_cuda_takes_the_cpus_steps_from_the_same_random_numbers(name, make, monkeypatch):
    def drawn_on_cpu(draw):
        def wrapped(*args, device=None, out=None, **options):
            like = args[0] if isinstance(args[0], torch.Tensor) else None
            if like is not None:
                args, device = (torch.empty(like.shape, dtype=like.dtype), *args[1:]), like.device
            values = draw(*args, **options)
            return values.to(device) if out is None else out.copy_(values)

        return wrapped

    (cpu, prior), (cuda, cuda_prior) = make(name), make(name, "cuda", graphs=False)
    cuda.load_state_dict({key: t.cuda() for key, t in cpu.state_dict().items()})
    for draw in ("rand", "randn", "randint", "randperm", "rand_like", "randn_like", "randint_like"):
        monkeypatch.setattr(torch, draw, drawn_on_cpu(getattr(torch, draw)))
    torch.manual_seed(1)
    expected = {key: float(loss) for key, loss in cpu.train_epoch(0, prior).items()}
    torch.manual_seed(1)
    found = {key: float(loss) for key, loss in cuda.train_epoch(0, cuda_prior).items()}
    assert found == pytest.approx(expected, rel=1e-2, abs=1e-3)


@pytest.mark.parametrize("precision", ["fp32", "tf32", "bf16"])
def test_graphs_replay_what_eager_code_does(name, precision, make):
    def state(graphs):
        method, prior = make(name, "cuda", iterations=25, lr_decay=1, graphs=graphs)
        for epoch in range(2):
            torch.manual_seed(epoch)
            shares = None if prior is None else prior.roll(epoch)
            with engine.products_in(precision, method.task.device):
                method.train_epoch(epoch, shares)
        return method.state_dict(training=False)

    torch.testing.assert_close(state(True), state(False), rtol=1e-3, atol=1e-4)


class ReadsAValue(FVaeGan):
    def noise(self, a):
        return super().noise(a) * a.max().item()


class AbortsTheCapture(FVaeGan):
    def noise(self, a):
        torch.cuda.synchronize()  # which torch's own check for syncs may let through
        return super().noise(a)


@pytest.mark.parametrize("variant", [ReadsAValue, AbortsTheCapture])
def test_the_gpu_can_be_used_after_a_failed_capture(variant, make):
    method, prior = make(variant, "cuda", iterations=8, graphs=True)
    with pytest.raises(RunError, match="graphs=false"):
        method.train_epoch(0, prior)
    method, prior = make("fvaegan", "cuda", graphs=True)
    assert method.train_epoch(0, prior)["penalty"].isfinite()


def test_an_epoch_does_not_sync_with_the_host(name, make):
    method, prior = make(name, "cuda", graphs=False)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = method.train_epoch(0, prior)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert losses["penalty"].isfinite()


@pytest.mark.parametrize("prior", ["cpe", "bbse", "em", "gt"])
def test_a_whole_run_on_cuda_learns(prior, tiny_dataset):
    grid = Grid(method="ivaegan", prior=prior, dataset=tiny_dataset, device="cuda", preset="fast")
    record = train(*plan(grid)).record
    assert record.last.t1 > 50
    assert record.graphs == {"iteration": "eager"}


def test_a_seed_gives_one_result(name, tiny_dataset):
    grid = Grid(method=name, dataset=tiny_dataset, device="cuda", set={"epochs": 3})
    first, second = (train(*plan(grid)).method.state_dict() for _ in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
