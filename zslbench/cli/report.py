"""`zslbench report`."""

from pathlib import Path
from typing import Annotated

from zslbench.cli.options import flag
from zslbench.cli.table import Folders, Published, Select, read_results, with_filters

PLOTS = "Save accuracy against time, pool rows, skew and shots here, as PNG, SVG and PDF."
Page = Annotated[
    Path | None, flag("--out", "FILE", "The page. Default: report.html, unless --plots is given.")
]


@with_filters
def command(
    folders: Folders = None,
    out: Page = None,
    plots: Annotated[Path | None, flag("--plots", "DIR", PLOTS)] = None,
    select: Select = "last",
    published: Published = False,
    **filters: list[str] | None,
) -> None:
    """Write one self-contained HTML page to explore, compare, cite and share the results."""
    from zslbench.report.formats.output import write
    from zslbench.report.page.html import to_html

    page = out if out or plots else Path("report.html")
    results = read_results(folders, page, filters, select=select, published=published)
    if page:
        write(to_html(results), page)
        print(page)
    if plots:
        from zslbench.report.plots.scores import pool_plots, time_plots
        from zslbench.report.plots.style import save_plots

        shown = results.groups, results.rule
        for paths in save_plots([*time_plots(*shown), *pool_plots(*shown)], plots):
            print(*paths, sep="\n")
