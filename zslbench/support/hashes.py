"""SHA-256 as hex digits. Runs' ids and stored files hold these, so no result here may change."""

import hashlib
import json
from pathlib import Path
from typing import Any


def bytes_hash(content: bytes, digits: int = 64) -> str:
    return hashlib.sha256(content).hexdigest()[:digits]


def text_hash(content: bytes, digits: int = 32) -> str:
    """Line endings aside, which git may change."""
    return bytes_hash(content.replace(b"\r\n", b"\n"), digits)


def json_hash(value: Any, digits: int = 64) -> str:
    return bytes_hash(json.dumps(value, sort_keys=True).encode(), digits)


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_hash(*arrays: Any) -> str:
    """Of NumPy arrays' shapes and values."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(array.shape).encode())
        digest.update(array.ravel())
    return digest.hexdigest()[:16]
