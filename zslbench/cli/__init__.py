"""The command line: one thin module per command."""

import io
import logging
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from zslbench.errors import InputError, RunError

# Each names a module here that exposes `command` (a function) or `app` (a Typer group).
COMMANDS = [
    "run",
    "predict",
    "score",
    "table",
    "report",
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
    if isinstance(sys.stdout, io.TextIOWrapper):  # class names are any text, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8")
    log, messages = logging.getLogger("zslbench"), Messages()
    log.setLevel(logging.INFO)
    log.addHandler(messages)
    try:
        build_app()(args, prog_name="zslbench")
    except SystemExit as stop:
        if isinstance(stop.code, str):
            raise
        return stop.code or 0
    except (InputError, RunError) as error:
        log.error("%s", error)
        return 2 if isinstance(error, InputError) else 1
    finally:
        log.removeHandler(messages)
    return 0
