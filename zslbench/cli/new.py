"""`zslbench new`: start a plugin package that already works."""

import re
import shlex
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from zslbench.errors import InputError
from zslbench.support.files import check_empty, write_text
from zslbench.support.terminal import say

if TYPE_CHECKING:
    from zslbench.registry import Registry


def command(
    kind: Annotated[
        Literal["method", "prior"], typer.Argument(metavar="method|prior", help="What to start.")
    ],
    name: Annotated[str, typer.Argument(help="The name that --method or --prior will take.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder to create. Default: ./NAME.")
    ] = None,
    names_only: Annotated[
        bool, typer.Option("--names-only", help="Start a method for data with class names only.")
    ] = False,
    generator: Annotated[
        bool, typer.Option("--generator", help="Start a method that generates rows, of any kind.")
    ] = False,
    variant_of: Annotated[
        str | None, typer.Option(metavar="METHOD", help="Start a subclass that adds one loss.")
    ] = None,
) -> None:
    """Write a pip-installable package with a working method or prior, and a test."""
    from zslbench.registry import NAME_RULE, is_valid_name, load_registry

    starts = {"names_method": names_only, "generator": generator, "variant": variant_of}
    chosen = [start for start, is_chosen in starts.items() if is_chosen]
    if len(chosen) > (1 if kind == "method" else 0):
        raise InputError("Give one of --names-only, --generator and --variant-of, for a method.")
    if not is_valid_name(name):
        raise InputError(f"{name!r} cannot be a plugin's name. {NAME_RULE}")
    words = re.split("[-_]+", name)
    module = "_".join(["zslbench", *words]).lower()
    registry = load_registry()
    if name in registry.of_kind(kind) or find_spec(module):
        raise InputError(f"The name {name!r} is taken. Choose another.")
    folder = (out or Path(name)).expanduser()
    fields = {
        "kind": kind,
        "name": name,
        "module": module,
        "package": module.replace("_", "-"),
        "cls": "".join(word.capitalize() for word in [*words, kind]),
    }
    if variant_of:
        fields |= _base_fields(variant_of, registry)
    templates = {
        "pyproject.toml": "pyproject.toml.tmpl",
        f"{module}.py": f"{chosen[0] if chosen else kind}.py.tmpl",
        f"tests/test_{module}.py": "test.py.tmpl",
    }
    check_empty(folder)
    for path, template in templates.items():
        text = (files("zslbench.cli") / "templates" / template).read_text("utf-8")
        write_text(folder / path, Template(text).substitute(fields))

    # The leading ./ keeps pip from taking the folder for the name of a package on PyPI.
    where = str(folder) if folder.is_absolute() else f"./{folder}"
    source = shlex.quote(f"{where}/{module}.py")
    say(f"Wrote {source}, its pyproject.toml and a test. Next:")
    print(f"  zslbench check {source}")
    print(f"  pip install -e {shlex.quote(where)}")
    if kind == "prior":
        print(f"  zslbench run --method METHOD --prior {name}")
    elif names_only:
        print(f"  zslbench run --dataset DIR --method {name}")
    else:
        print(f"  zslbench run --method {name}")


def _base_fields(name: str, registry: "Registry") -> dict[str, str]:
    base = registry.method(name)
    able = [each for each, cls in registry.methods.items() if hasattr(cls, "generator_losses")]
    if base.name not in able:
        raise InputError(
            f"{name} has no generator's loss to add to. Choose from {', '.join(able)}."
        )
    return {"base": base.__name__, "base_module": base.__module__, "base_name": base.name}
