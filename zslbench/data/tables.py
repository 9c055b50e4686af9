"""A user's table, in any format: a few named columns of text, and the rest as numbers."""

import csv
import math
import re
import zipfile
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from zslbench.data.checks import some
from zslbench.data.labels import as_text, folded
from zslbench.data.limits import check_matrix, check_unpacked
from zslbench.data.numbers import NumberReader
from zslbench.errors import InputError

Cells = Sequence[object]

HEADER_WITHIN = 50
"""Rows, so that a title and notes may stand above the header."""
ROW_INDEX = re.compile(r"|Unnamed: 0|__index_level_0__")
"""The headers under which pandas and R save their row numbers, which are not a feature."""


@dataclass
class Table:
    path: Path
    texts: dict[str, list[str]] = field(default_factory=dict)
    """Those of the requested text columns that the table has."""
    values: NDArray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    names: tuple[str, ...] | None = None
    """Of the columns of `values`. A matrix in an npz file has none."""
    lines: Sequence[int] | None = None
    """Each row's number as a spreadsheet shows it."""

    def where(self, row: int, column: str) -> str:
        return f"{self.path}, row {self.lines[row] if self.lines else row + 1}, column {column!r}"


@dataclass(frozen=True)
class Wanted:
    texts: Sequence[str]
    required: Sequence[str]
    numbers: bool
    landmarks: frozenset[str]
    sheet: str | None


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


def _columns(path: Path, header: Sequence[str], wanted: Wanted) -> tuple[dict[str, int], list[int]]:
    """The positions of the text columns, and of the numeric ones."""
    texts = {folded(name): i for i, name in enumerate(header) if folded(name) in wanted.texts}
    for name in wanted.required:
        if name not in texts:
            present = some([repr(name[:40]) for name in header if name])
            raise InputError(f"{path} has no column {name!r}. Its columns: {present}.")
    others = [i for i, name in enumerate(header) if not ROW_INDEX.fullmatch(name)]
    counts = Counter(folded(header[i]) if folded(header[i]) in texts else header[i] for i in others)
    for name, count in counts.items():
        if count > 1 and (wanted.numbers or name in texts):
            raise InputError(f"{path} has {count} columns named {name!r}; expected one.")
    return texts, [i for i in others if i not in texts.values()] if wanted.numbers else []


def _find_header(head: Iterable[Cells], wanted: Wanted) -> tuple[int, int, int]:
    """The likeliest header: how many known names it has, how many cells, and minus its index."""
    rows = ([text for cell in cells if (text := as_text(cell))] for cells in head)
    best = (0, 0, 0)
    for index, row in enumerate(rows):
        known = len(wanted.landmarks.intersection(map(folded, row)))
        best = max(best, (known, len(row), -index))
    return best


def _from_rows(
    path: Path, rows: Iterator[Cells], header_at: int, wanted: Wanted, usual_mark: str = "."
) -> Table:
    header = [as_text(cell) for cell in next(islice(rows, header_at, None), [])]
    texts, numeric = _columns(path, header, wanted)
    names = tuple(header[i] for i in numeric)
    unnamed = [i for i, name in enumerate(header) if i and not name] if wanted.numbers else []
    lines, values, reader = array("q"), bytearray(), NumberReader(usual_mark)
    table = Table(path, {name: [] for name in texts}, names=names, lines=lines)
    for line, cells in enumerate(rows, header_at + 2):
        if not any(map(as_text, cells)):
            continue
        lines.append(line)
        check_matrix(str(path), len(lines), len(numeric))
        cells = [*cells, *[None] * (len(header) - len(cells))]
        for i in (*unnamed, *range(len(header), len(cells))):
            if as_text(cells[i]):
                raise InputError(
                    f"{path}, row {line}, column {i + 1} holds {cells[i]!r} but has no header."
                )
        for name, i in texts.items():
            table.texts[name].append(as_text(cells[i]))
        row = reader.read([cells[i] for i in numeric], lambda i: table.where(-1, names[i]))
        values += row.data
    reader.finish()
    table.values = np.frombuffer(values, np.float32).reshape(len(lines), len(numeric))
    return table


def _read_text(path: Path, wanted: Wanted) -> Table:
    with path.open(encoding="utf-8-sig", newline="") as file:
        head = list(islice(file, HEADER_WITHIN))

        def header_with(delimiter: str) -> tuple[int, int, int]:
            lines = (line.rstrip("\r\n").replace('"', "").split(delimiter) for line in head)
            return _find_header(lines, wanted)

        delimiter = max("\t;,|", key=header_with)
        header_at = -header_with(delimiter)[2]
        file.seek(0)
        for _ in range(header_at):  # as lines, so that a stray quote in a title does no harm
            file.readline()
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        rows = chain([[]] * header_at, reader)
        try:
            return _from_rows(path, rows, header_at, wanted, "," if delimiter == ";" else ".")
        except csv.Error as error:
            line = header_at + reader.line_num
            raise InputError(f"{path}, line {line}: {error}. Is a quote left open?") from None


