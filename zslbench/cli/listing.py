"""Plain tables of text, for `list` and `show`."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table


def print_rows(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is never wrapped, because people copy names from it."""
    columns = [Column(name, overflow="fold", no_wrap=at == 0) for at, name in enumerate(header)]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # one line a row, for grep
    with console.capture() as capture:
        console.print(table)
    print(*(line.rstrip() for line in capture.get().splitlines()), "", sep="\n")
