"""--calibrate, the seen-unseen curve, and --refine."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch

import zslbench
from zslbench import InputError
from zslbench.data.demo import tiny_names_dataset
from zslbench.records import read_records
from zslbench.runner import Execution, execute, metrics, train


@pytest.fixture(scope="module")
def biased(toy):
    class Biased(toy):
        class Settings(toy.Settings):
            seen_offset: float = zslbench.setting(0.0, "Its own offset")

        def score(self, x, classes):
            bias = 1000 - self.settings.seen_offset
            return super().score(x, classes) + bias * (classes < len(self.task.seen))

    return Biased


@pytest.fixture
def any_gain_counts(monkeypatch):
    """As with many validation classes. The toy needs no offset, so on a few it would get none."""
    monkeypatch.setattr(metrics, "FEW_CLASSES", 0)


def test_the_curve_is_what_each_offset_gives(run):
    split, rng = run().split, np.random.default_rng(0)
    labels, count = split.test_labels, len(split.test_labels)
    is_right = rng.random(count) < 0.7
    seen = np.where(is_right & (labels < 12), labels, 0)
    unseen = np.where(is_right & (labels >= 12), labels, 12)
    choices = metrics.Choices(seen, unseen, rng.integers(-4, 5, count) + 3.0 * (labels < 12))
    points = [metrics.gzsl_scores(split, choices.among_all(x)) for x in np.arange(-5.5, 9)]
    area = sum((b.u - a.u) * (a.s + b.s) / 2 for a, b in pairwise(points)) / 100
    curve = metrics.seen_unseen_curve(split, choices)
    assert metrics.area_under(curve) == pytest.approx(area)
    best = metrics.gzsl_scores(split, choices.among_all(metrics.best_offset(curve)))
    assert best.h == pytest.approx(max(point.h for point in points))


def test_calibration_undoes_a_bias_and_the_saved_model_applies_it(run, biased, tmp_path):
    plain, model = train(run(method=biased)), train(run(method=biased, calibrate=True))
    assert (plain.record.offset, plain.record.last.h) == (None, 0)
    assert model.record.offset == pytest.approx(1000, abs=30) and model.record.last.h > 40
    for figure in ("t1", "ausuc"):
        assert getattr(model.record.last, figure) == getattr(plain.record.last, figure)
    model.save(tmp_path)
    rows = run().data.features[model.predictions.row - 1]
    found = zslbench.load_model(tmp_path, method=biased, device="cpu").predict(rows).gzsl
    assert found.tolist() == [f"synthetic-{int(label):02}" for label in model.predictions.gzsl]


def test_a_methods_own_offset_is_not_applied_as_well(run, biased):
    own = run(method=biased, calibrate=True, set={"seen_offset": 500})
    assert own.id == run(method=biased, calibrate=True).id
    assert own.settings.seen_offset == own.validation.settings.seen_offset == 0


@pytest.mark.parametrize("draws", [1, 2])
@pytest.mark.parametrize(("scale", "shift", "seen_shift"), [(1e-3, 0, 0), (1.2, 0, 0), (50, -9, 7)])
@pytest.mark.usefixtures("any_gain_counts")
def test_the_offset_follows_the_scale_and_shift(run, toy, scale, shift, seen_shift, draws):
    class Moved(toy):
        def score(self, x, classes):
            scores, n_seen = super().score(x, classes).double(), len(self.task.seen)
            if n_seen < 12:  # on the validation classes
                return scores
            return scale * (scores + shift + seen_shift * (classes < n_seen))

    flags = {"prior": "uniform", "calibrate": True, "draws": draws, "pool_rows": 40}
    plain, moved = (train(run(method=method, **flags)) for method in (toy, Moved))
    assert moved.record.offset == pytest.approx(scale * (plain.record.offset + seen_shift))
    assert moved.record.last == plain.record.last and moved.record.oracle == plain.record.oracle
    assert plain.record.last.h > 40

    last_pool = moved.predictions.query("draw == 2") if draws > 1 else moved.predictions
    answers = moved.predict(run().data.features[last_pool.row - 1]).gzsl
    assert answers.tolist() == [f"synthetic-{int(label):02}" for label in last_pool.gzsl]


def test_calibration_keeps_the_h_of_eszsl_when_its_validation_run_picks_other_ridges():
    rng = np.random.default_rng(7)
    vectors, y = rng.normal(size=(30, 8)), np.repeat(np.arange(30), 40)
    x = vectors[y] @ rng.normal(size=(8, 20)) + rng.normal(size=(1200, 20))
    data = zslbench.from_arrays(x, y, vectors, unseen=range(24, 30))
    assert zslbench.fit(data, "eszsl", device="cpu", calibrate=True).record.last.h > 90


@pytest.mark.usefixtures("any_gain_counts")
def test_an_offset_without_a_scale_is_carried_as_it_is(run, toy):
    class OneSeenAnswer(toy):
        def score(self, x, classes):
            scores = super().score(x, classes)
            seen = scores[:, classes < len(self.task.seen)]
            if seen.numel():
                worse = seen < seen.amax(1, keepdim=True)
                scores[:, : seen.shape[1]] = seen.masked_fill(worse, -torch.inf)
            return scores

    planned = run(method=OneSeenAnswer, calibrate=True)
    assert train(planned).record.offset == train(planned.validation).record.offset != 0


@pytest.mark.parametrize("method", ["closed", "toy"])
def test_no_test_row_or_label_reaches_the_offset(run, tiny_dataset, method):
    features, labels = tiny_dataset.features.copy(), tiny_dataset.labels.copy()
    features[tiny_dataset.test_seen] *= -1
    if method == "closed":  # a transductive method's scale does depend on its pool
        features[tiny_dataset.test_unseen] *= -1
    labels[tiny_dataset.test_unseen] = labels[tiny_dataset.test_unseen[::-1]]
    other = replace(tiny_dataset, features=features, labels=labels)
    runs = [run(method=method, dataset=data, calibrate=True) for data in (tiny_dataset, other)]
    assert train(runs[0]).record.offset == train(runs[1]).record.offset


def test_the_validation_run_is_cached(run, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_LOG", str(log := tmp_path / "log"))
    how = Execution(out=tmp_path / "out")
    for every in (0, 1):
        execute([run(calibrate=True, eval_every=every)], how)
    assert len(log.read_text().splitlines()) == 6 * 3
    records, _ = read_records(how.out)
    assert [record.split for record in records] == ["test", "test"]
    records += read_records(how.out / ".validation")[0]
    relative = [record.relative_offset for record in records]
    assert relative == pytest.approx([relative[0]] * 3)


def test_known_shares_give_way_to_the_methods_own_prior_on_validation_classes(run):
    table = {"shares.table": {"13": 4, "14": 1, "15": 3, "16": 2}}
    planned = run(prior="shares", set=table, calibrate=True)
    assert (planned.prior_name, planned.validation.prior_name) == ("shares", "votes")


def test_refinement_is_k_means_from_the_methods_answers(run, toy, tiny_dataset, tmp_path):
    plain, model = train(run()), train(run(refine=True))
    assert model.record.refine and model.record.id != plain.record.id
    assert model.record.last.t1 > plain.record.last.t1

    rows = torch.from_numpy(tiny_dataset.features[tiny_dataset.test_unseen])
    x, chosen = model.refinement.embed(rows).numpy(), plain.predict(rows).zsl.to_numpy()
    names = np.unique(chosen)
    for _ in range(10):
        means = np.stack([x[chosen == name].mean(0) for name in names])
        chosen = names[(x @ means.T / np.linalg.norm(means, axis=1)).argmax(1)]
    model.save(tmp_path)
    loaded = zslbench.load_model(tmp_path, method=toy, device="cpu")
    assert loaded.predict(rows).zsl.tolist() == chosen.tolist()


def test_a_class_without_a_row_is_never_a_refined_answer(tmp_path, caplog):
    rng = np.random.default_rng(7)
    vectors, y = rng.normal(size=(30, 8)), np.repeat(np.arange(30), 40)
    x = vectors[y] @ rng.normal(size=(8, 20)) + rng.normal(size=(1200, 20))
    data = zslbench.from_arrays(x[y < 26], y[y < 26], vectors, unseen=range(24, 30))
    model = zslbench.fit(data, "anchormix", device="cpu", refine=True)
    model.save(tmp_path)
    for each in (model, zslbench.load_model(tmp_path, device="cpu")):
        found = each.predict(x[y >= 26], top=3)
        assert set(found.zsl) == {"24", "25"} and set(found.zsl_3) == {""}
        assert found.gzsl.astype(int).max() < 26 and np.isfinite(found.confidence).all()
    assert "got no row of its pool: 26, 27, 28, 29." in caplog.text
    assert "no longer gives" not in caplog.text


def test_refinement_survives_a_pool_that_went_wholly_to_seen_classes(run, biased):
    assert train(run(method=biased, pool="mixed", refine=True)).record.last.t1 == 25


def test_an_inductive_method_is_not_refined(run, caplog):
    assert run(method="closed", refine=True).id == run(method="closed").id
    assert "closed is inductive, so it runs without --refine" in caplog.text


@pytest.mark.parametrize(
    ("flags", "calibrated"),
    [
        ({}, True),
        ({"split": "val"}, True),
        ({"calibrate": False}, False),
        ({"preset": "paper"}, False),
        ({"preset": "paper", "calibrate": True}, True),
        ({"set": {"seen_offset": 1}}, False),
        ({"method": "nearest", "dataset": tiny_names_dataset()}, False),
    ],
)
def test_calibration_is_the_default(run, biased, flags, calibrated):
    record = train(run(**{"method": biased, "calibrate": None} | flags)).record
    assert (record.offset is not None, record.uncalibrated) == (calibrated, None)
    assert record.last.h > 40 if calibrated else not record.last.h


@pytest.mark.parametrize("lacking", ["classes", "rows"])
def test_data_too_small_to_calibrate_runs_without_and_says_so(run, tiny_dataset, lacking):
    _, first_rows = np.unique(tiny_dataset.labels[tiny_dataset.trainval], return_index=True)
    smaller = {
        "classes": {"validation": tiny_dataset.validation[:1]},
        "rows": {"trainval": tiny_dataset.trainval[first_rows]},
    }
    data = replace(tiny_dataset, **smaller[lacking])
    record = train(run(dataset=data, calibrate=None)).record
    assert record.offset is None and lacking in record.uncalibrated
    assert record.id == run(dataset=data, calibrate=False).id
    with pytest.raises(InputError, match="--calibrate needs a run on validation classes"):
        run(dataset=data, calibrate=True)


@pytest.mark.parametrize(
    ("seen", "unseen", "seeds"), [(8, 3, range(4)), (12, 4, [4]), (18, 6, [1])]
)
def test_a_few_validation_classes_do_not_wreck_a_method_that_needs_no_offset(seen, unseen, seeds):
    def h(seed, method, calibrate):
        rng = np.random.default_rng(seed)
        vectors, y = rng.normal(size=(seen + unseen, 3)), np.repeat(np.arange(seen + unseen), 20)
        x = vectors[y] @ rng.normal(size=(3, 12)) + rng.normal(size=(len(y), 12)) / 2
        data = zslbench.from_arrays(x, y, vectors, unseen=range(seen, seen + unseen))
        return zslbench.fit(data, method, device="cpu", calibrate=calibrate).record.last.h

    for seed in seeds:  # the offset with the best H there costs it up to 85 points
        assert h(seed, "anchormix", None) > h(seed, "anchormix", False) - 5


def test_eszsl_on_caltech_is_calibrated_by_default(real_data):
    scores = zslbench.fit(real_data / "Caltech", "eszsl", device="cpu").record.last
    assert (scores.t1, scores.h) == pytest.approx((66.9, 65.0), abs=0.3)
