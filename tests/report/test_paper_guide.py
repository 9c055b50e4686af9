"""docs/paper.md, followed as it is written."""

import re
import shlex
from pathlib import Path

GUIDE = (Path(__file__).parents[2] / "docs/paper.md").read_text("utf-8")
FILES = dict(re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```', GUIDE, re.M | re.S))
COMMANDS = re.findall(r"^\$ (.+)", GUIDE.replace("\\\n", ""), re.M)


def test_it_ends_in_a_pdf(cli, pdflatex, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text, "utf-8")
    for program, *arguments in map(shlex.split, COMMANDS):
        if program == "pdflatex":
            log = pdflatex(FILES[arguments[0]])
        else:
            result = cli(*arguments)
            assert result.code == 0, f"{arguments}\n{result.err}"
    assert "(1 page" in log and "undefined" not in log
    assert all(name in Path("main.tex").read_text("utf-8") for name in ("Drift", "ESZSL"))
    assert "Drift (fixed centres)" in Path("ablation.tex").read_text("utf-8")
    assert Path("test.tex").read_text("utf-8").count("95\\% interval") == 1
