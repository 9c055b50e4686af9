"""A user's table, in any format: a few named columns of text, and the rest as numbers."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from zslbench.data.checks import check_distinct, check_matrix, some
from zslbench.data.formats.opening import reading
from zslbench.data.formats.tables import readers
from zslbench.data.formats.tables.cells import fault_of, is_remarks, is_word, numbers_in
from zslbench.data.formats.tables.sheets import Sheet, Wanted
from zslbench.data.frames import Named
from zslbench.data.labels import as_text, folded
from zslbench.errors import InputError

log = logging.getLogger("zslbench")

READERS = {
    ".csv": readers.read_text,
    ".tsv": readers.read_text,
    ".txt": readers.read_text,
    ".xlsx": readers.read_workbook,
    ".parquet": readers.read_parquet,
    ".npz": readers.read_npz,
}
NAME_COLUMNS = ("label", "name", "class")
ROW_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_0__")
"""The headers under which pandas saves its index, which is not a feature."""
NO_SHEET = Sheet(None, [], [])
TOTAL = {"total", "totals", "grand total", "sum"}


class MissingColumn(InputError):
    """A table lacks a required column, so the file may be something else."""


@dataclass
class InputTable:
    path: Path
    texts: dict[str, list[str]] = field(default_factory=dict)
    """Those of the requested text columns that the table has."""
    sheet: Sheet = NO_SHEET
    others: dict[int, str] = field(default_factory=dict)
    """The names of the sheet's remaining columns, by position."""
    index: list[str] | None = None
    """A first column with no name, as pandas and R write it."""

    @property
    def class_names(self) -> list[str] | None:
        """What a table with a row for each class calls them."""
        index = None if all(map(str.isdecimal, self.index or ())) else self.index
        return next((self.texts[name] for name in NAME_COLUMNS if name in self.texts), index)

    def where(self, row: int, column: str) -> str:
        lines = self.sheet.lines
        return f"{self.path}, row {lines[row] if lines else row + 1}, column {column!r}"

    def check_keys(self, column: str, keys: Sequence[str], rows: Iterable[int]) -> None:
        """Each of these `rows` needs a key of its own."""
        first_with: dict[str, int] = {}
        for row in rows:
            if not keys[row] or first_with.setdefault(keys[row], row) != row:
                problem = f"repeats {keys[row]!r}" if keys[row] else "is empty"
                raise InputError(f"{self.where(row, column)} {problem}; each row needs its own.")

    def numbers(self, expected: Sequence[str] | None = None) -> Named:
        """The `others` as a matrix. A bad cell is refused, and a column of remarks is left out.

        A caller that gives `expected` columns has no use for the rest: if the table has any of
        them, only those are read, and otherwise any column of words is left out.
        """
        sheet, names, where = self.sheet, self.others, str(self.path)
        known = set(map(folded, expected or ())) if sheet.header else ()
        chosen = [i for i in names if folded(names[i]) in known]
        check_matrix(where, len(sheet.lines), len(chosen or names))
        kept = {}
        for i in chosen or names:
            cells = sheet.columns[i]
            numbers = numbers_in(cells, sheet.decimal_mark)
            row = int(np.isfinite(numbers).argmin())
            if np.isfinite(numbers[row]):
                kept[i] = numbers
                continue
            is_words = sheet.header and not chosen and np.isnan(numbers).all()
            if not is_words or (expected is None and not is_remarks(names[i], cells)):
                raise InputError(f"{self.where(row, names[i])} {fault_of(cells[row])}")
        if left_out := [repr(names[i]) for i in names if i not in kept]:
            log.warning("%s: these columns are left out: %s.", where, some(left_out))
        columns = tuple(names[i] for i in kept) if sheet.header else ()
        check_distinct(where, columns)
        if sheet.matrix is not None and kept:
            raise InputError(f"{where} has vectors beside the numbers of {columns[0]!r}.")
        values = np.reshape(list(kept.values()), (len(kept), len(sheet.lines))).T
        values = values if sheet.matrix is None else sheet.matrix
        return Named(values, where, None, columns or None, sheet.lines)


