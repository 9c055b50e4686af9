"""The estimate's arithmetic, on a clock that only the toy method moves."""

import re
from types import SimpleNamespace

import pytest

import zslbench
from zslbench import engine, setting
from zslbench.engine import stepping
from zslbench.runner import Execution, Grid, execute, plan
from zslbench.runner.execution.estimate import duration, estimate, seconds_of
from zslbench.runner.training import loop

clock = SimpleNamespace(now=0.0, steps=0)


def spend(seconds):
    clock.now += seconds
    clock.steps += 1


class Slow(zslbench.Method):
    name = "slow"
    transductive = True
    fast = {"iterations": 1}

    class Settings(zslbench.TrainingSettings):
        epochs: int = setting(10, "Epochs")
        iterations: int = setting(100, "Steps of a second, or of half one with no prior")

    def prepare(self):
        for _ in engine.steps(30):
            for _ in engine.steps(20):
                spend(0.1)

    def train_epoch(self, epoch, prior):
        for _ in engine.steps(self.settings.iterations):
            spend(0.5 if prior is None else 1)

    def fit_classifier(self, classes):
        for _ in engine.steps(7):
            spend(1)
            yield

    def score(self, x, classes):
        return x[:, : len(classes)]


@pytest.fixture(autouse=True)
def toy_clock(monkeypatch):
    clock.now, clock.steps = 0.0, 0
    for module in (stepping, loop):
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: clock.now))


@pytest.fixture
def runs(tiny_dataset):
    def runs(method=Slow, **flags):
        return plan(Grid(method=method, dataset=tiny_dataset, **{"preset": "paper", **flags}))

    return runs


@pytest.mark.parametrize(
    "flags",
    [
        {},
        {"prior": "cpe", "set": {"warmup": 3}},
        {"prior": "gt", "eval_every": 4},
        {"prior": "cpe", "eval_every": 0, "draws": 3, "pool_rows": 20},
    ],
)
def test_a_few_steps_give_the_time_of_the_whole_run(flags, runs):
    [run] = runs(**flags)
    expected = seconds_of(run, threads=1)
    timed_steps, clock.now, clock.steps = clock.steps, 0.0, 0
    zslbench.runner.train(run)
    assert expected == pytest.approx(clock.now)
    assert timed_steps < clock.steps / 20


def test_it_counts_seeds_and_validation_runs_but_not_cached_ones(runs, tmp_path):
    how = Execution(out=tmp_path / "out")
    # 60 s to prepare, 10 epochs of 50 s, and 5 evaluations of 14 s
    assert estimate(runs(seeds="0-3"), how).endswith("\nAbout 42 min in all")
    assert clock.steps < 100  # of one seed alone
    assert not how.out.exists()
    execute(runs(seeds="0,1"), how)
    assert estimate(runs(seeds="0-3"), how).endswith("\nAbout 21 min in all")
    assert estimate(runs(seeds="0,1"), how, 4) == "Every run is cached.\nAbout 4 s in all"
    # The run on validation classes is evaluated once.
    assert estimate(runs(calibrate=True), how).endswith("\nAbout 20 min in all")


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.2, "1 s"), (40, "40 s"), (150, "2 min"), (9000, "2.5 h"), (3e5, "83 h")],
)
def test_durations(seconds, text):
    assert duration(seconds) == text


def test_a_generator_of_a_papers_size_on_a_cpu_says_that_it_is_slow(runs, caplog):
    runs("ivaegan", device="cpu", preset="fast"), runs("eszsl", device="cpu")
    assert "--estimate" not in caplog.text
    runs("ivaegan", device="cpu")
    assert "--estimate" in caplog.text


def test_the_command_ends_with_the_total_and_stores_nothing(cli, toy_command, tmp_path):
    result = cli(*toy_command, "--method", "toy,closed", "--seeds", "0,1", "--estimate")
    assert result.code == 0 and "Peak memory" in result.out
    assert re.fullmatch(r"About \d+ (s|min) in all", result.out.splitlines()[-1])
    assert not list(tmp_path.iterdir())
    assert cli(*toy_command, "--method", "toy", "--estimate", "--dry-run").code == 2
