import os
import shutil
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from zslbench.data import load_dataset
from zslbench.data.dataset import Layout
from zslbench.data.frames import Named
from zslbench.errors import InputError
from zslbench.labelling.extracting import read_rows

ROWS = (
    "id,label,Wing,tail\n" + "".join(f"0{i},owl,{i},1\n" for i in range(5)) + "x,émeu,2,7\ny,,3,8\n"
)
CLASSES = "label,split,flies,runs\nowl,Seen,3,4\némeu,unseen,0,2\nkiwi,unseen,1,0\n"
STORED = Path(__file__).with_name("stored-v1")


@pytest.fixture
def import_(cli, tmp_path):
    def call(*flags, rows=ROWS, classes=CLASSES):
        (tmp_path / "rows.csv").write_text(rows, "utf-8")
        (tmp_path / "classes.csv").write_text(classes, "utf-8")
        tables = ["--features", tmp_path / "rows.csv", "--classes", tmp_path / "classes.csv"]
        return cli("data", "import", *tables, "--out", tmp_path / "birds", *flags)

    return call


def assert_is_the_birds(data):
    assert data.features[-2:].tolist() == [[2, 7], [3, 8]]
    assert data.labels.tolist() == [0, 0, 0, 0, 0, 1, -1]
    assert (data.class_labels, data.unseen.tolist()) == (("owl", "émeu", "kiwi"), [1, 2])
    assert (len(data.trainval), len(data.test_seen), data.unlabelled.tolist()) == (4, 1, [6])
    assert (data.ids[1], data.layout.names) == ("01", ("Wing", "tail"))
    np.testing.assert_allclose(data.class_vectors, [[0.6, 0.8], [0, 1], [1, 0]])


def test_import_then_check(import_, cli, tmp_path):
    imported = import_()
    assert imported.code == 0 and "1 seen (0 for validation), 2 unseen" in imported.out
    assert cli("data", "check", tmp_path / "birds").out == imported.out
    assert_is_the_birds(load_dataset("Birds", data_root=tmp_path))


def test_a_counter_is_no_feature_or_attribute(import_, tmp_path):
    def counted(text, name):
        header, *lines = text.splitlines()
        return "\n".join([f"{name},{header}", *(f"{n},{line}" for n, line in enumerate(lines, 1))])

    assert import_(rows=counted(ROWS, "sample"), classes=counted(CLASSES, "No.")).code == 0
    assert_is_the_birds(load_dataset(tmp_path / "birds"))


@pytest.mark.parametrize(
    ("column", "is_counter"),
    [
        ([4, 3, 2, 1], True),
        ([7, 2, 9, 1, 10, 4, 3, 8, 6, 5], True),
        ([1, 2, 4, 5, 6, 8, 9, 10, 11, 13], True),
        ([7 * n % 41 for n in range(30)], True),
        ([7 * n % 19 for n in range(12)], False),
        ([0, 1], False),
        ([1, 2, 3], False),
        ([0, 2, 4, 6, 8], False),
        ([3, 1, 2, 5, 4], False),
        ([0.5, 1.5, 2.5, 3.5], False),
    ],
)
def test_what_counts_as_a_counter(column, is_counter):
    table = Named(np.c_[column, np.ones(len(column))], "t", columns=("a", "b"))
    assert table.without_counters().columns == (("b",) if is_counter else ("a", "b"))


def test_tennessee_imports_as_it_comes(real_data, cli, tmp_path):
    rows, classes = (real_data / "tennessee" / name for name in ("rows.csv", "classes-b.csv"))
    assert (
        cli("data", "import", "--features", rows, "--classes", classes, "--out", tmp_path).code == 0
    )
    data = load_dataset(tmp_path)
    assert (data.features.shape, data.class_vectors.shape) == ((7200, 52), (15, 20))


def test_a_folder_of_format_1_still_opens():
    assert_is_the_birds(load_dataset(STORED))
    with pytest.raises(InputError, match="Unknown --semantics for stored-v1 'sent'"):
        load_dataset(STORED, semantics="sent")


def test_only_a_data_set_is_replaced_and_only_when_forced(import_, tmp_path):
    import_()
    assert "--force" in import_().err
    assert import_("--force", rows=ROWS + "z,,1,\n").code == 2
    assert_is_the_birds(load_dataset(tmp_path / "birds"))
    assert import_("--force", rows=ROWS + "z,,1,1\n").code == 0
    assert len(load_dataset(tmp_path / "birds").features) == 8
    (tmp_path / "birds/notes.txt").write_text("mine")
    assert import_("--force").code == 2
    assert (tmp_path / "birds/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", [0, 1])
