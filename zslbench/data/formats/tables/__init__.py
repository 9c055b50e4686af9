"""A user's table, in any format: a few named columns of text, and the rest as numbers.

`text` and `binary` find the `header` and the cells below it, which `columns` makes into a table.
They are imported on use, since pandas is slow to load.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from zslbench.data.formats.opening import reading
from zslbench.data.formats.tables.table import Choice, InputTable, Wanted
from zslbench.data.labels import as_text, folded
from zslbench.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".npz")


def read_table(
    path: Path,
    texts: Sequence[str],
    *,
    required: Sequence[str] = (),
    numbers: bool = True,
    expected: Iterable[str] = (),
    choose: Choice | None = None,
    sheet: str | None = None,
) -> InputTable:
    """Columns that are not among `texts` are read as numbers, or are skipped without `numbers`.

    One with no number in it is left out, unless `choose` picked it. The `expected` names help to
    find the header, and `sheet` settles a workbook with several tables.
    """
    from zslbench.data.formats.tables import binary, columns, text

    readers = {".xlsx": binary.read_workbook, ".parquet": binary.read_parquet}
    read = (readers | {".npz": binary.read_npz}).get(path.suffix.casefold(), text.read)
    wanted = Wanted(texts, frozenset(map(folded, [*texts, *expected])), numbers, sheet)
    with reading(path):
        if path.suffix.casefold() not in TABLE_SUFFIXES:
            raise InputError(f"{path} is not named as a table is: {', '.join(TABLE_SUFFIXES)}.")
        return columns.table_of(path, read(path, wanted), wanted, required, choose)


def read_filled_rows(path: Path, sheet: str | None = None) -> dict[int, list[str]]:
    """The cells that are not empty, by row number, of a text file or workbook with no header."""
    from zslbench.data.formats.tables import binary, text

    with reading(path):
        if path.suffix.casefold() == ".xlsx":
            rows = binary.workbook_rows(path, Wanted((), frozenset(["label"]), False, sheet))
        else:
            rows = list(text.all_rows(path))
    filled = (list(filter(None, map(as_text, row))) for row in rows)
    return {number: cells for number, cells in enumerate(filled, 1) if cells}
