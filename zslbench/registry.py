"""Find the methods, priors, studies and loggers that plugins offer. A broken plugin fails alone."""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import pluggy

from zslbench.api import Logger, Method, Prior, Settings, hooks
from zslbench.api.study import Study
from zslbench.errors import InputError, unknown
from zslbench.support import reads
from zslbench.support.loaded import remember_local_modules
from zslbench.support.plugin_folders import Folder, plugin_files

PROJECT = "zslbench"
PLURALS = {"method": "methods", "prior": "priors", "study": "studies", "logger": "loggers"}
BASES: dict[str, type] = {"method": Method, "prior": Prior, "study": Study, "logger": Logger}
NOT_PLUGINS = {*sys.stdlib_module_names, PROJECT, "numpy", "pluggy", "pydantic", "torch"}
# Names go into comma lists, folder names and shell commands.
NAME_RULE = "Use letters and digits, joined by - or _, with a letter first. 'none' is reserved."


class Failure(NamedTuple):
    source: str
    """The package or file that the plugin came from."""
    reason: str
    name: str | None = None
    """None where nothing in the source could be loaded."""

    def __str__(self) -> str:
        what = self.source if self.name is None else f"{self.name} ({self.source})"
        return f"{what} was not loaded: {self.reason}"


@dataclass
class Registry:
    methods: dict[str, type[Method]] = field(default_factory=dict)
    priors: dict[str, type[Prior]] = field(default_factory=dict)
    studies: dict[str, type[Study]] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    sources: dict[tuple[str, str], str] = field(default_factory=dict)
    """The package or file of each (kind, name)."""
    loggers: dict[str, type[Logger]] = field(default_factory=dict)
    given: set[str] = field(default_factory=set)
    """The sources that the user named."""

    def method(self, name: str) -> type[Method]:
        return self.find(name, "method")

    def prior(self, name: str) -> type[Prior]:
        return self.find(name, "prior")

    def study(self, name: str) -> type[Study]:
        return self.find(name, "study")

    def of_kind(self, kind: str) -> dict[str, Any]:
        return getattr(self, PLURALS[kind])

    def find(self, name: str, *kinds: str) -> Any:
        """The plugin of the first of `kinds` that has this name."""
        kind = next((kind for kind in kinds if name in self.of_kind(kind)), None)
        is_installed = kind is not None and self.sources[kind, name] not in {PROJECT, *self.given}
        for failure in self.failures:
            # An installed copy may not run in place of the file that the user meant.
            may_be_meant = failure.name == name or (failure.name is None and is_installed)
            if may_be_meant and (failure.source in self.given or not kind):
                raise InputError(str(failure))
        if kind:
            return self.of_kind(kind)[name]
        valid = [choice for kind in kinds for choice in self.of_kind(kind)]
        error = unknown(" or ".join(kinds), name, valid)
        raise InputError("\n".join(map(str, [error, *self.failures])))

    def _load(self, source: str, importer: Callable[[], Any]) -> None:
        try:
            offers = _offers(importer())
        except (Exception, SystemExit) as error:
            self.failures.append(Failure(source, describe_error(error)))
            return
        for kind, plugin in offers:
            name = getattr(plugin, "name", None)
            reason = _fault(kind, plugin) or self._clash(kind, plugin)
            if reason:
                label = name or getattr(plugin, "__name__", repr(plugin))
                self.failures.append(Failure(source, reason, str(label)))
            else:
                self.of_kind(kind)[plugin.name] = plugin
                self.sources[kind, plugin.name] = source

    def _clash(self, kind: str, plugin: Any) -> str | None:
        owner = self.of_kind(kind).get(plugin.name)
        if owner is None or _same_code(owner, plugin):  # as when a file is also installed
            return None
        return (
            f"{self.sources[kind, plugin.name]} already has a {kind} of this name. "
            "Give the class its own `name`, or uninstall an older copy."
        )


