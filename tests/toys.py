"""Small plugins that use every random generator and every part of the loop.

TOY_FAULT=KIND:EPOCH[:RATE] makes `toy` misbehave without changing any run's id, and TOY_LOG names a
file that gets a line for each epoch trained.
"""

import os
import random
import signal
import time
from pathlib import Path

import numpy as np

from zslbench import Method, Prior, Settings, TrainingSettings, setting
from zslbench.api.lazy import torch


class ToySettings(TrainingSettings):
    epochs: int = setting(6, "Epochs", ge=1)
    warmup: int = setting(2, "Epochs with no prior", ge=0)
    rate: float = setting(0.5, "Step towards each epoch's centres")


class Toy(Method):
    """Class centres, regressed from class vectors and drawn towards the pool."""

    name = "toy"
    transductive = True
    default_prior = "votes"
    memory_settings = ("rate",)
    Settings = ToySettings

    def build(self):
        self.centres = torch.randn(len(self.task.classes), self.task.x.shape[1])
        self.classifiers = torch.zeros(2, *self.centres.shape)

    def prepare(self):
        self.mean = self.task.x[torch.randperm(len(self.task.x))[:100]].mean(0)

    def embed(self, x):
        return x - self.mean

    def train_epoch(self, epoch, prior):
        self.misbehave(epoch)
        task = self.task
        vectors = torch.nn.functional.pad(task.class_vectors, (0, 1), value=1)
        a = vectors[task.y]
        weights = torch.linalg.solve(a.T @ a + torch.eye(a.shape[1]) / 10, a.T @ self.embed(task.x))
        target = vectors @ weights
        if prior is not None:
            pool = self.embed(task.pool)
            blame = (prior.log() - torch.cdist(pool, target[task.pool_classes]) ** 2).softmax(1)
            target[task.pool_classes] += blame.T @ pool
            target[task.pool_classes] /= 1 + blame.sum(0)[:, None]
        noise = torch.randn_like(target) * np.random.rand() * random.random()
        self.centres.lerp_(target + noise, self.settings.rate)
        return {"distance": (self.centres - target).square().mean()}

    def fit_classifier(self, classes):
        assert torch.is_grad_enabled()
        for noise in (0.0, 0.5):  # so that the last step is not the best
            fitted = self.centres + noise * torch.randn_like(self.centres)
            self.classifiers[int(len(classes) == len(fitted))] = fitted
            yield

    def score(self, x, classes):
        assert not torch.is_grad_enabled()
        centres = self.classifiers[int(len(classes) == len(self.centres))]
        return -(torch.cdist(x, centres[classes]) ** 2)

    def misbehave(self, epoch):
        kind, at, *only = os.environ.get("TOY_FAULT", "none:-1").split(":")
        if int(at) == epoch and (not only or self.settings.rate == float(only[0])):
            FAULTS[kind]()
        if path := os.environ.get("TOY_LOG"):
            with Path(path).open("a") as log:
                print(os.getpid(), self.settings.rate, epoch, file=log)


def wait_for_go():
    gate = Path(os.environ["TOY_LOG"]).with_name("go")
    while not gate.exists():
        time.sleep(0.02)


FAULTS = {
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "interrupt": lambda: signal.raise_signal(signal.SIGINT),
    "raise": lambda: 1 / 0,
    "exit": lambda: exit(3),
    "memory": lambda: torch.empty(2**55),
    "wait": wait_for_go,
}


class VoteSettings(Settings):
    rate: float = setting(0.5, "Step towards each epoch's votes")


class Votes(Prior):
    """A running mean of the method's votes on a sample of the pool."""

    name = "votes"
    Settings = VoteSettings

    def estimate(self, view):
        assert not torch.is_grad_enabled()
        scores = view.pool_scores[torch.randperm(len(view.pool))[:60]]
        votes = scores.softmax(1).mean(0)
        self.mean = getattr(self, "mean", view.shares).lerp(votes, self.settings.rate)
        return self.mean


class Closed(Method):
    """Ridge regression to the class vectors."""

    name = "closed"

    def train_epoch(self, epoch, prior):
        x, a = self.task.x, self.task.class_vectors[self.task.y]
        self.weights = torch.linalg.solve(x.T @ x + torch.eye(x.shape[1]), x.T @ a)

    def score(self, x, classes):
        return x @ self.weights @ self.task.class_vectors[classes].T
