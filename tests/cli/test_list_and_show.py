import re
import subprocess
import sys

EVERYTHING = """
import sys
from zslbench.cli import main
from zslbench.registry import load_registry
assert main(["list"]) == 0
for _, name in load_registry().sources:
    assert main(["show", name]) == 0
assert "torch" not in sys.modules
"""
PLUGIN = """
from zslbench import *
class P(Prior):
    '[bold]Plain[/] :smile:'
    name, citation = "p", "A paper"
    paper, fast = columns("AWA2 CUB", k=(2, 3)), {"k": 4}
    class Settings(Settings):
        k: int = setting(1, "A [/] number", "code", search=(1, 9))
"""


def test_neither_imports_torch():
    result = subprocess.run([sys.executable, "-c", EVERYTHING], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_list(cli, tmp_path):
    (tmp_path / "p.py").write_text(PLUGIN)
    (tmp_path / "bad.py").write_text("import not_installed")
    (tmp_path / "cub").mkdir()
    (tmp_path / "cub/res101.mat").touch()
    files = ["--plugin", tmp_path / "bad.py", "--plugin", tmp_path / "p.py"]
    result = cli("list", *files, "--data-root", tmp_path)
    assert result.code == 0
    for line in ("gt +true", "ivaegan +transductive", "CUB .*cub$", "SUN +missing", "demo "):
        assert re.search(f"^{line}", result.out, re.M), line
    assert "[bold]Plain[/] :smile:" in result.out
    assert "bad.py was not loaded: ModuleNotFoundError" in result.out


def test_show(cli, tmp_path):
    (tmp_path / "p.py").write_text(PLUGIN)
    show = ("show", "p", "--plugin", tmp_path / "p.py")
    assert re.search(r"k +3 +4 +code +1 to 9 +A \[/\] number", cli(*show).out)
    assert re.search(r"(?s)A paper.*k +2 +4 ", cli(*show, "--dataset", "awa2").out)
    assert "Did you mean 'CUB'" in cli(*show, "--dataset", "CUBB").err
    assert "Did you mean 'ivaegan'" in cli("show", "ivaegann").err
