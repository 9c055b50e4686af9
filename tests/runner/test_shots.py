"""Known rows: which they are, who gets them, and that no other label reaches a method."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import zslbench
from zslbench import InputError, Method
from zslbench.data.demo import tiny_names_dataset
from zslbench.data.known import with_known
from zslbench.data.pool import PoolShape
from zslbench.data.split import split_rows
from zslbench.labelling.model import FittedModel
from zslbench.records import read_records
from zslbench.runner import train
from zslbench.runner.training.loop import make_task, tensors_of


class MeanShot(Method):
    """The nearest mean of the known rows. A class that has none lies at the origin."""

    name = "mean-shot"
    needs_seen_classes = False
    uses_shots = True

    def train_epoch(self, epoch, prior):
        task = self.task
        members = torch.nn.functional.one_hot(task.known_y, len(task.classes)).float()
        self.means = members.T @ task.known_x / members.sum(0).clamp(min=1)[:, None]

    def score(self, x, classes):
        return -torch.cdist(x, self.means[classes])


class PooledMeanShot(MeanShot):
    name = "pooled-mean-shot"
    transductive = True


@pytest.fixture(params=["seen classes", "names only"])
def data(request, tiny_dataset):
    return tiny_dataset if request.param == "seen classes" else tiny_names_dataset()


def test_shots_leave_the_pool_and_the_test_rows(data):
    whole, split = split_rows(data, PoolShape()), split_rows(data, PoolShape(shots=3))
    assert np.bincount(split.known_labels)[split.n_seen :].tolist() == [3] * len(data.unseen)
    assert sorted([*split.known, *split.pool]) == sorted(whole.pool)
    assert sorted([*split.known, *split.test]) == sorted(whole.test)
    assert split.pool_counts.tolist() == (whole.pool_counts - 3).tolist()
    assert split.classes[split.known_labels].tolist() == data.labels[split.known].tolist()


def test_more_shots_keep_the_rows_of_fewer_and_the_seed_draws_them(data):
    one, four = (set(split_rows(data, PoolShape(shots=k)).known) for k in (1, 4))
    assert one < four != set(split_rows(data, PoolShape(shots=4), seed=1).known)


def test_a_class_keeps_at_least_half_of_its_rows(tiny_dataset):
    counts = split_rows(tiny_dataset, PoolShape(skew=1e9)).pool_counts.tolist()
    assert counts == [1, 1, 30, 1]
    assert split_rows(tiny_dataset, PoolShape(skew=1e9, shots=99)).pool_counts.tolist() == [
        1,
        1,
        15,
        1,
    ]


@pytest.mark.parametrize("method", [MeanShot, PooledMeanShot])
def test_no_label_of_a_scored_row_reaches_a_method(run, data, method):
    planned = run(method=method, dataset=data, shots=2)
    scored, labels = planned.split.test, data.labels.copy()
    labels[scored] = np.random.default_rng(0).permutation(labels[scored])
    relabelled = replace(planned, data=replace(data, labels=labels))
    task, other = make_task(planned), tensors_of(make_task(relabelled))
    assert all(torch.equal(tensor, other[name]) for name, tensor in tensors_of(task).items())
    assert torch.cdist(task.known_x, torch.tensor(data.features[scored])).min() > 0.01


def test_every_method_meets_the_same_pool_and_only_some_get_the_shots(runs, caplog):
    using, other = runs(method=[PooledMeanShot, "toy"], shots=2)
    given, not_given = make_task(using), make_task(other)
    assert torch.equal(given.pool, not_given.pool)
    assert (len(given.known_y), not_given.known_x.shape) == (8, (0, given.x.shape[1]))
    assert "toy does not learn from known rows" in caplog.text
    records = [train(each).record for each in (using, other)]
    assert [(r.shots, r.uses_shots) for r in records] == [(2, True), (2, False)]
    assert records[0].last.t1 > 80


def test_an_inductive_method_learns_again_from_the_shots_of_each_pool(run):
    flags = {"shots": 2, "present": 2, "draws": 4}
    inductive, pooled = (train(run(method=m, **flags)) for m in (MeanShot, PooledMeanShot))
    assert inductive.predictions.equals(pooled.predictions)


def test_lists_of_shots_and_pool_rows_multiply_the_runs(runs, run):
    planned = runs(shots="0,2", pool_rows="40,all", skew="1,2")
    assert len({each.id for each in planned}) == 8
    assert {each.spec.shape.pool_rows for each in planned} == {40, None}
    assert planned[2].id == run().id


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"shots": -1}, "Bad --shots"),
        ({"shots": "1,x"}, "Bad --shots"),
        ({"pool_rows": "9,0"}, "Bad --pool-rows '0'"),
        ({"name": " "}, "Bad --name"),
        ({"name": "a\nb"}, "Bad --name"),
        ({"name": "a", "method": "toy,closed"}, "--name names one method"),
        ({"name": "a", "sweep": {"rate": "0.1,0.2"}}, "--name names one method"),
    ],
)
def test_bad_flags_are_refused(runs, flags, message):
    with pytest.raises(InputError, match=message):
        runs(**flags)


def test_a_run_with_shots_is_scored_again_on_its_own_rows(cli, toy_command, tmp_path):
    assert cli(*toy_command, "--method", "closed", "--shots", "2", "--shots", "4").code == 0
    records, _ = read_records(tmp_path / "out")
    assert sorted(record.shots for record in records) == [2, 4]
    for record in records:
        file = tmp_path / "out" / record.id / "predictions.csv"
        assert zslbench.score(file, "demo").t1 == pytest.approx(record.last.t1)
        assert zslbench.score(pd.read_csv(file), "demo", shots=record.shots).t1 == record.last.t1


def test_a_finished_run_takes_a_name_and_keeps_it(cli, toy_command, tmp_path):
    command = [*toy_command, "--method", "closed"]
    cli(*command)
    assert "cached" in cli(*command, "--name", "Ridge (ours)").out
    cli(*command, "--force")
    [record], problems = read_records(tmp_path / "out")
    assert (record.name, problems) == ("Ridge (ours)", [])


def test_fit_learns_from_known_rows_by_position_or_id(data):
    data = replace(data, ids=tuple(f"row {n}" for n in range(len(data.labels))))
    rows = split_rows(data, PoolShape(shots=3)).known.tolist()
    known = {row: data.class_labels[data.labels[row]] for row in rows}
    model = zslbench.fit(data, MeanShot, known=known)
    assert model.record.uses_shots and model.record.last.t1 > 70
    assert not set(model.predictions.row - 1) & set(rows)
    assert model.record.data.fingerprint != data.origin.fingerprint
    by_id = pd.Series({f"row {row}": label for row, label in known.items()})
    assert zslbench.fit(data, MeanShot, known=by_id).record.id == model.record.id


def test_known_rows_may_be_unlabelled_and_of_some_classes_only():
    x = np.random.default_rng(0).normal(size=(12, 5))
    data = zslbench.from_arrays(x, None, {"a": x[0], "b": x[1], "c": x[2]}, names_only=True)
    task = zslbench.fit(data, PooledMeanShot, known={3: "c", 4: None}).method.task
    assert (task.known_y.tolist(), len(task.pool)) == ([2], 11)
    with pytest.raises(InputError, match="--shots needs labelled unseen rows"):
        zslbench.fit(data, MeanShot, shots=1)


def test_a_known_row_of_a_seen_class_is_a_training_row(tiny_dataset):
    row = int(tiny_dataset.test_seen[0])
    data = with_known(tiny_dataset, {row: tiny_dataset.class_labels[tiny_dataset.labels[row]]})
    assert row in data.trainval and row not in data.test_seen and not len(data.known)


def test_bad_known_rows_are_refused(tiny_dataset):
    data, row = tiny_dataset, int(tiny_dataset.test_unseen[0])
    first, second = data.class_labels[:2]
    for known, message in [
        ([first], "maps rows to labels"),
        ({-1: first}, "neither an id"),
        ({"7": first}, "neither an id"),
        ({row: "no such"}, "not one of the classes"),
        ({int(data.trainval[0]): first}, "neither a test row nor an unlabelled one"),
        (pd.Series([first, second], [row, row]), "two labels"),
    ]:
        with pytest.raises(InputError, match=message):
            with_known(data, known)


class Overconfident(MeanShot):
    """Names and shots together, with scores that make every answer look certain."""

    name = "overconfident"

    def score(self, x, classes):
        return 1000 * x @ torch.nn.functional.normalize(self.means + self.task.class_vectors).T


@pytest.fixture(scope="module")
def noisy():
    """40 classes, in which the names alone get about three rows in four right."""
    rng = np.random.default_rng(0)
    names, y = rng.normal(size=(40, 32)), np.arange(2000) % 40
    x = (names[y] + 1.7 * rng.normal(size=(2000, 32))) / 15
    return zslbench.from_arrays(x, y, names, names_only=True)


def overconfidence(model, data):
    """Of the scored rows: their mean confidence less their accuracy."""
    rows = model.predictions.row.to_numpy() - 1
    return model.predict(data.features[rows], top=1).confidence.mean() - model.record.last.acc / 100


@pytest.mark.parametrize("method", [Overconfident, "nearest"])
def test_known_rows_calibrate_the_confidence(noisy, method, tmp_path):
    model = zslbench.fit(noisy, method, shots=8, device="cpu")
    assert abs(overconfidence(model, noisy)) < 0.05
    model.save(tmp_path)
    loaded = zslbench.load_model(tmp_path, method=type(model.method))
    assert loaded.basis() == "The confidence is calibrated on 320 known rows."


def test_no_label_of_a_scored_row_reaches_the_confidence(run, noisy):
    planned = run(method=Overconfident, dataset=noisy, shots=2)
    wrong = replace(planned.split, test_labels=planned.split.test_labels[::-1].copy())
    one, other = (FittedModel.of(train(each)) for each in (planned, replace(planned, split=wrong)))
    assert one.calibration == other.calibration


def test_corrections_and_doubtful_rows_are_no_fair_sample(noisy):
    first = zslbench.fit(noisy, "nearest").predict(noisy.features, top=1)
    is_right = first.zsl.astype(int) == noisy.labels
    mistakes = np.flatnonzero(~is_right)[:100]
    doubtful = first.confidence[is_right].nsmallest(100).index
    for rows, used in [(mistakes, 0), (doubtful, 0), (np.arange(100), 100)]:
        known = dict(zip(rows, noisy.labels[rows], strict=True))
        model = zslbench.fit(noisy, "nearest", known=known)
        assert model.calibration.known_rows == used


def test_with_seen_classes_known_rows_add_to_the_validation_classes(run):
    model = FittedModel.of(train(run(method=PooledMeanShot, prior="gt", shots=3)))
    assert model.basis().endswith("validation classes and 12 known rows.")