def load_registry(files: Iterable[str | Path] = ()) -> Registry:
    """Load zslbench's own plugins, then other packages', then the given files and folders."""
    registry = Registry()
    packages = [(ep.dist.name if ep.dist else ep.name, ep) for ep in entry_points(group=PROJECT)]
    for package, ep in sorted(packages, key=lambda pair: (pair[0] != PROJECT, pair[0])):
        registry._load(package, ep.load if package == PROJECT else partial(_import_installed, ep))
    open_folder = cache(Folder)  # so that the files of one folder share their neighbours
    for path, given in {Path(file).expanduser().resolve(): file for file in files}.items():
        found = plugin_files(path) if path.is_dir() else [path]
        if not (found and path.exists()):
            raise InputError(f"There is no plugin file {'in ' * path.is_dir()}{given}.")
        folder = open_folder(path, True) if path.is_dir() else open_folder(path.parent, False)
        registry.given.add(str(given))
        for file in found:
            registry._load(str(given), partial(folder.load, file))
    remember_local_modules()
    return registry


def is_valid_name(name: object) -> bool:
    pattern = r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*"
    return isinstance(name, str) and name != "none" and re.fullmatch(pattern, name) is not None


def summary(plugin: type) -> str:
    return (plugin.__doc__ or "").strip().partition("\n")[0]


def describe_error(error: BaseException) -> str:
    """An exception in one line, with the last place in a plugin's code that it passed through."""
    text = f"{type(error).__name__}: {error}"
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in NOT_PLUGINS:
            return f"{text} ({Path(frame.f_code.co_filename).name}, line {line})"
    return text


def _import_installed(entry: EntryPoint) -> Any:
    files: reads.Files = {}
    with reads.watching(files):
        module = entry.load()
    if files and isinstance(module, ModuleType):
        vars(module).setdefault(reads.ON_IMPORT, files)
    return module


def _offers(module: Any) -> list[tuple[str, Any]]:
    """What a module's hooks register or, if it has no hook, the classes that it defines."""
    manager = pluggy.PluginManager(PROJECT)
    manager.add_hookspecs(hooks)
    manager.register(module)
    manager.check_pending()
    if not manager.get_hookcallers(module):
        return _defined_in(module)
    offers: list[tuple[str, Any]] = []
    for kind, plural in PLURALS.items():
        hook = getattr(manager.hook, f"register_{plural}")
        hook(register=lambda plugin, kind=kind: offers.append((kind, plugin)))
    return offers


def _defined_in(module: ModuleType) -> list[tuple[str, Any]]:
    classes = dict.fromkeys(c for c in vars(module).values() if inspect.isclass(c))
    offers = [
        (kind, cls)
        for cls in classes
        for kind, base in BASES.items()
        if issubclass(cls, base) and cls.__module__ == module.__name__
        if "name" in vars(cls) or not cls.__subclasses__()  # a nameless parent is only a base
    ]
    if not offers:
        raise InputError("it defines no subclass of Method, Prior, Study or Logger.")
    return offers


def _fault(kind: str, plugin: Any) -> str | None:
    """Why this cannot be registered, if there is a reason."""
    base = BASES[kind]
    if not _is_subclass(plugin, base):
        return f"register a subclass of {base.__name__}: the class itself, not an instance."
    if not is_valid_name(getattr(plugin, "name", None)):
        return f"give the class a `name`. {NAME_RULE}"
    missing = sorted(getattr(plugin, "__abstractmethods__", ()))
    if missing:
        return f"write its {' and '.join(f'`{method}`' for method in missing)}."
    if not _is_subclass(getattr(plugin, "Settings", Settings), Settings):
        return "its `Settings` must be a subclass of zslbench.Settings."
    return None


def _is_subclass(value: object, base: type) -> bool:
    return inspect.isclass(value) and issubclass(value, base)


def _same_code(one: type, other: type) -> bool:
    files = [Path(inspect.getfile(cls)) for cls in (one, other)]
    return one.__qualname__ == other.__qualname__ and files[0].read_bytes() == files[1].read_bytes()
