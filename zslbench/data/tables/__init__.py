"""A user's table, in any format: a few named columns of text, and the rest as numbers."""

import logging
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from zslbench.data.labels import folded
from zslbench.data.tables.columns import read_npz, read_parquet
from zslbench.data.tables.sheets import read_text, read_xlsx
from zslbench.data.tables.table import InputTable, Wanted
from zslbench.errors import InputError

TOTAL = {"total", "totals", "grand total", "sum"}
READERS = {
    ".csv": read_text,
    ".tsv": read_text,
    ".txt": read_text,
    ".xlsx": read_xlsx,
    ".parquet": read_parquet,
    ".npz": read_npz,
}


def read_table(
    path: Path,
    texts: Sequence[str],
    *,
    required: Sequence[str] = (),
    numbers: bool = True,
    expected: Iterable[str] = (),
    sheet: str | None = None,
) -> InputTable:
    """Columns that are not among `texts` must hold numbers, or are skipped without `numbers`.

    The `expected` names help to find the header. `sheet` settles a workbook with several tables.
    """
    reader = READERS.get(path.suffix.casefold())
    if not path.is_file():
        raise InputError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    if reader is None:
        raise InputError(f"{path} is not a table that can be read. Use {', '.join(READERS)}.")
    landmarks = frozenset(map(folded, [*texts, *expected]))
    try:
        table = reader(path, Wanted(texts, required, numbers, landmarks, sheet))
    except InputError:
        raise
    except MemoryError:
        raise InputError(f"{path} does not fit in this machine's memory.") from None
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or as xlsx.') from None
    except (
        OSError,
        EOFError,
        ValueError,
        KeyError,
        SyntaxError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"{path} is not a readable {path.suffix} file: {error}.") from None
    if not len(table.values) and not any(table.texts.values()):
        raise InputError(f"{path} has no rows of data.")
    _drop_total(table)
    return table


def _drop_total(table: InputTable) -> None:
    """A last row that is named as a total and holds the columns' sums is not data."""
    if not table.lines or not TOTAL & {folded(cells[-1]) for cells in table.texts.values()}:
        return
    if np.allclose(table.values[:-1].sum(axis=0, dtype=np.float64), table.values[-1], rtol=0.01):
        logging.getLogger("zslbench").warning(
            "%s, row %d holds totals, and is left out.", table.path, table.lines[-1]
        )
        table.texts = {name: cells[:-1] for name, cells in table.texts.items()}
        table.values, table.lines = table.values[:-1], table.lines[:-1]
