"""Models saved in format 1 must open, and answer as they did, in every later version."""

from pathlib import Path

import pandas as pd
import pytest

import zslbench

STORED = Path(__file__).with_name("stored-v1")
METHODS = "anchormix bivaegan eszsl fclswgan free fvaegan ivaegan mahalanobis tfvaegan"


@pytest.mark.parametrize("method", METHODS.split())
def test_a_stored_model_gives_its_stored_answers(method, tiny_dataset):
    found = zslbench.load_model(STORED / method, device="cpu").predict(tiny_dataset.features[::8])
    expected = pd.read_csv(STORED / method / "answers.csv")
    assert expected.gzsl.nunique() > 3
    assert found.to_dict("list") == expected.to_dict("list")
