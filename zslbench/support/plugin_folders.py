"""`--plugin`: import a file with the modules beside it, apart from those of any other folder.

Each folder becomes a package of its own, and within it `import utils` means that package's `utils`.
"""

import ast
import builtins
import importlib
import sys
from collections.abc import Iterator
from functools import partial
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

from zslbench.support import reads
from zslbench.support.hashes import json_hash
from zslbench.support.loaded import PRODUCT, file_of, is_as_loaded, remember

PREFIX = "zslbench_folder_"


class Folder:
    """Its modules are run afresh. Only one that the user `named` has its `__init__.py` run."""

    def __init__(self, path: Path, named: bool) -> None:
        self._path, self._named = path, named
        # Classes of an earlier load may be in use, so their modules give way only to equal ones.
        for edits in count():
            self._name = PREFIX + json_hash([str(path), named, edits], 12)
            earlier = [name for name in list(sys.modules) if name.startswith(self._name)]
            if all(is_as_loaded(sys.modules[name]) for name in earlier):
                break
        for name in earlier:
            del sys.modules[name]
        if _Loader not in sys.meta_path:
            sys.meta_path.insert(0, _Loader)

    def load(self, file: Path) -> ModuleType:
        if self._named and (self._path / "__init__.py").exists():
            _imported(self._name, self._path / "__init__.py")
        else:
            sys.modules.setdefault(self._name, ModuleType(self._name)).__path__ = [str(self._path)]
        parts = [
            part.replace(".", "_") for part in file.relative_to(self._path).with_suffix("").parts
        ]
        return _imported(".".join([self._name, *parts]).removesuffix(".__init__"), file)


def plugin_files(folder: Path) -> list[Path]:
    """Those with a hook or, if there are none, with a named class. No other script is run."""
    files = [file for file in _python_files(folder) if not file.name.startswith((".", "test_"))]
    hooked = [file for file in files if b"hookimpl" in file.read_bytes()]
    return hooked or [file for file in files if _has_named_class(file)]


def qualified(name: str, importer: str) -> str:
    """The module that `import name` means within the module `importer`."""
    package, top = importer.partition(".")[0], name.partition(".")[0]
    if not package.startswith(PREFIX) or top in sys.stdlib_module_names or top in PRODUCT:
        return name
    folder = Path(sys.modules[package].__path__[0])
    if top == folder.name and (folder / "__init__.py").exists():
        return package + name.removeprefix(top)
    files = [file for file in (folder / f"{top}.py", folder / top / "__init__.py") if file.exists()]
    # A program that has imported the same file shares it, with whatever it has set there.
    if f"{package}.{top}" == importer or file_of(sys.modules.get(top)) in files:
        return name
    is_plain_folder = (folder / top).is_dir() and top not in sys.modules and not find_spec(top)
    return f"{package}.{name}" if files or is_plain_folder else name


def _imported(name: str, file: Path) -> ModuleType:
    parent = name.rpartition(".")[0]
    if parent:  # which may import this module itself
        builtins.__import__(parent)
    if name not in sys.modules:
        loader = _Loader(name, str(file))
        spec: Any = spec_from_file_location(name, file, loader=loader)
        sys.modules[name] = module_from_spec(spec)
        try:
            loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


class _Loader(SourceFileLoader):
    @classmethod
    def find_spec(cls, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        is_ours = name.startswith(PREFIX) and path
        return FileFinder(path[0], (cls, [".py"])).find_spec(name) if is_ours else None

    def exec_module(self, module: ModuleType) -> None:
        # With no bytecode cache, which can miss an edit and would be written beside the file.
        source = Path(self.path).read_bytes()
        remember(module, source)
        own_import = _Importlib(self.name).__import__
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": own_import}
        with reads.watching(vars(module).setdefault(reads.ON_IMPORT, {})):
            exec(compile(source, self.path, "exec", dont_inherit=True), vars(module))


class _Importlib:
    """`importlib` as a folder's module has it, in which a name may mean a module of the folder."""

    def __init__(self, importer: str) -> None:
        self._meant = partial(qualified, importer=importer)

    def __import__(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        meant = name if level else self._meant(name)
        module = builtins.__import__(meant, globals, locals, fromlist, level)
        if meant != name and not fromlist:
            return sys.modules[self._meant(name.partition(".")[0])]
        return self if module is importlib else module

    def import_module(self, name: str, package: str | None = None) -> ModuleType:
        return importlib.import_module(name if name.startswith(".") else self._meant(name), package)

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib, name)


def _python_files(folder: Path) -> Iterator[Path]:
    yield from sorted(folder.glob("*.py"))
    for init in sorted(folder.glob("*/__init__.py")):
        yield from _python_files(init.parent)


def _has_named_class(file: Path) -> bool:
    try:
        classes = [n for n in ast.walk(ast.parse(file.read_bytes())) if isinstance(n, ast.ClassDef)]
    except SyntaxError:
        return True  # so that importing it reports the error
    lines = (ast.unparse(line) for each in classes if each.bases for line in each.body)
    return any(line.startswith(("name =", "name:")) for line in lines)
