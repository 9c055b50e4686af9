"""docs/paper.md, followed as it is written, on small stand-ins for its data."""

import re
import shlex
from pathlib import Path

import torch

from zslbench.records import read_records

GUIDE = (Path(__file__).parents[2] / "docs/paper.md").read_text("utf-8")
FILES = dict(re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```', GUIDE, re.M | re.S))
COMMANDS = re.findall(r"^\$ (.+)", GUIDE.replace("\\\n", ""), re.M)


def write_features(arguments, random):
    names = torch.randn(4, 16, generator=random)
    labels = torch.arange(4).repeat(20)
    features = names[labels] + 2 * torch.randn(80, 16, generator=random)
    arrays = {"--features": features, "--labels": labels, "--class-vectors": names}
    for flag, values in arrays.items():
        file = Path(arguments[arguments.index(flag) + 1])
        file.parent.mkdir(parents=True, exist_ok=True)
        torch.save(values, file)


def test_it_ends_in_a_pdf(cli, pdflatex, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = torch.Generator().manual_seed(0)
    for program, *arguments in map(shlex.split, COMMANDS):
        if arguments[:2] == ["data", "import"]:
            write_features(arguments, random)
        if program == "pdflatex":
            log = pdflatex(FILES[arguments[0]])
        else:
            result = cli(*arguments)
            assert result.code == 0, f"{arguments}\n{result.err}"
    assert "(1 page" in log and "undefined" not in log
    table = Path("main.tex").read_text("utf-8")
    assert all(part in table for part in (r"{\textsc{Drift}} &", "StatA &", "Average"))
    assert table.count(r"\textsuperscript{$\diamond$}") == 3  # two sets, and the average
    assert Path("test.tex").read_text("utf-8").startswith("On average over 4 data sets")
    tuned = {run.method: set(run.tuned_on) for run in read_records(Path("sizes"))[0]}
    assert tuned == {"drift": {"rn50", "birds"}, "stata": set()}
