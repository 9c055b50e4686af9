"""The largest input that is accepted. Sizes are checked from headers, before values are read."""

import zipfile
from pathlib import Path

from zslbench.errors import InputError

MAX_ROWS = 100_000_000
MAX_DIMENSIONS = 100_000
MAX_CLASSES = 1_000_000
MAX_BYTES = 256 * 2**30
"""Of one matrix as float32, or of one archive unpacked."""


def check_limit(where: str, what: str, found: int, limit: int) -> None:
    if found > limit:
        raise InputError(f"{where} has {found:,} {what}; the limit is {limit:,}.")


def check_matrix(where: str, rows: int, dimensions: int) -> None:
    check_limit(where, "rows", rows, MAX_ROWS)
    check_limit(where, "dimensions", dimensions, MAX_DIMENSIONS)
    check_limit(where, "bytes as float32", 4 * rows * dimensions, MAX_BYTES)


def check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    check_limit(str(path), "bytes when unpacked", size, MAX_BYTES)
