"""`zslbench leaderboard`."""

from pathlib import Path
from typing import Annotated

import typer

from zslbench.cli.options import DataRoot
from zslbench.support.terminal import say


def command(
    folder: Annotated[Path, typer.Argument(help="It holds records/ and submissions/.")] = Path(
        "leaderboards"
    ),
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail if a table is out of step.")
    ] = False,
    data_root: DataRoot = None,
    fetch: Annotated[
        bool,
        typer.Option("--fetch", help="Download the standard sets (2 GB) if a submission needs it."),
    ] = False,
) -> None:
    """Check submitted runs against their predictions, and write the leaderboard's tables."""
    from zslbench.data.standard import data_folder
    from zslbench.experiments.leaderboard import check_pages, pages, read_runs
    from zslbench.experiments.submissions import CHECKED_FILE, fetch_missing_data
    from zslbench.support.files import write_text

    if fetch:
        fetch_missing_data(folder / "submissions", data_folder(data_root))
    own, submitted = read_runs(folder, data_folder(data_root))
    texts = pages(folder, own, submitted)
    if check:
        check_pages(folder, texts)
    else:
        for name, text in texts.items():
            write_text(folder / name, text)
    files = f"{', '.join(texts)} in {folder}"
    say(f"Runs: {len(own)} of the project's own, and {len(submitted)} submitted and checked.")
    if absent := sum(not each.has_data for each in submitted):
        say(f"The data of {absent} is not here, so they passed on {CHECKED_FILE} alone.")
    say(f"{files} are in step." if check else f"Wrote {files}.")
