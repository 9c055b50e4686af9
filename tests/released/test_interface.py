"""Every name, parameter, setting and flag of a release is still there.

Each `interface-*.txt` is what this file prints when a release's own Python runs it. A line is one
thing and its facts. A fact may be added but never lost, except that one which starts with `!` says
what a caller must give, and so may be lost but never added. Never edit these files.
"""

import ast
import inspect
import pkgutil
import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest
import typer

from zslbench.cli import build_app
from zslbench.registry import load_registry

PACKAGES = ("zslbench", "zslbench.data", "zslbench.engine", "zslbench.runner", "zslbench.sklearn")
WITH_SUBMODULES = ("zslbench.api", "zslbench_plugins")
RELEASES = sorted(Path(__file__).parent.glob("interface-*.txt"))


def is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("zslbench")


def public(names):
    return sorted({name for name in names if not name.startswith("_") or name == "__call__"})


def own_names(module):
    """A module's `__all__`, or else the classes and functions that it defines."""
    if hasattr(module, "__all__"):
        return public(module.__all__)
    nodes = ast.parse(inspect.getsource(module)).body
    return public(node.name for node in nodes if isinstance(node, ast.ClassDef | ast.FunctionDef))


@cache
def assigned_to_self(cls):
    try:
        source = inspect.getsource(cls)
    except OSError:  # made by a function, such as pydantic's create_model
        return []
    targets = re.findall(r"^\s+((?:self\.\w+(?:, )?)+)(?::[^=\n]+)? = ", source, re.MULTILINE)
    return re.findall(r"self\.(\w+)", " ".join(targets))


def members(cls):
    names = []
    for base in filter(is_ours, cls.__mro__):
        names += [*vars(base), *inspect.get_annotations(base), *assigned_to_self(base)]
    return public(name for name in names if name != "model_config")


def parameters(function):
    """`0:x` can be given first, `x=` by name, and `!x` must be given."""
    for at, p in enumerate(inspect.signature(function).parameters.values()):
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            yield "*" if p.kind is p.VAR_POSITIONAL else "**"
        elif p.name != "self":
            if p.kind is not p.KEYWORD_ONLY:
                yield f"{at}:{p.name}"
            if p.kind is not p.POSITIONAL_ONLY:
                yield f"{p.name}="
            if p.default is p.empty:
                yield f"!{p.name}"


def choices(annotation):
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return [choice for part in get_args(annotation) for choice in choices(part)]


def python_facts(name):
    value = pkgutil.resolve_name(name)
    if inspect.ismodule(value):
        yield from (f".{each}" for each in own_names(value))
    elif not inspect.isclass(value):
        yield from parameters(value)
        if hasattr(value, "zslbench_spec"):
            yield "hook"
    elif issubclass(value, Exception):
        yield from (f"is:{base.__name__}" for base in value.__mro__[1:])
    else:
        if not issubclass(value, dict):  # which has no signature
            yield from parameters(value)
        fields = getattr(value, "model_fields", ())  # its parameters already
        yield from (f".{each}" for each in members(value) if each not in fields)
        yield from (
            f"!abstract:{each}" for each in public(getattr(value, "__abstractmethods__", ()))
        )


def plugin_facts(kind, name):
    plugin = registry().find(name, kind)
    for setting, field in plugin.Settings.model_fields.items() if kind != "study" else ():
        yield setting
        if field.is_required():
            yield f"!{setting}"
        yield from (f"{setting}={choice}" for choice in choices(field.annotation))


def command_facts(words):
    command = find_command(words)
    params = command.params
    typed = inspect.signature(inspect.unwrap(command.callback)).parameters if params else {}
    arguments = [param for param in params if param.param_type_name == "argument"]
    for param in params:
        names = [str(arguments.index(param))] if param in arguments else param.opts
        for name in [*names, *param.secondary_opts]:
            yield name if getattr(param, "is_flag", False) else f"{name}="
            if param.multiple or param.nargs == -1:
                yield f"{name}..."
            if param.required:
                yield f"!{name}"
            yield from (f"{name}={choice}" for choice in choices(typed[param.name].annotation))


registry = cache(lambda: load_registry(()))


@cache
def find_command(words):
    if not words:
        return typer.main.get_command(build_app())
    return find_command(words[:-1]).commands[words[-1]]


def facts(thing):
    kind, *words = thing.split()
    if kind == "python":
        return list(python_facts(*words))
    return list(command_facts(tuple(words)) if kind == "zslbench" else plugin_facts(kind, *words))


def python_things():
    modules = [import_module(name) for name in (*PACKAGES, *WITH_SUBMODULES)]
    for package in map(import_module, WITH_SUBMODULES):
        found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        modules += [import_module(module.name) for module in found]
    paths = {}
    for module in modules:
        yield module.__name__
        for name in own_names(module):
            value = getattr(module, name)
            if (inspect.isclass(value) or inspect.isfunction(value)) and is_ours(value):
                paths.setdefault(value, f"{module.__name__}:{name}")
    for value, path in paths.items():
        yield path
        # A method is described once, under the public class that defines it.
        for base in value.__mro__ if inspect.isclass(value) else ():
            if base is value or (is_ours(base) and base not in paths):
                routines = (n for n in public(vars(base)) if inspect.isroutine(getattr(value, n)))
                yield from (f"{path}.{n}" for n in routines if callable(getattr(value, n)))


def things():
    yield from (f"python {path}" for path in python_things())
    for kind in ("method", "prior", "study"):
        yield from (f"{kind} {name}" for name in registry().of_kind(kind))
    commands = [()]
    for words in commands:
        yield " ".join(["zslbench", *words])
        commands += [(*words, name) for name in getattr(find_command(words), "commands", ())]


def breaks(thing, released):
    try:
        now = facts(thing)
    except (AttributeError, ImportError, KeyError, ValueError):
        return ["is gone"]

    def is_kept(fact):
        if fact.startswith("."):  # it may be imported or inherited from anywhere by now
            return fact in now or hasattr(pkgutil.resolve_name(thing.split()[1]), fact[1:])
        return fact in now or fact.startswith("!")

    lost = [f"lost {fact}" for fact in released if not is_kept(fact)]
    return lost + [f"now needs {f[1:]}" for f in now if f.startswith("!") and f not in released]


@pytest.mark.parametrize("file", RELEASES, ids=lambda file: file.stem)
def test_what_was_released_is_kept(file):
    lines = (line.partition(" |") for line in file.read_text("utf-8").splitlines())
    found = [f"{thing} {how}" for thing, _, known in lines for how in breaks(thing, known.split())]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("thing", "released", "expected"),
    [
        ("python zslbench:columns", "0:datasets datasets= !datasets over= !over", []),
        ("python zslbench:columns", "0:over", ["lost 0:over", "now needs datasets"]),
        ("python zslbench", ".fit .train_all", ["lost .train_all"]),
        ("python zslbench:Method.fit", "", ["is gone"]),
        ("method eszsl", "alpha omega", ["lost omega"]),
        ("zslbench table", "--format=csv --format=pdf", ["lost --format=pdf"]),
    ],
)
def test_additions_pass_and_breaks_are_named(thing, released, expected):
    assert breaks(thing, released.split()) == expected


def test_a_released_constant_is_kept_but_the_next_release_lists_none():
    module = "python zslbench_plugins.methods.eszsl"
    assert facts(module) == [".Eszsl", ".EszslSettings"]
    assert breaks(module, [".EXPONENTS", ".POWERS"]) == ["lost .POWERS"]


if __name__ == "__main__":
    for thing in things():
        print(thing, "|", *facts(thing))
