"""`zslbench predict`."""

from pathlib import Path
from typing import Annotated

import typer

from zslbench.cli import options
from zslbench.support.files import check_spares, write_text


def command(
    run: Annotated[Path, typer.Argument(help="The folder of a run with --save-model.")],
    file: Annotated[Path, typer.Argument(help="A table of features, or a folder of images.")],
    out: options.CsvOut = None,
    device: options.Device = None,
    plugin: options.Plugin = None,
    top: options.Top = None,
    reject: options.Reject = None,
) -> None:
    """Classify new rows with a saved model: zsl among its unseen classes, gzsl among all."""
    from zslbench.data import read_rows
    from zslbench.data.formats.images import list_images
    from zslbench.runner.model.card import CARD_FILE, WEIGHTS_FILE, read_card
    from zslbench.runner.model.model import check_requests, load_model
    from zslbench.runner.model.predictions import as_csv

    check_requests(top, reject)
    rows = read_rows(file, read_card(run).layout)
    images = [file / image for image in list_images(file)] if file.is_dir() else []
    check_spares(
        "--out", out, [file, *images, *(plugin or ()), run / CARD_FILE, run / WEIGHTS_FILE]
    )
    model = load_model(run, device=device or "auto", plugin=plugin or ())
    table = model.predict(rows.features, top, reject)
    text = as_csv(table if rows.ids is None else table.assign(id=rows.ids))
    if out is None:
        print(text, end="")
    else:
        write_text(out, text)
