"""A user's table, in any format: a few named columns of text, and the rest as numbers."""

import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from zslbench.data.labels import folded
from zslbench.data.tables.columns import read_npz, read_parquet
from zslbench.data.tables.sheets import read_text, read_xlsx
from zslbench.data.tables.table import Table, Wanted
from zslbench.errors import InputError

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
) -> Table:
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
    return table
