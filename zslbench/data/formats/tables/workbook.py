"""Excel workbooks."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from openpyxl import load_workbook

from zslbench.data.checks import some
from zslbench.data.formats.tables.builder import TableBuilder
from zslbench.data.formats.tables.header import HEADER_WITHIN, Row, header_of, likeliest_header
from zslbench.data.formats.tables.table import InputTable, Wanted
from zslbench.data.labels import as_text, folded
from zslbench.data.limits import check_archive
from zslbench.errors import InputError

NOTES = {"read me", "readme", "notes", "about", "info"}


def read(path: Path, wanted: Wanted) -> InputTable:
    with _sheets(path) as sheets:
        headers = {
            title: likeliest_header(islice(sheet.values, HEADER_WITHIN), wanted)
            for title, sheet in sheets.items()
        }
        tables = [title for title, header in headers.items() if header.known_names]
        widest = max(headers, key=lambda title: headers[title].likelihood())
        title = _one_of(path, sheets, wanted.sheet, tables or [widest])
        sheet, above = sheets[title], headers[title].rows_above
        header = header_of(path, list(islice(sheet.values, above, above + 6)), wanted)
        if header.is_given:
            above += 1
        builder, numeric = TableBuilder(path, header, above + 1), set(header.at.numeric)
        builder.add_rows(_texts(row, numeric) for row in islice(sheet.values, above, None))
    return builder.table()


def all_rows(path: Path, sheet: str | None) -> Iterator[Row]:
    with _sheets(path) as sheets:
        filled = [title for title in sheets if any(map(any, sheets[title].values))]
        likely = [title for title in filled if folded(title) not in NOTES] or list(sheets)[:1]
        yield from sheets[_one_of(path, sheets, sheet, likely)].values


@contextmanager
def _sheets(path: Path) -> Iterator[dict[str, Any]]:
    check_archive(path)
    with closing(load_workbook(path, read_only=True, data_only=True)) as workbook:
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # some programs store a wrong size, which would drop cells
        yield {sheet.title: sheet for sheet in workbook.worksheets}


def _one_of(path: Path, titles: Collection[str], name: str | None, likely: list[str]) -> str:
    """The sheet with that name, or else the only likely one."""
    found = [title for title in titles if folded(title) == name] or likely
    if len(found) > 1:
        fix = f"Name one {name!r}." if name else "Keep one."
        raise InputError(f"{path} has a table on several sheets: {some(found)}. {fix}")
    return found[0]


def _texts(row: Row, numeric: Collection[int]) -> list[str]:
    return [
        _without_mark(cell) if i in numeric and isinstance(cell, float) else as_text(cell)
        for i, cell in enumerate(row)
    ]


def _without_mark(number: float) -> str:
    """A stored number is exact, and says nothing of the decimal mark in the cells of text."""
    digits, _, exponent = f"{number:.16e}".partition("e")
    return f"{digits.replace('.', '')}e{int(exponent) - 16}" if exponent else digits
