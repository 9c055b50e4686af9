"""Libraries that open files in compiled code, of which Python's audit hooks would not hear."""

import os
import sys
from contextlib import suppress
from functools import reduce, wraps
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

EVENT = "zslbench.open"
"""With the arguments of Python's own event `open`."""
READS, WRITES = os.O_RDONLY, os.O_WRONLY
OPENERS = {
    "h5py": {"File.__init__": READS},
    "pandas": {"DataFrame.to_parquet": WRITES},
    "pyarrow.parquet": {
        "ParquetDataset.__init__": READS,
        "ParquetFile.__init__": READS,
        "ParquetWriter.__init__": WRITES,
    },
    "safetensors": {"safe_open.__init__": READS},
    "safetensors.numpy": {"serialize_file": WRITES},
    "safetensors.torch": {"serialize_file": WRITES},
    "torch.serialization": {"_open_zipfile_writer": WRITES},
}
"""What each module's functions call to open a path, which is its first text argument."""
WRITING_MODES = {"w", "w-", "x", "a", "r+"}


def audit_openers() -> None:
    """Now, or as each module is imported: importing them here would cost every plugin the time."""
    sys.meta_path.insert(0, _Loader)
    for name in OPENERS.keys() & sys.modules.keys():
        _audit(sys.modules[name])


class _Loader(SourceFileLoader):
    @classmethod
    def find_spec(cls, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in OPENERS else None
        if spec and spec.origin:
            spec.loader = cls(name, spec.origin)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _audit(module)


def _audit(module: ModuleType) -> None:
    for dotted, flags in OPENERS[module.__name__].items():
        *owners, name = dotted.split(".")
        with suppress(AttributeError, TypeError):  # a later release must still import
            owner = reduce(getattr, owners, module)
            setattr(owner, name, _audited(getattr(owner, name), flags))


def _audited(opener: Any, flags: int) -> Any:
    @wraps(opener)
    def announce(*args: Any, **options: Any) -> Any:
        texts = [each for each in (*args, *options.values()) if isinstance(each, str | os.PathLike)]
        for path in map(Path, texts[:1]):
            for file in (path, *path.rglob("*.parquet")):  # a table may be a folder of parts
                sys.audit(EVENT, file, None, WRITES if WRITING_MODES & {*texts} else flags)
        return None if opener is object.__init__ else opener(*args, **options)

    return announce
