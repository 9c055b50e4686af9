"""Cells as numbers, however people and spreadsheets write them."""

import re
from collections.abc import Iterable
from math import nan
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from zslbench.data.labels import as_text

PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
MARKED = re.compile(r"[-+−]?\d*([.,])\d+([eE][-+]?\d+|\s?%)?")
AMBIGUOUS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
"""Its mark could set off decimals or thousands."""
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
MEANT_AS_NUMBER = re.compile(r"[-+−($€£]*\s?\d([\d\s.,'’_]*\d)?\s?[^\d\s._]{0,6}|#\S+|[xX✓✔✗]")
"""What cannot be read as it stands, such as "12 cm", "(3.5)", "#REF!" or a tick."""
TRUTH = {"true": 1, "false": 0, "yes": 1, "no": 0, "y": 1, "n": 0}


def decimal_mark(cells: Iterable[object], usual: str = ".") -> str:
    """The one that some cells of text show beyond doubt, or else the format's usual one."""
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    matches = (MARKED.fullmatch(text) for text in texts if not AMBIGUOUS.fullmatch(text))
    marks = {match[1] for match in matches if match}
    return marks.pop() if len(marks) == 1 else usual


def numbers_in(column: pd.Series, mark: str) -> NDArray:
    """With NaN where a cell is not a number."""
    if column.dtype.kind in "biuf":
        return column.to_numpy()
    values = np.array([_number(cell, mark) for cell in column.tolist()], float)
    # Beside "25%", a plain "30" may or may not be a percentage.
    is_percent = np.array([str(cell).rstrip().endswith("%") for cell in column.tolist()], bool)
    if np.nan_to_num(values[~is_percent]).any():
        values[is_percent] = nan
    return values


def is_meant_as_numbers(column: pd.Series) -> bool:
    cells = list(map(as_text, column.dropna()))
    return sum(bool(MEANT_AS_NUMBER.fullmatch(cell)) for cell in cells) > len(cells) / 2


def fault_of(cell: object) -> str:
    text = "" if pd.isna(cell) else as_text(cell)
    if not text:
        return "is empty; expected a number."
    if AMBIGUOUS.fullmatch(text):
        return (
            f"holds {text!r}, which is ambiguous: its mark could set off decimals or thousands. "
            "Save the numbers without separators for thousands."
        )
    return (
        f"holds {text[:60]!r}; expected a finite float32, with no unit, or yes or no. "
        "Correct the cell, or remove the column if it is not data."
    )


def _number(cell: object, mark: str) -> float:
    if isinstance(cell, Real):
        return float(cell)
    text = as_text(cell).casefold().replace("−", "-")
    if AMBIGUOUS.fullmatch(text):
        return float(text.replace(",", ".")) if mark in text else nan
    if grouped := THOUSANDS.fullmatch(text):
        text = text.replace(grouped[1], "")
    text = re.sub(r"\s?%$", "e-2", text.replace(",", "."))
    return float(text) if PLAIN.fullmatch(text) else TRUTH.get(text, nan)
