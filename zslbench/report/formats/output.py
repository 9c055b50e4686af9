"""Tables and plain rows in the format asked for, on stdout or in a file."""

import csv
import json
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any

from rich.console import Console

from zslbench.report.formats.latex import escape, to_latex
from zslbench.report.formats.markdown import to_markdown, to_plain_html
from zslbench.report.formats.terminal import to_terminal
from zslbench.report.tables.table import Table, one_line
from zslbench.support.files import write_text
from zslbench.support.spreadsheets import not_a_formula
from zslbench.support.terminal import width_of, wrap

Rows = Sequence[Mapping[str, Any]]


def show(tables: Sequence[Table], rows: Rows, format: str, out: Path | None = None) -> None:
    """`csv` and `json` show the rows, and the other formats the tables."""
    write(_text(tables, rows, format, out), out)


def show_with_sentences(
    table: Table, rows: Rows, format: str, out: Path | None, raw: Collection[str] = ()
) -> None:
    """Each row's `sentence` stands on one line, for \\input. Only a terminal's width breaks it."""
    sentences = [one_line(row["sentence"]) for row in rows]
    if format == "latex":
        text = "".join(f"{escape(sentence, raw)}\n" for sentence in sentences)
    elif format == "rich":
        if out is None:
            sentences = [wrap(sentence, width_of(sys.stdout)) for sentence in sentences]
        text = "\n".join([_text([table], rows, format, out), *sentences, ""])
    else:
        text = _text([replace(table, notes=sentences)], rows, format, out)
    write(text, out)


def _text(tables: Sequence[Table], rows: Rows, format: str, out: Path | None) -> str:
    if format == "rich":
        console = Console()
        if out:
            return to_terminal(tables)
        return to_terminal(tables, console.width, console.is_terminal)
    if format in ("csv", "json"):
        return to_csv(rows) if format == "csv" else to_json(rows)
    return {"markdown": to_markdown, "latex": to_latex, "html": to_plain_html}[format](tables)


def to_csv(rows: Rows) -> str:
    text = StringIO()
    keys = _keys(rows)
    writer = csv.DictWriter(text, keys, lineterminator="\n")
    writer.writerow({key: not_a_formula(key) for key in keys})  # a key may name a data set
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
