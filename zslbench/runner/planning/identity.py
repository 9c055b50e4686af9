"""A run's id: a hash of all that decides its result, and of nothing that belongs to a machine."""

import ast
import hashlib
import json
import re
import sys
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from zslbench.data.dataset import Dataset

# Raise this when a change to the runner moves results, so that older runs are not reused.
PROTOCOL = 1
ENGINE = Path(__file__).parents[2] / "engine"


def run_id(data: str, method: str, prior: str, seed: int, **deciding: Any) -> str:
    """Readable in a folder listing, and unique through the hash at its end."""
    names = [re.sub(r"[^A-Za-z0-9_]+", "_", name)[:32] for name in (data, method, prior)]
    return "-".join([*names, f"s{seed}", digest([PROTOCOL, data, method, prior, seed, deciding])])


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def data_hash(data: Dataset) -> str:
    content = data.origin.model_dump(exclude={"file_hashes", "generation"})
    return digest(
        [content, data.class_labels, data.class_names, data.ids, data.validation.tolist()]
    )


def source_hash(*plugins: type) -> str:
    files = {*ENGINE.rglob("*.py"), *source_files(*plugins)}
    texts = (file.read_bytes().replace(b"\r\n", b"\n") for file in files)
    return digest(sorted(hashlib.sha256(text).hexdigest() for text in texts))


def source_files(*plugins: type) -> set[Path]:
    """The files of each class and its bases, and what those import from beside them."""
    files: set[Path] = set()
    for cls in (cls for plugin in plugins for cls in plugin.__mro__):
        if cls.__module__.partition(".")[0] not in {"zslbench", *sys.stdlib_module_names}:
            file = getattr(sys.modules.get(cls.__module__), "__file__", None)
            if file and file.endswith(".py") and Path(file).is_file():  # not so in a notebook
                _add_with_imports(Path(file), files)
    return files


def _add_with_imports(file: Path, files: set[Path]) -> None:
    if file in files:
        return
    files.add(file)
    root = file.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    package = file.parent.relative_to(root).parts
    for name in _imported_names(file, ".".join(package)):
        parts = name.split(".")
        # A package's own modules; or, for a lone file, the lone files beside it.
        if parts[0] == package[0] if package else len(parts) == 1:
            path = root.joinpath(*parts)
            for module in [path.with_suffix(".py"), path / "__init__.py"][: 2 if package else 1]:
                if module.is_file():
                    _add_with_imports(module, files)


def _imported_names(file: Path, package: str) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError:  # an optional import that fails; its text is hashed all the same
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)