def read_table(
    path: Path,
    texts: Sequence[str],
    *,
    required: Sequence[str] = (),
    numbers: bool = True,
    expected: Sequence[str] = (),
    sheet: str | None = None,
) -> InputTable:
    """The header is found by the names of `texts`, and of any `expected` columns of numbers.

    Without `numbers`, the table is one of free text. `sheet` settles a workbook with several.
    """
    wanted = Wanted(texts, numbers, expected, sheet)
    with reading(path), np.errstate(over="ignore"):
        if path.suffix.casefold() not in READERS:
            raise InputError(f"{path} is not named as a table is: {', '.join(READERS)}.")
        return _table_of(path, READERS[path.suffix.casefold()](path, wanted), wanted, required)


def read_lines(path: Path, between: str, sheet: str | None = None) -> dict[int, str]:
    """By row number, the filled cells of a text file or workbook that may have no header."""
    wanted = Wanted(["label"], False, (), sheet)
    with reading(path):
        is_workbook = path.suffix.casefold() == ".xlsx"
        rows = readers.workbook_rows(path, wanted) if is_workbook else readers.text_rows(path)
        lines = [between.join(filter(None, map(as_text, row))) for row in rows]
    return {number: line for number, line in enumerate(lines, 1) if line}


def _table_of(path: Path, sheet: Sheet, wanted: Wanted, required: Sequence[str]) -> InputTable:
    if not sheet.lines:
        raise InputError(f"{path} has no rows of data.")
    names = _column_names(sheet, may_have_label=wanted.numbers or not required)
    keys = list(map(folded, names))
    check_distinct(path, (key for key in keys if key in wanted.texts))
    at = {key: i for i, key in enumerate(keys) if key in wanted.texts}
    if sheet.matrix is None and _ends_in_total(sheet, at, wanted.numbers):
        log.warning("%s, row %d holds totals, and is left out.", path, sheet.lines[-1])
        sheet = sheet._replace(columns=[c[:-1] for c in sheet.columns], lines=sheet.lines[:-1])
    table = InputTable(path, {key: sheet.texts(i) for key, i in at.items()}, sheet)

    indexes = [i for i, name in enumerate(names) if ROW_INDEX.fullmatch(name)]
    if indexes and all(sheet.texts(indexes[0])):
        table.index = sheet.texts(indexes[0])
        if "label" in required and all(map(is_word, table.index)):
            table.texts.setdefault("label", table.index)
    for name in required:
        if name not in table.texts:
            found = some([repr(name[:40]) for name in sheet.header or () if name])
            raise MissingColumn(f"{path} has no column {name!r}. Its header has: {found}.")

    others = [i for i, key in enumerate(keys) if key not in at and i not in indexes]
    table.others = {i: names[i] for i in others if names[i]}
    for i in [i for i in others if not names[i]]:
        for line, text in zip(sheet.lines, sheet.texts(i), strict=True):
            if text:  # it may come from a stray separator, which cuts a text or shifts a row
                where = f"{path}, row {line}, column {i + 1}"
                raise InputError(f"{where} holds {text[:60]!r} but has no header.")
    return table


def _column_names(sheet: Sheet, may_have_label: bool) -> list[str]:
    """With no header, they are the columns' numbers, and a first column of words is `label`."""
    if sheet.header is not None:
        names = sheet.header + [""] * (len(sheet.columns) - len(sheet.header))
        return ["Unnamed: 0", *names[1:]] if names[:1] == [""] else names
    names = [str(i) if any(map(as_text, c)) else "" for i, c in enumerate(sheet.columns, 1)]
    first = names.index(next(filter(None, names)))
    if may_have_label and np.mean(list(map(is_word, sheet.texts(first)))) > 0.5:
        names[first] = "label"
    return names


def _ends_in_total(sheet: Sheet, texts: dict[str, int], has_numbers: bool) -> bool:
    """Whether the last row is named as a total, and its numbers are the columns' sums."""
    last = [folded(as_text(cells[-1])) for cells in sheet.columns]
    if len(sheet.lines) < 2 or TOTAL.isdisjoint(last):
        return False
    others = [c for i, c in enumerate(sheet.columns) if has_numbers and i not in texts.values()]
    columns = [numbers_in(cells, sheet.decimal_mark) for cells in others]
    summed = [each for each in columns if not np.isnan(each[-1])]
    if not summed:  # it may be a class called "sum", or the text "total"
        return "row" in texts or not all(last[i] for i in texts.values())
    return all(np.isclose(np.nansum(each[:-1]), each[-1], rtol=0.01) for each in summed)
