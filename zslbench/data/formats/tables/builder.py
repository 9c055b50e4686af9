"""The cells below a sheet's header, built into a table one block of rows at a time."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path

import pyarrow as pa

from zslbench.data.formats.tables.header import Header
from zslbench.data.formats.tables.numbers import NumberColumns
from zslbench.data.formats.tables.table import InputTable
from zslbench.data.labels import as_text
from zslbench.data.limits import check_matrix
from zslbench.errors import InputError

BLOCK_CELLS = 2**19


class TableBuilder:
    def __init__(self, path: Path, header: Header, first_line: int, usual_mark: str = ".") -> None:
        self._path, self.header = path, header
        self._next_line, self._lines = first_line, array("q")
        self._texts: dict[str, list[str]] = {name: [] for name in header.at.texts}
        self.numbers = NumberColumns(path, [header.names[i] for i in header.at.numeric], usual_mark)

    def add_columns(self, columns: list[pa.Array]) -> None:
        """The next rows, as text or floats, in at least as many columns as the header has."""
        count, at = len(columns[0]), self.header.at
        filled = _filled_rows(columns)
        if len(filled) < count:
            rows = pa.array(filled, pa.int64())
            columns = [cells.take(rows) for cells in columns]
        lines = [self._next_line + row for row in filled]
        self._next_line += count
        self._lines.extend(lines)
        check_matrix(str(self._path), len(self._lines), len(at.numeric))
        self._refuse_cells_without_header(columns, lines)
        for name, i in at.texts.items():
            self._texts[name] += map(as_text, columns[i].to_pylist())
        self.numbers.add([columns[i] for i in at.numeric], lines)

    def add_rows(self, rows: Iterator[Sequence[str]]) -> None:
        """The next rows, of any length."""
        width = max(len(self.header.names), 1)
        while block := list(islice(rows, 1 + BLOCK_CELLS // width)):
            columns = list(zip_longest(*block, fillvalue=""))
            columns += [("",) * len(block)] * (width - len(columns))
            self.add_columns([pa.array(cells) for cells in columns])

    def table(self) -> InputTable:
        is_named = self.header.is_given
        keep_all = self.header.at.are_chosen or not is_named
        values, names, left_out = self.numbers.finish(keep_all)
        return InputTable(
            self._path, self._texts, values, names if is_named else None, self._lines, left_out
        )

    def _refuse_cells_without_header(self, columns: list[pa.Array], lines: list[int]) -> None:
        """Such a cell may come from a stray separator, which shifts its row."""
        names, is_named, at = self.header
        unnamed = list(range(len(names), len(columns)))
        if at.numeric and not at.are_chosen:
            first = 1 if is_named else 0  # row numbers need no header
            unnamed = [i for i in range(first, len(names)) if not names[i]] + unnamed
        fault = "has no header" if is_named else "the first row has no such column"
        for i in unnamed:
            for line, cell in zip(lines, columns[i].to_pylist(), strict=True):
                if cell.strip():
                    where = f"{self._path}, row {line}, column {i + 1}"
                    raise InputError(f"{where} holds {cell[:60]!r} but {fault}.")


def _filled_rows(columns: list[pa.Array]) -> list[int]:
    """The fence that closes a table pasted from Markdown is no row."""
    rows = range(len(columns[0]))
    return [row for row in rows if any(as_text(c[row].as_py()).strip("`") for c in columns)]
