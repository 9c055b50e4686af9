"""`zslbench data`: get, check and make data sets."""

import shlex
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from zslbench.cli import options
from zslbench.cli.options import DataRoot, Features, Semantics
from zslbench.cli.outputs import DATA_SET_FILES, check_input_is_kept
from zslbench.cli.parsing import Command
from zslbench.data import load_dataset
from zslbench.data.describe import describe
from zslbench.data.formats.stored import check_free, write_stored
from zslbench.data.frames import Direction
from zslbench.data.load import DEMO, find_folder
from zslbench.data.standard import XLSA17_URL, data_folder
from zslbench.errors import InputError
from zslbench.support.terminal import say

IMAGE_MODEL = "microsoft/resnet-101"
TEXT_MODEL = "google-bert/bert-base-uncased"
NAMES_MODEL = "google/siglip-base-patch16-224"
SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
CLASSES_HELP = (
    "A table: label, optionally split, and numeric columns or a description. "
    "With --names-only or --class-vectors, one name a line is enough."
)

NamesOnly = Annotated[
    bool,
    typer.Option(
        "--names-only", help="No class is seen, and one model embeds the rows and the names."
    ),
]
NEW_FOLDER = typer.Option(metavar="DIR", help="The folder to write; give it to run --dataset.")
TextModel = Annotated[
    str | None,
    typer.Option(help=f"The hub model or folder for descriptions. Default: {TEXT_MODEL}."),
]
LabelsFrom = Annotated[
    int | None,
    typer.Option(min=0, max=1, help="The first class's number, where labels fit both 0 and 1."),
]
Replace = Annotated[bool, typer.Option("--force", help="Replace what was made there before.")]

app = typer.Typer(no_args_is_help=True, help="Download, check or make a data set.")


@app.command(cls=Command)
def fetch(
    source: Annotated[
        str, typer.Option("--from", metavar="URL", help="A mirror's URL or a local zip.")
    ] = XLSA17_URL,
    data_root: DataRoot = None,
) -> None:
    """Download and verify the standard sets: AWA1, AWA2, CUB, SUN and APY (about 2 GB)."""
    from zslbench.data.ingest.fetch import fetch

    for name, folder in fetch(source, data_folder(data_root)).items():
        say(f"{name:<6}{folder}")


@app.command(cls=Command)
def check(
    dataset: Annotated[str, typer.Argument(metavar="DIR", help="A folder or a data set's name.")],
    features: Features = None,
    semantics: Semantics = None,
    data_root: DataRoot = None,
) -> None:
    """Validate a data set, and print its counts, split, class balance and warnings."""
    semantics = semantics or "att"
    data = load_dataset(dataset, data_root=data_root, features=features, semantics=semantics)
    say(describe(data))


@app.command("import", cls=Command)
def import_(
    features: Annotated[
        Path,
        typer.Option(help="A table (label, optionally id, and numeric columns), or an array."),
    ],
    out: Annotated[Path, NEW_FOLDER],
    classes: Annotated[Path | None, typer.Option(help=CLASSES_HELP)] = None,
    labels: Annotated[
        Path | None,
        typer.Option(help="Each row's class: a name, or a position in --classes."),
    ] = None,
    class_vectors: Annotated[
        Path | None,
        typer.Option(help="A matrix with a vector for each class, or one for each prompt."),
    ] = None,
    names_only: NamesOnly = False,
    vectors_in: Annotated[
        Direction | None, typer.Option(help="How to read an array that fits either way round.")
    ] = None,
    labels_from: LabelsFrom = None,
    text_model: TextModel = None,
    precision: options.Precision = None,
    force: Replace = False,
) -> None:
    """Make a data set from CSV, TSV, xlsx, Parquet, npz, pt, npy, safetensors or mat files."""
    from zslbench.data.ingest.importing import ImportFlags, import_files
    from zslbench.labelling.extracting import vectors_of

    check_free(out, force)
    for name in DATA_SET_FILES:
        check_input_is_kept("--out", out / name, [features, labels, class_vectors, classes])
    flags = ImportFlags(
        features, labels, class_vectors, classes, names_only, vectors_in, labels_from
    )
    encode = partial(
        vectors_of, text_model=text_model or TEXT_MODEL, device=None, precision=precision
    )
    dataset = import_files(out.resolve().name, flags, encode)
    write_stored(dataset, out, force)
    say(describe(dataset))


