"""`zslbench show`: one plugin's settings, where they come from, and its citation."""

import inspect
import re
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from zslbench.cli import options
from zslbench.data.standard import COUNTS, standard_name
from zslbench.errors import unknown
from zslbench.registry import BASES, load_registry
from zslbench.support.terminal import plain_table, say


def command(
    name: Annotated[str, typer.Argument(help="A method, a prior or a study.")],
    dataset: Annotated[
        str | None, typer.Option(help="The standard data set whose paper values to show.")
    ] = None,
    plugin: options.Plugin = None,
) -> None:
    """Show a plugin's settings, their sources and its citation."""
    standard = standard_name(dataset or "")
    if dataset and not standard and dataset.casefold() != "demo":
        raise unknown("standard data set", dataset, COUNTS)
    registry = load_registry(plugin or ())
    registry.find(name, *BASES)
    for kind in BASES:
        cls = registry.of_kind(kind).get(name)
        if cls:
            say(f"{name}: a {kind} from {registry.sources[kind, name]}")
            say(_reflowed(cls.__doc__ or ""))
            if cls.citation:
                say(f"Citation: {cls.citation}")
            print()
            if kind == "study":
                _print_arms(cls)
            elif kind != "logger":
                _print_settings(cls, standard)


def _reflowed(docstring: str) -> str:
    """Each paragraph on one line, so that it breaks only where the terminal ends."""
    return re.sub(r"(?<=\S)\n(?=[\w`])", " ", inspect.cleandoc(docstring))


def _print_arms(study: Any) -> None:
    rows = []
    for arm in study.arms:
        label = f"{arm.label}, {arm.point}" if arm.point else arm.label
        settings = " ".join(f"{name}={_text(value)}" for name, value in arm.settings.items())
        rows.append((label, arm.method, arm.prior or "default", settings))
    print(plain_table(["Arm", "Method", "Prior", "Settings"], rows), end="\n\n")


def _print_settings(plugin: Any, standard: str | None) -> None:
    if not plugin.Settings.model_fields:
        print("It has no settings.")
        return
    presets = [plugin.resolve(preset, standard) for preset in ("paper", "fast")]
    rows = []
    for name, field in plugin.Settings.model_fields.items():
        notes = field.json_schema_extra or {}
        description = field.description or ""
        if get_origin(field.annotation) is Literal:
            description += f" ({', '.join(map(_text, get_args(field.annotation)))})"
        search = " to ".join(map(_text, notes.get("range", ())))
        search += ", ".join(map(_text, notes.get("choices", ())))
        values = [_text(getattr(preset, name)) for preset in presets]
        rows.append((name, *values, notes.get("source", "ours"), search, description))
    header = ["Setting", "paper", "fast", "Source", "Search", "Description"]
    print(plain_table(header, rows), end="\n\n")
    if plugin.paper:
        say("paper: as published for --dataset or, failing that, for the most similar set or CUB.")
    say("Source: the paper, its authors' code, or ours. Search: what `zslbench tune` tries.")


def _text(value: object) -> str:
    """As `--set` takes it."""
    if value is None or value == {}:
        return "unset"
    return str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")
