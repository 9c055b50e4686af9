"""Which code a run uses, and a hash of it that comments and layout do not move."""

import ast
import dis
import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from zslbench.api import Settings
from zslbench.api.settings import Plugin
from zslbench.support.loaded import file_of, instructions, is_local, nested_code, source_of

ENGINE = "zslbench.engine"


class Parsed(NamedTuple):
    digest: str
    imports: list[tuple[str, str | None]]
    """Each dotted name that is imported and, if it comes out of a module, what it is bound to."""
    only_imports: bool


class Sources:
    """The modules of some plugins and of the runner, and the local modules that those import.

    Of zslbench itself, only the `runner` modules and the parts of the engine in use are followed.
    """

    def __init__(self, plugins: Iterable[type], runner: Iterable[str] = ()) -> None:
        self.texts: dict[Path, bytes] = {}
        self._unloaded: set[Path] = set()
        self._passed_on: set[str] = set()
        self._followed: set[tuple[Path, str | None]] = set()
        classes = [cls for plugin in plugins for cls in plugin.__mro__]
        own = [cls for cls in classes if issubclass(cls, Plugin) and not _is_core(cls.__module__)]
        # An installed plugin's package counts as local too.
        self._packages = {cls.__module__.partition(".")[0] for cls in own} | {"zslbench"}
        for name in runner:
            self._add(name, _find(name, Path()))
        for cls in classes:
            self._use(cls.__module__, Path())
        self._without_file: list[Any] = [
            self._describe(cls, set()) if has_no_file(cls) else cls.__qualname__ for cls in own
        ]

    def hash(self) -> str:
        parsed = map(_parse, self.texts.values())
        digests = sorted(each.digest for each in parsed if not each.only_imports)
        return _digest([digests, sorted(self._passed_on), self._without_file])[:12]

    def edited(self, loaded: Mapping[Path, ModuleType]) -> list[Path]:
        """The files that Python has imported since, with other code than was hashed."""
        return [
            file
            for file, text in self.texts.items()
            if file in self._unloaded and file in loaded
            if _parse(source_of(loaded[file], file)).digest != _parse(text).digest
        ]

    def _use(self, dotted: str, beside: Path) -> None:
        """Follow a module, or a name inside one."""
        parts = dotted.split(".")
        if _is_core(dotted) or parts[0] in sys.stdlib_module_names:
            return
        for count in range(1, len(parts) + 1):
            name, rest = ".".join(parts[:count]), parts[count:]
            spec = _find(name, beside)
            if spec is None:
                return
            file = Path(spec.origin or "")
            is_sibling = file.parent == beside  # an installed plugin may be several lone files
            if spec.origin and not (
                parts[0] in self._packages or is_sibling or is_local(file, name)
            ):
                return
            if not _is_core(name):
                is_package = spec.submodule_search_locations is not None
                self._add(name, spec, rest[0] if is_package and rest else None)

    def _add(self, name: str, spec: ModuleSpec | None, wanted: str | None = None) -> None:
        """Of a package that only passes names on, just the `wanted` one is followed."""
        file = Path(spec.origin or "") if spec else Path()
        if file.suffix != ".py" or (file, wanted) in self._followed:
            return
        self._followed.add((file, wanted))
        module = sys.modules.get(name)
        try:
            self.texts[file] = source_of(module, file) if module else file.read_bytes()
        except OSError:  # as for a notebook's cell
            return
        if module is None:
            self._unloaded.add(file)
        parsed, is_package = _parse(self.texts[file]), file.name == "__init__.py"
        package = name if is_package else name.rpartition(".")[0]
        for imported, bound in parsed.imports:
            if not (wanted and parsed.only_imports) or bound in (wanted, None, "*"):
                if parsed.only_imports:  # whose whole text would count the unused names too
                    self._passed_on.add(f"{imported} as {bound}")
                with suppress(ImportError):  # a relative import outside a package
                    self._use(resolve_name(imported, package), file.parent)
        if module and not is_package:  # whatever was imported by a computed name or a path
            for value in list(vars(module).values()):
                if isinstance(value, ModuleType) and (found := file_of(value)):
                    self._use_loaded(value, found)

    def _use_loaded(self, module: ModuleType, file: Path) -> None:
        if sys.modules.get(module.__name__) is module:
            if module.__name__ != ENGINE:
                self._use(module.__name__, Path())
        elif is_local(file, module.__name__):
            self._add(module.__name__, ModuleSpec(module.__name__, None, origin=str(file)))

    def _describe(self, value: Any, met: set[int]) -> Any:
        """Code that has no file, as in a notebook, by its instructions and the values it reads."""
        if isinstance(value, ModuleType):
            self._use(value.__name__, Path())
            return value.__name__
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if hasattr(value, "tolist") and not isinstance(value, type):
            return _digest(value.tolist())
        if value is None or isinstance(value, str | bytes | int | float | Path | Settings):
            return repr(value)
        if id(value) in met:
            return "met"
        met = met | {id(value)}
        if isinstance(value, type | FunctionType) and not has_no_file(value):
            self._use(value.__module__, Path())
            return value.__qualname__
        return type(value).__name__, [self._describe(part, met) for part in _parts(value)]


