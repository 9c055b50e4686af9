"""The code that a run uses: zslbench's own files, and the modules that its plugins import."""

import dis
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from itertools import accumulate
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from zslbench.api import Settings
from zslbench.api.settings import Plugin
from zslbench.runner.planning.syntax import imported_names, tree_digest
from zslbench.support import loaded, reads
from zslbench.support.hashes import bytes_hash
from zslbench.support.loaded import BUILT_IN, CORE, PRODUCT, PRODUCT_FOLDERS, file_of, is_local
from zslbench.support.plugin_folders import PREFIX, qualified

# The runner imports none of these, so they cannot move a result.
ABOVE_THE_RUNNER = ("cli", "experiments", "labelling", "report", "sklearn")


class Sources:
    """Starts at some plugins and their bases, and follows each local module that they import."""

    def __init__(self, plugins: Iterable[type]) -> None:
        self.files: reads.Files = {}
        """The modules that were reached, outside the core."""
        self.revisions: dict[str, int] = {}
        """Of the built-in classes in those modules, by name, unless it is still the first."""
        self.trees: list[tuple[str, str]] = []
        """The name and digest of each of the other modules, and of the data that they read."""
        self.copies: dict[Path, bytes] = {}
        """The same files, placed so that `--plugin FOLDER` would import them as they were."""
        self.libraries: set[str] = set()
        """The installed packages that they import."""
        classes = [cls for plugin in plugins for cls in plugin.__mro__]
        own = [
            c for c in classes if issubclass(c, Plugin) and _package(c.__module__) not in PRODUCT
        ]
        self._own_modules = {cls.__module__ for cls in own}
        # An installed plugin's package counts as local too.
        self._packages = {BUILT_IN, *map(_package, self._own_modules)}
        for cls in classes:
            self._follow(cls.__module__)
        self.classes = [
            self._describe(cls, set()) if has_no_file(cls) else cls.__qualname__ for cls in own
        ]

    @property
    def is_third_party(self) -> bool:
        return bool(self.classes)

    def _follow(self, dotted: str, beside: Path | None = None) -> None:
        """Add each local package and module along a name such as `kit.losses.hinge`."""
        parts = dotted.split(".")
        if parts[0] in ("", CORE) or parts[0] in sys.stdlib_module_names:
            return
        for name in accumulate(parts, "{}.{}".format):
            spec = _find(name)
            if spec is None:
                return
            if spec.origin:  # which a folder with no __init__.py lacks
                file = Path(spec.origin)
                # An installed plugin may be several lone files.
                if not (parts[0] in self._packages or file.parent == beside or is_local(file)):
                    self.libraries.add(parts[0])
                    return
                self._add(name, file)

    def _add(self, name: str, file: Path) -> None:
        if file.suffix != ".py" or str(file) in self.files or not file.is_file():
            return
        text, attributes = _source(name, file), getattr(sys.modules.get(name), "__dict__", {})
        self.files[str(file)] = bytes_hash(text)
        if _package(name) == BUILT_IN:
            self.revisions |= _revisions(import_module(name))
        else:
            # A plugin is the same in any folder, and its own file under any name.
            label = name.partition(".")[2] if name.startswith(PREFIX) else name
            self.trees.append(("" if name in self._own_modules else label, tree_digest(text)))
            read = attributes.get(reads.ON_IMPORT, {})
            data = {(Path(each).name, read[each]) for each in read if not each.endswith(".py")}
            self.trees += data.difference(self.trees)
            self._copy(name, file, text, map(Path, read))

        is_package = file.name == "__init__.py"
        package = name if is_package else name.rpartition(".")[0]
        for imported in imported_names(text):
            with suppress(ImportError):  # a relative import outside a package
                self._follow(qualified(resolve_name(imported, package), name), file.parent)
        # Modules that it has imported by a computed name, or by a path.
        for value in [] if is_package else list(attributes.values()):
            other = file_of(value) if isinstance(value, ModuleType) else None
            if other and is_local(other) and _package(value.__name__) != CORE:
                self._add(value.__name__, other)

    def _copy(self, name: str, file: Path, text: bytes, read: Iterable[Path]) -> None:
        """With the files beside it that importing it read, but no large data or hidden secret."""
        depth = name.count(".") + (file.name == "__init__.py")
        top = file.parents[min(depth, len(file.parents) - 1)]
        if name.startswith(PREFIX) and not file_of(sys.modules[_package(name)]):
            top = file.parents[depth - 1]  # a plain folder, whose name no import spells
        self.copies[file.relative_to(top)] = text
        for other in (path.absolute() for path in read if not path.name.startswith(".")):
            with suppress(OSError):
                if other.is_relative_to(top) and other.stat().st_size <= reads.LARGE:
                    self.copies.setdefault(other.relative_to(top), other.read_bytes())

    def _describe(self, value: Any, met: set[int]) -> Any:
        """Code that has no file, as in a notebook, by its instructions and the values it reads."""
        if isinstance(value, ModuleType):
            self._follow(value.__name__)
            return value.__name__
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if hasattr(value, "tolist") and not isinstance(value, type):
            return bytes_hash(ascii(value.tolist()).encode())
        if value is None or isinstance(value, str | bytes | int | float | Path | Settings):
            return repr(value)
        if id(value) in met:
            return "met"
        met = met | {id(value)}
        if isinstance(value, type | FunctionType) and not has_no_file(value):
            self._follow(value.__module__)
            return value.__qualname__
        if isinstance(value, FunctionType):
            for imported in _arguments(value, "IMPORT_NAME"):
                self._follow(imported)
        return type(value).__name__, [self._describe(part, met) for part in _parts(value)]


