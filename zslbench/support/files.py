"""Writing that never destroys an earlier file."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

from zslbench.errors import WriteError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` once it is whole. Raises WriteError."""
    with _naming_failures(path):
        if path.exists() and not path.is_file():  # such as /dev/stdout or a pipe
            yield path
            return
        target = path.resolve()  # a link keeps leading to the file
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{token_hex(4)}.partial{path.suffix}")
        try:
            yield partial
            flush(partial)
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Make other processes wait, while this one reads a file and writes it again."""
    from filelock import FileLock

    with _naming_failures(path):
        target = path.resolve()
        held = FileLock(target.with_name(f".{target.name}.lock")).acquire()
    with held:
        yield


def check_empty(folder: Path) -> None:
    """For a command that fills a new folder, and so must not mix its files with others."""
    with _naming_failures(folder):
        if folder.exists() and any(folder.iterdir()):
            raise WriteError(f"{folder} is not empty. Choose another folder.")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_bytes(text.encode())


def flush(path: Path) -> None:
    """Reach the disk before a rename says that the file is complete."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        raise WriteError(f"Cannot write {path}: {error.strerror or error}.") from None
