"""Stored models must open, and answer as they did, in every later version."""

from pathlib import Path

import pandas as pd
import pytest

import zslbench
from zslbench.data import demo
from zslbench.records import read_record

STORED = Path(__file__).with_name("stored-v1")
METHODS = "anchormix bivaegan eszsl fclswgan free fvaegan ivaegan mahalanobis tfvaegan"


@pytest.mark.parametrize("method", METHODS.split())
def test_a_stored_model_gives_its_stored_answers(method, tiny_dataset):
    found = zslbench.load_model(STORED / method, device="cpu").predict(tiny_dataset.features[::8])
    expected = pd.read_csv(STORED / method / "answers.csv")
    assert expected.gzsl.nunique() > 3
    assert found.to_dict("list") == expected.to_dict("list")


@pytest.mark.parametrize(
    ("name", "data"), [("calibrated", demo.tiny_dataset), ("names-only", demo.tiny_names_dataset)]
)
def test_a_run_of_format_2_opens_whole(name, data, caplog):
    folder = STORED.with_name("stored-v2") / name
    found = zslbench.load_model(folder, device="cpu").predict(data().features[::8])
    assert found.to_dict("list") == pd.read_csv(
        folder / "answers.csv", dtype=found.dtypes.to_dict()
    ).to_dict("list")
    record = read_record(folder / "record.json")
    graded = zslbench.score(folder / "predictions.csv", data())
    assert (record.format, record.last.t1, record.last.h) == (2, graded.t1, graded.h)
    assert (record.offset is not None) == record.refine == (name == "calibrated")
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("eszsl", demo.tiny_dataset),
        ("mahalanobis", demo.tiny_dataset),
        ("anchormix", demo.tiny_names_dataset),
        ("nearest", demo.tiny_names_dataset),
        ("stata", demo.tiny_names_dataset),
    ],
)
def test_a_model_of_format_3_gives_its_answers_and_confidence(name, data):
    folder = Path(__file__).parents[1] / "stored-v4/models" / name
    model = zslbench.load_model(folder, device="cpu")
    assert (model.card.format, model.card.keeps_rows) == (3, name == "stata")
    found = model.predict(data().features[::8], top=2, reject=0.1)
    expected = pd.read_csv(
        folder / "answers.csv", dtype=found.dtypes.to_dict(), keep_default_na=False
    )
    pd.testing.assert_frame_equal(found, expected, atol=1e-3)
