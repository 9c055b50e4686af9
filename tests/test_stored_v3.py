"""Records of format 3, a pack, and a model that learnt from shots. They are never regenerated."""

import json
from pathlib import Path

import pandas as pd
import pytest

import zslbench
from zslbench.data.demo import tiny_names_dataset
from zslbench.records import read_records

STORED = Path(__file__).with_name("stored-v3")


def test_the_record_opens_whole():
    [record], problems = read_records(STORED / "run")
    assert not problems and record.format == 3
    assert record.graphs == {"iteration": "eager", "classifier": "eager"}
    assert (record.offset, record.relative_offset) == pytest.approx((0.111486, -0.433350), 1e-5)
    assert (record.shots, record.uses_shots, record.name) == (2, False, "Small f-VAEGAN")
    written = json.loads((STORED / "run/record.json").read_bytes())
    del written["checksum"]
    assert record.model_dump(mode="json", exclude_unset=True) == written


def test_the_pack_has_that_run_and_its_validation_run(cli):
    records, problems = read_records(STORED / "pack")
    assert not problems and sorted(record.split for record in records) == ["test", "val"]
    assert read_records(STORED / "run")[0][0] in records
    [row] = json.loads(cli("table", STORED / "pack", "--split", "test", "--format", "json").out)
    assert (row["method"], row["t1"], row["h"]) == ("fvaegan", 90.223, 81.3801)


def test_a_run_with_shots_opens_whole_and_its_model_answers_as_it_did(caplog):
    folder, data = STORED / "shots", tiny_names_dataset()
    [record], _ = read_records(folder)
    assert record.uses_shots and record.tuned_on == {"other": "0123456789abcdef"}
    assert zslbench.score(folder / "predictions.csv", data).acc == record.last.acc
    model = zslbench.load_model(folder, device="cpu")
    found = model.predict(data.features[::8], top=1)
    expected = pd.read_csv(folder / "answers.csv", dtype={"zsl": str})
    assert found.zsl.tolist() == expected.zsl.tolist()
    assert found.confidence.tolist() == pytest.approx(expected.confidence.tolist(), abs=1e-3)
    assert "known rows" in model.basis() and "no longer" not in caplog.text
