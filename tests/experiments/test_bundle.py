import shutil
from pathlib import Path

import pytest

import zslbench
from zslbench.records import read_records

METHOD = """
import json
from pathlib import Path

import scipy
from parts.scale import SCALE

import zslbench

OFFSET = json.loads(Path(__file__).with_name("offset.json").read_text())


class Mine(zslbench.Method):
    name = "mine"

    class Settings(zslbench.Settings):
        sizes: list[int] = zslbench.setting([1], "Sizes")

    def train_epoch(self, epoch, prior):
        self.weights = self.task.x.T @ self.task.class_vectors[self.task.y]

    def score(self, x, classes):
        x = x - OFFSET * x.mean(1, True)
        return SCALE * x @ self.weights @ self.task.class_vectors[classes].T
"""
RUN = ["run", "--plugin", "src/mine.py", "--method", "mine", "--no-calibrate"]


@pytest.fixture(autouse=True)
def plugin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("src/parts").mkdir(parents=True)
    files = {"mine.py": METHOD, "parts/scale.py": "SCALE = 1", "offset.json": "0.5"}
    for name, text in (files | {"private.py": "UNUSED = 1"}).items():
        Path("src", name).write_text(text)


def figures_in(path):
    return {run.id: (run.name, run.last) for run in read_records(Path(path))[0]}


def test_a_bundle_repeats_the_latest_code_as_it_ran(cli, monkeypatch):
    cli(*RUN)
    earlier = figures_in("results")
    Path("src/parts/scale.py").write_text("SCALE = -1")
    cli(*RUN, "--seeds", "0-1", "--skew", "3", "--set", "sizes=[2,3]", "--name", "Mine, too")
    cli("run", "--method", "eszsl")
    expected = {run: each for run, each in figures_in("results").items() if run not in earlier}
    shutil.rmtree("src")

    assert cli("pack", "results", "--bundle", "bundle").code == 0
    monkeypatch.chdir("bundle")
    code = {file.name for file in Path("code").rglob("*") if file.is_file()}
    assert code == {"mine.py", "scale.py", "offset.json"}
    pins = Path("requirements.txt").read_text().splitlines()
    assert {pin.partition("==")[0] for pin in pins} >= {"scipy", "torch", "# zslbench"}
    assert cli("run", "--grid", "grid.toml").code == 0
    assert figures_in("results") == figures_in("records.jsonl") == expected
    assert len(expected) == 3


def test_a_hidden_file_that_the_plugin_reads_is_not_handed_over(cli):
    Path("src/.env").write_text("a secret")
    Path("src/mine.py").write_text(METHOD + 'Path(__file__).with_name(".env").read_text()')
    cli(*RUN)
    assert "offset.json" in cli("pack", "results", "--bundle", "bundle").out
    assert not list(Path("bundle").rglob(".env"))


def test_a_plugin_with_no_file_is_refused_and_nothing_is_written(cli, toy):
    zslbench.run(method=type("Local", (toy,), {"name": "local"}), prior="uniform", calibrate=False)
    result = cli("pack", "results", "--bundle", "bundle")
    assert result.code == 2 and "source of local was not kept" in result.err
    assert not Path("bundle").exists()


def test_a_bundle_replaces_nothing(cli):
    cli(*RUN)
    assert cli("pack", "results", "--bundle", "src").code == 2
    assert cli("pack", "results").code == 2
    assert Path("src/mine.py").read_text() == METHOD
