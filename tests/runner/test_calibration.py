"""--calibrate, the seen-unseen curve, and --refine."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch

import zslbench
from zslbench import InputError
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


def test_no_test_row_or_label_reaches_the_offset(run, tiny_dataset):
    rows = np.union1d(tiny_dataset.test_seen, tiny_dataset.test_unseen)
    features, labels = tiny_dataset.features.copy(), tiny_dataset.labels.copy()
    features[rows] *= -1
    labels[tiny_dataset.test_unseen] = labels[tiny_dataset.test_unseen[::-1]]
    other = replace(tiny_dataset, features=features, labels=labels)
    offsets = {train(run(dataset=d, calibrate=True)).record.offset for d in (tiny_dataset, other)}
    assert len(offsets) == 1


def test_the_validation_run_is_cached(run, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_LOG", str(log := tmp_path / "log"))
    how = Execution(out=tmp_path / "out")
    for every in (0, 1):
        execute([run(calibrate=True, eval_every=every)], how)
    assert len(log.read_text().splitlines()) == 6 * 3
    records, _ = read_records(how.out)
    assert sorted(record.split for record in records) == ["test", "test", "val"]
    assert len({record.offset for record in records}) == 1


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


def test_an_inductive_method_is_not_refined(run, caplog):
    assert run(method="closed", refine=True).id == run(method="closed").id
    assert "closed is inductive, so it runs without --refine" in caplog.text


def test_calibration_needs_validation_classes(run, tiny_dataset):
    data = replace(tiny_dataset, validation=tiny_dataset.validation[:1])
    with pytest.raises(InputError, match="--calibrate needs a run on validation classes"):
        run(dataset=data, calibrate=True)
