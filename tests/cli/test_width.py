"""Help is in plain words, and nothing is wider than the terminal."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
import typer
from hypothesis import example, given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from zslbench.cli import build_app
from zslbench.support.terminal import plain_table, width_of, wrap


def all_commands(command, words=()):
    yield words, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from all_commands(inner, (*words, name))


COMMANDS = dict(all_commands(typer.main.get_command(build_app())))


def widest(text):
    return max(map(cell_len, text.splitlines()), default=0)


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_help_names_every_flag_in_plain_words(cli, monkeypatch, words):
    monkeypatch.setenv("COLUMNS", "60")
    result = cli(*words, "--help")
    assert result.code == 0 and widest(result.out) <= 60
    assert not re.search(r"<.*>|\bNone\b", result.out)
    flags = [flag for param in COMMANDS[words].params for flag in param.opts if "--" in flag]
    assert set(flags) <= set(re.findall(r"--[\w-]+", result.out))


def test_the_commands_fit_one_screen_under_their_jobs(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = cli("--help").out
    assert len(text.splitlines()) < 24 and len(re.findall(r"^\w.*:$", text, re.M)) == 4
    assert sorted(re.findall(r"^  (\w+)", text, re.M)) == sorted(COMMANDS[()].commands)
    bare = cli()
    assert (bare.code, bare.out) == (2, text)


@pytest.mark.parametrize("width", [60, 100])
def test_no_output_is_wider_than_the_terminal(cli, monkeypatch, tmp_path, width):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", str(width))
    run = f"run --method eszsl --refine --sweep pca=8,16 --out {'long-name/' * 9}results"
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
        assert 0 < widest(result.out + result.err) <= width, command
    folder, _ = Path("long-name").rglob("demo-eszsl-*[!k]")
    assert folder.name in cli(*run.split()).out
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
    header, rows = ["Data", "T1", "Folder"], [["red and blue", "7.5", "a/b-c"], ["鳥", "-", ""]]
    monkeypatch.setenv("COLUMNS", "21")
    assert plain_table(header, rows).splitlines() == [
        "Data       T1  Folder",
        "--------  ---  ------",
        "red and   7.5  a/b-c",
        "blue",
        "鳥          -",
    ]
    monkeypatch.setenv("COLUMNS", "16")
    assert plain_table(header, rows, rule=False).splitlines()[1:] == [
        "red and      7.5",
        "blue",
        "  Folder: a/b-c",
        "鳥             -",
    ]


@settings(derandomize=True, deadline=None)
@example("a鳥鳥", 4, 2)
@given(st.text("ab /鳥\n", max_size=80), st.integers(2, 30), st.integers(0, 20))
def test_wrapping_fits_and_loses_nothing(text, width, indent):
    wrapped = wrap(text, width, indent)
    assert widest(wrapped) <= width
    assert "".join(wrapped.split()) == "".join(text.split())
