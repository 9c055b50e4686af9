"""Records that release 0.1.0 wrote. They are never regenerated."""

import json
from pathlib import Path

from zslbench.records import read_records

STORED = Path(__file__).with_name("stored-v1")


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_each_opens_whole():
    records, problems = read_records(STORED)
    assert (len(records), problems) == (7, [])
    for record in records:
        written = json.loads((STORED / record.id / "record.json").read_bytes())
        assert written["format"] == 1 and holds(record.model_dump(mode="json"), written)


def test_their_table_has_the_figures_that_the_release_printed(cli):
    rows = json.loads(cli("table", STORED, "--select", "both", "--format", "json").out)
    keys = ("dataset", "method", "prior", "pool", "skew", "n", "t1", "h", "t1_oracle")
    assert [tuple(row[key] for key in keys) for row in rows] == [
        ("AWA1", "bivaegan", "cpe", "unseen", 1.0, 2, 31.2741, 5.9833, 32.896),
        ("AWA1", "anchormix", "gt", "unseen", 1.0, 1, 38.3516, 23.7019, 38.3516),
        ("CUB", "eszsl", "none", "unseen", 1.0, 1, 59.7877, 23.1887, 59.7877),
        ("CUB", "ivaegan", "cpe", "unseen", 1.0, 1, 76.0125, 69.384, 76.7682),
        ("CUB", "ivaegan", "cpe", "unseen", 10.0, 1, 72.9026, 66.2854, 73.3296),
        ("CUB", "anchormix", "none", "mixed", 1.0, 1, 83.6744, 77.0486, 83.6744),
    ]


def test_a_pack_of_one_opens():
    [record], problems = read_records(Path(__file__).parents[1] / "stored-v1")
    assert (record.format, len(record.history), problems) == (1, 12, [])
    assert (round(record.last.t1, 1), round(record.last.h, 1)) == (60.8, 56.6)
