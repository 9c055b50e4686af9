"""Tables whose cells have types: Excel workbooks, Parquet and npz."""

import re
import zipfile
from itertools import chain
from pathlib import Path

import numpy as np

from zslbench.data.checks import check_archive, check_matrix, some
from zslbench.data.formats.array_files import ArrayFile
from zslbench.data.formats.tables import sheets
from zslbench.data.formats.tables.cells import decimal_mark
from zslbench.data.formats.tables.sheets import HEADER_WITHIN, Row, Sheet, Wanted, likeliest_header
from zslbench.data.labels import as_text, folded
from zslbench.errors import InputError

NOTES = {"read me", "readme", "notes", "about", "info"}
FORMULA = re.compile(rb'<c r="(\w+)"[^>]*><f\b')


def read_workbook(path: Path, wanted: Wanted) -> Sheet:
    rows = workbook_rows(path, wanted)
    above = likeliest_header(rows[:HEADER_WITHIN], wanted).rows_above
    header = sheets.header_of(rows[above:], wanted)
    skipped = above + bool(header)
    sheet = Sheet(header, [], [], decimal_mark(chain(*rows[skipped:][:HEADER_WITHIN])))
    width = max(map(len, rows), default=0)
    return sheets.with_rows(path, sheet, enumerate(rows[skipped:], skipped + 1), width, wanted)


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
