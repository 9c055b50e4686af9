"""From a sheet's cells to a table's columns of text and its matrix of numbers."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from zslbench.data.checks import check_distinct, some
from zslbench.data.formats.tables.header import is_word
from zslbench.data.formats.tables.numbers import fault_of, is_meant_as_numbers, numbers_in
from zslbench.data.formats.tables.table import Choice, InputTable, MissingColumn, Sheet, Wanted
from zslbench.data.labels import as_text, folded
from zslbench.errors import InputError

log = logging.getLogger("zslbench")

ROW_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_0__")
"""The headers under which pandas saves its index, which is not a feature."""
TOTAL = {"total", "totals", "grand total", "sum"}


@np.errstate(over="ignore")
def table_of(
    path: Path, sheet: Sheet, wanted: Wanted, required: Sequence[str], choose: Choice | None
) -> InputTable:
    cells = _filled_rows(sheet)
    if not len(cells):
        raise InputError(f"{path} has no rows of data.")
    names = _column_names(path, sheet, cells, may_have_label=wanted.numbers or not required)
    cells = cells.reindex(columns=range(len(names)))
    keys = list(map(folded, names))
    check_distinct(path, (key for key in keys if key in wanted.texts))
    at = {key: i for i, key in enumerate(keys) if key in wanted.texts}
    if sheet.is_laid_out and _ends_in_total(cells, at, wanted, sheet.decimal_mark):
        log.warning("%s, row %d holds totals, and is left out.", path, cells.index[-1])
        cells = cells[:-1]
    texts = {key: _texts(cells[i]) for key, i in at.items()}
    table = InputTable(path, texts, lines=cells.index.tolist())

    indexes = [i for i, name in enumerate(names) if ROW_INDEX.fullmatch(name)]
    if indexes and cells[indexes[0]].notna().all():
        table.index = _texts(cells[indexes[0]])
    if "label" in required and table.index and all(map(is_word, table.index)):
        texts.setdefault("label", table.index)
    for name in required:
        if name not in texts:
            found = some([repr(name[:40]) for name in sheet.header or () if name])
            cause = f"Its header has {found}" if sheet.header else "It has no header"
            raise MissingColumn(f"{path} has no column {name!r}. {cause}.")
    if not wanted.numbers:
        return table

    others = [i for i, key in enumerate(keys) if key not in at and i not in indexes]
    named = [i for i in others if names[i]]
    chosen = choose([names[i] for i in named]) if choose and sheet.header and named else []
    if chosen:
        others = named = [named[i] for i in chosen]
    if named:  # such a cell may come from a stray separator, which shifts its row
        _refuse_cells_in(path, cells[[i for i in others if not names[i]]].dropna(how="all"))
    numeric = cells[named].set_axis([names[i] for i in named], axis=1)
    _read_numbers(table, numeric, sheet.decimal_mark, keep_all=bool(chosen) or not sheet.header)
    if sheet.matrix is not None:
        if table.names:
            raise InputError(f"{path} has vectors beside other numbers: {some(table.names)}.")
        table.values = sheet.matrix
    if sheet.matrix is not None or not sheet.header:
        table.names = None
    return table


def _texts(column: pd.Series) -> list[str]:
    return list(map(as_text, column.astype(object).to_numpy(na_value=None)))


def _filled_rows(sheet: Sheet) -> pd.DataFrame:
    """The fence that closes a table pasted from Markdown is no row."""
    if not sheet.is_laid_out:
        return sheet.cells
    is_filled = sheet.cells.select_dtypes("number").notna().any(axis=1).to_numpy()
    for _, column in sheet.cells.select_dtypes(exclude="number").items():
        is_filled = is_filled | np.array([text.strip("`") for text in _texts(column)], bool)
    return sheet.cells if is_filled.all() else sheet.cells[is_filled]


def _ends_in_total(cells: pd.DataFrame, texts: dict[str, int], wanted: Wanted, mark: str) -> bool:
    """Whether the last row is named as a total, and its numbers are the columns' sums."""
    last = {i: folded(text) for i, text in zip(cells, _texts(cells.iloc[-1]), strict=True)}
    if len(cells) < 2 or TOTAL.isdisjoint(last.values()):
        return False
    others = [i for i in cells if wanted.numbers and i not in texts.values()]
    columns = [each for i in others if not np.isnan((each := numbers_in(cells[i], mark))[-1])]
    if not columns:  # it may be a class called "sum", or the text "total"
        return "row" in texts or not all(last[i] for i in texts.values())
    return all(np.isclose(np.nansum(each[:-1]), each[-1], rtol=0.01) for each in columns)


def _column_names(path: Path, sheet: Sheet, cells: pd.DataFrame, may_have_label: bool) -> list[str]:
    """With no header, they are the columns' numbers, and a first column of words is `label`."""
    if sheet.header is not None:
        names = sheet.header + [""] * (cells.shape[1] - len(sheet.header))
        return ["Unnamed: 0", *names[1:]] if names[:1] == [""] else names
    names = [str(i + 1) if cells[i].notna().any() else "" for i in range(cells.shape[1])]
    first = names.index(next(filter(None, names)))
    if may_have_label and np.mean(list(map(is_word, _texts(cells[first])))) > 0.5:
        log.warning("%s has no header, so its first column is read as `label`.", path)
        names[first] = "label"
    return names


def _refuse_cells_in(path: Path, unnamed: pd.DataFrame) -> None:
    for (line, i), cell in unnamed.stack().dropna().items():
        if text := as_text(cell):
            where = f"{path}, row {line}, column {i + 1}"
            raise InputError(f"{where} holds {text[:60]!r} but has no header.")


def _read_numbers(table: InputTable, cells: pd.DataFrame, mark: str, keep_all: bool) -> None:
    """A bad cell is refused, unless its whole column has nothing that is meant as a number."""
    converted, is_kept = cells.copy(deep=False), np.ones(cells.shape[1], bool)
    for i in np.flatnonzero([dtype.kind not in "biuf" for dtype in cells.dtypes]):
        converted.isetitem(i, numbers_in(cells.iloc[:, i], mark))
    values = converted.to_numpy(np.float32)
    for i in np.flatnonzero(~np.isfinite(values).all(axis=0)):
        column, row = cells.iloc[:, i], int(np.isfinite(values[:, i]).argmin())
        if keep_all or not np.isnan(values[:, i]).all() or is_meant_as_numbers(column):
            raise InputError(f"{table.where(row, column.name)} {fault_of(column.iloc[row])}")
        is_kept[i] = False
    if not is_kept.all():
        left_out, values = some(list(map(repr, cells.columns[~is_kept]))), values[:, is_kept]
        log.warning("%s: columns with no number are left out: %s.", table.path, left_out)
    table.values, table.names = values, tuple(cells.columns[is_kept])
    check_distinct(table.path, table.names)
