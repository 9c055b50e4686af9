from dataclasses import replace

import numpy as np
import pytest
import torch

import zslbench
from zslbench import Prior, RunError
from zslbench.records import FAILURE_FILE, read_record
from zslbench.runner import Execution, execute, train
from zslbench.runner.training.checkpoint import Checkpoint

TINY_GAN = {"epochs": 3, "warmup": 1, "iterations": 2, "hidden": 16, "n_syn": 8, "cls_epochs": 2}


def answers(model):
    """All that a run yields but for its timings."""
    record = model.record
    return model.predictions.to_dict(), record.last, [(e.losses, e.pb) for e in record.history]


def stop_after(last):
    def on_epoch(epoch):
        if epoch.epoch == last:
            raise KeyboardInterrupt

    return on_epoch


@pytest.mark.parametrize("pool", ["unseen", "mixed"])
def test_no_test_label_influences_a_prediction(run, tiny_dataset, pool):
    labels, rng = tiny_dataset.labels.copy(), np.random.default_rng(0)
    labels[tiny_dataset.test_unseen] = rng.choice(tiny_dataset.unseen, 100)
    labels[tiny_dataset.test_seen] = rng.choice(tiny_dataset.seen, 48)
    honest = train(run(pool=pool))
    scrambled = train(run(pool=pool, dataset=replace(tiny_dataset, labels=labels)))
    assert scrambled.predictions.equals(honest.predictions)
    assert scrambled.record.classes.prior == honest.record.classes.prior
    assert scrambled.record.last.t1 < 45 < honest.record.last.t1


def test_a_mixed_pool_does_not_reveal_which_rows_are_unseen(run, tiny_dataset):
    data = tiny_dataset
    rows = np.union1d(data.test_seen, data.test_unseen)
    labels = data.labels.copy()
    labels[rows] = np.random.default_rng(0).permutation(labels[rows])
    is_seen = labels[rows] < len(data.seen)
    other = replace(data, labels=labels, test_seen=rows[is_seen], test_unseen=rows[~is_seen])
    first, second = (train(run(pool="mixed", dataset=d)).predictions for d in (data, other))
    assert first.gzsl.equals(second.gzsl)


def test_a_method_scores_all_test_rows_together_and_an_inductive_one_has_no_pool(run, toy):
    sizes = []

    class Spy(toy):
        transductive = False

        def score(self, x, classes):
            sizes.append((len(x), len(classes), self.task.pool))
            return super().score(x, classes)

    record = train(run(method=Spy, prior="gt", eval_every=0)).record
    assert sizes == [(148, 4, None)] * 2 + [(148, 16, None)] * 2
    assert (record.prior, record.oracle_prior, record.last.pb) == ("none", False, None)


def test_evaluating_does_not_move_the_result(run):
    never, often = (train(run(eval_every=every)) for every in (0, 1))
    assert answers(never) == answers(often)
    assert [epoch.scores is not None for epoch in never.record.history] == [False] * 5 + [True]
    assert answers(train(run(seeds=1))) != answers(never)


def test_the_oracle_figure_is_the_best_of_all_classifier_epochs(run):
    record = train(run(eval_every=1)).record
    assert record.oracle.t1 > max(epoch.scores.t1 for epoch in record.history)
    assert record.oracle.h >= max(epoch.scores.h for epoch in record.history)
    assert record.last == record.history[-1].scores


def test_when_the_prior_is_given_and_estimated(run, toy):
    given = []

    class Spy(toy):
        def train_epoch(self, epoch, prior):
            given.append(None if prior is None else prior.tolist())
            return super().train_epoch(epoch, prior)

    class Rotating(Prior):
        name = "rotating"

        def initial(self, classes):
            assert classes[0] == ("13", "synthetic-13")
            return [1, 0, 0, 0]

        def estimate(self, view):
            given.append("estimate")
            return view.shares.roll(1)

    record = train(run(method=Spy, prior=Rotating, set={"epochs": 4})).record
    assert given == [None, None, "estimate", [0, 1, 0, 0], "estimate", [0, 0, 1, 0]]
    assert [epoch.pb for epoch in record.history] == [None, None, *map(pytest.approx, (45, 35))]
    assert record.classes.prior == [None] * 12 + [0, 0, 1, 0]
    assert record.classes.true_prior == [None] * 12 + [0.4, 0.1, 0.3, 0.2]

    given.clear()
    assert train(run(method=Spy, prior="gt", set={"epochs": 3, "warmup": 1})).record.last.pb == 0
    assert given == [None] + [pytest.approx([0.4, 0.1, 0.3, 0.2])] * 2


def test_a_methods_own_estimate_and_attribute_error_are_recorded(run, toy):
    class Estimating(toy):
        def estimate_prior(self):
            return torch.full([4], 0.25)

        def estimate_attributes(self, x):
            return torch.zeros(len(x), 2), torch.arange(16.0)[:, None].expand(16, 2)

    record = train(run(method=Estimating, prior="none")).record
    assert record.last.pb == pytest.approx(10)
    assert record.history[-1].attribute_error == pytest.approx(13.3)
    assert record.classes.present is None


def test_a_methods_belief_in_each_class_is_checked_and_recorded(run, toy):
    class Believing(toy):
        beliefs = [1, 0, 0.25, 1]

        def estimate_presence(self):
            return torch.tensor(self.beliefs)

    assert train(run(method=Believing)).record.classes.present == [None] * 12 + [1, 0, 0.25, 1]
    for Believing.beliefs in ([1, 0, 1], [1, 0, 2, 1], [1, 0, torch.nan, 1]):
        with pytest.raises(RunError, match="from 0 to 1 for each of the pool's 4 classes"):
            train(run(method=Believing))


