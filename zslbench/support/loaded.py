"""The source of a module as Python ran it, which its file may no longer hold."""

import ast
import logging
import sys
import sysconfig
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from zslbench import IMPORTED_AT

log = logging.getLogger("zslbench")

_path = cache(Path)  # of thousands of modules, for every run
PRODUCT = CORE, BUILT_IN = "zslbench", "zslbench_plugins"
PRODUCT_FOLDERS = [Path(import_module(package).__path__[0]) for package in PRODUCT]
STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))

# With the module's spec, which a reload replaces.
_sources: WeakKeyDictionary[ModuleType, tuple[Any, bytes]] = WeakKeyDictionary()


def file_of(module: ModuleType | None) -> Path | None:
    # Not getattr, which would wake a lazy module.
    name = getattr(module, "__dict__", {}).get("__file__")
    return _path(name) if isinstance(name, str) and name.endswith(".py") else None


def remember(module: ModuleType, source: bytes) -> None:
    _sources[module] = module.__spec__, source


def source_of(module: ModuleType, file: Path) -> bytes:
    """The file as it was when first asked for, so that a later edit renames no run."""
    if module not in _sources or _sources[module][0] is not module.__spec__:
        source = file.read_bytes()
        stale = _missing_from(source, module) if file.stat().st_mtime > IMPORTED_AT else []
        if stale:
            log.warning("%s has changed since Python imported it, so its old code runs.", file)
            source += f"\n__stale__ = {stale!r}".encode()
        remember(module, source)
    return _sources[module][1]


def is_as_loaded(module: ModuleType) -> bool:
    file = file_of(module)
    return not file or (file.exists() and file.read_bytes() == source_of(module, file))


def remember_local_modules() -> None:
    """So that an edit after a plugin is loaded is not taken for the code that runs."""
    for module in list(sys.modules.values()):
        file = file_of(module)
        if file and is_local(file):
            with suppress(OSError):
                source_of(module, file)


@cache
def is_local(file: Path) -> bool:
    """Whether the file is neither Python's own nor installed as a copy by pip."""
    is_installed = any(folder.name in ("site-packages", "dist-packages") for folder in file.parents)
    return not (is_installed or file.is_relative_to(STANDARD_LIBRARY))


def instructions(code: CodeType) -> tuple[Any, ...]:
    """What the code does, whichever lines it stands on."""

    def plain(constant: Any) -> Any:
        if isinstance(constant, frozenset):  # whose order changes with the process
            return sorted(map(repr, constant))
        return instructions(constant) if isinstance(constant, CodeType) else repr(constant)

    return code.co_code, code.co_names, list(map(plain, code.co_consts))


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def _missing_from(source: bytes, module: ModuleType) -> list[Any]:
    """The module's functions and named constants that `source` would not give."""
    try:
        compiled = compile(source, "", "exec", dont_inherit=True)
    except SyntaxError:
        return []
    written = [instructions(code) for code in nested_code(compiled)]
    values = list(vars(module).values())
    values += [part for value in values if isinstance(value, type) for part in vars(value).values()]
    functions = [f for f in values if isinstance(f, FunctionType)]
    running = [
        instructions(f.__code__) for f in functions if f.__code__.co_filename == module.__file__
    ]
    constants = [
        (name, vars(module).get(name))
        for name, value in _named_constants(source).items()
        if vars(module).get(name) != value
    ]
    return [code for code in running if code not in written] + constants


def _named_constants(source: bytes) -> dict[str, Any]:
    """Names that are assigned once, at the top level, to a plain number or text."""
    tree = ast.parse(source)
    stored = Counter(
        node.id
        for node in ast.walk(tree)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    )
    constants = {}
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name(name)], ast.Constant(value)) if stored[name] == 1:
                constants[name] = value
    return constants