def _parts(value: Any) -> list[Any]:
    """What decides how a value behaves."""
    if isinstance(value, FunctionType):
        names = _arguments(value, "LOAD_GLOBAL")
        cells = [getattr(cell, "cell_contents", None) for cell in value.__closure__ or ()]
        used = [value.__globals__[name] for name in names if name in value.__globals__]
        return [
            loaded.instructions(value.__code__),
            value.__defaults__,
            value.__kwdefaults__,
            cells,
            used,
        ]
    if isinstance(value, type):
        if issubclass(value, Settings):  # their values are in the run's id
            return []
        own = {
            k: v for k, v in vars(value).items() if callable(v) or not k.startswith(("__", "_abc"))
        }
        return [value.__qualname__, value.__bases__, own]
    if isinstance(value, dict | list | tuple):
        return list(value.items() if isinstance(value, dict) else value)
    if isinstance(value, property):
        return [value.fget]
    wrapped = [getattr(value, name, None) for name in ("__func__", "__wrapped__", "func")]
    if has_no_file(type(value)):
        return [wrapped, type(value), getattr(value, "__dict__", None)]
    return [wrapped]


def _arguments(function: FunctionType, operation: str) -> list[str]:
    """The names that the function's instructions of one kind take."""
    steps = [
        step
        for code in loaded.nested_code(function.__code__)
        for step in dis.get_instructions(code)
    ]
    return sorted({step.argval for step in steps if step.opname == operation})


def product_sources() -> dict[str, bytes]:
    """All zslbench's own modules that can move a result."""
    sources = {}
    for folder in PRODUCT_FOLDERS:
        for file in folder.rglob("*.py"):
            parts = file.relative_to(folder.parent).with_suffix("").parts
            name = ".".join(parts).removesuffix(".__init__")
            is_above = parts[0] == CORE and parts[1] in ABOVE_THE_RUNNER
            # What cannot be imported, such as an editor's backup, is no part of it.
            if all(map(str.isidentifier, parts)) and not is_above:
                sources[name] = _source(name, file)
    return sources


def _source(name: str, file: Path) -> bytes:
    module = sys.modules.get(name)
    return (
        loaded.source_of(module, file) if module and file_of(module) == file else file.read_bytes()
    )


def _revisions(module: ModuleType) -> dict[str, int]:
    classes = [value for value in vars(module).values() if isinstance(value, type)]
    return {
        cls.__name__: vars(cls)["revision"]
        for cls in classes
        if cls.__module__ == module.__name__ and vars(cls).get("revision", 1) != 1
    }


def _package(module: str) -> str:
    return module.partition(".")[0]


def has_no_file(value: type | FunctionType) -> bool:
    """Whether reading its module's file would not tell what it is."""
    if (value.__module__ or "builtins").partition(".")[0] in sys.stdlib_module_names:
        # A plugin that `type(...)` has made claims to be from `abc`.
        return isinstance(value, type) and issubclass(value, Plugin)
    found: Any = sys.modules.get(value.__module__)
    file = file_of(found)
    if file and file.is_file() and not is_local(file):
        return False
    if found is None or getattr(found, "__file__", None) is None:
        return True
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is not value


def _find(name: str) -> ModuleSpec | None:
    """Where a module is, or would be imported from. Nothing is imported."""
    module = sys.modules.get(name)
    if module is not None:
        spec = ModuleSpec(name, None, origin=vars(module).get("__file__"))
        spec.submodule_search_locations = vars(module).get("__path__")
        return spec
    parent, _, last = name.rpartition(".")
    if not parent:
        return find_spec(name)
    package = _find(parent)
    folders = list(package.submodule_search_locations or ()) if package else []
    return PathFinder.find_spec(last, folders) if folders else None
