"""A spreadsheet's cells as numbers, whichever decimal mark it uses."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from zslbench.data.checks import Matrix
from zslbench.data.labels import as_text
from zslbench.errors import InputError

GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
TRUTH = {"true": "1", "false": "0"}


class NumberReader:
    """Reads one table's rows. A table has one decimal mark, so "1,234" is never guessed at."""

    def __init__(self, usual_mark: str) -> None:
        self._usual_mark = usual_mark
        self._first_use: dict[str, str] = {}
        self._mark_is_certain = False

    def read(self, cells: Sequence[Any], where: Callable[[int], str]) -> Matrix:
        text = _joined_text(cells)
        plain = [str(cell).replace(",", ".") for cell in cells] if "," in text else cells
        try:
            with np.errstate(over="ignore"):
                row = np.fromiter(map(float, plain), np.float32, len(cells))
            is_plain = "_" not in text and bool(np.isfinite(row).all())  # Python reads 1_0 as ten
        except (ValueError, TypeError, OverflowError):
            is_plain = False
        if not is_plain:
            row = np.array([_number(cell, where(i)) for i, cell in enumerate(cells)], np.float32)
        for mark in ".,":
            if mark in text and not (self._mark_is_certain and mark in self._first_use):
                self._note(mark, cells, where)
        return row

    def finish(self) -> None:
        if self._first_use and not self._mark_is_certain:
            [use] = self._first_use.values()
            raise InputError(
                f"{use} is ambiguous: its mark could set off decimals or thousands. "
                f"Save the numbers without separators for thousands and with {self._usual_mark!r} "
                "for decimals."
            )

    def _note(self, mark: str, cells: Sequence[object], where: Callable[[int], str]) -> None:
        marked = {i: c.strip() for i, c in enumerate(cells) if isinstance(c, str) and mark in c}
        first = min(marked)
        self._first_use.setdefault(mark, f"{where(first)}: {marked[first]!r}")
        if len(self._first_use) > 1:
            raise InputError(
                f"The numbers mix points and commas. {'; '.join(self._first_use.values())}. "
                "Save them with one decimal mark and no separators for thousands."
            )
        if mark == self._usual_mark or not all(map(GROUPED.fullmatch, marked.values())):
            self._mark_is_certain = True


def _joined_text(cells: Sequence[Any]) -> str:
    try:
        return "".join(cells)
    except TypeError:  # a workbook has numbers beside its text
        return "".join(cell for cell in cells if isinstance(cell, str))


def _number(cell: object, where: str) -> float:
    text = as_text(cell)
    if not text:
        raise InputError(f"{where} is empty; expected a number.")
    try:
        value = float(TRUTH.get(text.casefold(), text.replace(",", ".").replace("−", "-")))
    except ValueError:
        value = math.nan
    if "_" in text or not abs(value) <= float(np.finfo(np.float32).max):
        raise InputError(
            f"{where} holds {text[:60]!r}; expected a finite number, with no unit and no separator "
            "for thousands. Correct the cell, or remove the column if it is not data."
        )
    return value