@pytest.mark.parametrize(
    ("low", "asked", "used"), [(1, "bf16", "bf16"), (0, "bf16", "fp32"), (1, "tf32", "fp32")]
)
def test_the_precision_really_used_is_recorded(run, toy, low, asked, used):
    class Probe(toy):
        low_precision = bool(low)

        def train_epoch(self, epoch, prior):
            return {"bytes": (self.task.x.T @ self.task.x).element_size()}

    record = train(run(method=Probe, precision=asked)).record
    assert record.precision == used
    assert record.history[0].losses == {"bytes": {"bf16": 2, "fp32": 4}[used]}


@pytest.mark.parametrize("last", [1, 2, 5, 6])
def test_a_resumed_run_equals_an_uninterrupted_one(run, tmp_path, last):
    whole, trained = train(run()), []
    with pytest.raises(KeyboardInterrupt):
        train(run(), Checkpoint(tmp_path / "state", 0), stop_after(last))
    resumed = train(run(), Checkpoint(tmp_path / "state", 0), trained.append, threads=2)
    assert [epoch.epoch for epoch in trained] == list(range(min(last, 5) + 1, 7))
    assert answers(resumed) == answers(whole)
    assert (resumed.record.oracle, resumed.record.threads) == (
        whole.record.oracle,
        whole.record.threads,
    )


def test_a_short_run_writes_no_checkpoint(run, tmp_path):
    train(run(), Checkpoint(tmp_path / "state", 3600))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("part", "broken", "message"),
    [
        ("train_epoch", lambda *_: {"d": torch.tensor(torch.nan)}, "'d' is not finite .* epoch 1"),
        ("train_epoch", lambda *_: 0.5, "losses by name"),
        ("train_epoch", lambda *_: torch.empty(2**55), "Out of memory. Lower rate"),
        ("train_epoch", lambda *_: np.empty(2**55), "Out of memory. Lower rate"),
        ("train_epoch", lambda *_: 1 / 0, r"ZeroDivisionError.*test_loop.py, line \d+"),
        ("score", lambda _, x, c: x[:, : len(c)] / 0 * 0, "148 of 148 rows are not finite"),
        ("score", lambda _, x, c: x, r"\(148, 4\), not \(148, 24\)"),
        ("fit_classifier", lambda *_: iter(()), "must yield"),
        ("estimate_prior", lambda _: torch.ones(4), "sum to 4"),
    ],
)
def test_a_failure_says_why(run, toy, part, broken, message):
    with pytest.raises(RunError, match=message):
        train(run(method=type("Broken", (toy,), {part: broken}), prior="none"))


@pytest.mark.cuda
def test_a_run_on_cuda_resumes(run, tmp_path):
    flags = {
        "method": "ivaegan",
        "prior": "cpe",
        "set": TINY_GAN,
        "device": "cuda",
        "preset": "fast",
    }
    with pytest.raises(KeyboardInterrupt):
        train(run(**flags), Checkpoint(tmp_path / "state", 0), stop_after(2))
    record = train(run(**flags), Checkpoint(tmp_path / "state", 0)).record
    assert (record.device, len(record.history)) == ("cuda", 3)


def test_a_run_that_diverges_keeps_its_history(run, toy, tmp_path):
    class Diverging(toy):
        def train_epoch(self, epoch, prior):
            bad = torch.nan if epoch == 3 and not (tmp_path / "mended").exists() else 0
            return {**super().train_epoch(epoch, prior), "critic": bad, "later": bad}

    planned, how = run(method=Diverging), Execution(out=tmp_path)
    [outcome] = execute([planned], how)
    [file] = tmp_path.rglob(FAILURE_FILE)
    failed = read_record(file)
    assert "'critic' is not finite (nan) in epoch 4" in failed.failure
    assert failed.failure in outcome.error
    assert (failed.id, failed.last.t1, len(failed.history)) == (planned.id, None, 3)
    (tmp_path / "mended").touch()
    assert execute([planned], how)[0].record and not file.exists()


def test_the_record_says_whether_the_seed_can_matter(run, toy):
    class Seeding(toy):
        def prepare(self):
            torch.manual_seed(0)
            super().prepare()

    records = [train(run(method=method)).record for method in ("closed", toy, Seeding)]
    assert [record.random_training for record in records] == [False, True, True]
    assert [record.own_seed for record in records] == [False, False, True]


@pytest.mark.parametrize("calibrate", [None, False])
@pytest.mark.parametrize("library", ["torch", "numpy"])
def test_seeds_that_a_method_overrides_count_as_one_run(tiny_dataset, tmp_path, library, calibrate):
    class Script(zslbench.Method):
        name = "script"

        def train_epoch(self, epoch, prior):
            (torch.manual_seed if library == "torch" else np.random.seed)(0)
            noise = torch.rand(1).item() if library == "torch" else np.random.rand()
            self.w = self.task.x.pinverse() @ self.task.class_vectors[self.task.y] + noise / 100

        def score(self, x, classes):
            return x @ self.w @ self.task.class_vectors[classes].T

    flags = {"dataset": tiny_dataset, "device": "cpu", "calibrate": calibrate, "out": tmp_path}
    assert zslbench.run(method=Script, seeds="0-2", **flags).n.tolist() == [1]


def test_one_unseen_class_gives_no_t1(run, tiny_dataset):
    rows, unseen = tiny_dataset.test_unseen, tiny_dataset.unseen[:1]
    data = replace(
        tiny_dataset, unseen=unseen, test_unseen=rows[tiny_dataset.labels[rows] == unseen]
    )
    record = train(run(method="closed", dataset=data)).record
    assert record.last.t1 is record.last.acc is record.oracle.t1 is None and record.last.s > 50
