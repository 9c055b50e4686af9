"""Drawn pools, and data with no seen class."""

import pandas as pd
import pytest

import zslbench
from zslbench import InputError
from zslbench.data.demo import tiny_names_dataset
from zslbench.runner import train

SHAPE = {"present": "1-2", "pool_rows": 12, "draws": 4}


class Names(zslbench.Method):
    name = "names"
    needs_seen_classes, needs_shared_space = False, True

    def train_epoch(self, epoch, prior):
        pass

    def score(self, x, classes):
        return x @ self.task.class_vectors[classes].T


def test_the_record_has_the_means_of_the_draws_and_score_agrees(run, tiny_dataset, tmp_path):
    model = train(run(**SHAPE))
    pools = model.predictions.query("zsl != ''")
    pools = pools.assign(label=tiny_dataset.labels[pools.row - 1] + 1)
    pools = pools.assign(right=100.0 * (pools.zsl.astype(int) == pools.label))
    assert set(pools.draw) == {1, 2, 3, 4} and pools.groupby("draw").size().max() == 12
    assert set(pools.groupby("draw").label.nunique()) == {1, 2}
    by_class = pools.groupby(["draw", "label"]).right.mean()
    assert model.record.last.acc == pytest.approx(pools.groupby("draw").right.mean().mean())
    assert model.record.last.t1 == pytest.approx(by_class.groupby("draw").mean().mean())
    assert [each.acc for each in model.record.by_draw] == pytest.approx(
        pools.groupby("draw").right.mean().tolist()
    )
    for label, accuracy in by_class.groupby("label").mean().items():
        assert model.record.classes.zsl[label - 1] == pytest.approx(accuracy)

    model.save_results(tmp_path)
    assert pd.read_csv(tmp_path / "predictions.csv").columns[-1] == "draw"
    graded = zslbench.score(tmp_path / "predictions.csv", tiny_dataset)
    assert graded == model.record.last.model_copy(update={"pb": None, "ausuc": None})


def test_every_method_meets_the_same_pools(run):
    one, other = (train(run(method=name, **SHAPE)).predictions for name in ("toy", "closed"))
    assert one[["row", "draw"]].equals(other[["row", "draw"]])


def test_the_true_prior_gets_each_pools_own_counts(run):
    assert train(run(prior="gt", **SHAPE)).record.last.pb == 0


@pytest.mark.parametrize(("uses_pool", "methods"), [(True, 4), (False, 1)])
def test_what_does_not_depend_on_the_pool_is_done_once(run, toy, uses_pool, methods):
    built, computed = [], []

    class Thrifty(toy):
        transductive = uses_pool

        def prepare(self):
            built.append(self)
            self.task.once("costly", lambda: computed.append(1))
            super().prepare()

    train(run(method=Thrifty, **SHAPE))
    assert (len(built), len({id(m.task.x) for m in built}), len(computed)) == (methods, 1, 1)


def test_a_method_that_changes_its_task_spoils_no_later_draw(run, toy):
    sums = []

    class Careless(toy):
        def prepare(self):
            sums.append(float(self.task.x.add_(1).sum()))
            super().prepare()

    train(run(method=Careless, **SHAPE))
    assert sums == sums[:1] * 4


def test_names_only_data_has_no_seen_figures(tmp_path):
    data = tiny_names_dataset()
    model = zslbench.fit(data, Names, device="cpu")
    right = (data.features @ data.class_vectors.T).argmax(1) == data.labels
    last = model.record.last
    assert last.acc == pytest.approx(100 * right.mean())
    assert (last.u, last.s, last.h, last.ausuc) == (None,) * 4
    model.save(tmp_path)
    assert zslbench.score(tmp_path / "predictions.csv", data) == last


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"method": Names}, "needs class vectors in the features' own space"),
        ({"dataset": tiny_names_dataset()}, "toy learns from seen classes"),
        ({"method": Names, "dataset": tiny_names_dataset(), "calibrate": True}, "no seen class"),
        ({"present": "3-1"}, "starts with its lower end"),
        ({"present": 0}, "at least one class"),
        ({"present": "few"}, "such as 1-4"),
        ({"pool_rows": 0}, "Bad --pool-rows"),
        ({"draws": 2}, "--draws needs --present or --pool-rows"),
        ({**SHAPE, "draws": 10**6}, "Bad --draws"),
        ({**SHAPE, "save_model": True}, "--save-model is for one pool"),
    ],
)
def test_what_cannot_work_is_refused(run, flags, message):
    with pytest.raises(InputError, match=message):
        run(**flags)
