"""Each text of a table as LaTeX and as CSV, so that the page's script has only to join them."""

import csv
from collections.abc import Iterable
from io import StringIO
from itertools import compress
from typing import NamedTuple

from zslbench.report.formats.latex import escape
from zslbench.report.tables.cited import DOUBT_MARK
from zslbench.report.tables.table import Cell, Column, Table
from zslbench.support.spreadsheets import not_a_formula


class CsvColumn(NamedTuple):
    """A column of the page is up to three in CSV, so that each figure stays a number."""

    column: Column
    has_spread: bool
    has_doubt: bool

    def heading(self) -> str:
        name = f"{self.column.group} {self.column.name}"
        return self._joined(name, f"{name} std", f"{name} doubtful")

    def cell(self, cell: Cell) -> str:
        mean, _, spread = cell.text.replace("−", "-").partition(" ± ")
        doubt = "yes" if cell.mark == DOUBT_MARK else ""
        return self._joined("" if cell.value is None else mean, spread, doubt)

    def _joined(self, mean: str, spread: str, doubt: str) -> str:
        return as_csv(compress([mean, spread, doubt], [True, self.has_spread, self.has_doubt]))


def csv_columns(table: Table) -> list[CsvColumn]:
    by_column = zip(*(row.cells for row in table.rows), strict=True)
    return [
        CsvColumn(
            column, any(c.spread is not None for c in cells), DOUBT_MARK in (c.mark for c in cells)
        )
        for column, cells in zip(table.columns, by_column, strict=True)
    ]


def spelled(text: str, in_csv: str | None = None) -> dict[str, str]:
    """The attributes that hold those spellings which differ from the text."""
    spellings = {"data-tex": escape(text), "data-csv": as_csv([text]) if in_csv is None else in_csv}
    return {name: spelling for name, spelling in spellings.items() if spelling != text}


def as_csv(fields: Iterable[str]) -> str:
    line = StringIO()
    csv.writer(line).writerow(map(not_a_formula, fields))
    return line.getvalue().removesuffix("\r\n")
