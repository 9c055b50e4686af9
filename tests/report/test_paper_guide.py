"""docs/paper.md, followed as it is written, with tiny data and networks in place of its own."""

import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from zslbench.data.demo import tiny_dataset
from zslbench.records import read_records
from zslbench.runner.planning import planner

GUIDE = (Path(__file__).parents[2] / "docs/paper.md").read_text("utf-8")
FILES = dict(re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```', GUIDE, re.M | re.S))
COMMANDS = re.findall(r"^\$ (.+)", GUIDE.replace("\\\n", ""), re.M)
SHORT = "epochs=2 iterations=2 regressor_steps=1 hidden=8 n_syn=8 cls_epochs=1 ver_epochs=1"


@pytest.fixture
def standard_sets(monkeypatch):
    def load_dataset(name, **_):
        data = tiny_dataset()
        origin = {"name": name, "standard": name, "synthetic": False, "features": "res101"}
        return replace(data, origin=data.origin.model_copy(update=origin | {"semantics": "att"}))

    monkeypatch.setattr(planner, "load_dataset", load_dataset)


def figures_in(*folders):
    runs = [run for folder in folders for run in read_records(Path(folder))[0]]
    return {run.id: run.last for run in runs}


def test_it_ends_in_a_pdf_and_a_bundle_that_repeats(
    cli, pdflatex, standard_sets, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("cited.csv").write_text(FILES["cited.csv"])
    for command in COMMANDS:
        program, *arguments = shlex.split(command.replace("0-2", "0-1"))
        if program == "pdflatex":
            log = pdflatex(FILES[arguments[0]])
            continue
        if arguments[0] in ("run", "tune"):
            arguments += [f"--set={setting}" for setting in SHORT.split()]
        if arguments[0] == "run":
            arguments.append("--no-calibrate")
        if arguments[0] == "pack":
            shutil.rmtree("mine")
        if arguments[0] != "check":  # which tests/cli/test_new.py runs
            result = cli(*arguments)
            assert result.code == 0, f"{command}\n{result.err}"
    assert "undefined" not in log
    priors, main, parts = (Path(f"{x}.tex").read_text("utf-8") for x in ("priors", "main", "parts"))
    assert len(re.findall(r"^\{?Mine", priors, re.M)) == 3
    assert all(name in main for name in ("Mine", "NewNet", "I-VAEGAN"))
    assert "PFA" in parts and "matching" in parts
    assert Path("test.tex").read_text("utf-8").startswith("On average over 2 data sets")

    expected = figures_in("results", "ablation")
    monkeypatch.chdir(shutil.move("bundle", tmp_path / "elsewhere"))
    assert cli("run", "--grid", "grid.toml").code == 0
    assert figures_in("results") == figures_in("records.jsonl") == expected
