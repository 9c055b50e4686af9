"""Help is complete, and nothing is wider than the terminal."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
import typer
from rich.cells import cell_len
from rich.text import Text

from zslbench.cli import COMMANDS, build_app
from zslbench.support.terminal import plain_table, width_of

NAMES = [name for commands in COMMANDS.values() for name in commands]


def widest(text):
    return max(map(cell_len, text.splitlines()), default=0)


@pytest.mark.parametrize("name", NAMES)
def test_help_names_every_flag_in_full(cli, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "80")
    command = typer.main.get_command(build_app([name])).commands[name]
    for words, each in getattr(command, "commands", {"": command}).items():
        result = cli(name, *words.split(), "--help")
        flags = {flag for param in each.params for flag in param.opts if "--" in flag}
        assert result.code == 0 and flags <= set(re.findall(r"--[\w-]+", unstyled(result.out)))
        assert "<bool>" not in unstyled(result.out)


def unstyled(text):
    return Text.from_ansi(text).plain


def test_the_help_lists_every_command_with_run_first(cli):
    listed = re.findall(r"^│ (\w+)", unstyled(cli("--help").out), re.M)
    assert listed[0] == "run" and sorted(listed) == sorted(NAMES)
    assert cli().code == 2
    assert not any("<bool>" in unstyled(cli(*words, "--help").out) for words in ([], ["data"]))


def test_no_output_is_wider_than_the_terminal(cli, monkeypatch, tmp_path):
    width = 60
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", str(width))
    run = "run --method eszsl --refine --sweep pca=8,16 --out long-name"
    for command in [
        "list",
        "show ivaegan",
        "show pfa-ver",
        "show no-such-plugin",
        "data check demo",
        "check uniform",
        "new method mine",
        f"{run} --dry-run",
        f"{run} --estimate",
        run,
        "study pool-shapes --dry-run",
        "tune --method eszsl --trials 1",
        "table long-name",
        "compare eszsl@pca=8 eszsl@pca=16 long-name",
        "table --format no-such-format",
    ]:
        result = cli(*command.split())
        assert result.code == (2 if "no-such" in command else 0), result.err
        assert 0 < widest(unstyled(result.out + result.err)) <= width, command
    monkeypatch.setenv("COLUMNS", "80")
    named = re.findall(r"long-name/\S+", cli(*run.split()).out)
    assert named and all(Path(folder).exists() for folder in named)
    assert len(json.loads(cli("table", "long-name", "--format", "json").out)) == 2


def test_a_pipe_without_columns_has_one_line_for_each_row(cli):
    assert re.search("^ivaegan .*VER", cli("list").out, re.M)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a pseudo-terminal")
def test_a_terminal_gives_its_own_width():
    import termios

    outer, inner = os.openpty()
    with os.fdopen(outer), os.fdopen(inner) as terminal:
        termios.tcsetwinsize(terminal, (24, 57))
        assert width_of(terminal) == 57


def test_a_table_wraps_its_prose_and_then_moves_its_last_column(monkeypatch):
    header, rows = ["Data", "T1", "Folder"], [["red and blue", "7.5", "[b]/c"], ["鳥", "-", ""]]
    monkeypatch.setenv("COLUMNS", "21")
    assert plain_table(header, rows).splitlines() == [
        "Data       T1  Folder",
        "─────────────────────",
        "red and   7.5  [b]/c",
        "blue",
        "鳥          -",
    ]
    monkeypatch.setenv("COLUMNS", "16")
    above, below = (part.splitlines() for part in plain_table(header, rows).split("\n\n"))
    assert (above[2], below[2]) == ("red and      7.5", "red and   [b]/c")
