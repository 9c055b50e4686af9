"""`graphs=auto` without a GPU: a stand-in records torch's operations and repeats them.

Like a CUDA graph, it does no work as it captures, keeps Python's numbers fixed, refuses to read a
value, and writes each replay into the same tensors. test_cuda.py has the real thing.
"""

import random

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from zslbench import engine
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
def path_of(make, caplog):
    """Trains with and without graphs, insists on the same weights, and returns the path taken."""

    def trained(cls, graphs, precision):
        paths = {}
        with engine.using_graphs(graphs is not False, paths):
            method, prior = make(cls, iterations=11, n_critic=1, lr_decay=1, graphs=graphs)
            for epoch in range(3):
                torch.manual_seed(epoch)
                random.seed(epoch)
                with engine.products_in(precision, method.task.device):
                    method.train_epoch(epoch, None if prior is None else prior.roll(epoch))
        return method.state_dict(), paths["iteration"]

    def path_of(cls, precision="fp32", graphs="auto"):
        expected, eager = trained(cls, False, precision)
        found, path = trained(cls, graphs, precision)
        assert eager == "eager"
        torch.testing.assert_close(found, expected, rtol=0, atol=0)
        assert caplog.text.count("without CUDA graphs") == (path != "replayed")
        return path

    return path_of


def test_every_built_in_replays_its_iteration(name, path_of):
    assert path_of(name) == "replayed"


def test_the_headline_method_replays_in_bf16(path_of):
    assert path_of("ivaegan", "bf16") == "replayed"


class ReadsAValue(FVaeGan):
    def generator_losses(self, games, fakes):
        losses = super().generator_losses(games, fakes)
        return losses | {"seen": losses["seen"] / (1 + abs(losses["seen"].item()))}


class CountsItsSteps(FVaeGan):
    count = 0

    def generator_losses(self, games, fakes):
        self.count += 1
        losses = super().generator_losses(games, fakes)
        return losses | {"seen": losses["seen"] * (self.count % 20 == 0)}


class DrawsInPython(FVaeGan):
    def noise(self, a):
        return super().noise(a) * (random.random() < 0.9)


class KeepsAnAverage(FVaeGan):
    average = 0

    def generator_losses(self, games, fakes):
        self.average = 0.9 * self.average + 0.1 * fakes["seen"].detach().mean(0)
        return super().generator_losses(games, fakes)


class AnnealsByEpoch(FVaeGan):
    def train_epoch(self, epoch, prior):
        self.strength = 1 / (1 + epoch)
        return super().train_epoch(epoch, prior)

    def noise(self, a):
        return self.strength * super().noise(a)


@pytest.mark.parametrize(
    ("variant", "reason"),
    [
        (ReadsAValue, "its capture failed (called a synchronizing CUDA operation)"),
        (CountsItsSteps, "it changes count in Python"),
        (DrawsInPython, "it changes the generator of `random` in Python"),
        (KeepsAnAverage, "it changes average in Python"),
    ],
)
def test_a_variant_that_cannot_be_replayed_goes_on_eagerly(variant, reason, path_of, caplog):
    assert path_of(variant).startswith(f"eager: {reason}")
    assert reason in caplog.text


def test_a_number_that_changes_between_epochs_is_not_frozen(path_of):
    assert path_of(AnnealsByEpoch) == "replayed"


def test_graphs_true_replays_unchecked_and_lets_a_failure_through(path_of):
    assert path_of("fvaegan", graphs=True) == "replayed"
    with pytest.raises(RuntimeError, match="synchronizing"):
        path_of(ReadsAValue, graphs=True)


@pytest.mark.parametrize(
    ("fault", "reason"), [("twice", "differ in"), ("dies", "capture failed (out of memory)")]
)
def test_a_faulty_replay_leaves_no_trace(fault, reason, path_of, monkeypatch):
    def faulty_capture(step, device):
        replay = capture(step, device)

        def faulty():
            replay()
            if fault == "dies":
                raise torch.OutOfMemoryError("out of memory")
            return replay()

        return faulty

    monkeypatch.setattr(capturing, "capture", faulty_capture)
    assert reason in path_of("fvaegan")


def test_a_replay_that_loses_a_weights_update_is_noticed(caplog):
    weight, lost = torch.ones(3), []

    def step():
        # Only the capture, which is the fourth call, skips the update.
        lost.append(None)
        return weight.add_(0 if len(lost) == 4 else 0.001).new_zeros(())

    graphed = engine.Graphed(step, weight.device, "auto", lambda: {"weight": weight})
    for _ in range(6):
        graphed()
    assert "differ in weight" in caplog.text
    assert weight.tolist() == pytest.approx([1.006] * 3)


def record_of(data, method, prior=None, **settings):
    grid = Grid(method=method, prior=prior, dataset=data, device="cpu", set=settings)
    return train(*plan(grid)).record


SHORT = {"epochs": 3, "warmup": 1, "iterations": 5, "hidden": 16, "n_syn": 20, "bbse_epochs": 2}


@pytest.mark.parametrize(
    ("method", "prior", "settings", "steps"),
    [
        ("fvaegan", "bbse", SHORT, ["iteration", "classifier"]),
        ("mahalanobis", None, {"epochs": 2, "min_steps": 6}, ["iteration"]),
    ],
)
def test_the_record_says_which_path_ran(method, prior, settings, steps, tiny_dataset):
    replayed = record_of(tiny_dataset, method, prior, **settings)
    eager = record_of(tiny_dataset, method, prior, **settings, graphs="false")
    assert replayed.graphs == dict.fromkeys(steps, "replayed")
    assert eager.graphs == dict.fromkeys(steps, "eager")
    assert (replayed.last, replayed.classes) == (eager.last, eager.classes)


def test_a_run_gives_one_reason_once(tiny_dataset, monkeypatch, caplog):
    def refuse(step, device):
        raise RuntimeError("not supported.\nAdvice follows.")

    monkeypatch.setattr(capturing, "capture", refuse)
    record = record_of(tiny_dataset, "fvaegan", "bbse", **SHORT)
    path = "eager: its capture failed (not supported)"
    assert record.graphs == {"iteration": path, "classifier": path}
    assert caplog.text.count("without CUDA graphs") == 1


def test_the_plain_engine_is_eager(tiny_dataset):
    record = record_of(tiny_dataset, "fvaegan", "bbse", **SHORT, engine="plain")
    assert record.graphs["iteration"] == "eager"
