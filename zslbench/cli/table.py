"""`zslbench table`, and the options that `report` shares with it."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from zslbench.cli.options import flag, given, taking
from zslbench.cli.outputs import check_output
from zslbench.errors import InputError
from zslbench.report.compare.protocol import FILTERS

if TYPE_CHECKING:
    from zslbench.report.results import Results

Format = Literal["rich", "markdown", "latex", "csv", "json", "html"]
SUFFIXES = {".md": "markdown", ".tex": "latex", ".csv": "csv", ".json": "json", ".html": "html"}

KEEP = "Keep only runs with"
FILTER_HELP = {
    "method": "A method or a row's name, then any +PRIOR and @SETTING=VALUE.",
    "calibrated": "yes or no.",
    "split": "val also adds the runs that were made for calibration.",
}

Folders = Annotated[
    list[Path] | None,
    typer.Argument(metavar="DIR", help="Searched for runs, at any depth. Default: results."),
]
Select = Annotated[
    Literal["last", "oracle", "both"],
    typer.Option(help="The final epoch, the best epoch on test data, or the two side by side."),
]
Published = Annotated[bool, typer.Option("--published", help="Add the papers' figures.")]
Out = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write to this file, not to stdout.")
]
Rename = Annotated[
    list[str] | None,
    typer.Option(
        metavar="OLD=NEW", help="Show a method, prior, data set or setting so. Repeatable."
    ),
]
RawLatex = Annotated[
    bool, flag("--raw-latex", "", "In LaTeX, write the new names of --rename as they are typed.")
]


def _filter(name: str) -> Any:
    option = flag(f"--{name.replace('_', '-')}", "A,B", FILTER_HELP.get(name, ""), KEEP)
    return Annotated[list[str] | None, option]


AllCode = Annotated[bool, flag("--all-code", "", "Keep the runs of a plugin's earlier code.", KEEP)]
with_filters = taking(*map(_filter, FILTERS), AllCode)


def read_results(
    folders: list[Path] | None, out: Path | None, filters: Any, **asked: Any
) -> "Results":
    """With the other arguments of `load_results`, of which None is the default."""
    from zslbench.report.results import load_results

    check_output("--out", out, [*(folders or ()), *(asked.get("cite") or ())])
    # Records are many small objects that stay to the end, so the collector need never visit them.
    gc.disable()
    try:
        return load_results(folders or [Path("results")], filters, **given(asked))
    finally:
        gc.freeze()
        gc.enable()


def format_of(out: Path | None) -> str:
    return SUFFIXES.get(out.suffix.lower() if out else "", "rich")


@with_filters
def command(
    folders: Folders = None,
    format: Annotated[
        Format | None, typer.Option(help="Default: by the suffix of --out, or else rich.")
    ] = None,
    select: Select = "last",
    published: Published = False,
    cite: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Add the cited figures in this table. Repeatable."),
    ] = None,
    out: Out = None,
    layout: Annotated[
        Literal["leaderboard", "paper", "ablation"] | None,
        typer.Option(
            help="paper has one table for all data sets, and ablation adds ticks for parts."
        ),
    ] = None,
    across: Annotated[
        Literal["dataset", "shape", "shots", "split", "inputs"] | None,
        typer.Option(help="The paper layout, with these side by side. A shape is a kind of pool."),
    ] = None,
    group_by: Annotated[
        Literal["prior"] | None,
        typer.Option(help="The paper layout, with a block of rows for each, ranked within it."),
    ] = None,
    average: Annotated[
        bool, flag("--average", "", "The paper layout, with the mean over its column groups.")
    ] = False,
    columns: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Only these of t1, u, s, h, pb, acc and ausuc."),
    ] = None,
    rename: Rename = None,
    raw_latex: RawLatex = False,
    title: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="With --layout paper: in place of the table's own."),
    ] = None,
    **filters: Any,
) -> None:
    """Print the tables of finished runs."""
    from zslbench.report.formats.latex import to_latex
    from zslbench.report.formats.output import show, write
    from zslbench.report.tables.rows import table_rows

    if layout is None:
        layout = "paper" if across or average or group_by else "leaderboard"
    of_paper = {"--title": title, "--across": across, "--average": average, "--group-by": group_by}
    for name, value in of_paper.items():
        if value and layout == "leaderboard":
            raise InputError(f"{name} goes with --layout paper.")
    ticks = layout == "ablation"
    if ticks and (published or cite):
        raise InputError("--layout ablation cannot cite figures, whose parts it does not know.")
    asked = {"cite": cite, "rename": rename, "columns": columns, "ticks": ticks}
    results = read_results(folders, out, filters, select=select, published=published, **asked)
    chosen = format or format_of(out)
    if layout != "leaderboard":
        style = {"average": average, "title": title, "ticks": ticks, "by_prior": bool(group_by)}
        tables = results.papers(across or "dataset", **style)
        rows = [row for table in tables for row in table_rows(table)]
    elif chosen == "html" and not (columns or rename):
        from zslbench.report.page.html import to_html

        write(to_html(results), out)
        return
    else:
        tables, rows = ([], results.rows()) if chosen in ("csv", "json") else (results.tables(), [])
    if chosen == "latex":
        paper = None if layout == "leaderboard" else out.stem if out else "results"
        write(to_latex(tables, list(results.names.values()) if raw_latex else [], paper), out)
    else:
        show(tables, rows, chosen, out)
