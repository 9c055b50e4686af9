"""A resumed run gives the uninterrupted result, whatever its method keeps."""

import random
from collections import defaultdict, deque
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA

import zslbench
from zslbench.registry import load_registry
from zslbench.runner import train
from zslbench.runner.training.checkpoint import Checkpoint

SMALL = {"epochs": 3, "warmup": 1, "iterations": 2, "hidden": 16, "n_syn": 8, "min_steps": 2}


def answers(model):
    losses = [(epoch.losses, epoch.pb) for epoch in model.record.history]
    return model.predictions.to_dict(), model.record.last, model.record.oracle, losses


def interrupted(run, path, calls=2):
    seen = []

    def stop(epoch):
        seen.append(epoch)
        if len(seen) == calls:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        train(run, Checkpoint(path, 0), stop)


def resumed(run, path):
    trained = []
    return answers(train(run, Checkpoint(path, 0), trained.append)), len(trained)


def use_other_signs(monkeypatch):
    """As another torch or GPU may: every second eigenvector, and column of Q, is negated."""

    def negated(decompose, at):
        def other(matrix, *args, **options):
            parts = decompose(matrix, *args, **options)
            parts[at][..., ::2] *= -1
            return parts

        return other

    monkeypatch.setattr(torch.linalg, "eigh", negated(torch.linalg.eigh, 1))
    monkeypatch.setattr(torch.linalg, "qr", negated(torch.linalg.qr, 0))


@pytest.mark.parametrize("name", ["anchormix", "fclswgan", "free", "ivaegan", "mahalanobis"])
def test_a_builtin_resumes_where_the_signs_differ(run, tmp_path, monkeypatch, name):
    fields = load_registry().method(name).Settings.model_fields
    planned = run(method=name, set={k: v for k, v in SMALL.items() if k in fields}, eval_every=0)
    whole = answers(train(planned))
    interrupted(planned, tmp_path / "state")
    use_other_signs(monkeypatch)
    assert resumed(planned, tmp_path / "state") == (whole, 1)


class Average:
    """Its generator cannot be saved, but it says what can."""

    def __init__(self):
        self.value, self.handle = 0.0, (n for n in ())

    def state_dict(self):
        return {"value": self.value}

    def load_state_dict(self, state):
        self.value = state["value"]


class Hoarder(zslbench.Method):
    """Keeps its state in every way that a researcher might."""

    name = "hoarder"

    class Settings(zslbench.TrainingSettings):
        epochs: int = zslbench.setting(4, "Epochs")

    def build(self):
        width = self.task.class_vectors.shape[1]
        linear = torch.nn.utils.parametrizations.spectral_norm(torch.nn.Linear(16, width))
        self.nets = [torch.nn.Sequential(torch.nn.BatchNorm1d(16), linear)]
        self._scale = torch.ones(1, requires_grad=True)
        self.optimiser = torch.optim.Adam([*self.nets[0].parameters(), self._scale], 0.05)
        self.schedule = torch.optim.lr_scheduler.CosineAnnealingLR(self.optimiser, 4)
        self.average, self.recent, self.counts = Average(), deque(maxlen=2), defaultdict(int)
        self.generators = np.random.default_rng(0), random.Random(0), torch.Generator()

    def prepare(self):
        self.task.x.mul_(2)
        basis = torch.linalg.eigh(self.task.x.T.cov()).eigenvectors[:, -8:]
        self._project = lambda x: x @ basis
        self._pca = PCA(8).fit((self.task.x @ basis).numpy())
        self._cache = SimpleNamespace(rows={"x": self.embed(self.task.x)})
        self.start = self.shift = torch.zeros(16)
        self._half, self.names = self._cache.rows["x"][:10], np.array(["a", "b"])
        self._loss = partial(torch.nn.functional.cross_entropy, label_smoothing=0.1)

    def embed(self, x):
        x = self._project(x)
        return torch.cat([x, torch.tensor(self._pca.transform(x.numpy()))], 1)

    def train_epoch(self, epoch, prior):
        for_numpy, for_python, for_torch = self.generators
        noise = for_numpy.random() + for_python.random() + torch.rand(1, generator=for_torch)
        self.shift = self.shift + noise + self.average.value + sum(self.recent) + self.counts["n"]
        self._half *= 0.9
        self.task.class_vectors.mul_(1.1)
        x = self._cache.rows["x"] + 0.01 * (self.shift - self.start)
        loss = self._loss(self.score(x, self.task.seen), self.task.y)
        loss.backward()  # gradients pile up, as they may by design
        self.optimiser.step()
        self.schedule.step()
        self.average.value += loss.item()
        self.recent.append(np.float32(loss.item()))
        self.counts["n"] += 1
        self.log = [*getattr(self, "log", []), {epoch}]
        return {"loss": loss * len(self.log)}

    def score(self, x, classes):
        return self._scale * self.nets[0](x) @ self.task.class_vectors[classes].T


def test_a_third_party_method_resumes_whatever_it_keeps(run, tmp_path, monkeypatch, caplog):
    planned = run(method=Hoarder, eval_every=0)
    whole = answers(train(planned))
    interrupted(planned, tmp_path / "state")
    use_other_signs(monkeypatch)
    assert answers(train(planned)) != whole
    assert resumed(planned, tmp_path / "state") == (whole, 2)
    assert "starts again" not in caplog.text


def test_what_cannot_be_saved_is_named_before_training(run, toy, tmp_path, caplog):
    class Streaming(toy):
        def prepare(self):
            super().prepare()
            self._batches = (n for n in range(99))

        def train_epoch(self, epoch, prior):
            assert self.not_saved or "method._batches, a generator" in caplog.text
            return {"batch": next(self._batches), **super().train_epoch(epoch, prior)}

    planned = run(method=Streaming)
    interrupted(planned, tmp_path / "state")
    assert resumed(planned, tmp_path / "state") == (answers(train(planned)), 6)

    Streaming.not_saved = ("_batches",)
    interrupted(planned, tmp_path / "other")
    assert resumed(planned, tmp_path / "other")[1] == 4


def test_a_network_made_in_training_is_named_and_the_run_starts_again(run, toy, tmp_path, caplog):
    class Late(toy):
        def train_epoch(self, epoch, prior):
            self.net = getattr(self, "net", None) or torch.nn.Linear(1, 1)
            return {"bias": self.net.bias, **super().train_epoch(epoch, prior)}

    planned = run(method=Late)
    interrupted(planned, tmp_path / "state")
    assert "method.net, which training created" in caplog.text
    assert resumed(planned, tmp_path / "state") == (answers(train(planned)), 6)


@pytest.mark.parametrize(("calls", "left"), [(2, 16), (6, 13), (7, 11), (14, 4)])
def test_draws_resume_from_the_pool_and_epoch_they_had_reached(run, tmp_path, calls, left):
    planned = run(present="2-3", pool_rows=30, draws=3)
    interrupted(planned, tmp_path / "state", calls)
    assert resumed(planned, tmp_path / "state") == (answers(train(planned)), left)


@pytest.mark.parametrize("place", [0.0, 0.1, 0.5, 0.99])
def test_a_checkpoint_with_zeroed_bytes_is_not_used(run, tmp_path, caplog, place):
    interrupted(run(), path := tmp_path / "state")
    content = bytearray(path.read_bytes())
    start = int(place * len(content))
    content[start : start + 64] = bytes(len(content[start : start + 64]))
    path.write_bytes(content)
    assert resumed(run(), path) == (answers(train(run())), 6)
    assert "is damaged, so the run starts again" in caplog.text
