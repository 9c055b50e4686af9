"""Tables and plain rows in the format asked for, on stdout or in a file."""

import csv
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import Any

from rich.console import Console

from zslbench.errors import InputError
from zslbench.report.formats.latex import to_latex
from zslbench.report.formats.markdown import to_markdown
from zslbench.report.formats.terminal import to_terminal
from zslbench.report.tables.table import Table

Rows = Sequence[Mapping[str, Any]]

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def show(tables: Sequence[Table], rows: Rows, format: str, out: Path | None = None) -> None:
    """`rich`, `markdown` and `latex` show the tables; `csv` and `json` show the rows."""
    if format == "rich":
        console = Console()
        text = (
            to_terminal(tables) if out else to_terminal(tables, console.width, console.is_terminal)
        )
    elif format in ("markdown", "latex"):
        text = to_markdown(tables) if format == "markdown" else to_latex(tables)
    else:
        text = to_csv(rows) if format == "csv" else to_json(rows)
    write(text, out)


def to_csv(rows: Rows) -> str:
    text = StringIO()
    writer = csv.DictWriter(text, _keys(rows), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _not_a_formula(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def to_json(rows: Rows) -> str:
    keys = _keys(rows)
    full = [{key: row.get(key) for key in keys} for row in rows]
    return json.dumps(full, indent=2, ensure_ascii=False) + "\n"


def write(text: str, out: Path | None) -> None:
    if out is None:
        sys.stdout.write(text)
        return
    with writing(out):
        out.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the file's folder, and name the cause if the file cannot be written."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _keys(rows: Rows) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def _not_a_formula(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
