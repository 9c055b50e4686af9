"""A user's table, in any format: a few named columns of text, and the rest as numbers.

`text` and `workbook` find the `header`, and hand the cells below it to the `builder`, whose
`numbers` convert them. `parquet` and `npz` have typed columns already.
"""

import logging
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from zslbench.data.checks import some
from zslbench.data.formats.opening import reading
from zslbench.data.formats.tables.table import INDEX, Choice, InputTable, MissingColumn, Wanted
from zslbench.data.labels import as_text, folded
from zslbench.errors import InputError

__all__ = ["INDEX", "READERS", "InputTable", "MissingColumn", "read_filled_rows", "read_table"]

log = logging.getLogger("zslbench")

TOTAL = {"total", "totals", "grand total", "sum"}
READERS = {
    ".csv": "text",
    ".tsv": "text",
    ".txt": "text",
    ".xlsx": "workbook",
    ".parquet": "parquet",
    ".npz": "npz",
}


def read_table(
    path: Path,
    texts: Sequence[str],
    *,
    required: Sequence[str] = (),
    numbers: bool = True,
    expected: Iterable[str] = (),
    choose: Choice | None = None,
    sheet: str | None = None,
    has_row_names: bool = False,
) -> InputTable:
    """Columns that are not among `texts` are read as numbers, or are skipped without `numbers`.

    One with no number in it is left out, unless `choose` picked it. The `expected` names help to
    find the header. `sheet` settles a workbook with several tables. With `has_row_names`, or
    if `label` is required, a pandas index of text stands in for that column.
    """
    known_names = frozenset(map(folded, [*texts, *expected]))
    has_row_names = has_row_names or "label" in required
    wanted = Wanted(texts, required, numbers, choose, known_names, sheet, has_row_names)
    with reading(path):
        table = _reader(path).read(path, wanted)
    if not len(table.values) and not any(table.texts.values()):
        raise InputError(f"{path} has no rows of data.")
    if table.left_out:
        names = some([repr(name) for name in table.left_out])
        log.warning("%s: columns with no number in them are left out: %s.", path, names)
    _drop_total(table)
    return table


def read_filled_rows(path: Path, sheet: str | None = None) -> dict[int, list[str]]:
    """The cells that are not empty, by row number, of a text file or workbook with no header."""
    with reading(path):
        rows = [
            list(filter(None, map(as_text, row))) for row in _reader(path).all_rows(path, sheet)
        ]
    return {number: cells for number, cells in enumerate(rows, 1) if cells}


def _reader(path: Path) -> ModuleType:
    """Imported on use, since each brings a large library."""
    name = READERS.get(path.suffix.casefold())
    if name is None:
        raise InputError(f"{path} is not named as a table is. Save it as {', '.join(READERS)}.")
    return import_module(f"{__name__}.{name}")


def _drop_total(table: InputTable) -> None:
    """A last row that is named as a total and holds the columns' sums is not data."""
    last = {folded(cells[-1]) for cells in table.texts.values()}
    if not table.lines or not TOTAL & last:
        return
    if not table.values.size and "" not in last and "row" not in table.texts:
        return  # a class called "sum", or the text "total"
    if np.allclose(table.values[:-1].sum(axis=0, dtype=np.float64), table.values[-1], rtol=0.01):
        log.warning("%s, row %d holds totals, and is left out.", table.path, table.lines[-1])
        table.texts = {name: cells[:-1] for name, cells in table.texts.items()}
        table.values, table.lines = table.values[:-1], table.lines[:-1]
