"""Confidence, novelty, `top` and `reject`, and the run on validation classes behind them."""

import io
import json
import logging
import signal
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch.overrides import TorchFunctionMode

import zslbench
from zslbench import InputError
from zslbench.data.demo import tiny_names_dataset
from zslbench.labelling.confidence import best_temperature, guessed_temperature
from zslbench.labelling.model import FittedModel, save_run
from zslbench.runner import Execution, execute
from zslbench.runner import train as train_plain

ADDED = ["confidence", "gzsl_confidence", "novelty"]


def train(run):
    return FittedModel.of(train_plain(run))


@pytest.fixture
def epochs_trained(tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_LOG", str(log := tmp_path / "log"))
    return lambda: len(log.read_text().splitlines())


@pytest.fixture(scope="module")
def clusters():
    """40 seen classes, 16 unseen and 4 that are left off the list, with 24 rows each."""
    rng = np.random.default_rng(0)
    vectors, y = rng.normal(size=(60, 8)), np.arange(60).repeat(24)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors[y] @ rng.normal(size=(8, 32)) + 0.4 * rng.normal(size=(len(y), 32)), y, vectors


def fit_clusters(clusters, toys, rows):
    x, y, vectors = clusters
    data = zslbench.from_arrays(x[rows], [c if c < 40 else None for c in y[rows]], vectors[:56])
    return zslbench.fit(data, "closed", plugin=toys, device="cpu")


@pytest.mark.parametrize("power", [0, 1])
def test_the_temperature_that_made_the_labels_is_found(power):
    generator = torch.Generator().manual_seed(0)
    scores = 20 * torch.randn(5000, 6, generator=generator, dtype=torch.float64)
    scores[:, 0] = -torch.inf
    deviations = scores[:, 1:].std(1, correction=0, keepdim=True)
    chances = (scores / 8 / (deviations / deviations.mean()) ** power).softmax(1)
    found = best_temperature(scores, chances.multinomial(1, generator=generator)[:, 0])
    assert (found.value, found.power) == (pytest.approx(8, rel=0.1), power)


def test_flags_add_columns_and_change_no_answer(run, tiny_dataset):
    model, x = train(run(calibrate=True, refine=True)), tiny_dataset.features
    plain, full = model.predict(x), model.predict(x, top=99)
    assert list(plain) == ["row", "zsl", "gzsl"] and full[list(plain)].equals(plain)
    assert list(model.predict(x, top=1)) == list(model.predict(x, reject=0.1)) == [*plain, *ADDED]
    for side, count in (("", 4), ("gzsl_", 16)):
        chances = full.filter(regex=f"^{side}confidence").to_numpy()
        assert chances.shape[1] == count and (np.diff(chances) <= 0).all()
        np.testing.assert_allclose(chances.sum(1), 1)
    assert (full.filter(regex="^zsl").nunique(axis=1) == 4).all()
    alone = model.predict(x[-1:], top=1)
    np.testing.assert_allclose(alone[ADDED], full[ADDED][-1:], atol=1e-3)


@pytest.mark.parametrize("calibrate", [False, True])
@pytest.mark.parametrize(("scale", "shift"), [(1e-4, 0), (1.2, 0), (300, 1e6)])
def test_confidence_and_rejection_follow_the_scale_and_shift(
    run, toy, tiny_dataset, scale, shift, calibrate
):
    class Moved(toy):
        def score(self, x, classes):
            scores = super().score(x, classes).double()
            return scale * scores + shift if len(self.task.seen) == 12 else scores

    x, flags = tiny_dataset.features, {"prior": "uniform", "calibrate": calibrate}
    one, other = (train(run(method=m, **flags)).predict(x, reject=0.1) for m in (toy, Moved))
    pd.testing.assert_frame_equal(one, other, atol=1e-3)


def test_a_class_that_is_ruled_out_is_no_runner_up(run, toy, tiny_dataset):
    class Strict(toy):
        def score(self, x, classes):
            return super().score(x, classes).index_fill(1, torch.tensor([0]), -torch.inf)

    found = train(run(method=Strict)).predict(tiny_dataset.features, top=4)
    assert set(found.zsl_4) == {""} and set(found.confidence_4) == {0}
    assert np.isfinite(found[ADDED]).all(axis=None) and found.confidence.min() >= 1 / 3


@pytest.mark.parametrize("in_pool", [True, False])
def test_rows_of_unlisted_classes_are_novel_and_rejected(clusters, toys, in_pool):
    x, y, _ = clusters
    model = fit_clusters(clusters, toys, (y < 56) | in_pool)
    found, unlisted = model.predict(x, reject=0.1), y >= 56
    assert roc_auc_score(unlisted, found.novelty) > 0.85
    rejected = found.zsl == ""
    assert rejected.equals(found.gzsl == "") and rejected[unlisted].mean() > 0.35
    assert 0.02 < rejected[~unlisted].mean() < 0.2
    unseen = (y >= 40) & ~unlisted
    right = model.predict(x).zsl[unseen] == y[unseen].astype(str)
    assert found.confidence[unseen].mean() == pytest.approx(right.mean(), abs=0.08)


def test_rejecting_birds_by_their_names_costs_about_the_rate(real_data):
    folder = real_data / "vlm/cub-unseen-siglip"
    x, names = (torch.load(folder / file, "cpu") for file in ("test_f.pt", "texts.pt"))
    data = zslbench.from_arrays(x, None, names, names_only=True)
    model = zslbench.fit(data, "anchormix", device="cpu")
    for rate in (0.01, 0.05, 0.1):
        assert (model.predict(x, reject=rate).zsl == "").mean() == pytest.approx(rate, abs=0.006)


@pytest.mark.parametrize("strays", [0, 100])
def test_without_labels_rejecting_costs_the_rate_and_catches_clear_strays(strays):
    rng = np.random.default_rng(0)
    names, y = rng.normal(size=(10, 64)), np.arange(1000) % 10
    x = names[y] + rng.lognormal(-0.8, 0.3, (1000, 1)) * rng.normal(size=(1000, 64))
    x = np.concatenate([x, rng.normal(size=(strays, 64))])
    data = zslbench.from_arrays(x, None, names, names_only=True)
    model = zslbench.fit(data, "nearest", device="cpu")
    for rate in (0.02, 0.05, 0.1):
        rejected = (model.predict(x, reject=rate).zsl == "").to_numpy()
        # Up to 1% of the pool may be strays that are counted as rows of the classes.
        assert rate - 0.015 < rejected[:1000].mean() <= rate and rejected[1000:].all()


def test_confidence_among_many_classes_is_worked_out_in_small_pieces():
    rng = np.random.default_rng(0)
    names = rng.normal(size=(3000, 8))
    x = names + rng.normal(size=names.shape)
    model = zslbench.fit(zslbench.from_arrays(x, None, names, names_only=True), "nearest")

    class Sizes(TorchFunctionMode):
        largest = total = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            if isinstance(result, torch.Tensor):
                self.largest = max(self.largest, result.nbytes)
                self.total += result.nbytes
            return result

    with Sizes() as plain:
        model.predict(x)
    with Sizes() as confident:
        model.predict(x, top=1)
    assert confident.largest <= plain.largest
    assert confident.total < 30 * plain.total


@pytest.mark.parametrize(("pool", "least"), [("unseen", 0.85), ("mixed", 0.7)])
def test_a_pools_unlisted_birds_are_novel(real_data, pool, least):
    """Forty seen classes stand in for unseen ones, and eight of them are left off the list.

    In a mixed pool, anchormix takes two of these eight for listed classes.
    """
    data = zslbench.load_dataset(real_data / "CUB")
    held, seen = np.split(np.random.default_rng(100).permutation(data.seen), [40])
    labels = data.labels[data.trainval]
    known, unlisted = np.isin(labels, seen), np.isin(labels, held[:8])
    shorter = replace(
        data,
        seen=np.sort(seen),
        unseen=np.sort(held[8:]),
        trainval=data.trainval[known],
        test_seen=data.trainval[:0],
        test_unseen=data.trainval[~known & ~unlisted],
        unlabelled=data.trainval[unlisted],
    )
    model = zslbench.fit(shorter, "anchormix", device="cpu", eval_every=0, pool=pool)
    found = model.predict(data.features[data.trainval[~known]], top=1)
    assert roc_auc_score(unlisted[~known], found.novelty) > least


def test_fit_validates_once_on_first_need_and_leaves_the_random_state(
    run, toy, tiny_dataset, epochs_trained, tmp_path
):
    model, x = train(run()), tiny_dataset.features
    model.predict(x)
    assert epochs_trained() == 6
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    with torch.inference_mode():
        found = model.predict(x, top=2)
    assert torch.get_rng_state().equal(before[0]) and (np.random.get_state()[1] == before[1]).all()
    model.save(tmp_path / "model", keep_rows=True)
    loaded = zslbench.load_model(tmp_path / "model", method=toy, device="cpu")
    pd.testing.assert_frame_equal(loaded.predict(x, top=2), found)
    assert epochs_trained() == 12 and "calibrated on 4 validation classes" in loaded.basis()


def test_one_validation_run_gives_a_fitted_model_its_offset_and_confidence(run, epochs_trained):
    assert "calibrated on 4 validation classes" in train(run(calibrate=True)).basis()
    assert epochs_trained() == 12


def test_no_test_label_reaches_the_calibration(run, tiny_dataset):
    labels = tiny_dataset.labels.copy()
    for rows in (tiny_dataset.test_seen, tiny_dataset.test_unseen):
        labels[rows] = labels[rows[::-1]]
    one, other = (
        train(run(dataset=d)) for d in (tiny_dataset, replace(tiny_dataset, labels=labels))
    )
    assert one.calibration == other.calibration


def test_a_stored_validation_run_is_hidden_shared_and_moves_nothing(run, epochs_trained, tmp_path):
    how, runs = (
        Execution(out=tmp_path / "out", saver=save_run),
        [run(save_model=True, eval_every=n) for n in (0, 1)],
    )
    [first, _] = execute(runs, how)
    assert epochs_trained() == 6 * 3
    assert {path.name for path in how.out.glob("[!.]*")} == {each.id for each in runs}
    execute(runs, how.model_copy(update={"force": True}))
    assert epochs_trained() == 6 * 6
    execute([run(save_model=True, calibrate=True)], how)  # whose own validation run serves
    assert epochs_trained() == 6 * 8
    plain = train(run(eval_every=0))
    assert (first.record.id, first.record.predictions_hash) == (
        plain.record.id,
        plain.record.predictions_hash,
    )
    card = json.loads((how.out / first.record.id / "model.json").read_text())
    assert card["calibration"] == plain.calibration.model_dump()


def test_an_interrupted_validation_run_resumes(run, epochs_trained, tmp_path, monkeypatch, request):
    how = Execution(out=tmp_path / "out", saver=save_run, checkpoint_every=0)
    # A shell makes its background jobs ignore the signal.
    request.addfinalizer(partial(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT)))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setenv("TOY_FAULT", "interrupt:4")
        execute([run(save_model=True)], how)
    assert execute([run(save_model=True)], how)[0].record and epochs_trained() == 12


