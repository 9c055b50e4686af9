"""What is asked of a table, what each format's reader finds in it, and the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zslbench.errors import InputError

Choice = Callable[[list[str]], list[int]]
"""Given the names of a table's other columns, the positions among them to read; empty for all."""

NAME_COLUMNS = ("label", "name", "class")


class MissingColumn(InputError):
    """A table lacks a required column, so the file may be something else."""


class Wanted(NamedTuple):
    texts: Sequence[str]
    known_names: frozenset[str]
    """Those by which the header is found."""
    numbers: bool
    sheet: str | None


class Sheet(NamedTuple):
    header: list[str] | None
    cells: Any
    """A data frame, whose columns count from 0 and whose index has the rows' numbers."""
    decimal_mark: str = "."
    matrix: NDArray | None = None
    """The numbers, where the format keeps them in one piece."""
    is_laid_out: bool = True
    """Whether it may have empty rows or totals. In Parquet and npz, each row is data."""


@dataclass
class InputTable:
    path: Path
    texts: dict[str, list[str]] = field(default_factory=dict)
    """Those of the requested text columns that the table has."""
    values: NDArray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    names: tuple[str, ...] | None = None
    """Of the columns of `values`. A matrix with no header has none."""
    lines: Sequence[int] | None = None
    """Each row's number as a spreadsheet shows it."""
    index: list[str] | None = None
    """A first column with no name, as pandas and R write it."""

    @property
    def class_names(self) -> list[str] | None:
        """What a table with a row for each class calls them."""
        index = None if all(map(str.isdecimal, self.index or ())) else self.index
        return next((self.texts[name] for name in NAME_COLUMNS if name in self.texts), index)

    def where(self, row: int, column: str) -> str:
        return f"{self.path}, row {self.lines[row] if self.lines else row + 1}, column {column!r}"
