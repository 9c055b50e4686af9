"""`zslbench report`."""

from pathlib import Path
from typing import Annotated

import typer

from zslbench.cli.outputs import check_output
from zslbench.cli.table import RESULTS, Folders, Published, Select, with_filters


@with_filters
def command(
    folders: Folders = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The page. Default: report.html, unless --plots is given."
        ),
    ] = None,
    plots: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Save accuracy against time, pool rows, skew and shots here, as PNG, SVG and PDF.",
        ),
    ] = None,
    select: Select = "last",
    published: Published = False,
    **filters: list[str] | None,
) -> None:
    """Write one self-contained HTML page to explore, compare, cite and share the results."""
    from zslbench.report.formats.output import write
    from zslbench.report.page.html import to_html
    from zslbench.report.results import load_results

    page = out if out or plots else Path("report.html")
    check_output("--out", page, folders or ())
    results = load_results(folders or RESULTS, select, published, filters)
    if page:
        write(to_html(results), page)
        print(page)
    if plots:
        from zslbench.report.plots.pools import save_pool_plots
        from zslbench.report.plots.time import save_plots

        for path in save_plots(results, plots):
            print(path)
        for paths in save_pool_plots(results.boards, results.rule, plots):
            print(*paths, sep="\n")
