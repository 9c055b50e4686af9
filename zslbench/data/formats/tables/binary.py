"""Tables whose cells have types: Excel workbooks, Parquet and npz."""

import re
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook

from zslbench.data.checks import some
from zslbench.data.formats.array_files import ArrayFile
from zslbench.data.formats.tables.header import HEADER_WITHIN, Row, header_of, likeliest_header
from zslbench.data.formats.tables.numbers import decimal_mark
from zslbench.data.formats.tables.table import Sheet, Wanted
from zslbench.data.labels import as_text, folded
from zslbench.data.limits import check_archive, check_matrix
from zslbench.errors import InputError

NOTES = {"read me", "readme", "notes", "about", "info"}
FORMULA = re.compile(rb'<c r="(\w+)"[^>]*><f\b')


def read_workbook(path: Path, wanted: Wanted) -> Sheet:
    rows = workbook_rows(path, wanted)
    above = likeliest_header(rows[:HEADER_WITHIN], wanted)[1]
    header = header_of(rows[above:], wanted)
    skipped = above + bool(header)
    cells = pd.DataFrame(rows[skipped:], range(skipped + 1, len(rows) + 1))
    check_matrix(str(path), *cells.shape)
    return Sheet(header, cells, decimal_mark(cells[:HEADER_WITHIN].to_numpy().flat))


def workbook_rows(path: Path, wanted: Wanted) -> list[Row]:
    """Of the sheet with the wanted name, or else of the only one with a table."""
    check_archive(path)
    with CalamineWorkbook.from_path(path) as workbook:
        load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
        sheets = {title: load(title) for title in workbook.sheet_names}
    heads = {title: sheet.to_python(nrows=HEADER_WITHIN) for title, sheet in sheets.items()}
    titles = (
        [title for title in sheets if folded(title) == wanted.sheet]
        or [title for title in sheets if likeliest_header(heads[title], wanted)[0].known_names]
        or [title for title in sheets if heads[title] and folded(title) not in NOTES]
        or list(sheets)[:1]
    )
    if len(titles) > 1:
        fix = f"Name one {wanted.sheet!r}." if wanted.sheet else "Keep one."
        raise InputError(f"{path} has a table on several sheets: {some(titles)}. {fix}")
    _check_formulas(path, list(sheets).index(titles[0]) + 1)
    rows = sheets[titles[0]].to_python(skip_empty_area=False, preserve_errors=True)
    return [[None if cell == "" else getattr(cell, "value", cell) for cell in row] for row in rows]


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
        frame = file.read().to_pandas(ignore_metadata=True)
    first_row = frame[:1].select_dtypes(exclude="number").items()
    vectors = [name for name, cells in first_row if any(map(_is_vector, cells))]
    if not vectors or not wanted.numbers:
        return _sheet(frame)
    if len(vectors) > 1 or len({np.shape(cell) for cell in frame[vectors[0]]}) > 1:
        raise InputError(f"{path} needs one column of vectors of one length: {some(vectors)}.")
    return _sheet(frame, np.stack(frame.pop(vectors[0]).tolist()))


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
        matrix = file.read("class vectors" if wanted.sheet == "classes" else "features").values
        if len(matrix) not in lengths.values() and matrix.shape[1] in lengths.values():
            matrix = matrix.T
        lengths["the matrix"] = len(matrix)
    if len(set(lengths.values())) > 1:
        raise InputError(f"{path}: the arrays must have the same number of rows, not {lengths}.")
    return _sheet(pd.DataFrame(texts, range(max(lengths.values(), default=0))), matrix)


def _sheet(frame: pd.DataFrame, matrix: np.ndarray | None = None) -> Sheet:
    cells = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(range(1, len(frame) + 1))
    return Sheet(list(map(as_text, frame.columns)), cells, matrix=matrix, is_laid_out=False)