def test_a_failed_validation_run_loses_no_run(run, toy, tiny_dataset, tmp_path, caplog):
    class Fussy(toy):
        def prepare(self):
            super().prepare()
            assert len(self.task.seen) == 12, "too few classes"

    [outcome] = execute(
        [run(method=Fussy, save_model=True)], Execution(out=tmp_path, saver=save_run)
    )
    assert outcome.record and "too few classes" in caplog.text
    model = zslbench.load_model(tmp_path / outcome.record.id, method=Fussy, device="cpu")
    assert model.predict(tiny_dataset.features, reject=0.1).confidence.between(0, 1).all()
    assert "not calibrated" in model.basis()


def test_names_alone_say_what_they_rest_on(caplog):
    caplog.set_level(logging.INFO, "zslbench")
    data = tiny_names_dataset()
    found = zslbench.fit(data, "nearest", device="cpu").predict(data.features, reject=0.2)
    assert (found.zsl == "").mean() == pytest.approx(0.2, abs=0.05)
    assert "is an estimate" in caplog.text
    cosines = (
        torch.nn.functional.normalize(torch.tensor(data.features)).numpy() @ data.class_vectors.T
    )
    own = torch.tensor(100 * cosines).softmax(1).amax(1)
    np.testing.assert_allclose(found.confidence, own, atol=0.005)


