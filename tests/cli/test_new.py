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

    grid = ["--method", "prototypes,my-ridge", "--prior", "softcount,Tally_2"]
    assert run(python, "-m", "zslbench", "run", *grid).count("results/") == 3
    assert "1 passed" in run(python, "-m", "pytest", "-q", "my-ridge")
    assert "prototypes" not in run(sys.executable, "-m", "zslbench", "list")


def test_the_prior_template_and_the_example_pass_check(cli):
    cli("new", "prior", "tally")
    for file in ("tally/zslbench_tally.py", EXAMPLE / "zslbench_example.py"):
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
