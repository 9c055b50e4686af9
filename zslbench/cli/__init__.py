"""The command line: one thin module per command."""

import logging
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from zslbench.errors import InputError, RunError
from zslbench.support.streams import outliving_the_terminal

log = logging.getLogger("zslbench")

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

# Each names a module here that exposes `command` (a function) or `app` (a Typer group).
COMMANDS = [
    "run",
    "label",
    "predict",
    "score",
    "table",
    "compare",
    "report",
    "leaderboard",
    "pack",
    "study",
    "data",
    "list",
    "show",
    "new",
    "check",
    "tune",
    "bench",
]


class Messages(logging.Handler):
    """Writes to whatever stderr is at that moment, since progress bars stand in for it."""

    def emit(self, record: logging.LogRecord) -> None:
        level = "" if record.levelno < logging.WARNING else f"{record.levelname.capitalize()}: "
        print(level + self.format(record), file=sys.stderr)


def show_version(asked: bool) -> None:
    if asked:
        print("zslbench", version("zslbench"))
        raise typer.Exit


def root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """A benchmark for transductive zero-shot learning."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.command)
    return app


def main(args: Sequence[str] | None = None) -> int:
    """Run one command. The status is 0, 1 for a failed run, 2 for bad input or 130 for Ctrl-C."""
    messages = Messages()
    log.setLevel(logging.INFO)
    log.addHandler(messages)
    try:
        with outliving_the_terminal() as out:
            status = _status_of(args)
            out.flush()
            # A reader such as `head` closes its pipe on purpose.
            if out.failure and not isinstance(out.failure, BrokenPipeError):
                log.error("Cannot write to standard output: %s.", out.failure.strerror)
                return status or BAD_INPUT
            return status
    finally:
        log.removeHandler(messages)


def _status_of(args: Sequence[str] | None) -> int:
    try:
        build_app()(args, prog_name="zslbench")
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
