"""`zslbench pack`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from zslbench.errors import InputError
from zslbench.support.terminal import say


def command(
    folders: Annotated[
        list[Path], typer.Argument(metavar="FOLDER", help="Folders of runs, or other packs.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A pack to make or add to: NAME.records.jsonl."),
    ] = None,
    bundle: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="A new folder with all that repeats the runs."),
    ] = None,
    split: Annotated[
        Literal["test", "val"] | None, typer.Option(help="Only the runs on these classes.")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Only these rows, as in `table`."),
    ] = None,
) -> None:
    """Copy the records of many runs into one file, or into a bundle for a reviewer."""
    if bundle and not out:
        from zslbench.experiments.bundle import write_bundle

        count = write_bundle(folders, bundle, split, method or ())
        say(f"Runs in {bundle}: {count}. Its README.md says how to repeat them.")
        if copied := sorted({file.name for file in bundle.glob("code/**/*") if file.is_file()}):
            say(f"It holds these files of your plugins: {', '.join(copied)}.")
    elif out and not bundle:
        from zslbench.experiments.pack import pack

        before, now = pack(folders, out, split, method or ())
        say(f"Records in {out}: {now}, of which {now - before} are new.")
    else:
        raise InputError("Give either --out FILE or --bundle FOLDER.")
