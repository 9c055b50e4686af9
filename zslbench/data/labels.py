"""Labels and headers as text, and which spellings mean the same."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from difflib import get_close_matches

import numpy as np

from zslbench.data.checks import some
from zslbench.data.dataset import UNLABELLED, Indices
from zslbench.errors import InputError

WHOLE_NUMBER = re.compile(r"0*(\d+)(?:[.,]0{1,2})?")
TYPED_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")


def as_text(cell: object) -> str:
    """Missing values give "", and 3.0 gives "3": one missing label makes a whole column floats."""
    if cell is None:
        return ""
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else str(int(cell) if float(cell).is_integer() else cell)
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    # macOS spells accents as two code points, and others as one.
    return unicodedata.normalize("NFC", text).strip()


def valid_text(name: str) -> str:
    """A file's name, with bytes that are not UTF-8 written as \\xe9, so that it can be stored."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def folded(text: str) -> str:
    """Without what people and spreadsheets vary: letter case, spacing and a number's format."""
    number = WHOLE_NUMBER.fullmatch(text)
    return number[1] if number else " ".join(text.replace("_", " ").casefold().split())


def _loose(label: str) -> str:
    """Also without what a word processor changes, and the "+" that AwA writes for a space."""
    return folded(re.sub(r"(?<=\w)\+(?=\w)", " ", label).translate(TYPED_PUNCTUATION))


def without_exponent(text: str) -> str:
    """R writes 100000 as 1e+05, and `numpy.savetxt` writes every number that way."""
    return as_text(float(text)) if re.fullmatch(r"\d(\.\d+)?[eE]\+?\d+", text) else text


def is_counting(texts: Sequence[str]) -> bool:
    """Whether they are 0, 1, 2, ... or 1, 2, 3, ..., as rows and columns with no names are."""
    from_zero = list(map(str, range(len(texts) + 1)))
    return len(texts) > 1 and list(texts) in (from_zero[:-1], from_zero[1:])


def match_labels(
    labels: Sequence[str], classes: Sequence[str], where: Callable[[int], str]
) -> Indices:
    """Each label's class. Another spelling counts only if a single class fits it."""
    index = {label: number for number, label in enumerate(classes)} | {"": UNLABELLED}
    fits = Counter(map(_loose, classes))
    loose = {_loose(label): index[label] for label in classes if fits[_loose(label)] == 1}
    for row, label in enumerate(labels):
        if label in index:
            continue
        if _loose(label) not in loose:
            nearest = get_close_matches(label, classes, n=1)
            hint = f" Did you mean {nearest[0]!r}?" if nearest else f" They are {some(classes, 4)}."
            raise InputError(f"{where(row)}: {label!r} is not one of the classes.{hint}")
        index[label] = loose[_loose(label)]
    return np.array([index[label] for label in labels], np.int64)
