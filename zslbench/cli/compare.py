"""`zslbench compare`."""

from typing import Annotated

import typer

from zslbench.cli.options import Format, flag
from zslbench.cli.table import Folders, Out, RawLatex, Rename, format_of, read_results, with_filters

ROW = "METHOD or METHOD+PRIOR, then @SETTING=VALUE if that matches several rows."


@with_filters
def command(
    first: Annotated[str, typer.Argument(metavar="A", help=ROW)],
    second: Annotated[str, typer.Argument(metavar="B", help="The row to subtract, written alike.")],
    folders: Folders = None,
    format: Annotated[
        Format | None,
        typer.Option(
            help="latex is the sentences alone. Default: by the suffix of --out, or rich."
        ),
    ] = None,
    out: Out = None,
    columns: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Only these of t1, h and acc.")
    ] = None,
    average: Annotated[
        bool, flag("--average", "", "One test over all the data sets that both rows have.")
    ] = False,
    rename: Rename = None,
    raw_latex: RawLatex = False,
    **filters: list[str] | None,
) -> None:
    """Test the difference between two rows, and say it in a sentence for a paper."""
    from zslbench.report.formats.latex import escape
    from zslbench.report.formats.output import show, write
    from zslbench.report.tables import differences

    results = read_results(folders, out, filters, rename=rename, columns=columns)
    tests = differences.tests(results.groups, first, second, average)
    rows, chosen = differences.difference_rows(tests, results.columns), format or format_of(out)
    if chosen == "latex":  # each sentence on one line, for \input
        raw = list(results.names.values()) if raw_latex else []
        write("".join(f"{escape(row['sentence'], raw)}\n" for row in rows), out)
    else:
        show([differences.difference_table(rows, first, second)], rows, chosen, out)
