"""A user's table of one number per class, for plugins."""

from collections.abc import Sequence
from pathlib import Path

from zslbench.data.formats.tables import read_table
from zslbench.data.formats.tables.table import NAME_COLUMNS
from zslbench.data.frames import Named
from zslbench.data.labels import folded
from zslbench.errors import InputError


def read_class_values(file: str | Path, columns: Sequence[str]) -> dict[str, float]:
    """Each class's number, from the first of `columns` that the table has, or from its only one."""
    path = Path(file).expanduser()

    def choose(names: list[str]) -> list[int]:
        present = list(map(folded, names))
        return [present.index(name) for name in columns if name in present][:1]

    table = read_table(path, NAME_COLUMNS, expected=columns, choose=choose)
    numbers = Named(table.values, str(path), columns=table.names).without_counters().values
    if table.class_names is None or numbers.shape[1] != 1:
        wanted = " or ".join(map(repr, columns))
        raise InputError(f"{path} needs a header with a column 'label' and a column {wanted}.")
    values: dict[str, float] = {}
    for row, label in enumerate(table.class_names):
        if not label or label in values:
            problem = f"repeats {label!r}" if label else "is empty"
            raise InputError(f"{table.where(row, 'label')} {problem}; expected one row per class.")
        values[label] = float(str(numbers[row, 0]))  # as it was typed, not float32's nearest double
    return values
