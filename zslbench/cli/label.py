"""`zslbench label`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from zslbench.cli import data, options
from zslbench.cli.outputs import check_answers, write_answers, write_table
from zslbench.errors import InputError
from zslbench.support.terminal import say


def command(
    source: Annotated[
        Path,
        typer.Argument(metavar="PHOTOS|TABLE", help="A folder of photos, or a table of texts."),
    ],
    classes: Annotated[Path, typer.Option(metavar="FILE", help="One class name on each line.")],
    text_column: options.TextColumn = None,
    known: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table of id and label, to keep and to learn from."),
    ] = None,
    out: options.CsvOut = None,
    force: options.Overwrite = False,
    sheet: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Also write a page that shows what to check."),
    ] = None,
    save_model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the model, for `zslbench predict`.")
    ] = None,
    keep_rows: options.KeepRows = False,
    top: options.Top = None,
    reject: options.Reject = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="The hub model or folder that encodes the rows and the names. "
            f"Default: {data.NAMES_MODEL}, or {data.SENTENCE_MODEL} for texts."
        ),
    ] = None,
    prompt: options.Prompt = None,
    prompts: options.PromptFile = None,
    method: Annotated[str, typer.Option(help="Any that needs no seen classes.")] = "anchormix",
    batch_size: options.BatchSize = None,
    device: options.Device = None,
    precision: options.Precision = None,
    plugin: options.Plugin = None,
) -> None:
    """Label photos or texts from a list of class names, with a confidence for each."""
    from zslbench.data.formats.class_files import read_classes
    from zslbench.data.formats.literals import file_and_key
    from zslbench.labelling.encoders import Encoder
    from zslbench.labelling.items import photos_in, texts_in
    from zslbench.labelling.known import read_known
    from zslbench.labelling.labelling import label_items
    from zslbench.labelling.model import check_requests
    from zslbench.labelling.prompts import read_prompts
    from zslbench.registry import load_registry

    items = texts_in(source, text_column) if text_column else photos_in(source.resolve())
    files = [source, classes, known, prompts, *(plugin or ())]
    inputs = [file_and_key(file)[0] for file in files if file]
    outputs = [path.resolve() for path in (out, sheet, save_model) if path]
    if len(set(outputs)) < len(outputs):
        raise InputError("--out, --sheet and --save-model each need a name of their own.")
    check_answers("--out", out, inputs, force)
    check_answers("--sheet", sheet, inputs, force)
    check_requests(top, reject)
    kind = load_registry(plugin or ()).method(method)
    if kind.needs_seen_classes:
        raise InputError(f"{method} learns from seen classes, and `label` has class names only.")
    listed = read_classes(classes, names_only=True, merge_repeats=True)
    if save_model:
        if kind.needs_rows and not keep_rows:
            raise InputError(f"A model of {method} holds your rows, so it needs --keep-rows.")
        _check_model_folder(save_model, listed.labels, force)
    given = read_known(known, items, listed) if known else {}
    model = model or (data.SENTENCE_MODEL if text_column else data.NAMES_MODEL)
    labels = label_items(
        items,
        listed,
        given,
        Encoder(model, device, batch_size, precision),
        method=kind,
        prompts=read_prompts(prompt or (), prompts),
        plugin=plugin or (),
        top=top or 1,
        reject=reject,
    )
    write_table(out, labels.table, force)
    say(labels.counts(), sys.stdout if out else sys.stderr)
    if sheet:
        from zslbench.labelling.sheet import contact_sheet  # scikit-learn is slow to import

        write_answers(sheet, contact_sheet(items, labels).encode(), force)
    if save_model:
        labels.model.save(save_model, keep_rows, force=force)


def _check_model_folder(folder: Path, classes: tuple[str, ...], force: bool) -> None:
    from zslbench.records import RECORD_FILE
    from zslbench.runner.model.card import has_other_model

    if folder.is_file():
        raise InputError(f"--save-model needs a folder, and {folder} is a file.")
    if (folder / RECORD_FILE).exists():
        raise InputError(f"{folder} belongs to a stored run. Give --save-model another folder.")
    if not force and has_other_model(folder, classes):
        raise InputError(
            f"{folder} holds another model. Give --save-model another folder, or add --force."
        )
