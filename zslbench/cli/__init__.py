"""The command line: one thin module per command."""

import logging
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer

from zslbench.cli.parsing import Command, CommandGroup
from zslbench.errors import InputError, RunError
from zslbench.support.streams import outliving_the_terminal
from zslbench.support.terminal import say

log = logging.getLogger("zslbench")

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

# By the user's job. Each names a module here that has a function `command`, or a Typer `app`.
COMMANDS = {
    "Run experiments": {
        "run": "Train and score methods.",
        "list": "List the methods, priors, studies and data sets.",
        "show": "Show a plugin's settings and citation.",
        "tune": "Search a method's settings on validation classes.",
        "study": "Repeat the experiment behind a paper's table or figure.",
        "data": "Download, check, make or export a data set.",
    },
    "Read and share results": {
        "table": "Print or export the tables of finished runs.",
        "compare": "Test the difference between two rows.",
        "report": "Write an HTML page that explores the results.",
        "score": "Grade another program's predictions.",
        "pack": "Copy the records of many runs into one file.",
        "leaderboard": "Check submitted runs, and write the leaderboard.",
    },
    "Write a plugin": {
        "new": "Start a package with a working method or prior.",
        "check": "Test a method or a prior in seconds.",
        "bench": "Time the engine against plain PyTorch.",
    },
    "Label your own data": {
        "label": "Label photos or texts from a list of class names.",
        "predict": "Classify new rows or photos with a saved model.",
    },
}


class Messages(logging.Handler):
    """Writes to whatever stderr is at that moment, since progress bars stand in for it."""

    def emit(self, record: logging.LogRecord) -> None:
        level = "" if record.levelno < logging.WARNING else f"{record.levelname.capitalize()}: "
        say(level + self.format(record), sys.stderr)


def show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("zslbench", version("zslbench"))
        raise typer.Exit


Version = Annotated[bool, typer.Option("--version", callback=show_version)]


def root(version: Version = False) -> None:
    """A benchmark for transductive zero-shot learning."""


def build_app(words: Sequence[str]) -> typer.Typer:
    """For a quick start, a command that is not among `words` is listed but not imported."""
    app = typer.Typer(cls=CommandGroup, add_completion=False, pretty_exceptions_enable=False)
    app.callback(no_args_is_help=True)(root)
    for job, commands in COMMANDS.items():
        for name, summary in commands.items():
            module = import_module(f"{__name__}.{name}") if name in words else None
            listing: dict[str, Any] = {"name": name, "short_help": summary, "rich_help_panel": job}
            if module and hasattr(module, "app"):
                app.add_typer(module.app, cls=CommandGroup, **listing)
            else:
                app.command(cls=Command, **listing)(module.command if module else lambda: None)
    return app


def main(args: Sequence[str] | None = None) -> int:
    """Run one command. The status is 0, 1 for a failed run, 2 for bad input or 130 for Ctrl-C."""
    messages = Messages()
    log.setLevel(logging.INFO)
    log.addHandler(messages)
    try:
        with outliving_the_terminal() as out:
            status = _status_of(sys.argv[1:] if args is None else args)
            out.flush()
            # A reader such as `head` closes its pipe on purpose.
            if out.failure and not isinstance(out.failure, BrokenPipeError):
                log.error("Cannot write to standard output: %s.", out.failure.strerror)
                return status or BAD_INPUT
            return status
    finally:
        log.removeHandler(messages)


def _status_of(args: Sequence[str]) -> int:
    try:
        build_app(args)(args, prog_name="zslbench")
    except SystemExit as stop:
        if isinstance(stop.code, str):
            raise
        if stop.code == INTERRUPTED:  # Typer's silent answer to Ctrl-C
            log.info("Interrupted.")
        return stop.code or 0
    except (InputError, RunError) as error:
        log.error("%s", error)
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    return 0
