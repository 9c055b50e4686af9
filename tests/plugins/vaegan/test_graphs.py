"""`graphs=true` without a GPU: a stand-in records torch's operations and repeats them.

Like a CUDA graph, it does no work as it captures, keeps Python's numbers fixed, refuses to read a
value, and writes each replay into the same tensors. test_cuda.py has the real thing.
"""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from zslbench import RunError, engine
from zslbench.engine import capturing
from zslbench.runner import Grid, plan, train
from zslbench_plugins.methods.fvaegan import FVaeGan

SYNCS = ("_local_scalar_dense", "nonzero", "masked_select", "bincount", "equal")


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.originals = [], {}

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.overloadpacket.__name__ in SYNCS:
            raise RuntimeError("called a synchronizing CUDA operation")
        for tensor in tree_leaves((args, kwargs)) if func._schema.is_mutable else ():
            if isinstance(tensor, torch.Tensor):
                self.originals.setdefault(id(tensor), (tensor.data, tensor.data.clone()))
        out = func(*args, **kwargs or {})
        self.calls.append(tree_map_only(torch.Tensor, lambda t: t.data, (func, args, kwargs, out)))
        return out


def capture(step, device):
    recorder = Recorder()
    try:
        with torch.random.fork_rng([]), recorder:
            result = step()
    finally:
        for tensor, original in reversed(recorder.originals.values()):
            tensor.copy_(original)

    @torch.autocast("cpu", enabled=False)
    def replay():
        for func, args, kwargs, out in recorder.calls:
            fresh = func(*args, **kwargs or {})
            for old, new in zip(tree_leaves(out), tree_leaves(fresh), strict=True):
                if old is not None and old.data_ptr() != new.data_ptr():
                    old.copy_(new)
        return result

    return replay


@pytest.fixture(autouse=True)
def graphs_on_the_cpu(monkeypatch):
    monkeypatch.setattr(capturing, "has_graphs", lambda device: True)
    monkeypatch.setattr(capturing, "warm_up", lambda step, device: step())
    monkeypatch.setattr(capturing, "capture", capture)


@pytest.fixture
def compare(make):
    """Trains with and without graphs, and insists on the same weights and losses."""

    def trained(cls, graphs, precision):
        method, prior = make(cls, iterations=11, n_critic=1, lr_decay=1, graphs=graphs)
        paths, losses = {}, []
        for epoch in range(3):
            torch.manual_seed(epoch)
            with engine.noting_graphs(paths), engine.products_in(precision, method.task.device):
                shares = None if prior is None else prior.roll(epoch)
                losses.append(method.train_epoch(epoch, shares))
        assert paths == {"iteration": "replayed" if graphs else "eager"}
        return method.state_dict(), losses

    def compare(cls, precision="fp32"):
        found, expected = trained(cls, True, precision), trained(cls, False, precision)
        torch.testing.assert_close(found, expected, rtol=0, atol=0)

    return compare


def test_every_built_in_replays_its_iteration(name, compare):
    compare(name)


def test_the_headline_method_replays_in_bf16(compare):
    compare("ivaegan", "bf16")


def test_a_number_that_changes_between_epochs_is_not_frozen(compare):
    class AnnealsByEpoch(FVaeGan):
        def train_epoch(self, epoch, prior):
            self.strength = 1 / (1 + epoch)
            return super().train_epoch(epoch, prior)

        def noise(self, a):
            return self.strength * super().noise(a)

    compare(AnnealsByEpoch)


def test_a_step_that_reads_a_value_is_refused(compare):
    class ReadsAValue(FVaeGan):
        def noise(self, a):
            return super().noise(a) * a.max().item()

    with pytest.raises(RunError, match=r"synchronizing.*graphs=false"):
        compare(ReadsAValue)


SHORT = {"epochs": 3, "warmup": 1, "iterations": 5, "hidden": 16, "n_syn": 20, "bbse_epochs": 2}


@pytest.mark.parametrize(
    ("method", "prior", "settings"),
    [("fvaegan", "bbse", SHORT), ("mahalanobis", None, {"epochs": 2, "min_steps": 6})],
)
def test_the_default_is_eager_and_the_record_says_so(method, prior, settings, tiny_dataset):
    def record_of(**more):
        flags = {"dataset": tiny_dataset, "device": "cpu", "calibrate": False}
        return train(*plan(Grid(method=method, prior=prior, set=settings | more, **flags))).record

    replayed, usual = record_of(graphs="true"), record_of()
    assert (replayed.graphs, usual.graphs) == ({"iteration": "replayed"}, {"iteration": "eager"})
    assert (replayed.last, replayed.classes) == (usual.last, usual.classes)
