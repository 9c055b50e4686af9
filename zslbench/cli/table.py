"""`zslbench table`, and the options that `report` shares with it."""

from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from zslbench.report.compare.filters import FILTERS

Format = Literal["rich", "markdown", "latex", "csv", "json", "html"]
SUFFIXES = {".md": "markdown", ".tex": "latex", ".csv": "csv", ".json": "json", ".html": "html"}

RESULTS = [Path("results")]

Folders = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[DIR]...", help="Searched for runs, at any depth. Default: results."),
]
Select = Annotated[
    Literal["last", "oracle", "both"],
    typer.Option(help="The final epoch, the best epoch on test data, or the two side by side."),
]
Published = Annotated[bool, typer.Option("--published", help="Add the papers' figures.")]
Filter = Annotated[
    list[str] | None, typer.Option(metavar="A,B", rich_help_panel="Keep only runs with")
]


def with_filters(function: Any) -> Any:
    """Show Typer one option per filter in place of the function's `**filters`."""
    *own, _ = signature(function).parameters.values()
    added = [Parameter(n, Parameter.KEYWORD_ONLY, default=None, annotation=Filter) for n in FILTERS]
    function.__signature__ = signature(function).replace(parameters=own + added)
    return function


@with_filters
def command(
    folders: Folders = None,
    format: Annotated[
        Format | None, typer.Option(help="Default: by the suffix of --out, or else rich.")
    ] = None,
    select: Select = "last",
    published: Published = False,
    out: Annotated[Path | None, typer.Option(help="Write to this file, not to stdout.")] = None,
    **filters: list[str] | None,
) -> None:
    """Print the TZSL and TGZSL tables of finished runs."""
    from zslbench.report.formats.output import show, write
    from zslbench.report.page.html import to_html
    from zslbench.report.results import load_results

    results = load_results(folders or RESULTS, select, published, filters)
    chosen = format or SUFFIXES.get(out.suffix.lower() if out else "", "rich")
    if chosen == "html":
        write(to_html(results), out)
    else:
        show(results.tables(), results.rows(), chosen, out)
