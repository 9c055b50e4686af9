"""What every format is read into, and which of a header's columns is which."""

import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslbench.data.checks import some
from zslbench.data.labels import folded
from zslbench.data.limits import check_unpacked
from zslbench.errors import InputError

ROW_INDEX = re.compile(r"|Unnamed: 0|__index_level_0__")
"""The headers under which pandas and R save their row numbers, which are not a feature."""


@dataclass
class InputTable:
    path: Path
    texts: dict[str, list[str]] = field(default_factory=dict)
    """Those of the requested text columns that the table has."""
    values: NDArray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    names: tuple[str, ...] | None = None
    """Of the columns of `values`. A matrix in an npz file has none."""
    lines: Sequence[int] | None = None
    """Each row's number as a spreadsheet shows it."""

    def where(self, row: int, column: str) -> str:
        return f"{self.path}, row {self.lines[row] if self.lines else row + 1}, column {column!r}"


@dataclass(frozen=True)
class Wanted:
    texts: Sequence[str]
    required: Sequence[str]
    numbers: bool
    landmarks: frozenset[str]
    sheet: str | None


def find_columns(
    path: Path, header: Sequence[str], wanted: Wanted
) -> tuple[dict[str, int], list[int]]:
    """The positions of the text columns, and of the numeric ones."""
    texts = {folded(name): i for i, name in enumerate(header) if folded(name) in wanted.texts}
    for name in wanted.required:
        if name not in texts:
            present = some([repr(name[:40]) for name in header if name])
            raise InputError(f"{path} has no column {name!r}. Its columns: {present}.")
    others = [i for i, name in enumerate(header) if not ROW_INDEX.fullmatch(name)]
    counts = Counter(folded(header[i]) if folded(header[i]) in texts else header[i] for i in others)
    for name, count in counts.items():
        if count > 1 and (wanted.numbers or name in texts):
            raise InputError(f"{path} has {count} columns named {name!r}; expected one.")
    return texts, [i for i in others if i not in texts.values()] if wanted.numbers else []


def check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_unpacked(str(path), sum(member.file_size for member in archive.infolist()))
