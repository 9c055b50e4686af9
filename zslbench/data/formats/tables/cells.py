"""Cells as numbers, however people and spreadsheets write them."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslbench.data.labels import as_text, folded

NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?|nan|-?inf", re.IGNORECASE)
PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
MARKED = re.compile(r"[-+−]?\d*([.,])\d+([eE][-+]?\d+|\s?%)?")
AMBIGUOUS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
"""Its mark could set off decimals or thousands."""
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
AMOUNT = re.compile(r"#|[-+−($€£ ]*\d[\d.,]*\D*$")
"""Such as "12 cm" and "$3", or a formula's error such as "#REF!"."""
DATE = re.compile(r"\d+([-/.])\d+\1\d")
REMARKS = re.compile(r"(.* )?(note|remark|comment|file ?name|file|path|url)s?|name|text|image")
TRUTH = {"true": 1, "false": 0, "yes": 1, "no": 0, "y": 1, "n": 0}
SWAP_MARKS = str.maketrans(",.", ".,")


def is_word(cell: str) -> bool:
    return bool(cell) and not NUMBER.fullmatch(cell)


def decimal_mark(cells: Iterable[object], usual: str) -> str:
    """The one that some cells of text show beyond doubt, or else the format's usual one."""
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    matches = (MARKED.fullmatch(text) for text in texts if not AMBIGUOUS.fullmatch(text))
    marks = {match[1] for match in matches if match}
    return marks.pop() if len(marks) == 1 else usual


def plain_numbers(cells: Sequence[Any], mark: str) -> NDArray | None:
    """As float32, if all are texts that Python reads as numbers, which it does quickly."""
    with suppress(TypeError, ValueError):
        text = "\0".join(cells)
        if mark == ",":
            cells = text.translate(SWAP_MARKS).split("\0", len(cells) - 1)
        if "_" not in text:  # Python would read 2024_01 as a number
            return np.fromiter(map(float, cells), np.float32, len(cells))
    return None


def numbers_in(cells: NDArray, mark: str) -> NDArray:
    """As float32, with NaN where a cell is not a number."""
    if cells.dtype.kind not in "biuf":
        values = np.array([_number(cell, mark) for cell in cells])
        # Beside "25%", a plain "30" may or may not be a percentage.
        is_percent = np.array([str(cell).rstrip().endswith("%") for cell in cells])
        cells = np.where(is_percent & np.nan_to_num(values[~is_percent]).any(), nan, values)
    with np.errstate(over="ignore"):
        return cells.astype(np.float32, copy=False)


def is_remarks(name: str, cells: NDArray) -> bool:
    """Whether a column of words surely describes nothing, unlike one of "low" and "high"."""
    texts = list(map(as_text, cells))
    are_dates = all(map(DATE.match, filter(None, texts)))  # or all empty
    if are_dates or REMARKS.fullmatch(folded(name)):
        return True
    # All alike, or all different as files' names are. A few words may be either by chance.
    groups_no_rows = len(texts) >= 10 and len(set(texts)) in (1, len(texts))
    return groups_no_rows and not any(map(AMOUNT.match, texts))


def fault_of(cell: object) -> str:
    text = as_text(cell)
    if not text:
        return "is empty or NaN; expected a finite number."
    if AMBIGUOUS.fullmatch(text):
        return f"holds {text!r}, which is ambiguous. Save it with no separator for thousands."
    return (
        f"holds {text[:60]!r}; expected a finite float32, with no unit, or yes or no. "
        "Write it as a number or, if the column is not data, remove it or call it `notes`."
    )


def _number(cell: object, mark: str) -> float:
    if isinstance(cell, int | float):
        return cell
    text = as_text(cell).casefold().replace("−", "-")
    if AMBIGUOUS.fullmatch(text):
        return float(text.replace(",", ".")) if mark in text else nan
    if grouped := THOUSANDS.fullmatch(text):
        text = text.replace(grouped[1], "")
    text = re.sub(r"\s?%$", "e-2", text.replace(",", "."))
    return float(text) if PLAIN.fullmatch(text) else TRUTH.get(text, nan)