def test_a_failed_replacement_keeps_the_earlier_set(import_, tmp_path, monkeypatch, error, step):
    import_()
    rename, calls = Path.rename, count()

    def fail_once(*paths):
        if next(calls) == step:
            raise error
        return rename(*paths)

    monkeypatch.setattr(Path, "rename", fail_once)
    assert import_("--force", rows=ROWS + "z,,1,1\n").code != 0
    assert_is_the_birds(load_dataset(tmp_path / "birds"))
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="others refuse such names")
def test_names_that_are_not_valid_text_give_a_result(import_, cli, tmp_path):
    import_()
    odd = tmp_path / os.fsdecode(b"caf\xe9")
    rows = (tmp_path / "rows.csv").rename(odd.with_suffix(".csv"))
    made = cli(
        "data", "import", "--features", rows, "--classes", tmp_path / "classes.csv", "--out", odd
    )
    assert made.code == 0 and r"caf\xe9" in made.out
    ran = cli("run", "--method", "anchormix", "--dataset", odd, "--out", tmp_path / "runs")
    assert ran.code == 0, ran.err
    assert r"caf\xe9" in cli("table", tmp_path / "runs", "--format", "csv").out


def test_a_full_disk_leaves_nothing(import_, tmp_path, monkeypatch):
    def fail(*args, **kwargs):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "rename", fail)
    assert "No space left" in import_().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["classes.csv", "rows.csv"]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (
            {"rows": ROWS + "z,kiwo,1,1\n"},
            "row 9: 'kiwo' is not one of the classes",
        ),
        ({"rows": ROWS + "\nz,,0,0\n"}, "row 10 is all zeros"),
        ({"rows": "id,label\n1,owl\n"}, "no numeric feature columns"),
        ({"classes": CLASSES + "moa,test,1,1\n"}, "row 5, column 'split' holds 'test'"),
        ({"classes": CLASSES + ",seen,1,1\n"}, "row 5, column 'label' is empty"),
        ({"classes": "label,description,a\nowl,wise,1\n"}, "it has both"),
        ({"classes": CLASSES + "moa,unseen,0,0\n"}, "'moa' has no attribute"),
        ({"classes": "label,split\nowl,seen\n"}, "it has neither"),
    ],
)
def test_bad_tables_exit_2_and_write_nothing(import_, tmp_path, tables, message):
    result = import_(**tables)
    assert result.code == 2 and message in result.err
    assert not (tmp_path / "birds").exists()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("arrays.npz", lambda content: content[:-1], "checksum"),
        ("dataset.json", lambda content: content[:40], "is damaged"),
        ("dataset.json", lambda text: text.replace(b'"format": 1', b'"format": 3'), "upgrade"),
    ],
)
def test_a_damaged_or_newer_folder(tmp_path, name, change, message):
    folder = shutil.copytree(STORED, tmp_path / "birds")
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(InputError, match=message):
        load_dataset(folder)


def new_rows(tmp_path, text, names=("Wing", "tail")):
    (tmp_path / "new.csv").write_text(text)
    return read_rows(tmp_path / "new.csv", Layout(dimensions=2, names=names))


def test_new_rows_are_matched_by_column_name(tmp_path):
    rows = new_rows(tmp_path, "New birds,May,2024,v2\nTAIL,id,wing\n1,a,2\n")
    assert (rows.features.tolist(), rows.ids) == ([[2, 1]], ("a",))
    with pytest.raises(InputError, match="Missing: tail"):
        new_rows(tmp_path, "wing,beak\n1,2\n")


def test_columns_that_a_model_does_not_use_may_hold_anything(tmp_path, caplog):
    rows = new_rows(tmp_path, "tail,beak,wing\n1,3,2\n4,n/a,5\n")
    assert rows.features.tolist() == [[2, 1], [5, 4]] and "left out: 'beak'" in caplog.text
    with pytest.raises(InputError, match="row 2, column 'wing' is empty"):
        new_rows(tmp_path, "tail,wing\n1,\n")


def test_new_rows_for_unnamed_features(tmp_path):
    assert new_rows(tmp_path, "0,1\n5,6\n", None).features.tolist() == [[5, 6]]
    assert new_rows(tmp_path, ",0,1\n0,5,6\n", None).features.tolist() == [[5, 6]]
    assert new_rows(tmp_path, "a;b\n0,5;1,5\n", None).features.tolist() == [[0.5, 1.5]]
    assert new_rows(tmp_path, "0.5,-1\n5,6\n7,8\n", None).features[0].tolist() == [0.5, -1]
    with pytest.raises(InputError, match="takes rows × 2 features"):
        new_rows(tmp_path, "a,b,c\n1,2,3\n", None)
    savemat(tmp_path / "new.mat", {"features": [[1, 2, 3], [4, 5, 6]]})
    assert read_rows(tmp_path / "new.mat", Layout(dimensions=2)).features[0].tolist() == [1, 4]
