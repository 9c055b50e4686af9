"""`zslbench predict`."""

from pathlib import Path
from typing import Annotated

import typer

from zslbench.cli import options
from zslbench.cli.outputs import check_answers, write_table


def command(
    run: Annotated[Path, typer.Argument(help="A folder that --save-model wrote.")],
    file: Annotated[
        Path, typer.Argument(help="A table of features or texts, or a folder of images.")
    ],
    text_column: options.TextColumn = None,
    out: options.CsvOut = None,
    force: options.Overwrite = False,
    top: options.Top = None,
    reject: options.Reject = None,
    device: options.Device = None,
    precision: Annotated[
        str | None,
        typer.Option(
            help="For encoding photos or texts: fp32, tf32 or bf16. Default: the model's."
        ),
    ] = None,
    plugin: options.Plugin = None,
) -> None:
    """Classify new rows with a saved model: zsl among its unseen classes, gzsl among all."""
    from zslbench.labelling.extracting import read_rows
    from zslbench.labelling.model import check_requests, load_model

    check_requests(top, reject)
    check_answers("--out", out, [file, *(plugin or ())], force)
    model = load_model(run, device=device or "auto", plugin=plugin or ())
    rows = read_rows(file, model.card.layout, text_column, device=device, precision=precision)
    table = model.predict(rows.features, top, reject, vectors_in="rows")
    if rows.ids is not None:
        table = table.assign(id=rows.ids)
    write_table(out, table, force)
