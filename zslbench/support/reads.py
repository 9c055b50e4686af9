"""The files that a plugin reads, seen through Python's audit events, so that an edit is noticed."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from zslbench.support import openers
from zslbench.support.hashes import file_hash
from zslbench.support.loaded import PRODUCT_FOLDERS, is_local

Files = dict[str, str]
"""The hash of each, by its path as it was opened."""

LARGE = 2**20
"""In bytes. Such a file is hashed again only if its size or time has changed."""
# Libraries keep their settings and caches in these places.
NOT_DATA = re.compile(
    rf"^/(proc|sys|dev|etc|usr/share)/|^{re.escape(os.path.expanduser('~'))}[/\\]\."  # noqa: PTH111
    r"|__pycache__|torchinductor|\.egg-info"
)

ON_IMPORT = "__files_read__"
"""The attribute in which a plugin's module keeps the files that importing it read."""

_watchers: ContextVar[tuple[tuple[Files, set[Path]], ...]] = ContextVar("watchers", default=())


@contextmanager
def watching(files: Files) -> Iterator[None]:
    """Adds to `files` the data that the block reads and does not write, and the code it imports."""
    _listen()
    token = _watchers.set((*_watchers.get(), (files, set())))
    try:
        yield
    finally:
        _watchers.reset(token)
        for name in [name for name in files if not Path(name).exists()]:  # such as temporary ones
            del files[name]


@contextmanager
def unwatched() -> Iterator[None]:
    token = _watchers.set(())
    try:
        yield
    finally:
        _watchers.reset(token)


def as_they_are(names: Iterable[str]) -> Files:
    """Without those that cannot be read."""
    files = {}
    for name in names:
        with unwatched(), suppress(OSError):
            path = Path(name).absolute()
            stat = path.stat()
            stamp = stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
            files[name] = _remembered_hash(path, stamp) if stamp[0] > LARGE else file_hash(path)
    return files


@cache
def _remembered_hash(path: Path, stamp: object) -> str:
    return file_hash(path)


@cache
def _listen() -> None:
    sys.addaudithook(_on_event)
    openers.audit_openers()


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "exec", openers.EVENT) or not _watchers.get():
        return
    opened = getattr(arguments[0], "co_filename", "") if event == "exec" else arguments[0]
    if isinstance(opened, int):  # a file that is open already
        return
    name = os.fsdecode(opened)
    path = Path(name).absolute()
    is_written = event != "exec" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    is_quoted = event == "open" and name.endswith(".py")  # as by a warning or a traceback
    for files, written in _watchers.get():
        if is_written:
            written.add(path)
            files.pop(name, None)
        elif not (is_quoted or name in files or path in written) and _is_users(path):
            files.update(as_they_are([name]))


def _is_users(path: Path) -> bool:
    is_product = any(map(path.is_relative_to, PRODUCT_FOLDERS))
    is_data = is_local(path) and not (is_product or NOT_DATA.search(str(path)))
    return is_data and os.path.isfile(path)  # noqa: PTH113
