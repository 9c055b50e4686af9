"""`zslbench predict`."""

from pathlib import Path
from typing import Annotated

import typer

from zslbench.cli import options
from zslbench.errors import InputError
from zslbench.files import write_text


def command(
    run: Annotated[Path, typer.Argument(help="The folder of a run with --save-model.")],
    file: Annotated[Path, typer.Argument(help="A table of features, or a folder of images.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write here instead of to stdout.")
    ] = None,
    device: options.Device = None,
    plugin: options.Plugin = None,
) -> None:
    """Classify new rows with a saved model: zsl among its unseen classes, gzsl among all."""
    from zslbench.data import read_rows
    from zslbench.runner.training.card import read_card
    from zslbench.runner.training.model import load_model
    from zslbench.runner.training.predictions import as_csv

    rows = read_rows(file, read_card(run).layout)
    if out and out.exists() and out.samefile(file):
        raise InputError(f"--out would overwrite the input, {file}.")
    model = load_model(run, device=device or "auto", plugin=plugin or ())
    table = model.predict(rows.features)
    text = as_csv(table if rows.ids is None else table.assign(id=rows.ids))
    if out is None:
        print(text, end="")
    else:
        write_text(out, text)
