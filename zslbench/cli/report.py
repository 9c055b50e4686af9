"""`zslbench report`."""

from pathlib import Path
from typing import Annotated

import typer

from zslbench.cli.table import RESULTS, Folders, Published, Select, with_filters


@with_filters
def command(
    folders: Folders = None,
    out: Annotated[
        Path | None, typer.Option(help="The page. Default: report.html, unless --plots is given.")
    ] = None,
    plots: Annotated[
        Path | None,
        typer.Option(help="Save accuracy against time in this folder, as PNG, SVG and PDF."),
    ] = None,
    select: Select = "last",
    published: Published = False,
    **filters: list[str] | None,
) -> None:
    """Write one self-contained HTML page to explore, compare, cite and share the results."""
    from zslbench.report.formats.output import write
    from zslbench.report.page.html import to_html
    from zslbench.report.results import load_results

    results = load_results(folders or RESULTS, select, published, filters)
    if out or not plots:
        page = out or Path("report.html")
        write(to_html(results), page)
        print(page)
    if plots:
        from zslbench.report.plots.time import save_plots

        for path in save_plots(results, plots):
            print(path)
