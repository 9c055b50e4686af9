"""`zslbench label`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from zslbench.cli import options
from zslbench.cli.data import NAMES_MODEL
from zslbench.cli.outputs import check_output, check_unedited, write_answers
from zslbench.errors import InputError
from zslbench.support.terminal import say

METHOD = "anchormix"


def command(
    photos: Annotated[Path, typer.Argument(help="A folder of photos, with any subfolders.")],
    classes: Annotated[Path, typer.Option(metavar="FILE", help="One class name on each line.")],
    out: options.CsvOut = None,
    force: options.Overwrite = False,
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
    prompt: options.Prompts = None,
    method: Annotated[str, typer.Option(help="Any that needs no seen classes.")] = METHOD,
    batch_size: options.BatchSize = 16,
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
    if out and sheet and out.resolve() == sheet.resolve():
        raise InputError(f"--out and --sheet both name {out}.")
    for flag, output in (("--out", out), ("--sheet", sheet)):
        check_output(flag, output, inputs)
        check_unedited(output, force)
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
    write_answers(out, as_csv(labels.table), force)
    say(labels.counts(), sys.stdout if out else sys.stderr)
    if sheet:
        write_answers(sheet, contact_sheet(photos, labels), force)
