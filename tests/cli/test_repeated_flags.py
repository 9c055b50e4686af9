"""No value of a repeated flag is dropped."""

import pytest
import typer

from zslbench import cli as program
from zslbench.errors import InputError

NAMES = [name for commands in program.COMMANDS.values() for name in commands]
ROOT = typer.main.get_command(program.build_app(NAMES))
COMMANDS = ROOT.commands | {f"data {n}": c for n, c in ROOT.commands["data"].commands.items()}
del COMMANDS["data"]


def parsed(name, *args):
    """The values of the flags, whatever else the command requires."""
    context = COMMANDS[name].make_context(name, list(args), resilient_parsing=True)
    return context.params


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_keeps_both_values_or_is_refused(name):
    for option in COMMANDS[name].params:
        if option.param_type_name == "option" and not option.is_flag:
            flag = option.opts[0]
            try:
                value = parsed(name, flag, "11", f"{flag}=22")[option.name]
            except InputError as error:
                assert f"{flag} is given twice, as '11' and as '22'" in str(error)
            else:
                assert "11" in str(value) and "22" in str(value), flag


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("run", "method prior dataset seeds skew diagnostics log"),
        ("study", "method prior dataset seeds skew"),
        ("tune", "method dataset seeds skew"),
    ],
)
def test_a_list_may_be_given_in_parts(name, flags):
    for flag in flags.split():
        assert parsed(name, f"--{flag}", "1,2", f"--{flag}", "3")[flag] == "1,2,3"


def test_repeated_lists_plan_the_same_runs(cli, tmp_path):
    def planned(flags):
        return cli("run", "--dry-run", "--out", tmp_path, *flags.split()).out

    repeated = planned(
        "--method eszsl --seeds 0-1 --method anchormix --seeds 5 --out " + str(tmp_path)
    )
    assert repeated == planned("--method eszsl,anchormix --seeds 0,1,5") and "6 to run" in repeated


@pytest.mark.parametrize(
    "command",
    [
        "run --grid a.toml --grid b.toml",
        "run --method eszsl --set pca=8 --set pca=16",
        "run --method eszsl --sweep pca=8 --sweep pca=16",
        "bench --baseline --no-baseline",
    ],
)
def test_values_that_contradict_each_other_are_refused(cli, command):
    result = cli(*command.split())
    assert result.code == 2 and "is given twice" in result.err


def test_a_value_that_looks_like_a_flag_is_no_repetition():
    assert parsed("table", "--title", "--title")["title"] == "--title"
