"""`zslbench check`: test a plugin on tiny data."""

import logging
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from zslbench.cli import options
from zslbench.errors import RunError
from zslbench.support.terminal import say


def command(
    target: Annotated[
        str, typer.Argument(metavar="NAME|FILE.py", help="A method or prior, or a file of them.")
    ],
    set: options.Set = None,
    plugin: options.Plugin = None,
) -> None:
    """Test a method or a prior in seconds, and say what to change."""
    from zslbench.experiments.check import Check, settings_for
    from zslbench.registry import load_registry
    from zslbench.runner.planning.grid import read_flags

    logging.getLogger("zslbench").setLevel(logging.WARNING)  # the runner's notes on resuming
    is_file, kinds = target.endswith(".py"), ("method", "prior")
    files = [Path(target), *(plugin or ())] if is_file else plugin or []
    registry = load_registry(files)
    if is_file:
        names = [key for key, source in registry.sources.items() if source == str(files[0])]
        plugins = [registry.find(name, kind) for kind, name in names if kind in kinds]
        broken = [failure for failure in registry.failures if failure.source == str(files[0])]
    else:
        plugins = [registry.find(target, *kinds)]
        # A plugin that lost a clash is not the one that its author means to check.
        broken = [failure for failure in registry.failures if failure.name == target]
    for failure in broken:
        say(failure)
    if not plugins:
        raise RunError(f"{target} has no method or prior that can be checked.")

    failed = len(broken)
    [grid], _ = read_flags({"method": target, "set": set})
    for cls, settings in zip(plugins, settings_for(plugins, grid.set), strict=True):
        say(cls.name)
        for status, rule, detail in Check(cls, settings, files).findings():
            note = "\n" + indent(detail, " " * 12) if status == "FAILED" else f" ({detail})"
            say(f"  {status:8}{rule}{note if detail else ''}")
            failed += status == "FAILED"
    if failed:
        raise RunError("1 check failed." if failed == 1 else f"{failed} checks failed.")
