"""CSV, TSV and other text with a separator between its cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import compress, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from zslbench.data.formats.tables.builder import TableBuilder
from zslbench.data.formats.tables.header import HEADER_WITHIN, header_of, likeliest_header
from zslbench.data.formats.tables.table import InputTable, Wanted
from zslbench.errors import InputError

ENCODING = "utf-8-sig"
SEPARATORS = "\t;,|"
"""In a tie commas come late, since they may be decimal marks."""
NO_SEPARATOR = "\x1f"
"""For a single column, whose cells may hold any of those."""
QUOTED = re.compile(r'"([^"]*)"')
HEAD_BYTES = 2**16
BLOCK_BYTES = 2**24
"""Arrow has work to do for each column of a block, so wide tables need large ones."""


class IrregularRows(Exception):
    """Arrow would read the file otherwise than it was meant."""


def read(path: Path, wanted: Wanted) -> InputTable:
    """One parser reads the whole file: Arrow's, which is faster, or else Python's."""
    head, sizes = _head(path)
    separator, above = _separator_and_title_lines(head, wanted)
    rows = csv.reader(head[above:], delimiter=separator, skipinitialspace=True)
    first_row = next(rows, [])
    header_lines = rows.line_num
    header = header_of(path, [first_row, *islice(rows, 5)], wanted)
    if header.is_given:
        start, first_line = sum(sizes[: above + header_lines]), above + 2
    else:
        start, first_line = sum(sizes[:above]), above + 1
    usual_mark = "," if separator == ";" else "."
    try:
        builder = TableBuilder(path, header, first_line, usual_mark)
        _add_regular_rows(builder, path, start, separator)
    except (pa.ArrowInvalid, IrregularRows):
        builder = TableBuilder(path, header, first_line, usual_mark)
        builder.add_rows(_ragged_rows(path, start, separator, first_line))
    return builder.table()


def all_rows(path: Path, sheet: str | None) -> Iterator[list[str]]:
    head = _head(path)[0]
    separator = max(SEPARATORS, key=lambda each: sum(each in line for line in head))
    return _ragged_rows(path, 0, separator, 1)


def _head(path: Path) -> tuple[list[str], list[int]]:
    """The first lines, less the "# " that `numpy.savetxt` puts before a header, and their sizes."""
    with path.open("rb") as file:
        lines = (file.read(HEAD_BYTES) + file.readline()).splitlines(keepends=True)[:HEADER_WITHIN]
    return [line.decode(ENCODING).removeprefix("# ") for line in lines], list(map(len, lines))


def _separator_and_title_lines(head: list[str], wanted: Wanted) -> tuple[str, int]:
    """Those that give the likeliest header. A stray quote in a title ends with its line."""
    lines = [QUOTED.sub(_as_one_word, line.rstrip("\r\n")) for line in head]
    headers = {
        separator: likeliest_header((line.split(separator) for line in lines), wanted)
        for separator in SEPARATORS
    }
    if not any(header.known_names for header in headers.values()):  # any title has spaces
        words = (line.split() if set(SEPARATORS).isdisjoint(line) else [] for line in lines)
        headers[" "] = likeliest_header(words, wanted)
    best = max(headers, key=lambda each: (headers[each].known_names, headers[each].width > 1))
    above = headers[best].rows_above
    return best if best in "".join(lines[above : above + 1]) else NO_SEPARATOR, above


def _as_one_word(quoted: re.Match[str]) -> str:
    return re.sub(f"[ {SEPARATORS}]", "_", quoted[1])


def _add_regular_rows(builder: TableBuilder, path: Path, start: int, separator: str) -> None:
    """Rows as programs write them. The first ones show the decimal mark and where numbers are."""
    names = list(map(str, range(len(builder.header.names) or 1)))
    with path.open("rb") as file:
        file.seek(start)
        size = HEAD_BYTES
        while data := file.read(size) + file.readline():
            if not file.peek():
                data = data.rstrip(b"\r\n") + b"\n"  # empty lines at the end are no rows
            types, mark = dict.fromkeys(names, pa.string()), builder.numbers.marks.certain
            if mark:
                for i in compress(builder.header.at.numeric, builder.numbers.has_number):
                    types[names[i]] = pa.float64()
            table = arrow_csv.read_csv(
                pa.py_buffer(data),
                arrow_csv.ReadOptions(column_names=names, block_size=len(data), use_threads=False),
                arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(column_types=types, null_values=[], decimal_point=mark),
            )
            columns = table.combine_chunks().to_batches()[0].columns
            if b'"' in data and any(map(_has_odd_quotes, columns)):
                raise IrregularRows
            builder.add_columns(columns)
            size = BLOCK_BYTES


def _has_odd_quotes(cells: pa.Array) -> bool:
    """Arrow keeps a quote that follows a space, and lets one left open swallow the next lines."""
    is_text = isinstance(cells, pa.StringArray)
    return is_text and bool(pc.match_substring_regex(cells, r'^ +"|[\r\n]').true_count)


def _ragged_rows(path: Path, start: int, separator: str, line: int) -> Iterator[list[str]]:
    """Rows as people type them: of any length, with spaces after separators."""
    with path.open("rb") as file:
        file.seek(start)
        lines = (each.rstrip(" \n") + "\n" for each in io.TextIOWrapper(file, ENCODING))
        try:
            for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
                yield row
                line += 1
        except csv.Error as error:
            raise InputError(f"{path}, row {line}: {error}. Is a quote left open?") from None
