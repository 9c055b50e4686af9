"""Tables and plain rows in the format asked for, on stdout or in a file."""

import csv
import json
import sys
from collections.abc import Mapping, Sequence
from io import StringIO
from pathlib import Path
from typing import Any

from rich.console import Console

from zslbench.report.formats.latex import to_latex
from zslbench.report.formats.markdown import to_markdown, to_plain_html
from zslbench.report.formats.terminal import to_terminal
from zslbench.report.tables.table import Table
from zslbench.support.files import write_text
from zslbench.support.spreadsheets import not_a_formula

Rows = Sequence[Mapping[str, Any]]


def show(tables: Sequence[Table], rows: Rows, format: str, out: Path | None = None) -> None:
    """`csv` and `json` show the rows, and the other formats the tables."""
    if format == "rich":
        screen = Console(width=80, force_terminal=False) if out else Console()
        text = to_terminal(tables, screen.width, screen.is_terminal)
    elif format == "json":
        text = json.dumps(_with_every_key(rows), indent=2, ensure_ascii=False) + "\n"
    elif format == "csv":
        text = to_csv(rows)
    else:
        text = {"markdown": to_markdown, "latex": to_latex, "html": to_plain_html}[format](tables)
    write(text, out)


def to_csv(rows: Rows) -> str:
    text, full = StringIO(), _with_every_key(rows)
    lines = [*full[:1], *(row.values() for row in full)]  # the keys first, which may name data sets
    csv.writer(text, lineterminator="\n").writerows(map(not_a_formula, line) for line in lines)
    return text.getvalue()


def _with_every_key(rows: Rows) -> list[dict[str, Any]]:
    blank = {key: None for row in rows for key in row}
    return [{**blank, **row} for row in rows]


def write(text: str, out: Path | None) -> None:
    if out is None:
        sys.stdout.write(text)
    else:
        write_text(out, text)
