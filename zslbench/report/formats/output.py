"""Tables and plain rows in the format asked for, on stdout or in a file."""

import csv
import json
import sys
from collections.abc import Mapping, Sequence
from io import StringIO
from pathlib import Path
from typing import Any

from rich.console import Console

from zslbench.files import write_text
from zslbench.report.formats.latex import to_latex
from zslbench.report.formats.markdown import to_markdown
from zslbench.report.formats.terminal import to_terminal
from zslbench.report.tables.table import Table
from zslbench.spreadsheets import not_a_formula

Rows = Sequence[Mapping[str, Any]]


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
    for row in rows:
        writer.writerow({k: not_a_formula(v) if isinstance(v, str) else v for k, v in row.items()})
    return text.getvalue()


def to_json(rows: Rows) -> str:
    keys = _keys(rows)
    full = [{key: row.get(key) for key in keys} for row in rows]
    return json.dumps(full, indent=2, ensure_ascii=False) + "\n"


def write(text: str, out: Path | None) -> None:
    if out is None:
        sys.stdout.write(text)
    else:
        write_text(out, text)


def _keys(rows: Rows) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))
