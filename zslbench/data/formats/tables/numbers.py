"""Columns of text as numbers, whichever decimal mark they use. Arrow does the conversion."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from zslbench.data.checks import Matrix, check_distinct
from zslbench.errors import InputError

PLAIN = r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
MARKED = r"^\s*[-+−]?\d*[{mark}]\d+([eE][-+]?\d+|\s?%)?\s*$"
GROUPED = r"^\s*[-+−]?[1-9]\d{0,2}[.,]\d{3}\s*$"
THOUSANDS = {
    ",": r"((,\d{3})+\.\d+|(,\d{3}){2,})",
    r"\.": r"(\.\d{3})+,\d+",
    "[ '’\u00a0\u202f]": "([ '’\u00a0\u202f]\\d{3})+([.,]\\d+)?",
}
"""Each separator for thousands, and the endings in which it cannot be a decimal mark."""
MEASURE = re.compile(r"[-+−($€£]*\s?\d([\d\s.,'’_]*\d)?\s?[^\d\s._]{0,6}")
"""A number that cannot be read as it stands, such as "12 cm" or "(3.5)"."""
TRUTH = {"true": "1", "false": "0"}


class NumberColumns:
    """A table's numbers. A bad cell is refused once its column proves to hold numbers."""

    def __init__(self, path: Path, names: Sequence[str], usual_mark: str = ".") -> None:
        self._path, self._names = path, names
        self.marks = DecimalMarks(usual_mark)
        self._values, self._rows = bytearray(), 0
        self.has_number = np.zeros(len(names), bool)
        self._measures_minus_words = np.zeros(len(names), np.int64)
        self._first_faults: dict[int, tuple[int, int, str]] = {}

    @np.errstate(over="ignore")
    def add(self, columns: Sequence[pa.Array], lines: Sequence[int]) -> None:
        """Each column is of text or of floats."""
        self._rows += len(lines)
        if not columns or not lines:
            return
        values = np.empty((len(columns), len(lines)), np.float32)
        texts = {}
        for i, cells in enumerate(columns):
            if isinstance(cells, pa.StringArray):
                texts[i] = cells
            else:
                values[i] = np.from_dlpack(cells.fill_null(np.nan) if cells.null_count else cells)
        if texts:
            values[list(texts)] = self._convert(texts, lines)
        self._values += values.T.tobytes()
        self.has_number |= ~np.isnan(values).all(axis=1)
        is_finite = np.isfinite(values)
        for i in np.flatnonzero(~is_finite.all(axis=1)).tolist():
            cells = ["" if c is None else str(c).strip() for c in columns[i].to_pylist()]
            row = int(is_finite[i].argmin())
            self._first_faults.setdefault(i, (lines[row], i, cells[row]))
            for cell in filter(None, cells):
                self._measures_minus_words[i] += 1 if MEASURE.fullmatch(cell) else -1
        self._refuse_faults(self.has_number)

    def finish(self, keep_all: bool) -> tuple[Matrix, tuple[str, ...], list[str]]:
        """The matrix, its columns' names, and those of the columns with no number in them."""
        kept = self.has_number | (self._measures_minus_words > 0) | keep_all
        self._refuse_faults(kept)
        self.marks.finish()
        values = np.frombuffer(self._values, np.float32).reshape(self._rows, len(kept))
        if not kept.all():
            values = values[:, kept]
        names = np.array(self._names, object)
        check_distinct(self._path, names[kept])
        return values, tuple(names[kept]), list(names[~kept])

    def _convert(self, texts: dict[int, pa.StringArray], lines: Sequence[int]) -> NDArray:
        def where(position: int) -> str:
            column, row = divmod(position, len(lines))
            return self._where(lines[row], list(texts)[column])

        # A look at the bytes spares plain numbers the slow patterns.
        cells = pa.concat_arrays(texts.values())
        signs = cells.buffers()[2].to_pybytes().translate(None, b"0123456789eE+-")
        if signs.strip(b"."):
            cells = _without_thousands(cells)
        for mark in ".,":
            if mark.encode() in signs:
                self.marks.note(mark, cells, where)
        if b"," in signs:
            cells = pc.replace_substring(cells, ",", ".")
        return _numbers(cells, len(lines))

    def _where(self, line: int, column: int) -> str:
        return f"{self._path}, row {line}, column {self._names[column]!r}"

    def _refuse_faults(self, in_columns: NDArray) -> None:
        faults = [fault for i, fault in self._first_faults.items() if in_columns[i]]
        if faults:
            line, column, text = min(faults)
            if not text:
                raise InputError(f"{self._where(line, column)} is empty; expected a number.")
            raise InputError(
                f"{self._where(line, column)} holds {text[:60]!r}; expected a finite number, with "
                "no unit. Correct the cell, or remove the column if it is not data."
            )


