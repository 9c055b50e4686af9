"""`zslbench data`: get, check and make data sets."""

from pathlib import Path
from typing import Annotated

import typer

from zslbench.cli.options import DataRoot, Device, Features, Semantics
from zslbench.data.standard import XLSA17_URL, data_folder

IMAGE_MODEL = "microsoft/resnet-101"
TEXT_MODEL = "google-bert/bert-base-uncased"

Classes = Annotated[
    Path,
    typer.Option(help="A table: label, optionally split, and numeric columns or a description."),
]
NewFolder = Annotated[Path, typer.Option(help="The folder to write; give it to run --dataset.")]
TextModel = Annotated[str, typer.Option(help="The hub model or folder that encodes descriptions.")]
Replace = Annotated[bool, typer.Option("--force", help="Replace a data set that is in --out.")]

app = typer.Typer(help="Download, check or make a data set.", no_args_is_help=True)


@app.command()
def fetch(
    source: Annotated[
        str, typer.Option("--from", help="A mirror's URL or a local zip.")
    ] = XLSA17_URL,
    data_root: DataRoot = None,
) -> None:
    """Download and verify the standard sets: AWA1, AWA2, CUB, SUN and APY (about 2 GB)."""
    from zslbench.data.fetch import fetch

    for name, folder in fetch(source, data_folder(data_root)).items():
        print(f"{name:<6}{folder}")


@app.command()
def check(
    dataset: Annotated[str, typer.Argument(metavar="DIR", help="A folder or a data set's name.")],
    features: Features = None,
    semantics: Semantics = None,
    data_root: DataRoot = None,
) -> None:
    """Validate a data set, and print its counts, split, class balance and warnings."""
    from zslbench.data import load_dataset
    from zslbench.data.describe import describe

    print(
        describe(
            load_dataset(
                dataset, data_root=data_root, features=features, semantics=semantics or "att"
            )
        )
    )


@app.command("import")
def import_(
    features: Annotated[
        Path, typer.Option(help="A table: label, optionally id, and numeric columns.")
    ],
    classes: Classes,
    out: NewFolder,
    text_model: TextModel = TEXT_MODEL,
    force: Replace = False,
) -> None:
    """Make a data set from two tables: CSV, TSV, xlsx, Parquet or npz."""
    from zslbench.data.describe import describe
    from zslbench.data.own import import_tables
    from zslbench.data.stored import check_free, write_stored

    check_free(out, force)
    dataset = import_tables(features, classes, out.resolve().name, text_model)
    write_stored(dataset, out, force)
    print(describe(dataset))


@app.command()
def extract(
    images: Annotated[
        Path, typer.Argument(help="A subfolder for each class; loose images are unlabelled.")
    ],
    classes: Classes,
    out: NewFolder,
    model: Annotated[
        str, typer.Option(help="The hub model or folder that encodes images.")
    ] = IMAGE_MODEL,
    text_model: TextModel = TEXT_MODEL,
    batch_size: Annotated[int, typer.Option(min=1, help="Images at a time.")] = 16,
    device: Device = None,
    force: Replace = False,
) -> None:
    """Make a data set from folders of images and a table of classes."""
    from zslbench.data.describe import describe
    from zslbench.data.own import extract_images
    from zslbench.data.stored import check_free, write_stored
    from zslbench.runner.hardware import choose_device

    check_free(out, force)
    device = device and choose_device(device)
    name = out.resolve().name
    dataset = extract_images(images, classes, name, model, text_model, device, batch_size)
    write_stored(dataset, out, force)
    print(describe(dataset))
