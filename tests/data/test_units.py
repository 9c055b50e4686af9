"""With seen classes, a column's unit does not matter. A network's features stay as they are."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import zslbench
from zslbench.data import demo
from zslbench.data.units import standardised
from zslbench.runner import Grid, plan

RNG = np.random.default_rng(0)
ATTRIBUTES, LABELS = RNG.integers(2, size=(20, 10)) + 0.1, np.repeat(range(20), 15)
ROWS = ATTRIBUTES[LABELS] @ RNG.normal(size=(10, 16)) + RNG.normal(size=(300, 16))
OTHER_UNITS = (ROWS + RNG.normal(0, 20, size=16)) * 10 ** RNG.uniform(-4, 4, size=16)


def table(rows):
    return pd.DataFrame(rows).add_prefix("column ")


def data_of(rows):
    return zslbench.from_arrays(rows, LABELS, ATTRIBUTES, unseen=range(15, 20))


@pytest.mark.parametrize(
    ("method", "flags"), [("eszsl", {}), ("dap", {}), ("anchormix", {"refine": True, "shots": 2})]
)
def test_a_saved_model_answers_the_same_whatever_the_units(tmp_path, method, flags):
    answers = []
    for place, rows in enumerate([table(ROWS), table(OTHER_UNITS), OTHER_UNITS]):
        model = zslbench.fit(data_of(rows), method, **flags)
        assert model.record.last.t1 > 70
        model.save(tmp_path / str(place))
        answers.append(zslbench.load_model(tmp_path / str(place)).predict(rows, top=1))
        tested = model.predictions
        assert answers[-1].gzsl[tested.row - 1].tolist() == tested.gzsl.tolist()
    for other in answers[1:]:
        pd.testing.assert_frame_equal(other, answers[0], atol=0.02)


@pytest.mark.parametrize("change", [lambda x: 100 * x, lambda x: x + 273], ids=["scale", "origin"])
def test_one_odd_column_shows_that_an_array_holds_measurements(change):
    found = standardised(data_of(np.c_[change(ROWS[:, :1]), ROWS[:, 1:]]))
    assert found.features == pytest.approx(standardised(data_of(table(ROWS))).features, abs=1e-3)


def test_only_the_labelled_rows_are_measured_and_a_constant_column_becomes_zero():
    data = standardised(data_of(table(np.c_[OTHER_UNITS, np.where(LABELS < 15, 0.1, 7)])))
    labelled = data.features[data.trainval, :16]
    assert labelled.mean(0) == pytest.approx(0, abs=1e-5)
    assert labelled.std(0) == pytest.approx(1, abs=1e-5)
    assert not data.features[:, 16].any()
    assert standardised(data) is data


def test_a_run_on_standardised_rows_is_not_taken_for_an_earlier_one(monkeypatch):
    grid = Grid(method="eszsl", dataset=data_of(OTHER_UNITS))
    [now] = plan(grid)
    monkeypatch.setattr("zslbench.runner.planning.planner.standardised", lambda data: data)
    assert plan(grid)[0].id != now.id


def test_other_data_stays_as_it_is():
    wide = table(np.maximum(ROWS @ np.random.default_rng(0).normal(size=(16, 128)), 0))
    names_only = zslbench.from_arrays(table(OTHER_UNITS), LABELS, ROWS[::15], names_only=True)
    for data in (data_of(ROWS), data_of(wide), names_only, demo.demo_dataset()):
        assert standardised(data) is data


@pytest.mark.parametrize("name", ["CUB-vit", "FLO", "Caltech", "AWA1"])
def test_real_features_stay_as_they_are_under_any_name(real_data, name):
    data = zslbench.load_dataset(real_data / name)
    data = replace(data, origin=data.origin.model_copy(update={"standard": None}))
    assert standardised(data) is data
