import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import zslbench
from zslbench.sklearn import ZeroShotClassifier

CANNOT_APPLY = {
    "check_classifiers_classes": "y holds positions in class_vectors, not any labels",
    "check_classifiers_one_label": "it also answers with classes that y lacks",
    "check_classifiers_train": "predict_proba also has columns for classes that y lacks",
    "check_estimators_dtypes": "its data has a row of zeros, which has no direction",
}


@parametrize_with_checks(
    [ZeroShotClassifier(np.random.default_rng(0).normal(size=(6, 4)))],
    expected_failed_checks=lambda _: CANNOT_APPLY,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def problem():
    """Rows, true classes, `y` and class vectors. Every fifth class is unseen."""
    rng = np.random.default_rng(7)
    vectors, truth = rng.normal(size=(30, 8)), rng.permutation(np.arange(30).repeat(20))
    x = vectors[truth] @ rng.normal(size=(8, 20)) + rng.normal(size=(600, 20))
    return x, truth, np.where(truth % 5 == 0, -1, truth), vectors


@pytest.mark.parametrize("pool", ["mixed", "unseen"])
def test_it_labels_the_pool_and_new_rows(problem, pool):
    x, truth, y, vectors = problem
    model = ZeroShotClassifier(vectors, pool=pool).fit(x[:500], y[:500])
    assert model.classes_.tolist() == list(range(30))
    assert (model.transduction_ == truth[:500])[y[:500] == -1].mean() > 0.9
    assert (model.transduction_ == y[:500])[y[:500] != -1].all()
    assert len(model.model_.method.task.x) == (y[:500] != -1).sum()
    assert model.score(x[500:], truth[500:]) > 0.9
    assert model.predict(x[:20]).shape == model.predict_proba(x[:20])[:, 0].shape  # a square X
    chances = model.predict_proba(x[500:])
    assert chances.shape == (100, 30) and np.allclose(chances.sum(1), 1)
    assert (chances.argmax(1) == model.predict(x[500:])).all()
    confidence = model.model_.predict(x[500:], top=1).gzsl_confidence
    np.testing.assert_allclose(chances.max(1), confidence, rtol=1e-5)


def test_the_pool_may_hold_rows_of_seen_classes(problem):
    x, truth, y, vectors = problem
    y = np.where(np.arange(600) < 200, -1, y)
    assert (ZeroShotClassifier(vectors).fit(x, y).transduction_ == truth)[:200].mean() > 0.9


def test_it_works_cloned_pickled_and_in_a_pipeline(problem):
    x, truth, y, vectors = problem
    frame = pd.DataFrame(x).add_prefix("f")
    classifier = ZeroShotClassifier(pd.DataFrame(vectors), "eszsl", flags={"calibrate": True})
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), classifier)
    state = torch.get_rng_state()
    fitted = pickle.loads(pickle.dumps(clone(pipeline).fit(frame, y)))
    assert torch.equal(state, torch.get_rng_state())
    assert fitted.score(frame, truth) > 0.7 and fitted.predict_proba(frame).shape == (600, 30)
    with pytest.raises(ValueError, match="same order"):
        fitted[-1].predict(frame[sorted(frame)])


def test_with_no_label_it_gives_the_answers_of_a_names_only_run():
    rng = np.random.default_rng(0)
    names, truth = rng.normal(size=(12, 16)), np.arange(120) % 12
    x = names[truth] + rng.normal(size=(120, 16))
    data = zslbench.from_arrays(x, None, names, names_only=True)
    expected = zslbench.fit(data, "anchormix", preset="fast").predictions.zsl.astype(int)
    model = ZeroShotClassifier(names).fit(x, np.full(120, -1))
    assert model.transduction_.tolist() == expected.tolist()


@pytest.mark.parametrize(("method", "n_labelled"), [("anchormix", 24), ("nearest", 5)])
def test_labelled_rows_are_shots_where_no_class_can_be_seen(method, n_labelled):
    rng = np.random.default_rng(0)
    names, truth = rng.normal(size=(12, 16)), np.arange(120) % 12
    y = np.where(np.arange(120) < n_labelled, truth, -1)
    model = ZeroShotClassifier(names, method).fit(names[truth] + rng.normal(size=(120, 16)) / 2, y)
    assert len(model.model_.predictions) == 120 - n_labelled and not model.model_.card.n_seen
    assert (model.transduction_ == truth).mean() > 0.9


