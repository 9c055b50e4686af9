"""`zslbench label`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from zslbench.cli import data, options
from zslbench.cli.outputs import check_output, check_unedited, write_answers
from zslbench.errors import InputError
from zslbench.support.terminal import say

METHOD = "anchormix"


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
    method: Annotated[str, typer.Option(help="Any that needs no seen classes.")] = METHOD,
    batch_size: options.BatchSize = 16,
    device: options.Device = None,
    plugin: options.Plugin = None,
) -> None:
    """Label photos or texts from a list of class names, with a confidence for each."""
    from zslbench.data.formats.class_files import read_classes
    from zslbench.data.formats.literals import file_and_key
    from zslbench.labelling.extracting import Encoding
    from zslbench.labelling.items import Photos, photos_in, texts_in
    from zslbench.labelling.known import read_known
    from zslbench.labelling.labelling import label_items
    from zslbench.labelling.model import check_requests
    from zslbench.labelling.prompts import read_prompts
    from zslbench.labelling.sheet import contact_sheet
    from zslbench.registry import load_registry
    from zslbench.runner.hardware import choose_device
    from zslbench.runner.model.predictions import as_csv

    items = texts_in(source, text_column) if text_column else photos_in(source.resolve())
    files = [source, classes, known, prompts, *map(Path, prompt or ()), *(plugin or ())]
    inputs = [file_and_key(file)[0] for file in files if file]
    if isinstance(items, Photos):
        inputs += items.paths
    outputs = {"--out": out, "--sheet": sheet, "--save-model": save_model}
    _check_outputs({flag: path for flag, path in outputs.items() if path}, inputs, force)
    check_requests(top, reject)
    kind = load_registry(plugin or ()).method(method)
    if kind.needs_seen_classes:
        raise InputError(f"{method} learns from seen classes, and `label` has class names only.")
    listed = read_classes(classes, names_only=True, merge_repeats=True)
    given = read_known(known, items.ids, listed) if known else {}
    how = Encoding(
        model or (data.SENTENCE_MODEL if text_column else data.NAMES_MODEL),
        prompts=read_prompts(prompt or (), prompts),
        device=device and choose_device(device),
        batch_size=batch_size,
    )
    labels = label_items(
        items, listed, given, how, method=kind, plugin=plugin or [], top=top or 1, reject=reject
    )
    write_answers(out, as_csv(labels.table), force)
    say(labels.counts(), sys.stdout if out else sys.stderr)
    if sheet:
        write_answers(sheet, contact_sheet(items, labels), force)
    if save_model:
        labels.model.save(save_model)


def _check_outputs(outputs: dict[str, Path], inputs: list[Path], force: bool) -> None:
    from zslbench.records import RECORD_FILE
    from zslbench.runner.model.card import CARD_FILE, WEIGHTS_FILE

    flags: dict[Path, str] = {}
    for flag, path in outputs.items():
        if flags.setdefault(path.resolve(), flag) != flag:
            raise InputError(f"{flags[path.resolve()]} and {flag} both name {path}.")
        if flag != "--save-model":
            check_output(flag, path, inputs)
            check_unedited(path, force)
        elif path.is_file():
            raise InputError(f"{flag} needs a folder, and {path} is a file.")
        elif (path / RECORD_FILE).exists():
            raise InputError(f"{path} belongs to a stored run. Give {flag} another folder.")
        elif (path / CARD_FILE).exists() != (path / WEIGHTS_FILE).exists():
            raise InputError(f"{path} holds a model from elsewhere. Give {flag} another folder.")
