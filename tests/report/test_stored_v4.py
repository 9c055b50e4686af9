"""A pack of format 4, a folder's verdicts and an extracted set. They are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

from zslbench import load_dataset
from zslbench.experiments.claims import store_verdicts
from zslbench.records import read_records, whole_records

STORED = Path(__file__).parents[1] / "stored-v4"


def test_the_pack_opens_whole_with_its_failed_seed(cli):
    records, _ = read_records(STORED / "pack", failures=True)
    for record, stored in zip(records, whole_records(STORED / "pack"), strict=True):
        del stored.written["checksum"]
        assert record.format == 4
        assert record.model_dump(mode="json", exclude_unset=True) == stored.written
    rows = json.loads(cli("table", STORED / "pack", "--format", "json").out)
    assert [(r["method"], r["name"], r["t1"], r["h"], r["failed_seeds"]) for r in rows] == [
        ("flaky", None, 13.1734, 2.3748, "1"),
        ("eszsl", "Ridge", 81.545, 75.0653, ""),
    ]


def test_earlier_records_learn_whether_their_training_was_random():
    records, _ = read_records(Path(__file__).with_name("stored-v1"))
    assert {r.method for r in records if not r.random_training} == {"anchormix", "eszsl"}


def test_the_verdicts_give_their_table_again(tmp_path):
    shutil.copy(STORED / "claims/claims.json", tmp_path)
    store_verdicts([], tmp_path)
    line = 'Own paper,Less ridge helps,,"demo, skew 3",9.73496,8.76025,10.70967,3,holds'
    assert (tmp_path / "claims.csv").read_text("utf-8").splitlines()[1] == line


def test_an_extracted_set_keeps_its_precisions():
    data = load_dataset(STORED / "extracted")
    assert (data.image_extractor.precision, data.text_extractor.precision) == ("bf16", "fp32")
    assert data.features.shape == (100, 32) and data.features.sum() == pytest.approx(130.847)
