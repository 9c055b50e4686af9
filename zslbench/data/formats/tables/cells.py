"""A sheet's cells below its header, gathered into a table one block of rows at a time."""

import logging
from array import array
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from zslbench.data.formats.tables.header import Header
from zslbench.data.formats.tables.numbers import NumberColumns
from zslbench.data.formats.tables.table import (
    InputTable,
    MissingColumn,
    Positions,
    Wanted,
    check_distinct,
    find_columns,
)
from zslbench.data.labels import as_text
from zslbench.data.limits import check_matrix
from zslbench.errors import InputError

log = logging.getLogger("zslbench")

BLOCK_CELLS = 2**19


class Block(NamedTuple):
    lines: Sequence[int]
    columns: list[pa.Array]
    """Of text or of float64, and at least as many as the header has."""


class Gatherer:
    """Takes the blocks of one table."""

    def __init__(self, path: Path, header: Header, wanted: Wanted, usual_mark: str = ".") -> None:
        self.width, self.at = len(header.names), _positions(path, header, wanted)
        self.numbers = NumberColumns(path, [header.names[i] for i in self.at.numeric], usual_mark)
        self._path, self._header, self._lines = path, header, array("q")
        self._texts = {name: list[str]() for name in self.at.texts}

    def add(self, block: Block) -> None:
        block = _without_empty_rows(block)
        self._lines.extend(block.lines)
        check_matrix(str(self._path), len(self._lines), len(self.at.numeric))
        self._check_named(block)
        for name, i in self.at.texts.items():
            self._texts[name] += map(as_text, block.columns[i].to_pylist())
        self.numbers.add([block.columns[i] for i in self.at.numeric], block.lines)

    def add_rows(self, rows: Iterator[Sequence[str]], line: int) -> None:
        """Rows of any length, the first of which is at `line`."""
        while batch := list(islice(rows, 1 + BLOCK_CELLS // (self.width + 1))):
            columns = list(zip_longest(*batch, fillvalue=""))
            columns += [("",) * len(batch)] * (self.width - len(columns))
            self.add(Block(range(line, line + len(batch)), [pa.array(c) for c in columns]))
            line += len(batch)

    def table(self) -> InputTable:
        unnamed = not self._header.is_given
        values, names, left_out = self.numbers.finish(keep_all=self.at.are_chosen or unnamed)
        check_distinct(self._path, names)
        return InputTable(
            self._path, self._texts, values, None if unnamed else names, self._lines, left_out
        )

    def _check_named(self, block: Block) -> None:
        """A cell under no header may come from a stray separator, which shifts its row."""
        names, are_all_read = self._header.names, self.at.numeric and not self.at.are_chosen
        fault = "has no header" if self._header.is_given else "the first row has no such column"
        row_numbers = 0 if self._header.is_given else None
        for i, column in enumerate(block.columns):
            if i >= len(names) or (are_all_read and not names[i] and i != row_numbers):
                for line, cell in zip(block.lines, column.to_pylist(), strict=True):
                    if cell.strip():
                        where = f"{self._path}, row {line}, column {i + 1}"
                        raise InputError(f"{where} holds {cell[:60]!r} but {fault}.")


def _positions(path: Path, header: Header, wanted: Wanted) -> Positions:
    if header.is_given:
        return find_columns(path, header.names, wanted)
    if missing := [name for name in wanted.required if name not in header.names]:
        raise MissingColumn(
            f"{path} has no header: its first row is already data. "
            f"Add a row that names the columns, one of them {missing[0]!r}."
        )
    if "label" in header.names:
        log.warning("%s has no header, so its first column is read as `label`.", path)
    return find_columns(path, header.names, wanted._replace(choose=None))


def _without_empty_rows(block: Block) -> Block:
    empty = set(range(len(block.lines)))
    for column in block.columns:
        if not (empty := {row for row in empty if not as_text(column[row].as_py())}):
            return block
    kept = [row for row in range(len(block.lines)) if row not in empty]
    rows = pa.array(kept, pa.int64())
    return Block([block.lines[row] for row in kept], [cells.take(rows) for cells in block.columns])
