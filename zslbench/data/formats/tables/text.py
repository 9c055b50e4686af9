"""CSV, TSV and other text with a separator between its cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslbench.data.formats.tables.header import HEADER_WITHIN, header_of, likeliest_header
from zslbench.data.formats.tables.numbers import decimal_mark
from zslbench.data.formats.tables.table import Sheet, Wanted
from zslbench.data.labels import folded
from zslbench.data.limits import check_matrix
from zslbench.errors import InputError

ENCODING = "utf-8-sig"
SEPARATORS = "\t;,|"
"""In a tie commas come late, since they may be decimal marks."""
NO_SEPARATOR = "\x1f"
"""For a single column, whose cells may hold any of those."""
QUOTED = re.compile(r'"((?:[^"]|"")*)"')
HEAD_BYTES = 2**16
BLOCK_CELLS = 2**22

csv.field_size_limit(2**31 - 1)


def read(path: Path, wanted: Wanted) -> Sheet:
    head = _head(path)
    separator, above = _separator_and_title_lines(head, wanted)
    reader = _reader(head[above:], separator)
    rows: list[list[str]] = [next(reader, [])]
    header_lines = reader.line_num
    rows += reader
    header = header_of(rows, wanted)
    texts = {0} | {i for i, name in enumerate(header or ()) if folded(name) in wanted.texts}
    others = (cell for row in rows for i, cell in enumerate(row) if i not in texts or not header)
    mark = decimal_mark(others, "," if separator == ";" else ".")

    skipped = above + header_lines * bool(header)
    cells = None
    with suppress(pd.errors.ParserError):
        cells = _regular_cells(path, separator, skipped, max(map(len, rows)), texts, mark)
    # pandas lets a stray quote swallow the next lines, and names no row when it gives up.
    if cells is None or _has_line_break(cells):
        columns = zip_longest(*_rows(path, separator, skipped), fillvalue="")
        cells = pd.DataFrame(dict(enumerate(columns)), dtype=object).replace("", None)
    cells.index += above + 1 + bool(header)
    return Sheet(header, cells, mark)


def all_rows(path: Path) -> Iterator[list[str]]:
    head = _head(path)
    return _rows(path, max(SEPARATORS, key=lambda each: sum(each in line for line in head)), 0)


def _head(path: Path) -> list[str]:
    """The first lines, less the "# " that `numpy.savetxt` puts before a header."""
    with path.open(encoding=ENCODING) as file:
        return [line.removeprefix("# ") for line in file.readlines(HEAD_BYTES)[:HEADER_WITHIN]]


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    trimmed = (line.rstrip(" \n") + "\n" for line in lines)
    return csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=strict)


def _separator_and_title_lines(head: list[str], wanted: Wanted) -> tuple[str, int]:
    """Those that give the likeliest header. A stray quote in a title ends with its line."""

    def rows(lines: list[str], separator: str) -> Iterator[list[str]]:
        return chain.from_iterable(_reader([line], separator) for line in lines)

    found = {each: likeliest_header(rows(head, each), wanted) for each in SEPARATORS}
    if not any(header.known_names for header, _ in found.values()):  # any title has spaces
        spaced = [line if set(SEPARATORS).isdisjoint(line) else "" for line in head]
        found[" "] = likeliest_header(rows(spaced, " "), wanted)
    best = max(found, key=lambda each: (found[each][0].known_names, found[each][0].width > 1))
    above = found[best][1]
    return best if best in "".join(head[above : above + 1]) else NO_SEPARATOR, above


@np.errstate(over="ignore")
def _regular_cells(
    path: Path, separator: str, skipped: int, width: int, texts: set[int], mark: str
) -> pd.DataFrame:
    blocks = []
    with path.open(encoding=ENCODING) as file:
        list(islice(file, skipped))
        for block in pd.read_csv(
            file,
            sep=r"\s+" if separator == " " else separator,
            names=range(width + 1),  # the spare column shows a cell too many
            index_col=False,
            converters=dict.fromkeys(texts, lambda cell: cell or None),
            decimal=mark,
            na_values=[""],
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            chunksize=1 + BLOCK_CELLS // (width + 1),
        ):
            check_matrix(str(path), block.index.stop, width - len(texts))
            numbers = block.select_dtypes("number")
            packed = pd.DataFrame(numbers.to_numpy(np.float32), block.index, numbers.columns)
            blocks.append(packed.join(block[block.columns.difference(numbers.columns)]))
    return pd.concat(blocks)


def _has_line_break(cells: pd.DataFrame) -> bool:
    return any("\n" in str(cell) for cell in cells.select_dtypes(exclude="number").to_numpy().flat)


def _rows(path: Path, separator: str, skipped: int) -> Iterator[list[str]]:
    """Rows as people type them: of any length, and perhaps with stray quotes."""
    with path.open(encoding=ENCODING) as file:
        lines = list(islice(file, skipped, None))
    if _each_is_a_row(lines, separator):
        for line in lines:
            cells = [cell.strip() for cell in line.split(separator)]
            yield [c[1:-1].replace('""', '"') if QUOTED.fullmatch(c) else c for c in cells]
        return
    reader, line_number = _reader(lines, separator, strict=True), skipped + 1
    try:
        for row in reader:
            yield row
            line_number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, row {line_number}: {error}. Is a quote left open?") from None


def _each_is_a_row(lines: list[str], separator: str) -> bool:
    """Whether all have as many separators, which a tab or a leading number shows to be real."""
    filled = list(filter(str.strip, lines))
    counts = {line.count(separator) for line in filled}
    are_real = separator == "\t" or all(line.split(separator)[0].isdecimal() for line in filled)
    return len(counts) == 1 and 0 not in counts and are_real
