"""What every format is read into, and which of a header's columns is which."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zslbench.data.checks import check_distinct, some
from zslbench.data.labels import folded
from zslbench.errors import InputError

ROW_INDEX = re.compile(r"|Unnamed: 0|__index_level_0__")
"""The headers under which pandas and R save their index, which is not a feature."""
INDEX = "<index>"
"""Asks for that index among a table's columns of text."""

Choice = Callable[[list[str]], list[int]]
"""Given the names of a table's other columns, the positions among them to read; empty for all."""


class MissingColumn(InputError):
    """A table lacks a required column, so the file may be something else."""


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
    left_out: list[str] = field(default_factory=list)
    """The columns with no number in them."""

    @property
    def is_bare(self) -> bool:
        """Whether it is a matrix alone, so that nothing in it says which way round it lies."""
        return self.names is None and not self.texts

    def where(self, row: int, column: str) -> str:
        return f"{self.path}, row {self.lines[row] if self.lines else row + 1}, column {column!r}"


class Wanted(NamedTuple):
    texts: Sequence[str]
    required: Sequence[str]
    numbers: bool
    choose: Choice | None
    known_names: frozenset[str]
    """Those by which the header is found."""
    sheet: str | None
    has_row_names: bool
    """Whether a first column of text with no header is `label`."""


class Positions(NamedTuple):
    texts: dict[str, int]
    numeric: list[int]
    are_chosen: bool
    """Whether the numeric columns were asked for, so that none may be left out."""


def find_columns(path: Path, header: Sequence[str], wanted: Wanted) -> Positions:
    keys = list(map(folded, header))
    check_distinct(path, (key for key in keys if key in wanted.texts))
    texts = {key: i for i, key in enumerate(keys) if key in wanted.texts}
    if INDEX in wanted.texts:
        for i, name in enumerate(header):
            if ROW_INDEX.fullmatch(name) and (name or i == 0):
                texts[INDEX] = i
    for name in wanted.required:
        if name not in texts:
            present = some([repr(name[:40]) for name in header if name])
            raise MissingColumn(
                f"{path} has no column {name!r}. The row that should name the columns: {present}."
            )
    if not wanted.numbers:
        return Positions(texts, [], False)
    others = [i for i, key in enumerate(keys) if key not in texts]
    others = [i for i in others if not ROW_INDEX.fullmatch(header[i])]
    chosen = wanted.choose([header[i] for i in others]) if wanted.choose else []
    return Positions(texts, [others[i] for i in chosen] or others, bool(chosen))
