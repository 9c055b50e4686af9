"""What `--classes` names: a table of classes, or a list of them."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from zslbench.data.checks import some, unit_class_vectors
from zslbench.data.classes import ClassList, ListedClass
from zslbench.data.dataset import Indices
from zslbench.data.formats.name_lists import read_list
from zslbench.data.formats.tables import READERS, InputTable, MissingColumn, read_table
from zslbench.data.labels import folded, valid_text
from zslbench.data.limits import MAX_CLASSES, check_limit
from zslbench.errors import InputError

CLASS_TEXTS = ("label", "split", "description", "id")
NO_HEADER = (
    "With no header, each line may hold only a name. "
    "Give a matrix with no class names as --class-vectors."
)


def read_classes(
    path: Path, *, names_only: bool, with_vectors: bool = False, merge_repeats: bool = False
) -> ClassList:
    """`with_vectors` says that the file must give the class vectors, as numbers or descriptions.

    With names only, a class that is listed again keeps its position, unless repeats are merged.
    """
    is_table_first = with_vectors and path.suffix.casefold() in READERS
    classes, table = None if is_table_first else read_list(path), None
    if classes is None:
        table = _read_table(path, with_vectors)
        classes = _classes_in(table)
    elif with_vectors and not classes[0].descriptions:
        raise _only_names(path, len(classes))
    check_limit(str(path), "classes", len(classes), MAX_CLASSES)
    classes = [each._replace(id=each.id.replace("\N{NO-BREAK SPACE}", " ")) for each in classes]

    warnings = []
    repeated = [id_ for id_, count in Counter(each.id for each in classes).items() if count > 1]
    if repeated and names_only:
        classes = _merged(classes) if merge_repeats else _numbered(classes)
        outcome = "read as one" if merge_repeats else f"numbered, as in '{repeated[0]} (2)'"
        warnings.append(f"Classes that are listed more than once are {outcome}: {some(repeated)}.")
    listed = ClassList(valid_text(str(path)), classes, names_only, warnings=tuple(warnings))
    if table and "split" in table.texts and not names_only:
        listed = replace(listed, unseen=_unseen_in(table))
    if table and table.values.size:
        listed = replace(listed, vectors=unit_class_vectors(table.values, str(path), table.lines))
    return listed


def _read_table(path: Path, with_vectors: bool) -> InputTable:
    read = partial(read_table, path, sheet="classes", numbers=with_vectors)
    try:
        table = read(CLASS_TEXTS, required=("label",))
    except MissingColumn as error:
        if with_vectors:
            names = read_list(path)
            if names:
                raise _only_names(path, len(names)) from None
            raise InputError(f"{error} {NO_HEADER}") from None
        try:
            table = read(("id", "name"), required=("id", "name"))
        except MissingColumn:
            raise InputError(f"{error} {NO_HEADER}") from None
    has_numbers = table.values.shape[1] > 0
    if with_vectors and ("description" in table.texts) == has_numbers:
        found = "both" if has_numbers else "neither. Or give the vectors with --class-vectors"
        raise InputError(f"{path} needs numeric columns or a `description` column; it has {found}.")
    for column in ("label", "description") if with_vectors else ("label", "name"):
        if "" in table.texts.get(column, ()):
            raise InputError(f"{table.where(table.texts[column].index(''), column)} is empty.")
    return table


def _only_names(path: Path, count: int) -> InputError:
    return InputError(
        f"{path} lists {count:,} class names, but no class vectors. To go by the names, add "
        "--names-only. Or give the vectors with `data import --class-vectors FILE`, or in a table "
        "whose header has `label` and either numeric columns or `description`."
    )


def _classes_in(table: InputTable) -> list[ListedClass]:
    if "name" in table.texts:
        pairs = zip(table.texts["id"], table.texts["name"], strict=True)
        if all(map(str.isdecimal, table.texts["id"])):
            return [ListedClass(name, number=folded(number)) for number, name in pairs]
        return [ListedClass(id_, names=(name,)) for id_, name in pairs]
    labels = table.texts["label"]
    if "description" not in table.texts:
        return list(map(ListedClass, labels))
    pairs = zip(labels, table.texts["description"], strict=True)
    return [ListedClass(label, descriptions=(text,)) for label, text in pairs]


def _unseen_in(table: InputTable) -> Indices:
    splits = [folded(split) for split in table.texts["split"]]
    for row, split in enumerate(splits):
        if split not in ("seen", "unseen"):
            raise InputError(
                f"{table.where(row, 'split')} holds {split!r}; expected 'seen' or 'unseen'."
            )
    return np.flatnonzero(np.array(splits) == "unseen")


def _merged(classes: list[ListedClass]) -> list[ListedClass]:
    merged: dict[str, ListedClass] = {}
    for each in classes:
        first = merged.get(each.id, each)
        descriptions = tuple(dict.fromkeys(first.descriptions + each.descriptions))
        merged[each.id] = first._replace(descriptions=descriptions)
    return list(merged.values())


def _numbered(classes: list[ListedClass]) -> list[ListedClass]:
    """Two pairs of classes in CLIP's list for ImageNet share a name."""
    met, numbered = Counter[str](), []
    for each in classes:
        met[each.id] += 1
        if met[each.id] > 1:
            each = each._replace(id=f"{each.id} ({met[each.id]})", names=each.names or (each.id,))
        numbered.append(each)
    return numbered
