"""The README, followed as it is written."""

import re
import shlex
from pathlib import Path

import zslbench

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text("utf-8")
SETUP, TESTS = re.findall(r"^```sh\n(.*?)^```", README, re.M | re.S)


def commands(block):
    steps = (shlex.split(step, comments=True) for step in re.split(r"&&|(?<!\\)\n", block))
    return [[word.strip() for word in step if word.strip()] for step in steps if step]


def follow(cli, steps):
    for program, *arguments in steps:
        if program == "zslbench":
            result = cli(*arguments)
            assert result.code == 0, f"{arguments}\n{result.err}"
    return result


def test_the_first_command_ends_in_a_table(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    table = follow(cli, commands(SETUP)).out
    assert all(word in table for word in ("TZSL", "TGZSL", "ivaegan", "cpe", "synthetic"))


def test_the_plugin_is_short_and_runs_as_shown(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [(name, source)] = re.findall(r'^```python title="(.+?)"\n(.*?)^```', README, re.M | re.S)
    assert len([line for line in source.splitlines() if line]) <= 21
    Path(name).write_text(source, "utf-8")
    follow(cli, [["zslbench", "check", name], *commands(re.search(r"^\$ (.+)", README, re.M)[1])])
    t1 = zslbench.results().groupby("method").t1
    assert t1.size()["centres"] == 3 and t1.min()["centres"] > t1.max()["eszsl"]


def test_ci_installs_and_tests_as_the_readme_says():
    ci = (ROOT / ".ci/run").read_text("utf-8").replace(" --quiet", "")
    assert all(step.strip() in ci for step in TESTS.split("&&"))
