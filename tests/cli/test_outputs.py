"""No command writes over a run, an input or a person's corrections."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import zslbench
from zslbench.cli.outputs import DATA_SET_FILES, RUN_FILES
from zslbench.data.formats.stored import write_stored
from zslbench.labelling.labelling import Labels

PREDICT = ("predict", "run", "rows.npy")
LABEL = ("label", "photos", "--classes", "names.txt")
WRITERS = [
    ("table", "run", "--out"),
    ("compare", "eszsl", "eszsl", "run", "--out"),
    ("report", "run", "--out"),
    (*PREDICT, "--force", "--out"),
    (*LABEL, "--force", "--out"),
    (*LABEL, "--force", "--sheet"),
]


@pytest.fixture(scope="module")
def originals(tmp_path_factory, tiny_dataset):
    folder = tmp_path_factory.mktemp("originals")
    zslbench.fit(tiny_dataset, "eszsl").save(folder / "run")
    write_stored(tiny_dataset, folder / "set")
    np.save(folder / "rows.npy", tiny_dataset.features[:5])
    (folder / "photos").mkdir()
    Image.new("RGB", (8, 8)).save(folder / "photos/a.png")
    (folder / "names.txt").write_text("owl\ngull\n")
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "work"))


@pytest.fixture
def labelled(monkeypatch):
    """Stands in for the slow part of `label`, and has an item for each call."""
    calls = []

    def label_items(*args, **options):
        calls.append(args)
        return Labels(
            pd.DataFrame({"id": ["a.png"], "label": ["owl"]}), {"owl": "owl"}, {}, None, None
        )

    monkeypatch.setattr("zslbench.labelling.labelling.label_items", label_items)
    return calls


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@pytest.mark.parametrize("command", WRITERS, ids=lambda words: f"{words[0]} {words[-1]}")
def test_stored_files_are_never_replaced(cli, command):
    assert {file.name for file in Path("run").iterdir()} == set(RUN_FILES)
    assert {file.name for file in Path("set").iterdir()} == set(DATA_SET_FILES)
    assert cli("pack", "run", "--out", "all.records.jsonl").code == 0
    Path("link.csv").symlink_to("run/predictions.csv")
    before = contents()
    for file in [*Path("run").iterdir(), *Path("set").iterdir(), "link.csv", "all.records.jsonl"]:
        result = cli(*command, file)
        assert result.code == 2 and "belongs to a stored run" in result.err
    assert contents() == before


def test_inputs_are_never_replaced(cli):
    shutil.copy("run/record.json", "copy.json")
    before = contents()
    for command in [
        (*PREDICT, "--force", "--out", "rows.npy"),
        (*LABEL, "--force", "--out", "names.txt"),
        ("table", "copy.json", "--out", "copy.json"),
        ("data", "import", "--features", "set/arrays.npz", "--out", "set", "--force"),
    ]:
        result = cli(*command)
        assert result.code == 2 and "would overwrite the input" in result.err
    assert contents() == before


@pytest.mark.parametrize("name", ["photos/a.png", "link.csv"])
def test_no_photo_is_replaced(cli, name):
    Path("link.csv").symlink_to("photos/a.png")
    before = contents()
    assert "cannot write .png" in cli(*LABEL, "--force", "--out", name).err
    assert contents() == before


@pytest.mark.parametrize("file", ["run/table.md", "record.json", "model.json", "predictions.csv"])
def test_an_export_can_be_repeated(cli, file):
    assert [cli("table", "run", "--out", file).code for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("command", [PREDICT, LABEL], ids=["predict", "label"])
def test_corrections_are_kept_unless_the_user_insists(cli, labelled, command):
    out = Path("out.csv")
    assert cli(*command, "--out", out).code == 0
    first = out.read_text()
    out.write_text(first + "corrected\n")
    labelled.clear()
    refused = cli(*command, "--out", out)
    assert refused.code == 2 and "--force" in refused.err and not labelled
    assert out.read_text() == first + "corrected\n"
    assert cli(*command, "--out", out, "--force").code == 0 and out.read_text() == first


def test_untouched_output_is_replaced_by_other_answers(cli):
    assert cli(*PREDICT, "--out", "out.csv").code == 0
    files = set(contents())
    assert cli(*PREDICT, "--out", "out.csv", "--top", 2).code == 0
    assert "confidence" in Path("out.csv").read_text() and set(contents()) == files


def test_a_file_from_elsewhere_is_copied_unless_it_is_the_same(cli):
    answers = cli(*PREDICT).out
    Path("same.csv").write_text(answers)
    Path("other.csv").write_text(answers + "corrected\n")
    Path("other.csv.1.bak").write_text("an earlier copy")
    assert cli(*PREDICT, "--out", "same.csv").code == 0
    assert "other.csv.2.bak" in cli(*PREDICT, "--out", "other.csv").err
    assert Path("other.csv").read_text() == answers
    copies = [file.read_text() for file in sorted(Path().glob("*.bak"))]
    assert copies == ["an earlier copy", answers + "corrected\n"]


def test_answers_are_written_where_no_digest_can_be_kept(cli, monkeypatch):
    monkeypatch.setattr("zslbench.cli.outputs.user_state_path", lambda _: Path("names.txt"))
    assert [cli(*PREDICT, "--out", "out.csv").code for _ in range(2)] == [0, 0]
    assert len(pd.read_csv("out.csv")) == 5


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".tsv"])
def test_answers_are_in_the_format_that_their_name_says(cli, tiny_dataset, suffix):
    ids = ["007", "=1+1", "#N/A", "a,b", "é"]
    pd.DataFrame(tiny_dataset.features[:5]).add_prefix("f").assign(id=ids).to_csv(
        "rows.csv", index=False
    )
    for _ in range(2):
        assert cli("predict", "run", "rows.csv", "--out", f"out{suffix}").code == 0
    as_text = {"dtype": {"id": str}, "keep_default_na": False}
    found = {
        ".xlsx": lambda file: pd.read_excel(file, engine="calamine", **as_text),
        ".parquet": pd.read_parquet,
        ".tsv": lambda file: pd.read_csv(file, sep="\t", **as_text).replace("'=1+1", "=1+1"),
    }[suffix](f"out{suffix}")
    assert found.id.tolist() == ids and found.row.tolist() == [1, 2, 3, 4, 5]
    assert not list(Path().glob("*.bak")) and cli(*PREDICT, "--out", "out.ods").code == 2
