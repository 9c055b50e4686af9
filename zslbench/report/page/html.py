"""One self-contained HTML page. Tables are in the markup, and a script makes them interactive."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from zslbench.registry import load_registry
from zslbench.report.compare.caveats import TUNED_MARK
from zslbench.report.formats.latex import ESCAPES, page_pieces
from zslbench.report.page.choices import choices
from zslbench.report.page.comparisons import Texts
from zslbench.report.page.sections import sections
from zslbench.report.page.terms import TERMS
from zslbench.report.results import Results
from zslbench.report.tables.notes import (
    DOUBT_MARK,
    EXTERNAL_MARK,
    LEGENDS,
    MARK_NOTES,
    ORACLE_MARK,
    SELECTION,
    SHOTS_MARK,
    TIE_MARK,
)

MARKS = (TIE_MARK, ORACLE_MARK, EXTERNAL_MARK, DOUBT_MARK, SHOTS_MARK, TUNED_MARK)
TIE_NOTE = f"{TIE_MARK} {MARK_NOTES[TIE_MARK]}"


def to_html(results: Results) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.globals |= {"asset": _asset, "zip": zip, "MARKS": MARKS, "TIE_NOTE": TIE_NOTE}
    installed, texts = load_registry(), Texts()
    parts = sections(results, installed, texts)
    return environment.get_template("page.html").render(
        run_count=sum(len(group.runs) for board in results.boards for group in board.groups),
        selection=SELECTION[results.select],
        rule=results.rule,
        terms=TERMS,
        sections=parts,
        choices=choices(
            [row["fields"] for part in parts for row in part.rows],
            [dataset["name"] for part in parts for dataset in part.datasets],
            installed,
        ),
        data={
            "sections": [part.as_data() for part in parts],
            "rule": results.rule,
            "texts": list(texts),
            "tex": page_pieces(),
            "legends": LEGENDS,
            "tieMark": TIE_MARK,
            "doubtMark": DOUBT_MARK,
            "texEscapes": ESCAPES,
        },
    )


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")
