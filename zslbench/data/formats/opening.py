"""Opening a user's file, and saying what it really is when it cannot be read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zslbench.errors import InputError

# What a failed download or a wrong save leaves under the wanted name, and the remedy.
PLACEHOLDERS = {
    rb"(\xef\xbb\xbf)?\s*<(!doctype|!--|\?xml|html|head|body|meta|script|title)": (
        "a web page, not the data. Download it again, in a browser if the site asks a question"
    ),
    rb"version https://git-lfs": (
        "a Git LFS pointer, not the data. Download it again, with `git lfs pull`"
    ),
    rb"\{\\rtf": "rich text. Save it as plain text",
    rb"[./]*(git/)?annex/objects/": (
        "a git-annex pointer, not the data. Download it again, with `git annex get`"
    ),
}
# A format's first bytes, its name, and the suffixes under which it is read.
FORMATS = {
    b"PK\x03\x04": ("a zip archive, as xlsx, npz and pt files are", ".zip .xlsx .npz .pt .pth"),
    b"\x1f\x8b": ("a gzip archive, which must be unpacked", ""),
    b"\xd0\xcf\x11\xe0": ("an old or encrypted Office file, which must be saved as xlsx", ""),
    b"PAR1": ("a Parquet file", ".parquet"),
    b"\x93NUMPY": ("an npy file", ".npy"),
    b"\x89HDF": ("an HDF5 file", ".mat"),
    b"MATLAB": ("a MAT file", ".mat"),
    b"\x80\x02": ("a pickle", ".pt .pth"),
    b"\x80\x04": ("a pickle", ".pt .pth"),
    b"\x80\x05": ("a pickle", ".pt .pth"),
}
BINARY_SUFFIXES = {".safetensors"}.union(*(suffixes.split() for _, suffixes in FORMATS.values()))
SAFETENSORS_HEADER = b'{"'
# How the libraries say that a file ends too early.
ENDS_EARLY = re.compile(
    "truncated|could not read bytes|read all data|not fully covered|invalid header length"
    "|central directory|not a zip file|not found in footer|EOF",
    re.IGNORECASE,
)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Refuses what is no file of data. Whatever a library then raises becomes an InputError."""
    if path.is_symlink() and not path.exists():
        raise InputError(f"{path} is a link to {path.readlink()}, which does not exist.")
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    try:
        with path.open("rb") as file:
            start = file.read(256)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not start:
        raise InputError(f"{path} is empty. Save or download it again.")
    for pattern, placeholder in PLACEHOLDERS.items():
        if re.match(pattern, start, re.IGNORECASE):
            raise InputError(f"{path} is {placeholder}.")
    try:
        yield
    except InputError:
        raise
    except MemoryError:
        raise InputError(f"{path} does not fit in this machine's memory.") from None
    except Exception as error:  # each format raises its own
        raise _unreadable(path, start, error) from None


def _unreadable(path: Path, start: bytes, error: Exception) -> InputError:
    suffix = path.suffix.casefold()
    name, suffixes = next((FORMATS[key] for key in FORMATS if start.startswith(key)), ("", ""))
    if name and suffix not in suffixes.split():
        reason = f"it is {name}"
    elif suffix not in BINARY_SUFFIXES and isinstance(error, UnicodeDecodeError):
        return InputError(f'{path} is not UTF-8 text. Save it as UTF-8: in Excel, "CSV UTF-8".')
    elif not name and suffix in BINARY_SUFFIXES and re.fullmatch(rb"[\s -~]+", start):
        reason = f"it is text that starts with {start[:60].decode()!r}"
    elif (name or start[8:10] == SAFETENSORS_HEADER) and ENDS_EARLY.search(repr(error)):
        return cut_short(path)
    else:
        reason = str(error).partition(". ")[0].rstrip(".") or type(error).__name__
    return InputError(f"{path} is not a readable {suffix or 'text'} file: {reason}.")


def cut_short(path: Path) -> InputError:
    size = path.stat().st_size
    return InputError(f"{path} is cut short, after {size:,} bytes. Download or copy it again.")
