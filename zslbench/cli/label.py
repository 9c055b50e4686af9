"""`zslbench label`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from zslbench.cli import options
from zslbench.cli.data import NAMES_MODEL
from zslbench.errors import InputError
from zslbench.support.files import check_spares, write_text

METHOD = "anchormix"


def command(
    photos: Annotated[Path, typer.Argument(help="A folder of photos, with any subfolders.")],
    classes: Annotated[Path, typer.Option(metavar="FILE", help="One class name on each line.")],
    out: options.CsvOut = None,
    sheet: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.html", help="Also write a page of each class's surest and least sure."
        ),
    ] = None,
    top: options.Top = None,
    reject: options.Reject = None,
    model: Annotated[
        str, typer.Option(help="The hub model or folder that encodes the photos and the names.")
    ] = NAMES_MODEL,
    prompt: Annotated[
        list[str] | None,
        typer.Option(
            help="A sentence with {} for the name. Repeat it to average.",
            show_default="a photo of a {}.",
        ),
    ] = None,
    method: Annotated[str, typer.Option(help="Any that needs no seen classes.")] = METHOD,
    batch_size: Annotated[int, typer.Option(min=1, help="Photos at a time.")] = 16,
    device: options.Device = None,
    plugin: options.Plugin = None,
) -> None:
    """Label a folder of photos from a list of class names, with a confidence for each."""
    from zslbench.data.formats.images import list_images
    from zslbench.data.ingest.extracting import ExtractFlags
    from zslbench.runner.hardware import choose_device
    from zslbench.runner.model.predictions import as_csv
    from zslbench.tools.label.photos import label_photos
    from zslbench.tools.label.sheet import contact_sheet

    inputs = [classes, *(plugin or ()), *(photos / image for image in list_images(photos))]
    check_spares("--out", out, inputs)
    check_spares("--sheet", sheet, inputs)
    if out and sheet and out.resolve() == sheet.resolve():
        raise InputError(f"--out and --sheet both name {out}.")
    flags = ExtractFlags(
        photos.resolve(),
        classes,
        model,
        text_model=None,
        prompts=prompt or (),
        device=device and choose_device(device),
        batch_size=batch_size,
    )
    labels = label_photos(flags, method, plugin or [], 1 if top is None else top, reject)
    if out:
        write_text(out, as_csv(labels.table))
    else:
        print(as_csv(labels.table), end="")
    print(labels.counts(), file=sys.stdout if out else sys.stderr)
    if sheet:
        write_text(sheet, contact_sheet(photos, labels))
