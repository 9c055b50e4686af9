"""Tables alone as an HTML page, with no script, to paste into another document."""

from collections.abc import Iterator, Sequence
from html import escape

from zslbench.report.tables.table import Cell, Table

HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>zslbench tables</title>
<style>
body { font: 15px/1.4 system-ui, sans-serif; margin: 1.5em }
figure { margin: 0 0 2.5em; overflow-x: auto }
table { border-collapse: collapse; border-block: 2px solid; margin: .6em 0 }
tbody { border-top: 1px solid }
th, td { padding: .15em .6em; text-align: center; white-space: nowrap }
[scope^=row], .label { text-align: left }
[scope^=row] { font-weight: normal }
[scope=colgroup] { border-bottom: 1px solid }
</style>"""


def to_plain_html(tables: Sequence[Table]) -> str:
    return "\n".join([HEAD, *(line for table in tables for line in _lines(table)), "</html>\n"])


def _lines(table: Table) -> Iterator[str]:
    yield f"<figure><figcaption><b>{escape(table.title)}.</b> {escape(table.caption)}</figcaption>"
    yield f'<table><thead><tr><td colspan="{len(table.labels)}"></td>'
    for name, columns in table.spans():
        yield f'<th scope="colgroup" colspan="{len(columns)}">{escape(name)}</th>'
    yield "</tr><tr>" + "".join(f'<th class="label">{escape(name)}</th>' for name in table.labels)
    yield "".join(f"<th>{escape(column.name)}</th>" for column in table.columns) + "</tr></thead>"
    for section, rows in table.sections():
        span = len(table.labels) + len(table.columns)
        yield f'<tbody><tr><th scope="rowgroup" colspan="{span}"><i>{escape(section)}</i></th></tr>'
        for row in rows:
            labels = "".join(f'<th scope="row">{escape(label)}</th>' for label in row.labels)
            yield f"<tr>{labels}{''.join(map(_cell, row.cells))}</tr>"
        yield "</tbody>"
    yield f"</table><small>{escape(' '.join(table.footnotes()))}</small></figure>"


def _cell(cell: Cell) -> str:
    text = escape(cell.text)
    if cell.bold:
        text = f"<b>{text}</b>"
    if cell.second:
        text = f"<u>{text}</u>"
    if cell.mark:
        text += f"<sup>{escape(cell.mark)}</sup>"
    return f"<td>{text}</td>"
