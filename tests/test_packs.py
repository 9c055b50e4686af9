"""Many records in one file, which is read wherever their folders are."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from threading import Barrier, BrokenBarrierError

import pytest

from zslbench.experiments import pack as packing
from zslbench.records import read_records
from zslbench.support.files import write_text

FORMAT_1 = Path(__file__).parent / "report/stored-v1"
FORMAT_2 = Path(__file__).parent / "runner/stored-v2"


def records_in(*paths):
    found = [read_records(path) for path in paths]
    assert not any(problems for _, problems in found)
    return sorted((run for records, _ in found for run in records), key=attrgetter("id"))


@pytest.fixture
def pack(cli, tmp_path):
    file = tmp_path / "packed/old.records.jsonl"
    assert cli("pack", FORMAT_1, "--out", file).out.endswith("7, of which 7 are new.\n")
    return file


def test_a_pack_gives_the_records_and_the_table_of_its_folder(cli, pack):
    assert records_in(pack) == records_in(pack.parent) == records_in(FORMAT_1)
    assert cli("table", pack.parent).out == cli("table", FORMAT_1).out != ""


def test_adding_keeps_the_earlier_records_and_each_ones_own_values(cli, pack):
    assert "9, of which 2 are new" in cli("pack", FORMAT_2, FORMAT_1, "--out", pack).out
    assert records_in(pack) == records_in(FORMAT_1, FORMAT_2)
    lines = list(map(json.loads, pack.read_bytes().splitlines()))
    assert json.loads((FORMAT_2 / "calibrated/record.json").read_bytes()) in lines


def test_the_later_copy_of_a_run_is_kept_and_split_chooses_runs(cli, pack, tmp_path):
    values = json.loads(next(FORMAT_1.glob("*/record.json")).read_bytes())
    copies = {
        "later": {"finished": "2999-01-01T00:00:00Z", "seconds": 1},
        "earlier": {"finished": "1999-01-01T00:00:00Z", "seconds": 2},
        "validation": {"id": "another", "split": "val"},
    }
    for name, changes in copies.items():
        (tmp_path / "new" / name).mkdir(parents=True)
        (tmp_path / "new" / name / "record.json").write_text(json.dumps(values | changes))
    assert cli("pack", tmp_path / "new", "--split", "test", "--out", pack).code == 0
    seconds = {record.id: record.seconds for record in records_in(pack)}
    assert len(seconds) == 7 and seconds[values["id"]] == 1


@pytest.mark.parametrize(
    ("damage", "left", "message"),
    [
        (lambda text: text.replace(b'"t1":', b'"t1":1', 1), 6, "Line 2 of {} is damaged: its che"),
        (lambda text: text.replace(b"checksum", b"check", 1), 6, "it has no checksum"),
        (lambda text: text[:-50], 6, "Line 8 of {} is damaged"),
        (lambda text: b"\n".join(text.splitlines()[:5]), 4, "{} is damaged: it has 4 of 7 records"),
        (lambda text: b"", 0, "The first line of {} is damaged"),
        (lambda text: text.replace(b'"format":1', b'"format":2', 1), 0, "upgrade zslbench"),
    ],
)
def test_damage_is_named_and_never_packed_over(cli, pack, damage, left, message):
    damaged = damage(pack.read_bytes())
    pack.write_bytes(damaged)
    records, [problem] = read_records(pack.parent)
    assert len(records) == left and message.format(pack) in problem
    assert cli("pack", FORMAT_2, "--out", pack).code == 2 and pack.read_bytes() == damaged


def test_windows_line_endings_are_no_damage(pack):
    pack.write_bytes(pack.read_bytes().replace(b"\n", b"\r\n"))
    assert records_in(pack) == records_in(FORMAT_1)


def test_what_would_not_be_found_again_or_holds_no_run_is_refused(cli, pack, tmp_path):
    assert "ends in records.jsonl" in cli("pack", FORMAT_1, "--out", tmp_path / "runs.json").err
    assert "no finished run in" in cli("pack", tmp_path / "absent", "--out", pack).err
    predictions = FORMAT_2 / "calibrated/predictions.csv"
    assert "neither a record nor a pack" in cli("pack", predictions, "--out", pack).err


def test_a_linked_folder_is_read_once_and_a_hidden_one_is_not(tmp_path):
    for name in ("link", "again"):
        (tmp_path / name).symlink_to(FORMAT_1)
    (tmp_path / "loop").symlink_to(tmp_path)
    shutil.copytree(FORMAT_2, tmp_path / ".work")
    assert records_in(tmp_path) == records_in(FORMAT_1)


def test_two_packs_at_once_keep_the_records_of_both(tmp_path, monkeypatch):
    file, both_have_read = tmp_path / "records.jsonl", Barrier(2)

    def write_late(path, text):
        with suppress(BrokenBarrierError):  # as it must be, if one waits for the other
            both_have_read.wait(timeout=0.3)
        write_text(path, text)

    monkeypatch.setattr(packing, "write_text", write_late)
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda folder: packing.pack([folder], file), [FORMAT_1, FORMAT_2]))
    assert records_in(file) == records_in(FORMAT_1, FORMAT_2)
