"""A reader for each format of table: text with separators, workbooks, Parquet and npz."""

import csv
import re
import zipfile
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from zslbench.data.checks import check_archive, check_matrix, some
from zslbench.data.formats.array_files import ArrayFile
from zslbench.data.formats.tables.sheets import (
    HEADER_WITHIN,
    Row,
    Sheet,
    Wanted,
    likeliest_header,
    sheet_of,
)
from zslbench.data.labels import as_text, folded
from zslbench.errors import InputError

SEPARATORS = "\t;,|"
"""In a tie commas come late, since they may be decimal marks."""
NO_SEPARATOR = "\x1f"
"""For a single column, whose cells may hold any of those."""
HEAD_BYTES = 2**16
NOTES = {"read me", "readme", "notes", "about", "info"}
FORMULA = re.compile(rb'<c r="(\w+)"[^>]*><f\b')

csv.field_size_limit(2**31 - 1)


def read_text(path: Path, wanted: Wanted) -> Sheet:
    head = [line.removeprefix("# ") for line in _head(path)]  # as `numpy.savetxt` writes a header
    separator, above = _separator_and_title_lines(head, wanted)
    lines = chain(head[above : above + 1], islice(_lines(path), above + 1, None))
    rows = _rows(path, lines, separator, above)
    return sheet_of(path, rows, above, wanted, "," if separator == ";" else ".")


def text_rows(path: Path) -> Iterator[list[str]]:
    """Of a file that may have no header."""
    head = _head(path)
    separator = max(SEPARATORS, key=lambda each: sum(each in line for line in head))
    return _rows(path, _lines(path), separator, 0)


def _head(path: Path) -> list[str]:
    with path.open(encoding="utf-8-sig") as file:
        return [file.readline(), *file.readlines(HEAD_BYTES)][:HEADER_WITHIN]


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig") as file:
        yield from file


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    trimmed = (line.rstrip(" \n") + "\n" for line in lines)
    return csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=strict)


def _separator_and_title_lines(head: list[str], wanted: Wanted) -> tuple[str, int]:
    """Those that give the likeliest header. A stray quote in a title ends with its line."""
    rows = {each: [next(_reader([line], each)) for line in head] for each in SEPARATORS}
    found = {each: likeliest_header(rows[each], wanted) for each in SEPARATORS}
    if not any(each.known_names for each in found.values()):  # any title has spaces
        spaced = (line if set(SEPARATORS).isdisjoint(line) else "" for line in head)
        found[" "] = likeliest_header((next(_reader([line], " ")) for line in spaced), wanted)
    best = max(found, key=lambda each: (found[each].known_names, found[each].width > 1))
    above = found[best].rows_above
    return best if best in head[above] else NO_SEPARATOR, above


def _rows(path: Path, lines: Iterator[str], separator: str, above: int) -> Iterator[list[str]]:
    """Rows as people type them: of any length, and perhaps with stray quotes."""

    @cache  # it reads the file again, and few files leave a quote open
    def are_quotes_stray() -> bool:
        return _each_is_a_row(islice(_lines(path), above + 1, None), separator)

    for number, line in enumerate(lines, above + 1):
        if '"' not in line:
            yield line.rstrip("\n").split(None if separator == " " else separator)
            continue
        row = next(_reader([line], separator))
        if not row[-1].endswith("\n"):  # no quote is left open
            yield row
        elif are_quotes_stray():
            yield line.split(separator)
        else:
            try:
                yield next(_reader(chain([line], lines), separator, strict=True))
            except csv.Error as error:
                raise InputError(f"{path}, row {number}: {error}. Is a quote left open?") from None


def _each_is_a_row(lines: Iterable[str], separator: str) -> bool:
    """Whether all have as many separators, which a tab or a leading number shows are real."""
    counts = set()
    for line in filter(str.strip, lines):
        if separator != "\t" and not line.partition(separator)[0].isdecimal():
            return False
        counts.add(line.count(separator))
    return len(counts) == 1 and 0 not in counts


def read_workbook(path: Path, wanted: Wanted) -> Sheet:
    rows = workbook_rows(path, wanted)
    above = likeliest_header(rows[:HEADER_WITHIN], wanted).rows_above
    return sheet_of(path, rows[above:], above, wanted)


def workbook_rows(path: Path, wanted: Wanted) -> list[Row]:
    """Of the sheet with the wanted name, or else of the only one with a table."""
    from python_calamine import CalamineWorkbook

    check_archive(path)
    with CalamineWorkbook.from_path(path) as book:
        pages = {x: book.get_sheet_by_name(x, load_merged_cells=False) for x in book.sheet_names}
    heads = {title: page.to_python(nrows=HEADER_WITHIN) for title, page in pages.items()}
    titles = (
        [title for title in pages if folded(title) == wanted.sheet]
        or [title for title in pages if likeliest_header(heads[title], wanted).known_names]
        or [title for title in pages if heads[title] and folded(title) not in NOTES]
        or list(pages)[:1]
    )
    if len(titles) > 1:
        fix = f"Name one {wanted.sheet!r}." if wanted.sheet else "Keep one."
        raise InputError(f"{path} has a table on several sheets: {some(titles)}. {fix}")
    _check_formulas(path, list(pages).index(titles[0]) + 1)
    rows = pages[titles[0]].to_python(skip_empty_area=False, preserve_errors=True)
    return [[getattr(cell, "value", cell) for cell in row] for row in rows]


def _check_formulas(path: Path, sheet: int) -> None:
    """Libraries store nothing or 0 as a formula's value, and ask Excel to compute it on opening."""
    with zipfile.ZipFile(path) as archive:
        part = f"xl/worksheets/sheet{sheet}.xml"
        is_stale = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
        formula = is_stale and part in archive.namelist() and FORMULA.search(archive.read(part))
    if formula:
        raise InputError(
            f"{path}, cell {formula[1].decode()} has a formula whose value is not stored. "
            "Open the file in Excel or LibreOffice, and save it again."
        )


def read_parquet(path: Path, wanted: Wanted) -> Sheet:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        check_matrix(str(path), file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
    header, columns, matrices = [], [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        cells = column.to_pandas().to_numpy()  # Arrow's own would fill a category's empty cells
        if wanted.numbers and any(map(_is_vector, cells[:1])):
            matrices.append(np.stack(cells))
        else:
            header.append(as_text(name))
            columns.append(cells)
    if len(matrices) > 1:
        raise InputError(f"{path} has {len(matrices)} columns of vectors; expected one.")
    return Sheet(header, columns, range(1, len(table) + 1), matrix=next(iter(matrices), None))


def _is_vector(cell: object) -> bool:
    return isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf"


def read_npz(path: Path, wanted: Wanted) -> Sheet:
    """Columns of text are vectors under their names, and the numbers are one matrix."""
    file = ArrayFile(path)
    names = {spelling: name for name in wanted.texts for spelling in (name, f"{name}s")}
    keys = [key for key in file.shapes if folded(key) in names]
    texts = {names[folded(key)]: file.array(key).ravel() for key in keys}
    matrix, lengths = None, {name: len(cells) for name, cells in texts.items()}
    if wanted.numbers and file.matrices():
        matrix = file.read("class vectors").values
        if len(matrix) not in lengths.values() and matrix.shape[1] in lengths.values():
            matrix = matrix.T
        lengths["the matrix"] = len(matrix)
    if len(set(lengths.values())) > 1:
        raise InputError(f"{path}: the arrays must have the same number of rows, not {lengths}.")
    lines = range(1, max(lengths.values(), default=0) + 1)
    return Sheet(list(texts), list(texts.values()), lines, matrix=matrix)
