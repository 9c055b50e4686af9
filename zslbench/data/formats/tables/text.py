"""CSV, TSV and other text with a separator between its cells."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress, islice
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from zslbench.data.formats.tables.cells import Block, Gatherer
from zslbench.data.formats.tables.header import (
    HEADER_WITHIN,
    Candidate,
    header_of,
    likeliest_header,
)
from zslbench.data.formats.tables.table import InputTable, Wanted
from zslbench.errors import InputError

ENCODING = "utf-8-sig"
SEPARATORS = "\t;,|"
"""In a tie commas come late, since they may be decimal marks."""
QUOTED = re.compile(r'"([^"]*)"')
HEAD_BYTES = 2**16
BLOCK_BYTES = 2**24
"""Arrow has work to do for each column of a block, so wide tables need large ones."""


def read(path: Path, wanted: Wanted) -> InputTable:
    head, sizes = _head(path)
    separator, likeliest = _separator(head, wanted.landmarks)
    above = likeliest.rows_above  # as lines, so that a stray quote in a title does no harm
    rows = csv.reader(head[above:], delimiter=separator, skipinitialspace=True)
    first, header_lines = next(rows, []), rows.line_num
    header = header_of([first, *islice(rows, 5)], wanted)
    gatherer = Gatherer(path, header, wanted, "," if separator == ";" else ".")
    with path.open("rb") as file:
        file.seek(sum(sizes[: above + header_lines * header.is_given]))
        _read_body(file, separator, above + header.is_given + 1, gatherer)
    return gatherer.table()


def all_rows(path: Path, sheet: str | None) -> Iterator[list[str]]:
    head = "".join(_head(path)[0])
    with path.open("rb") as file:
        yield from _ragged_rows(file, next((s for s in SEPARATORS if s in head), ","), 1)


def _head(path: Path) -> tuple[list[str], list[int]]:
    """The first lines, less the "# " that `numpy.savetxt` puts before a header, and their sizes."""
    with path.open("rb") as file:
        lines = (file.read(HEAD_BYTES) + file.readline()).splitlines(keepends=True)[:HEADER_WITHIN]
    return [line.decode(ENCODING).removeprefix("# ") for line in lines], list(map(len, lines))


def _separator(head: list[str], landmarks: frozenset[str]) -> tuple[str, Candidate]:
    """The one that gives the likeliest header."""
    lines = [QUOTED.sub(_as_one_word, line.rstrip("\r\n")) for line in head]
    headers = {
        s: likeliest_header((line.split(s) for line in lines), landmarks) for s in SEPARATORS
    }
    if not any(header.known_names for header in headers.values()):  # any title has spaces
        words = (line.split() if set(SEPARATORS).isdisjoint(line) else [] for line in lines)
        headers[" "] = likeliest_header(words, landmarks)
    return max(headers.items(), key=lambda item: (item[1].known_names, item[1].width > 1))


def _as_one_word(quoted: re.Match[str]) -> str:
    return re.sub(f"[ {SEPARATORS}]", "_", quoted[1])


def _read_body(file: BinaryIO, separator: str, line: int, gatherer: Gatherer) -> None:
    """Arrow parses what programs write. From the first block that it cannot, `csv` takes over."""
    size = HEAD_BYTES
    while data := file.read(size) + file.readline():
        # Once earlier blocks have shown the mark and the columns of numbers, Arrow converts too.
        mark = gatherer.numbers.marks.certain
        numeric = list(compress(gatherer.at.numeric, gatherer.numbers.has_number))
        parse = partial(_regular_columns, data, separator, gatherer.width)
        if not (columns := (mark and parse(numeric, mark)) or parse()):
            file.seek(-len(data), io.SEEK_CUR)
            gatherer.add_rows(_ragged_rows(file, separator, line), line)
            return
        gatherer.add(Block(range(line, line + len(columns[0])), columns))
        line, size = line + len(columns[0]), BLOCK_BYTES


def _regular_columns(
    data: bytes, separator: str, width: int, numeric: Sequence[int] = (), mark: str = "."
) -> list[pa.Array] | None:
    """None unless each line is a row of `width` cells, with plain numbers in the `numeric` ones."""
    names = list(map(str, range(width)))
    types = dict.fromkeys(names, pa.string()) | {names[i]: pa.float64() for i in numeric}
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=types, null_values=[], decimal_point=mark),
        )
    except pa.ArrowInvalid:
        return None
    columns = table.combine_chunks().to_batches()[0].columns
    if b'"' in data and any(map(_has_odd_quotes, columns)):
        return None
    return columns


def _has_odd_quotes(cells: pa.Array) -> bool:
    """Arrow keeps a quote that follows a space, and lets one left open swallow the next lines."""
    is_text = isinstance(cells, pa.StringArray)
    return is_text and bool(pc.match_substring_regex(cells, r'^ +"|[\r\n]').true_count)


def _ragged_rows(file: BinaryIO, separator: str, line: int) -> Iterator[list[str]]:
    """Rows as people type them: of any length, with spaces after separators."""
    with io.TextIOWrapper(file, ENCODING) as text:
        lines = (each.rstrip(" \n") + "\n" for each in text)
        try:
            for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
                yield row
                line += 1
        except csv.Error as error:
            raise InputError(f"{file.name}, row {line}: {error}. Is a quote left open?") from None
