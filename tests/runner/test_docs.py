import re
import shlex
from pathlib import Path

import zslbench

DOCS = Path(__file__).parents[2] / "docs"


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)[1]


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(example("data.md", "python"), {})
    assert capsys.readouterr().out.splitlines()[-1].split()[1:] == ["3", "h", "h"]
    assert zslbench.load_model("model").card.method == "anchormix"


def test_anchormixs_example_names_the_three_classes_of_its_pool(capsys):
    exec(example("anchormix.md", "python"), found := {})
    classes = found["classes"]
    present = [name for name, share in zip(classes.names, classes.true_prior, strict=True) if share]
    assert len(present) == 3 and capsys.readouterr().out == f"{present}\n"


def test_the_example_tables_import(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (DOCS / "data.md").read_text("utf-8")
    rows, classes, *_ = re.findall("```csv\n(.*?)```", page, re.DOTALL)
    Path("rows.csv").write_text(rows)
    Path("classes.csv").write_text(classes)
    command = re.search("^zslbench (data import --features rows.csv .*)", page, re.M)[1]
    assert "2 seen (0 for validation), 2 unseen" in cli(*command.split()).out


def test_the_first_run_plans_the_lines_that_the_page_explains(cli, tmp_path):
    _, *command = shlex.split(example("README.md", "sh"))
    listing = cli(*command, "--device", "cpu", "--out", tmp_path, "--dry-run").out
    shown = re.findall(r"^demo \(synthetic\) +(\w+) +(\w+)", example("README.md", "text"), re.M)
    assert re.findall(r"demo-(\w+)-(\w+)-s0", listing) == shown != []


def test_the_grid_file_plans(cli, tmp_path):
    (tmp_path / "grid.toml").write_text(example("sweeps.md", "toml"))
    flags = ["--dataset", "demo", "--out", tmp_path, "--dry-run"]
    assert "39 to run" in cli("run", "--grid", tmp_path / "grid.toml", *flags).out


def test_the_scikit_learn_example_labels_its_pool():
    page = (DOCS / "sweeps.md").read_text("utf-8")
    exec(re.findall("```python\n(.*?)```", page, re.DOTALL)[1], names := {})
    assert (names["model"].transduction_ == names["truth"])[names["y"] == -1].mean() > 0.9


def test_the_notebook_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(example("sweeps.md", "python"), names := {})
    assert names["new"].n.tolist() == names["stored"].n.tolist() == [2, 2]
