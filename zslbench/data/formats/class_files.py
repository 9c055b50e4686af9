"""What `--classes` names: a table of classes, or a list with one name a line."""

from collections import Counter
from pathlib import Path

import numpy as np

from zslbench.data import checks
from zslbench.data.arrays import ClassList
from zslbench.data.checks import Matrix
from zslbench.data.dataset import Extractor
from zslbench.data.formats.name_lists import read_list
from zslbench.data.formats.tables import READERS, InputTable, MissingColumn, read_table
from zslbench.data.labels import folded
from zslbench.errors import InputError

CLASS_TEXTS = ("label", "split", "description", "id")


def read_classes(path: Path, with_vectors: bool) -> InputTable:
    """`with_vectors` says that the file must give the class vectors, as numbers or descriptions."""
    table = None if with_vectors else read_list(path)
    if table is None:
        table = _read_table(path, with_vectors)
    table.texts["label"] = [
        name.replace("\N{NO-BREAK SPACE}", " ") for name in table.texts["label"]
    ]
    return table


def _read_table(path: Path, with_vectors: bool) -> InputTable:
    try:
        table = read_table(
            path, CLASS_TEXTS, required=("label",), sheet="classes", numbers=with_vectors
        )
    except InputError as error:
        if isinstance(error, MissingColumn) or path.suffix.casefold() not in READERS:
            _refuse_half_a_pair(path)
        if isinstance(error, MissingColumn) and not with_vectors:
            raise InputError(f"{error} With no header, each line may hold only a name.") from None
        raise
    has_numbers = table.values.shape[1] > 0
    if with_vectors and ("description" in table.texts) == has_numbers:
        found = "both" if has_numbers else "neither. Or give the vectors with --class-vectors"
        raise InputError(f"{path} needs numeric columns or a `description` column; it has {found}.")
    for column in ("label", "description") if with_vectors else ("label",):
        if "" in table.texts.get(column, ()):
            raise InputError(f"{table.where(table.texts[column].index(''), column)} is empty.")
    return table


def _refuse_half_a_pair(path: Path) -> None:
    """AwA and CUB publish a list of names and a matrix. If `path` is one, say what is missing."""
    names = read_list(path)
    if names:
        raise InputError(
            f"{path} lists {len(names.texts['label']):,} class names, but no class vectors. "
            "Give those with `data import --class-vectors FILE`, or add them to a table whose "
            "header has `label` and either numeric columns or `description`."
        )
    try:
        table = read_table(path, (), choose=lambda names: list(range(len(names))))
    except InputError:
        return
    if table.names is None:
        raise InputError(
            f"{path} is a matrix of {len(table.values):,} × {table.values.shape[1]:,} numbers, "
            "with no class names. Give it as --class-vectors, and the list of names as --classes."
        )


def class_list(table: InputTable, names_only: bool) -> ClassList:
    unseen = None
    if "split" in table.texts and not names_only:
        splits = [folded(split) for split in table.texts["split"]]
        for row, split in enumerate(splits):
            if split not in ("seen", "unseen"):
                raise InputError(
                    f"{table.where(row, 'split')} holds {split!r}; expected 'seen' or 'unseen'."
                )
        unseen = np.flatnonzero(np.array(splits) == "unseen")
    labels, numbers = tuple(table.texts["label"]), tuple(table.texts.get("number", ()))
    return ClassList(str(table.path), labels, unseen, names_only, numbers)


def number_repeats(table: InputTable) -> list[str]:
    """Rename classes that share a name, as two pairs in CLIP's list for ImageNet do."""
    names, met, renamed = table.texts["label"], Counter[str](), []
    for row, name in enumerate(names):
        met[name] += 1
        if met[name] > 1:
            names[row] = f"{name} ({met[name]})"
            renamed.append(names[row])
    return renamed


def vectors_of(
    table: InputTable, text_model: str, device: str | None
) -> tuple[Matrix, str, Extractor | None]:
    """The vectors, what tables call them, and how they were made from descriptions."""
    values, name, extractor = table.values, table.path.stem, None
    if "description" in table.texts:
        from zslbench.data.ingest.encoders import encode_texts

        values, extractor = encode_texts(table.texts["description"], text_model, device)
        name = Path(extractor.model).name
    return checks.unit_class_vectors(values, str(table.path), table.lines), name, extractor
