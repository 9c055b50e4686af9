"""Labels and headers as text, and which spellings mean the same."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches

import numpy as np

from zslbench.data.checks import some
from zslbench.data.dataset import UNLABELLED, Indices
from zslbench.errors import InputError

WHOLE_NUMBER = re.compile(r"0*(\d+)(?:[.,]0{1,2})?")
SORTING_PREFIX = re.compile(r"^(\d+\.|n\d{8}-|/?[a-z]/)(?=[^\W\d]\w)")
"""As in CUB's "005.Crested_Auklet", Stanford Dogs' "n02085620-Chihuahua" and SUN's "/a/abbey"."""
BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d])[-+/'. ]+(?=[^\W\d])")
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


def caseless(name: str) -> str:
    """Alike for two names of one class. A letter's capital is another class, as in handwriting."""
    return folded(name) if len(name) > 1 else name


def loose(label: str) -> str:
    """Also without a prefix for sorting, and whatever joins its words."""
    words = folded(SORTING_PREFIX.sub("", label).translate(TYPED_PUNCTUATION))
    return BETWEEN_LETTERS.sub("", words)


def without_exponent(text: str) -> str:
    """R writes 100000 as 1e+05, and `numpy.savetxt` writes every number that way."""
    return as_text(float(text)) if re.fullmatch(r"\d(\.\d+)?[eE]\+?\d+", text) else text


def is_counting(texts: Sequence[str]) -> bool:
    """Whether they are 0, 1, 2, ... or 1, 2, 3, ..., as rows and columns with no names are."""
    from_zero = list(map(str, range(len(texts) + 1)))
    return len(texts) > 1 and list(texts) in (from_zero[:-1], from_zero[1:])


def positions_of(
    labels: Iterable[str], names: Sequence[str], keys: Sequence[Callable] = (folded, loose)
) -> dict[str, int]:
    """Where each label is among `names`. Another spelling counts only if a single name fits it."""
    exact = {name: i for i, name in enumerate(names)}
    waiting = set(labels) - {""}
    found = {label: exact[label] for label in waiting if label in exact}
    for key in keys:
        waiting -= found.keys()
        spellings = list(map(key, names)) if waiting else []
        fits = Counter(spellings)
        position = {name: i for i, name in enumerate(spellings) if fits[name] == 1}
        found |= {label: position[key(label)] for label in waiting if key(label) in position}
    return found


def match_labels(
    labels: Sequence[str], classes: Sequence[str], where: Callable[[int], str]
) -> Indices:
    """Each label's class. Another spelling counts only if a single class fits it."""
    return all_matched(labels, positions_of(labels, classes), classes, where)


def all_matched(
    labels: Sequence[str],
    found: dict[str, int],
    names: Sequence[str],
    where: Callable[[int], str],
    what: str = "classes",
) -> Indices:
    """The position of each label, or UNLABELLED for an empty one. Any other is refused."""
    for row, label in enumerate(labels):
        if label and label not in found:
            nearest = get_close_matches(label, names, n=1)
            hint = f" Did you mean {nearest[0]!r}?" if nearest else f" They are {some(names, 4)}."
            raise InputError(f"{where(row)}: {label!r} is not one of the {what}.{hint}")
    return np.array([found.get(label, UNLABELLED) for label in labels], np.int64)
