"""Opening a user's file, and saying why when it cannot be read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zslbench.errors import InputError

# What a failed download or a wrong save leaves under the wanted name, and the remedy.
PLACEHOLDERS = {
    rb"\Z": "empty. Save or download it again",
    rb"(\xef\xbb\xbf)?\s*<(!doctype|!--|\?xml|html|head|body|meta|script|title)": (
        "a web page, not the data. Download it again, in a browser if the site asks a question"
    ),
    rb"version https://git-lfs": "a Git LFS pointer, not the data. Get that with `git lfs pull`",
    rb"\{\\rtf": "rich text. Save it as plain text",
}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Refuses what is no file of data. Whatever a library then raises becomes an InputError."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    try:
        with path.open("rb") as file:
            start = file.read(256)
        for pattern, placeholder in PLACEHOLDERS.items():
            if re.match(pattern, start, re.IGNORECASE):
                raise InputError(f"{path} is {placeholder}.")
        yield
    except InputError:
        raise
    except Exception as error:  # each format raises its own
        raise InputError(f"{path} {_fault(path, error)}.") from None


def _fault(path: Path, error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "does not fit in this machine's memory"
    if isinstance(error, UnicodeDecodeError):
        return 'is not UTF-8 text. Save it as UTF-8: in Excel, "CSV UTF-8"'
    if "pickl" in repr(error):  # NumPy and torch would advise opening it unsafely
        return (
            "is not a file of arrays alone, and pickled objects are never opened because they "
            "could run code. Save tensors, or arrays with `.astype(str)` or `.astype(float)`"
        )
    reason = str(error).partition(". ")[0].rstrip(".") or type(error).__name__
    return f"is not a readable {path.suffix or 'text'} file, or is cut short: {reason}"
