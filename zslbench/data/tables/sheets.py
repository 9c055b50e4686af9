"""CSV, TSV and xlsx: cells as people type them, read a row at a time."""

import csv
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

import numpy as np

from zslbench.data.checks import some
from zslbench.data.labels import as_text, folded
from zslbench.data.limits import check_matrix
from zslbench.data.tables.numbers import NumberReader
from zslbench.data.tables.table import InputTable, Wanted, check_archive, find_columns
from zslbench.errors import InputError

Cells = Sequence[object]

HEADER_WITHIN = 50
"""Rows, so that a title and notes may stand above the header."""


def _find_header(head: Iterable[Cells], wanted: Wanted) -> tuple[int, int, int]:
    """The likeliest header: its count of known names, its width, and minus its index."""
    rows = (
        {i: text for i, cell in enumerate(cells, 1) if (text := as_text(cell))} for cells in head
    )
    best = (0, 0, 0)
    for index, row in enumerate(rows):
        known = len(wanted.landmarks.intersection(map(folded, row.values())))
        best = max(best, (known, max(row, default=0), -index))
    return best


def _from_rows(
    path: Path, rows: Iterator[Cells], header_at: int, wanted: Wanted, usual_mark: str = "."
) -> InputTable:
    header = [as_text(cell) for cell in next(islice(rows, header_at, None), [])]
    texts, numeric = find_columns(path, header, wanted)
    names = tuple(header[i] for i in numeric)
    unnamed = [i for i, name in enumerate(header) if i and not name] if wanted.numbers else []
    lines, values, reader = array("q"), bytearray(), NumberReader(usual_mark)
    table = InputTable(path, {name: [] for name in texts}, names=names, lines=lines)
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


def read_text(path: Path, wanted: Wanted) -> InputTable:
    with path.open(encoding="utf-8-sig", newline="") as file:
        head = list(islice(file, HEADER_WITHIN))

        def header_with(delimiter: str) -> tuple[int, int, int]:
            lines = (line.rstrip("\r\n").replace('"', "").split(delimiter) for line in head)
            return _find_header(lines, wanted)

        # In a tie commas come late, since they may be decimal marks.
        headers = {delimiter: header_with(delimiter) for delimiter in "\t;,|"}
        delimiter = max(headers, key=lambda d: (headers[d][0], headers[d][1] > 1))
        header_at = -headers[delimiter][2]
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


def read_xlsx(path: Path, wanted: Wanted) -> InputTable:
    from openpyxl import load_workbook

    check_archive(path)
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