@app.command(cls=Command)
def extract(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="PHOTOS|TABLE",
            help="A folder with a subfolder of photos for each class, or a table of texts.",
        ),
    ],
    out: Annotated[Path | None, NEW_FOLDER] = None,
    into: Annotated[
        str | None,
        typer.Option(
            metavar="DATASET",
            help="In place of --out: add features of its photos, or class vectors from a table's "
            "label and description, to a data set such as CUB.",
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="With --into: what --features or --semantics will call them.")
    ] = None,
    classes: Annotated[Path | None, typer.Option(help=CLASSES_HELP)] = None,
    names_only: NamesOnly = False,
    split_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take the test photos and labels of a CoOp split file."),
    ] = None,
    text_column: options.TextColumn = None,
    label_column: Annotated[
        str | None, typer.Option(help="The column that holds the texts' classes.")
    ] = None,
    labels_from: LabelsFrom = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="The hub model or folder that encodes the rows, and with --names-only the names. "
            f"Default: {IMAGE_MODEL}, {NAMES_MODEL} with --names-only, {SENTENCE_MODEL} for texts."
        ),
    ] = None,
    prompt: options.Prompt = None,
    prompts: options.PromptFile = None,
    text_model: TextModel = None,
    batch_size: options.BatchSize = None,
    device: options.Device = None,
    precision: options.Precision = None,
    data_root: DataRoot = None,
    force: Replace = False,
) -> None:
    """Make a data set from photos or texts, and their classes. If interrupted, it resumes."""
    from zslbench.labelling.encoders import Encoder
    from zslbench.labelling.extracting import extract
    from zslbench.labelling.items import labelled_photos, labelled_texts
    from zslbench.labelling.prompts import read_prompts

    if into and name and not out:
        others = (classes, split_file, text_column, label_column, labels_from, prompts)
        if names_only or prompt or any(other is not None for other in others):
            raise InputError(
                "--into takes the classes, labels and split from the data set, so leave out the "
                "flags for those, and for columns and prompts."
            )
        if into.casefold() == DEMO:
            raise InputError("The demo data is synthetic, so it has no photos and no folder.")
        folder = find_folder(into, data_root)
        encoder_of = partial(Encoder, device=device, batch_size=batch_size, precision=precision)
        _extract_into(source, folder, name, model, text_model, encoder_of, force)
        return
    if into or name or not out:
        raise InputError("Give either --out for a new data set, or both --into and --name.")
    if label_column and not text_column:
        raise InputError("--label-column needs --text-column.")
    if split_file and text_column:
        raise InputError("--split-file lists photos, so it cannot go with --text-column.")
    check_free(out, force)
    if text_column:
        items, labels, listed = labelled_texts(
            source, text_column, label_column, classes, names_only, labels_from
        )
        model = model or SENTENCE_MODEL
    else:
        items, labels, listed = labelled_photos(source, split_file, classes, names_only)
        model = model or (NAMES_MODEL if listed.names_only else IMAGE_MODEL)
    if (prompt or prompts) and not listed.names_only:
        raise InputError("--prompt needs --names-only. Otherwise, give each class a description.")
    if listed.names_only and text_model not in (None, model):
        raise InputError("Leave out --text-model: with --names-only, --model encodes the names.")
    folder = out.resolve()
    scratch = folder.parent / f".{folder.name}.extracting"
    encoder = Encoder(model, device, batch_size, precision, cache=scratch)
    texts = read_prompts(prompt or (), prompts)
    dataset = extract(folder.name, items, labels, listed, encoder, texts, text_model or TEXT_MODEL)
    write_stored(dataset, out, force)
    shutil.rmtree(scratch, ignore_errors=True)
    say(describe(dataset))


def _extract_into(
    source: Path,
    folder: Path,
    name: str,
    model: str | None,
    text_model: str | None,
    encoder_of: Callable[[str], Any],
    force: bool,
) -> None:
    from zslbench.data.formats.xlsa17.files import DEFAULT_FEATURES, feature_files
    from zslbench.labelling.adding import add_class_vectors, add_features

    if text_model if source.is_dir() else model:
        raise InputError(
            "With --into, --model is for a folder of photos and --text-model is for a table, "
            f"and {source} is {'a' if source.is_dir() else 'no'} folder."
        )
    if not source.is_dir():
        path = add_class_vectors(source, folder, name, encoder_of(text_model or TEXT_MODEL), force)
        say(f"Wrote {path}. Use it with --semantics {name}.")
        return
    path = add_features(source, folder, name, encoder_of(model or IMAGE_MODEL), force)
    say(f"Wrote {path}. Use it with --features {name}.")
    names = [each.stem for each in feature_files(folder)]
    if len(names) > 1 and DEFAULT_FEATURES not in names:
        say(f"Every command on this data set now needs --features: one of {', '.join(names)}.")


@app.command(cls=Command)
@options.taking(*options.ONE_POOL)
def export(
    dataset: options.Dataset,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    **flags: Any,
) -> None:
    """Write one pool of a data set as an xlsa17 folder, for a paper's own script."""
    from zslbench.experiments.export import export

    rows = len(export(dataset, out, **options.given(flags)).test)
    say(f"Wrote {out}, with {rows:,} test rows. Grade the script's answers to them with:")
    print(f"  zslbench score ANSWERS.csv --dataset {shlex.quote(str(out))} --name NAME")
