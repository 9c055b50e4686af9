"""A table of classes, or a list of them, such as `--classes` names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from zslbench.data.checks import MAX_CLASSES, check_limit, unit_class_vectors
from zslbench.data.classes import ClassList, ListedClass
from zslbench.data.dataset import Indices
from zslbench.data.formats.name_lists import read_list
from zslbench.data.formats.tables import NAME_COLUMNS, READERS, InputTable, read_table
from zslbench.data.labels import caseless, folded, valid_text
from zslbench.errors import InputError

CLASS_TEXTS = (*NAME_COLUMNS, "split", "description", "id")


def read_classes(
    path: Path, *, names_only: bool, with_vectors: bool = False, merge_repeats: bool = False
) -> ClassList:
    """`with_vectors` says that the file must give the class vectors, as numbers or descriptions.

    With names only, a class that is listed again keeps its position, unless repeats are merged.
    """
    is_table = with_vectors and path.suffix.casefold() in READERS
    classes, table = None if is_table else read_list(path), InputTable(path)
    if classes is None:
        table = read_table(path, CLASS_TEXTS, sheet="classes", numbers=with_vectors)
        classes = _classes_in(table, with_vectors)
    numbers = table.numbers() if with_vectors else None
    if numbers and bool(classes[0].descriptions) == bool(numbers.values.size):
        raise _no_vectors(path, "both" if numbers.values.size else "neither")
    check_limit(str(path), "classes", len(classes), MAX_CLASSES)
    classes = [each._replace(id=each.id.replace("\N{NO-BREAK SPACE}", " ")) for each in classes]
    if names_only:
        classes = _merged(classes) if merge_repeats else _numbered(classes)
    listed = ClassList(valid_text(str(path)), classes, names_only)
    if "split" in table.texts and not names_only:
        listed = replace(listed, unseen=_unseen_in(table))
    if numbers and numbers.values.size:
        vectors = numbers.without_counters().values
        listed = replace(listed, vectors=unit_class_vectors(vectors, str(path), listed.labels))
    return listed


def read_class_values(file: str | Path, columns: Sequence[str]) -> dict[str, float]:
    """Each class's number, from the first of `columns` that the table has, or from its only one."""
    table = read_table(Path(file).expanduser(), NAME_COLUMNS, expected=columns)
    matrix = table.numbers(columns)
    present = list(map(folded, matrix.columns or ()))
    chosen = [present.index(name) for name in columns if name in present][:1]
    numbers = matrix.values[:, chosen] if chosen else matrix.without_counters().values
    if table.class_names is None or numbers.shape[1:] != (1,):
        wanted = " or ".join(map(repr, columns))
        raise InputError(f"{file} needs a header with a column 'label' and a column {wanted}.")
    table.check_keys("label", table.class_names, range(len(numbers)))
    typed = [float(str(number)) for number in numbers[:, 0]]  # not float32's nearest double
    return dict(zip(table.class_names, typed, strict=True))


def _no_vectors(path: Path, found: str) -> InputError:
    return InputError(
        f"{path} needs a column `label`, and numeric columns or a `description`; it has {found}. "
        "Give a matrix with no class names as --class-vectors, beside a list of names as "
        "--classes. To go by the names alone, add --names-only."
    )


def _classes_in(table: InputTable, needs_descriptions: bool) -> list[ListedClass]:
    texts, ids = table.texts, table.class_names
    if ids is None:
        raise _no_vectors(table.path, "no column 'label'")
    empty = [""] * len(ids)
    names, numbers = texts.get("name", empty), texts.get("id", empty)
    if not all(map(str.isdecimal, numbers)):
        ids, numbers = numbers if ids is names and all(numbers) else ids, empty
    descriptions = texts.get("description", empty)
    has_descriptions = any(descriptions)
    if "" in ids:
        raise InputError(f"{table.where(ids.index(''), 'label')} is empty.")
    if has_descriptions and "" in descriptions and needs_descriptions:
        raise InputError(f"{table.where(descriptions.index(''), 'description')} is empty.")
    return [
        ListedClass(
            id_, (name,) if name else (), (text,) if has_descriptions else (), folded(number)
        )
        for id_, name, text, number in zip(ids, names, descriptions, numbers, strict=True)
    ]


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
        # The encoders ignore case, but texts of their own may part "Apple" from "apple".
        key = each.id if each.names or each.descriptions else caseless(each.id)
        first = merged.get(key, each)
        descriptions = tuple(dict.fromkeys(first.descriptions + each.descriptions))
        merged[key] = first._replace(descriptions=descriptions)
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