class DecimalMarks:
    """A table has one decimal mark, so "1,234" is never guessed at."""

    def __init__(self, usual: str) -> None:
        self.certain: str | None = None
        self._usual = usual
        self._first_use: dict[str, str] = {}

    def note(self, mark: str, cells: pa.StringArray, where: Callable[[int], str]) -> None:
        if mark == self.certain:
            return
        marked = pc.indices_nonzero(pc.match_substring_regex(cells, MARKED.format(mark=mark)))
        if not len(marked):
            return
        first = marked[0].as_py()
        self._first_use.setdefault(mark, f"{where(first)}: {cells[first].as_py().strip()!r}")
        if len(self._first_use) > 1:
            raise InputError(
                f"The numbers mix points and commas. {'; '.join(sorted(self._first_use.values()))}."
                " Save them with one decimal mark and no separators for thousands."
            )
        grouped = pc.match_substring_regex(cells.take(marked), GROUPED)
        if mark == self._usual or grouped.false_count:
            self.certain = mark

    def finish(self) -> None:
        if self._first_use and not self.certain:
            [use] = self._first_use.values()
            raise InputError(
                f"{use} is ambiguous: its mark could set off decimals or thousands. "
                f"Save the numbers without separators for thousands and with {self._usual!r} "
                "for decimals."
            )


def _without_thousands(cells: pa.StringArray) -> pa.StringArray:
    for separator, ending in THOUSANDS.items():
        is_grouped = pc.match_substring_regex(cells, rf"^\s*[-+−]?[1-9]\d{{0,2}}{ending}\s*$")
        if is_grouped.true_count:
            cells = pc.if_else(is_grouped, pc.replace_substring_regex(cells, separator, ""), cells)
    return cells


def _numbers(cells: pa.StringArray, count: int) -> NDArray:
    """Columns × `count` rows of float64, with NaN where a cell is not a number."""
    try:
        return np.from_dlpack(cells.cast(pa.float64())).reshape(-1, count)
    except pa.ArrowInvalid:
        cells = pc.utf8_trim_whitespace(cells)
    is_plain = pc.match_substring_regex(cells, PLAIN)
    values = np.array(pc.if_else(is_plain, cells, None).cast(pa.float64()))
    values[~np.array(is_plain)] = list(map(_unusual, cells.filter(pc.invert(is_plain)).to_pylist()))
    values = values.reshape(-1, count)
    # Beside "25%", a plain "30" may or may not be a percentage.
    is_percent = np.array(pc.ends_with(cells, "%")).reshape(-1, count)
    has_plain = (~is_percent & ~np.isnan(values)).any(axis=1, keepdims=True)
    values[is_percent & has_plain] = np.nan
    return values


def _unusual(text: str) -> float:
    text = TRUTH.get(text.casefold(), re.sub(r"\s?%$", "e-2", text.replace("−", "-")))
    try:
        return math.nan if "_" in text else float(text)  # Python reads 1_0 as ten
    except ValueError:
        return math.nan
