"""`zslbench pack`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from zslbench.support.terminal import say


def command(
    folders: Annotated[
        list[Path], typer.Argument(metavar="FOLDER", help="Folders of runs, or other packs.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A pack to make or add to: NAME.records.jsonl.")
    ],
    split: Annotated[
        Literal["test", "val"] | None, typer.Option(help="Only the runs on these classes.")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Only these rows, as in `table`."),
    ] = None,
) -> None:
    """Copy the records of many runs into one file."""
    from zslbench.experiments.pack import pack

    before, now = pack(folders, out, split, method or ())
    say(f"Records in {out}: {now}, of which {now - before} are new.")