def _parts(value: Any) -> list[Any]:
    """What decides how a value behaves."""
    if isinstance(value, FunctionType):
        steps = [
            step for code in nested_code(value.__code__) for step in dis.get_instructions(code)
        ]
        names = sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})
        cells = [getattr(cell, "cell_contents", None) for cell in value.__closure__ or ()]
        used = [value.__globals__[name] for name in names if name in value.__globals__]
        return [instructions(value.__code__), value.__defaults__, value.__kwdefaults__, cells, used]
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
    is_own = has_no_file(type(value))
    return [wrapped, *([type(value), getattr(value, "__dict__", None)] if is_own else [])]


def _is_core(name: str) -> bool:
    return name.partition(".")[0] == "zslbench" and not f"{name}.".startswith(f"{ENGINE}.")


def has_no_file(value: type | FunctionType) -> bool:
    """Whether reading its module's file would not tell what it is."""
    if (value.__module__ or "builtins").partition(".")[0] in sys.stdlib_module_names:
        return False
    found: Any = sys.modules.get(value.__module__)
    file = file_of(found)
    if file and file.is_file() and not is_local(file, value.__module__):
        return False
    if found is None or getattr(found, "__file__", None) is None:
        return True
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is not value


def _find(name: str, beside: Path) -> ModuleSpec | None:
    """Where a module is, or would be imported from. Nothing is imported."""
    if (module := sys.modules.get(name)) is not None:
        spec = ModuleSpec(name, None, origin=vars(module).get("__file__"))
        spec.submodule_search_locations = vars(module).get("__path__")
        return spec
    parent, _, _ = name.rpartition(".")
    if not parent:  # a plugin's file may put its own folder on the path as it runs
        return (find_spec(name) or PathFinder.find_spec(name, [str(beside)])) if name else None
    package = _find(parent, beside)
    folders = list(package.submodule_search_locations or ()) if package else []
    return PathFinder.find_spec(name.rpartition(".")[2], folders) if folders else None


@cache
def _parse(text: bytes) -> Parsed:
    try:
        tree = ast.parse(text)
    except SyntaxError:  # an optional import that fails
        return Parsed(_digest(text), [], False)
    only_imports = all(map(_passes_names_on, tree.body))
    return Parsed(_digest(_shape(tree)), list(_imports(tree)), only_imports)


def _imports(tree: ast.AST) -> Iterator[tuple[str, str | None]]:
    nodes, engine_names = list(ast.walk(tree)), set()
    for node in nodes:
        match node:
            case ast.Import(aliases):
                yield from ((alias.name, None) for alias in aliases)
            case ast.ImportFrom(module, aliases, level):
                origin = "." * level + (f"{module}." if module else "")
                for alias in aliases:
                    bound = alias.asname or alias.name
                    if alias.name == "engine" and _is_core(origin):
                        engine_names.add(bound)
                    else:
                        yield (origin + alias.name).removesuffix(".*"), bound if module else None
            case ast.Call(
                ast.Attribute(attr="import_module") | ast.Name("import_module" | "__import__"),
                [ast.Constant(str(name)), *_],
            ):
                yield name, None
    # The engine is used by attribute, and any other mention of it may reach all of it.
    attributes = {id(node.value): node.attr for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        if isinstance(node, ast.Name) and node.id in engine_names:
            yield f"{ENGINE}.{attributes[id(node)]}" if id(node) in attributes else ENGINE, None


def _shape(node: Any) -> Any:
    """As `ast.dump`, without docstrings, or the empty fields that each Python version adds."""
    if isinstance(node, list):
        return [_shape(each) for each in node if not _is_remark(each)]
    if isinstance(node, ast.AST):
        fields = [(name, _shape(value)) for name, value in ast.iter_fields(node)]
        return type(node).__name__, [field for field in fields if field[1] not in (None, [])]
    return node


def _passes_names_on(statement: ast.stmt) -> bool:
    match statement:
        case ast.Import() | ast.ImportFrom() | ast.Assign([ast.Name("__all__")]):
            return True
    return _is_remark(statement)


def _is_remark(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _digest(value: Any) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
