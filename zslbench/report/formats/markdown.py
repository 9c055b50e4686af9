"""Tables as GitHub-flavoured Markdown, and that as an HTML page with no script."""

import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from tabulate import tabulate

from zslbench.report.tables.table import Cell, Table, one_line

# An underscore inside a word is not emphasis, so names such as n_syn stay as they are.
MARKUP = re.compile(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])")
HTML_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>zslbench tables</title>
<style>
body { font: 15px/1.4 system-ui, sans-serif; margin: 1.5em }
table { border-collapse: collapse; border-block: 2px solid }
tbody { border-top: 1px solid }
th, td { padding: .15em .6em; white-space: nowrap }
</style>
"""


def to_markdown(tables: Sequence[Table]) -> str:
    return "\n\n".join(map(_table, tables)) + "\n"


def to_plain_html(tables: Sequence[Table]) -> str:
    return HTML_HEAD + str(MarkdownIt("js-default").render(to_markdown(tables)))


def _table(table: Table) -> str:
    headings = [*table.labels, *(f"{c.group} {c.name}".strip() for c in table.columns)]
    lines = []
    for section, rows in table.sections():
        if section:
            lines.append([f"*{_escape(section)}*"] + [""] * (len(headings) - 1))
        lines += [[*map(_escape, row.labels), *map(_cell, row.cells)] for row in rows]
    body = tabulate(
        lines,
        [_escape(heading) for heading in headings],
        tablefmt="pipe",
        disable_numparse=True,
        colalign=["left"] * len(table.labels) + ["right"] * len(table.columns),
    )
    notes = "\n".join(f"- {_escape(note)}" for note in table.footnotes(second_looks="Italic"))
    blocks = [f"### {_escape(table.title)}", _escape(table.caption), body, notes]
    return "\n\n".join(block for block in blocks if block)


def _cell(cell: Cell) -> str:
    text = f"**{_escape(cell.text)}**" if cell.bold else _escape(cell.text)
    text = f"*{text}*" if cell.second else text
    return f"{text} {_escape(cell.mark)}".strip()


def _escape(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", one_line(text))
