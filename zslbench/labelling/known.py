"""`--known`: a table of the rows whose labels a person has checked."""

from collections.abc import Container, Iterator
from pathlib import Path

from zslbench.data.classes import ClassList
from zslbench.data.formats.tables import InputTable, read_table
from zslbench.data.labels import all_matched, as_text, folded, positions_of
from zslbench.errors import InputError
from zslbench.labelling.items import Items, TextRows
from zslbench.support.spreadsheets import not_a_formula

COLUMNS = ("id", "label")


def read_known(path: Path, items: Items, listed: ClassList) -> dict[str, str]:
    """Each known row's class by its id. Rows with no label are passed over."""
    ids = items.ids
    for_texts = [folded(as_text(items.column)), "text"] if isinstance(items, TextRows) else []
    table = read_table(path, [*COLUMNS, *for_texts], required=COLUMNS, numbers=False)
    # The output puts an apostrophe before what a spreadsheet would run as a formula.
    originals = {not_a_formula(text): text for text in (*ids, *listed.labels)}
    given, labels = ([originals.get(cell, cell) for cell in table.texts[c]] for c in COLUMNS)
    # Each round's lines may be pasted in with their header.
    labels = ["" if pair == COLUMNS else pair[1] for pair in zip(given, labels, strict=True)]
    given = [id_ if label else "" for id_, label in zip(given, labels, strict=True)]
    if isinstance(items, TextRows):
        given = list(_ids_of_texts(table, given, items))
    classes = listed.match(labels, lambda row: table.where(row, "label"))
    found = positions_of(given, ids, keys=[_spelling])
    rows = all_matched(given, found, ids, lambda row: table.where(row, "id"), "ids")
    known: dict[str, str] = {}
    for line, label in enumerate(labels):
        if not label:
            continue
        if not given[line]:
            raise InputError(f"{table.where(line, 'id')} is empty.")
        id_, name = ids[rows[line]], listed.labels[classes[line]]
        if known.setdefault(id_, name) != name:
            raise InputError(
                f"{table.where(line, 'label')}: {id_!r} is {name!r} here, and {known[id_]!r} above."
            )
    return known


def _ids_of_texts(table: InputTable, ids: list[str], rows: TextRows) -> Iterator[str]:
    """The rows may have been sorted since they were checked, so a text overrules an id."""
    texts = dict(zip(rows.ids, map(_wording, rows.texts), strict=True))
    owners = {text: id_ for id_, text in texts.items()}
    column, cells = _text_column(table, owners)
    for line, (id_, text) in enumerate(zip(ids, map(_wording, cells), strict=True)):
        if not id_ or texts.get(id_) == text or (rows.has_ids and not text):
            yield id_
        elif text in owners:
            yield owners[text]
        elif text:
            raise InputError(
                f"{table.where(line, column)}: no row of {rows.source} has the text {text[:60]!r}."
            )
        else:
            raise InputError(
                f"{table.where(line, 'id')} is only a row's number, which sorting would change. "
                f"Repeat the row's text in a column `text`, or give {rows.source} a column `id`."
            )


def _text_column(table: InputTable, texts: Container[str]) -> tuple[str, list[str]]:
    """The one that is named as such, or else the one that has the most of `texts`."""
    if named := [name for name in table.texts if name not in COLUMNS]:
        return named[0], table.texts[named[0]]
    fits = {i: sum(_wording(x) in texts for x in table.sheet.texts(i)) for i in table.others}
    if not any(fits.values()):
        return "text", [""] * len(table.sheet.lines)
    best = max(fits, key=fits.__getitem__)
    return table.others[best], table.sheet.texts(best)


def _wording(text: str) -> str:
    return " ".join(text.lstrip("'").split())


def _spelling(id_: str) -> str:
    """Alike for a path that was typed on Windows or macOS, or a number that Excel rewrote."""
    return folded(as_text(id_)).replace("\\", "/")