def test_bad_input_names_its_cause(problem):
    x, truth, y, vectors = problem
    for given, labels, message in [
        (vectors, y + 1, "y holds 30. It must hold positions"),
        (vectors, truth, "30 of the 30 classes have labelled rows"),
        (dict(enumerate(vectors)), y, "must be a matrix"),
    ]:
        with pytest.raises(ValueError, match=message):
            ZeroShotClassifier(given).fit(x, labels)


@pytest.mark.parametrize("n_labelled", [1, 9])
@pytest.mark.parametrize("pool", ["mixed", "unseen"])
def test_labels_in_some_classes_help_where_the_vectors_are_names(real_data, n_labelled, pool):
    folder = real_data / "vlm/whu-clip-vit-b32"
    x, truth, names = (
        torch.load(next(folder.glob(f"{name}*.pt")), "cpu").float().numpy()
        for name in ("images", "classes", "texts")
    )
    is_known = (truth < n_labelled) & (pd.Series(truth).groupby(truth).cumcount() < 5)
    rows = is_known | (truth >= n_labelled) | (pool == "mixed")
    model = ZeroShotClassifier(names, pool=pool).fit(x[rows], np.where(is_known, truth, -1)[rows])
    assert (model.transduction_ == truth[rows]).mean() > 0.95


@pytest.mark.parametrize("is_shared", [True, False])
def test_the_labelled_rows_tell_names_from_attributes_of_the_same_width(is_shared):
    rng = np.random.default_rng(0)
    vectors, truth = rng.normal(size=(30, 8)), np.arange(600) % 30
    x = vectors[truth] + rng.normal(size=(600, 8)) / 4
    x = x if is_shared else x @ np.linalg.qr(rng.normal(size=(8, 8)))[0]
    y = np.where(truth < (2 if is_shared else 25), truth, -1)
    model = ZeroShotClassifier(vectors, pool="unseen").fit(x, y)
    assert (model.model_.card.n_seen == 0) == is_shared
    assert (model.transduction_ == truth)[y == -1].mean() > 0.9
    assert not np.isin(model.transduction_[y == -1], y).any()


def test_a_neural_method_is_dumped_and_does_not_follow_its_input(problem, tmp_path):
    x, _, y, vectors = problem
    x, own = x.astype(np.float32), x.astype(np.float32)
    settings = {"hidden": 16, "epochs": 1, "iterations": 2, "n_syn": 5}
    one, other = (
        ZeroShotClassifier(vectors, "fclswgan", settings=settings).fit(rows, y) for rows in (x, own)
    )
    own[:] = own[::-1]
    joblib.dump(other, tmp_path / "model.joblib")
    loaded = joblib.load(tmp_path / "model.joblib")
    np.testing.assert_allclose(loaded.predict_proba(x), one.predict_proba(x), atol=1e-6)
    assert loaded.model_.record.last == one.model_.record.last


def test_seen_classes_do_not_take_the_unseen_ones_rows_by_default(tmp_path):
    rng = np.random.default_rng(0)
    vectors, truth = rng.normal(size=(50, 30)), np.arange(1000) % 50
    x = vectors[truth] @ rng.normal(size=(30, 64)) + 4 * rng.normal(size=(1000, 64))
    x += 4 * rng.normal(size=(50, 64))[truth]  # what the vectors do not explain
    y = np.where(truth < 40, truth, -1)
    default, plain = (
        ZeroShotClassifier(vectors, "eszsl", flags=flags).fit(x, y)
        for flags in ({}, {"calibrate": False})
    )
    unseen = x[y == -1], truth[y == -1]
    assert default.score(*unseen) > plain.score(*unseen) + 0.1
    default.model_.save(tmp_path)
    assert (zslbench.load_model(tmp_path).predict(x).gzsl.astype(int) == default.predict(x)).all()
