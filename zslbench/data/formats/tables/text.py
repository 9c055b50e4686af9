"""CSV, TSV and other text with a separator between its cells."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from zslbench.data.checks import check_matrix
from zslbench.data.formats.tables import sheets
from zslbench.data.formats.tables.cells import NUMBER, TO_POINTS, decimal_mark
from zslbench.data.formats.tables.sheets import HEADER_WITHIN, Sheet, Wanted, likeliest_header
from zslbench.errors import InputError

SEPARATORS = "\t;,|"
"""In a tie commas come late, since they may be decimal marks."""
NO_SEPARATOR = "\x1f"
"""For a single column, whose cells may hold any of those."""
HEAD_BYTES = 2**16

csv.field_size_limit(2**31 - 1)


def read_text(path: Path, wanted: Wanted) -> Sheet:
    head = _head(path)
    separator, above = _separator_and_title_lines(head, wanted)
    reader = _reader(head[above:], separator)
    top = [next(reader, [])]
    header_lines = reader.line_num
    top += reader
    header = sheets.header_of(top, wanted)
    texts = wanted.text_columns(header)
    others = (cell for row in top for i, cell in enumerate(row) if i not in texts or not header)
    sheet = Sheet(header, [], [], decimal_mark(others, "," if separator == ";" else "."))

    skipped = above + (header_lines if header else 0)
    first_row = next(filter(any, top[bool(header) :]), [])
    if wanted.numbers and len(first_row) >= len(header or first_row) > 0:
        texts |= {i for i, cell in enumerate(first_row) if not NUMBER.fullmatch(cell.strip())}
        with suppress(ValueError):
            return _with_regular_rows(path, sheet, separator, skipped, len(first_row), texts)
    rows = enumerate(_rows(path, separator, skipped), above + 1 + bool(header))
    return sheets.with_rows(path, sheet, rows, max(map(len, top)), wanted)


def text_rows(path: Path) -> Iterator[list[str]]:
    """Of a file that may have no header."""
    head = _head(path)
    return _rows(path, max(SEPARATORS, key=lambda each: sum(each in line for line in head)), 0)


def _head(path: Path) -> list[str]:
    """The first lines, less the "# " that `numpy.savetxt` puts before a header."""
    with path.open(encoding="utf-8-sig") as file:
        lines = [file.readline(), *file.readlines(HEAD_BYTES)]
    return [line.removeprefix("# ") for line in lines[:HEADER_WITHIN]]


def _lines(path: Path, skipped: int) -> Iterator[tuple[int, str]]:
    with path.open(encoding="utf-8-sig") as file:
        yield from islice(enumerate(file, 1), skipped, None)


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    trimmed = (line.rstrip(" \n") + "\n" for line in lines)
    return csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=strict)


def _separator_and_title_lines(head: list[str], wanted: Wanted) -> tuple[str, int]:
    """Those that give the likeliest header. A stray quote in a title ends with its line."""

    def header(lines: list[str], separator: str) -> sheets.Candidate:
        return likeliest_header((next(_reader([line], separator)) for line in lines), wanted)

    found = {each: header(head, each) for each in SEPARATORS}
    if not any(each.known_names for each in found.values()):  # any title has spaces
        found[" "] = header(
            [line if set(SEPARATORS).isdisjoint(line) else "" for line in head], " "
        )
    best = max(found, key=lambda each: (found[each].known_names, found[each].width > 1))
    above = found[best].rows_above
    return best if best in head[above] else NO_SEPARATOR, above


def _with_regular_rows(
    path: Path, sheet: Sheet, separator: str, skipped: int, width: int, texts: set[int]
) -> Sheet:
    """NumPy is three times as fast on rows as programs write them. Others raise ValueError."""
    swap, numbers = TO_POINTS[sheet.decimal_mark], list[int]()

    def lines() -> Iterator[str]:
        for number, line in _lines(path, skipped):
            if '"' in line and (line.count('"') % 2 or f'{separator} "' in separator + line):
                raise ValueError("NumPy would misread the quotes.")
            if line.strip(f"{separator} \n"):
                numbers.append(number)
                check_matrix(str(path), len(numbers), width - len(texts))
                yield line.translate(swap) if swap else line

    types = np.dtype([(str(i), object if i in texts else np.float32) for i in range(width)])
    delimiter = None if separator == " " else separator
    rows = np.loadtxt(lines(), types, comments=None, delimiter=delimiter, quotechar='"', ndmin=1)
    columns = [rows[str(i)] for i in range(width)]
    for i in texts:
        columns[i][:] = [cell.translate(swap) for cell in columns[i]]
    return sheet._replace(columns=columns, lines=numbers)


def _rows(path: Path, separator: str, skipped: int) -> Iterator[list[str]]:
    """Rows as people type them: of any length, and perhaps with stray quotes."""
    are_quotes_stray, lines = _each_is_a_row(path, separator, skipped), _lines(path, skipped)
    for number, line in lines:
        row = next(_reader([line], separator))
        if not row or not row[-1].endswith("\n"):  # no quote is left open
            yield row
        elif are_quotes_stray:
            yield line.split(separator)
        else:
            try:
                yield next(_reader(chain([line], (x for _, x in lines)), separator, strict=True))
            except csv.Error as error:
                raise InputError(f"{path}, row {number}: {error}. Is a quote left open?") from None


def _each_is_a_row(path: Path, separator: str, skipped: int) -> bool:
    """Whether all lines have as many separators, which a tab or a leading number shows are real."""
    counts = set()
    for _, line in _lines(path, skipped):
        if line.strip():
            are_real = separator == "\t" or line.partition(separator)[0].isdecimal()
            counts.add(line.count(separator) if are_real else 0)
    return len(counts) == 1 and 0 not in counts