@pytest.mark.parametrize(("factor", "expected"), [(8, 4), (0.01, 0.01)])
def test_names_temper_a_sure_method_in_part_and_sharpen_a_timid_one(factor, expected):
    by_names = 5 * torch.rand(200, 5, generator=torch.Generator().manual_seed(0)).double()
    found = guessed_temperature(factor * by_names, by_names)
    assert found.value == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("shots", "most"), [(0, 10), (4, 5)])
def test_the_confidence_in_banking_queries_is_near_their_accuracy(real_data, shots, most):
    folder = real_data / "vlm/banking77-minilm"
    x, y, names = (
        torch.load(folder / f"{name}.pt", "cpu") for name in ("test_f", "test_l", "texts")
    )
    data = zslbench.from_arrays(x, y, names, names_only=True)
    model = zslbench.fit(data, "anchormix", shots=shots, device="cpu")
    confidence = model.predict(data.features[model.predictions.row - 1], top=1).confidence
    assert 100 * confidence.mean() == pytest.approx(model.record.last.acc, abs=most)


def test_a_model_of_format_1_has_every_column(cli, tiny_dataset, tmp_path):
    np.savez(tmp_path / "rows.npz", features=tiny_dataset.features[::8])
    stored = Path(__file__).parents[1] / "runner/stored-v1/ivaegan"
    result = cli("predict", stored, tmp_path / "rows.npz", "--top", 2, "--reject", 0.25)
    found, expected = pd.read_csv(io.StringIO(result.out)), pd.read_csv(stored / "answers.csv")
    assert "not calibrated" in result.err
    kept = found.zsl.notna()
    assert kept.mean() == pytest.approx(0.75, abs=0.03) and (found.zsl == expected.zsl)[kept].all()
    assert found.novelty[kept].max() < found.novelty[~kept].min()
    assert (found.confidence >= found.confidence_2).all()


@pytest.mark.parametrize("flags", [{"top": 0}, {"top": 1.5}, {"reject": 5}, {"reject": np.nan}])
def test_bad_requests_are_refused(run, tiny_dataset, flags):
    with pytest.raises(InputError, match=f"--{next(iter(flags))} is"):
        train(run(method="closed")).predict(tiny_dataset.features, **flags)