def _read_xlsx(path: Path, wanted: Wanted) -> Table:
    from openpyxl import load_workbook

    _check_archive(path)
    with closing(load_workbook(path, read_only=True, data_only=True)) as workbook:
        headers = {}
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # some programs store a wrong size, which would drop cells
            headers[sheet.title] = _find_header(islice(sheet.values, HEADER_WITHIN), wanted)
        titles = (
            [title for title in headers if folded(title) == wanted.sheet]
            or [title for title, (known, _, _) in headers.items() if known]
            or [max(headers, key=headers.__getitem__)]
        )
        if len(titles) > 1:
            fix = f"Name one {wanted.sheet!r}." if wanted.sheet else "Keep one."
            raise InputError(f"{path} has a table on several sheets: {some(titles)}. {fix}")
        return _from_rows(path, workbook[titles[0]].values, -headers[titles[0]][2], wanted)


def _read_parquet(path: Path, wanted: Wanted) -> Table:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        fields, count = file.schema_arrow.names, file.metadata.num_rows
        header = [as_text(name) for name in fields]
        texts, numeric = _columns(path, header, wanted)
        check_matrix(str(path), count, len(numeric))
        table = Table(path, names=tuple(header[i] for i in numeric))
        for name, i in texts.items():
            table.texts[name] = list(map(as_text, file.read([fields[i]])[0].to_pylist()))
        table.values = np.empty((count, len(numeric)), np.float32)
        # A few columns at a time, so that the file is never in memory beside the matrix.
        for start in range(0, len(numeric), 64):
            block = file.read([fields[i] for i in numeric[start : start + 64]], use_threads=False)
            columns = []
            for name, column in zip(block.column_names, block.columns, strict=True):
                try:
                    columns.append(column.cast(pa.float32(), safe=False).to_numpy())
                except pa.ArrowException:
                    raise InputError(
                        f"{path}, column {name!r} holds {column.type}; expected numbers."
                    ) from None
                if (bad := np.flatnonzero(~np.isfinite(columns[-1]))).size:
                    raise InputError(
                        f"{table.where(bad[0], name)} is empty or not finite; expected a number."
                    )
            table.values[:, start : start + 64] = np.stack(columns).T
    return table


def _read_npz(path: Path, wanted: Wanted) -> Table:
    """Text columns are vectors under their names, and the numbers are one matrix."""
    _check_archive(path)
    with zipfile.ZipFile(path) as archive:
        shapes = {}
        for member in archive.namelist():
            with archive.open(member) as file:
                shapes[member.removesuffix(".npy")] = _npy_shape(file, f"{path}, array {member!r}")
    keys = list(shapes)
    singular = [
        key[:-1] if folded(key[:-1]) in wanted.texts and key[-1] == "s" else key for key in keys
    ]
    texts, numeric = _columns(path, singular, wanted)
    others = [keys[i] for i in numeric]
    if len(others) > 1 or any(len(shapes[key]) != 2 for key in others):
        found = some([f"{key!r} {shapes[key]}" for key in others])
        raise InputError(
            f"{path} holds {found}; beside {some(wanted.texts)}, expected one matrix of numbers."
        )
    table = Table(path)
    with np.load(path, allow_pickle=False) as arrays:
        for key in others:
            check_matrix(str(path), *shapes[key])
            table.values = arrays[key]
        table.texts = {
            name: list(map(as_text, arrays[keys[i]].ravel())) for name, i in texts.items()
        }
    lengths = {name: len(cells) for name, cells in table.texts.items()}
    lengths |= dict.fromkeys(others, len(table.values))
    if len(set(lengths.values())) > 1:
        raise InputError(f"{path}: the arrays must have the same number of rows, not {lengths}.")
    return table


def _npy_shape(file: IO[bytes], where: str) -> tuple[int, ...]:
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(
            f"{where} holds pickled objects, which are never opened. Save it with `.astype(str)`."
        )
    check_unpacked(where, dtype.itemsize * math.prod(shape))
    return shape


def _check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_unpacked(str(path), sum(member.file_size for member in archive.infolist()))


READERS = {
    ".csv": _read_text,
    ".tsv": _read_text,
    ".txt": _read_text,
    ".xlsx": _read_xlsx,
    ".parquet": _read_parquet,
    ".npz": _read_npz,
}
