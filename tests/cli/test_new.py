import shutil
import site
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "plugins/example"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_packages_install_into_a_clean_environment(cli, tmp_path):
    assert cli("new", "method", "my-ridge").code == cli("new", "prior", "Tally_2").code == 0
    Path("my-ridge/ridge_parts.py").write_text("SCALE = 1\n")
    with Path("my-ridge/zslbench_my_ridge.py").open("a") as file:
        file.write("from ridge_parts import SCALE\n")
    shutil.copytree(EXAMPLE, "example")
    packages = ["./example", "./my-ridge", "./Tally_2"]
    for package in packages:  # pip would look for zslbench on PyPI
        project = tomllib.loads(Path(package, "pyproject.toml").read_text())["project"]
        assert project["dependencies"] == []

    # The environment sees this one's packages, so nothing is downloaded.
    venv.create("env", symlinks=True)
    python = tmp_path / "env/bin/python"
    own = Path(run(python, "-c", "import site; print(site.getsitepackages()[0])").strip())
    lines = [f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages()]
    (own / "outer.pth").write_text("".join(lines))
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    run(python, "-m", "pip", "install", *offline, *packages)

    grid = ["--method", "flow,my-ridge", "--prior", "Tally_2", "--no-calibrate"]
    grid += ["--set", "flow.iterations=5"]
    assert run(python, "-m", "zslbench", "run", *grid).count("results/") == 2
    assert "1 passed" in run(python, "-m", "pytest", "-q", "my-ridge")
    assert "flow" not in run(sys.executable, "-m", "zslbench", "list")


def test_the_prior_template_and_the_example_pass_check(cli):
    cli("new", "prior", "tally")
    for file in ("tally/zslbench_tally.py", EXAMPLE / "zslbench_flow.py"):
        assert cli("check", file).code == 0


def test_a_names_only_method_passes_check(cli):
    assert cli("new", "prior", "shift", "--names-only").code == 2
    assert cli("new", "method", "shift", "--names-only").code == 0
    result = cli("check", "shift/zslbench_shift.py")
    assert result.code == 0, result.out + result.err


@pytest.mark.parametrize("name", ["ivaegan", "plugins", "none", "../up", "a b", "2x", "a-", ""])
def test_a_bad_name_writes_nothing(cli, name):
    assert cli("new", "method", name).code == 2
    assert not any(Path().iterdir())


def test_nothing_is_overwritten(cli):
    cli("new", "method", "mine")
    Path("mine/zslbench_mine.py").write_text("my work")
    for out in ("mine", "mine/zslbench_mine.py"):
        assert cli("new", "method", "mine", "--out", out).code == 2
    assert Path("mine/zslbench_mine.py").read_text() == "my work"


@pytest.mark.parametrize("start", ["--generator", "--variant-of=ivaegan", "--variant-of=fclswgan"])
def test_a_generator_and_a_variant_pass_check(cli, start):
    assert cli("new", "method", "mine", start).code == 0
    result = cli("check", "mine/zslbench_mine.py")
    assert result.code == 0, result.out + result.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("method mine --variant-of eszsl", "Choose from"),
        ("method mine --variant-of ivaegn", "ivaegan"),
        ("method mine --generator --names-only", "one of"),
        ("prior mine --generator", "for a method"),
    ],
)
def test_a_start_that_cannot_work_writes_nothing(cli, words, message):
    result = cli("new", *words.split())
    assert result.code == 2 and message in result.err
    assert not any(Path().iterdir())
