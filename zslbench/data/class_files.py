"""What `--classes` names: a table of classes, or a list with one name a line."""

import logging
import re
from collections import Counter
from pathlib import Path

import numpy as np

from zslbench.data import checks
from zslbench.data.arrays import ClassList
from zslbench.data.checks import Matrix
from zslbench.data.dataset import Extractor
from zslbench.data.labels import as_text, folded
from zslbench.data.tables import InputTable, read_table
from zslbench.errors import InputError

CLASS_TEXTS = ("label", "split", "description", "id")
NUMBERED = re.compile(r"(\d+)[.:)]?\s+(.+)")


def read_classes(path: Path, with_vectors: bool) -> InputTable:
    """`with_vectors` says that the file must give the class vectors, as numbers or descriptions."""
    if not with_vectors and path.suffix.casefold() in (".txt", "") and (names := _as_list(path)):
        return names
    table = read_table(
        path, CLASS_TEXTS, required=("label",), sheet="classes", numbers=with_vectors
    )
    if with_vectors and ("description" in table.texts) == bool(table.values.shape[1]):
        found = "both" if table.values.shape[1] else "neither"
        raise InputError(f"{path} needs numeric columns or a `description` column; it has {found}.")
    for column in ("label", "description") if with_vectors else ("label",):
        if "" in table.texts.get(column, ()):
            raise InputError(f"{table.where(table.texts[column].index(''), column)} is empty.")
    return table


def _as_list(path: Path) -> InputTable | None:
    """None if the file starts with the header of a table."""
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as that.") from None
    lines = {n: name for n, line in enumerate(text.split("\n"), 1) if (name := as_text(line))}
    names = [name.replace("\N{NO-BREAK SPACE}", " ") for name in lines.values()]
    if not names:
        raise InputError(f"{path} is empty; expected a class name on each line.")
    if "label" in map(folded, re.split(r'[\t;,|"]', names[0])):
        return None
    numbered = list(filter(None, map(NUMBERED.fullmatch, names)))
    numbers = [int(match[1]) for match in numbered]
    counts_lines = numbers in ([*range(len(names))], [*range(1, len(names) + 1)])
    # In "1 star", "2 stars" and "3 stars", the numbers are part of the names.
    if counts_lines and len({match[2] for match in numbered}) > 0.9 * len(names) > 1:
        logging.getLogger("zslbench").warning(
            "%s numbers its lines; the numbers are left out.", path
        )
        names = [match[2] for match in numbered]
    return InputTable(path, {"label": names}, lines=list(lines))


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
    return ClassList(str(table.path), tuple(table.texts["label"]), unseen, names_only)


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
        from zslbench.data.encoders import encode_texts

        values, extractor = encode_texts(table.texts["description"], text_model, device)
        name = Path(extractor.model).name
    return checks.unit_class_vectors(values, str(table.path), table.lines), name, extractor
