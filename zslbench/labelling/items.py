"""What is to be encoded: the photos of a folder, or the texts in a table's column."""

import logging
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zslbench.data.checks import some
from zslbench.data.classes import ClassList, are_whole_numbers
from zslbench.data.dataset import UNLABELLED, Indices
from zslbench.data.formats.class_files import read_classes
from zslbench.data.formats.literals import read_text_or_literal, split_in
from zslbench.data.formats.name_lists import read_list
from zslbench.data.formats.tables import read_table
from zslbench.data.frames import Named
from zslbench.data.labels import as_text, caseless, folded, match_labels, valid_text
from zslbench.errors import InputError

log = logging.getLogger("zslbench")

IMAGE_SUFFIXES = {
    *(".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff"),
    *(".webp", ".heic", ".heif"),  # Pillow cannot read HEIC, but each such photo should be named
}
UNLABELLED_FOLDERS = ("unlabelled", "unlabeled")


class Photos(NamedTuple):
    source: Path
    ids: list[str]
    paths: list[Path]


class TextRows(NamedTuple):
    source: Path
    ids: list[str]
    texts: list[str]
    column: str
    labels: list[str]
    """From the column of labels, or all empty."""
    has_ids: bool = True
    """Otherwise the ids are the rows' numbers, which change when the table is sorted."""


Items = Photos | TextRows
LabelledItems = tuple[Items, Indices, ClassList]


def photos_in(folder: Path) -> Photos:
    """In the order of their paths. Whatever else it holds that is not hidden is logged."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder of images. For a table, give --text-column.")
    files = sorted(_files(folder))
    suffixes = Counter(path.suffix.casefold() or "with no suffix" for path in files)
    others = [f"{n} {suffix}" for suffix, n in suffixes.items() if suffix not in IMAGE_SUFFIXES]
    if others:
        log.info("Files of other kinds are passed over: %s.", valid_text(", ".join(others)))
    paths = [path for path in files if path.suffix.casefold() in IMAGE_SUFFIXES]
    if not paths:
        raise InputError(f"{folder} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}).")
    ids = [valid_text(path.relative_to(folder).as_posix()) for path in paths]
    return Photos(folder, ids, paths)


def _files(top: Path) -> Iterator[Path]:
    """Also in linked folders, each of which is read once."""
    waiting, visited = deque([top]), {*top.resolve().parents}
    while waiting:
        folder = waiting.popleft()
        if folder.resolve() in visited:
            log.warning("%s is left out: it leads back to photos that are read already.", folder)
            continue
        visited.add(folder.resolve())
        try:
            for path in sorted(folder.iterdir()):
                if path.name.startswith("."):
                    continue
                if not path.exists():
                    log.warning("%s is left out: it is a link that leads nowhere.", path)
                elif not path.is_dir():
                    yield path
                elif path.is_symlink():
                    waiting.append(path)  # last, so that a folder is read under its own name
                else:
                    waiting.appendleft(path)
        except OSError as error:
            log.warning("%s cannot be read to its end: %s.", folder, error.strerror)


def labelled_photos(
    folder: Path, split_file: Path | None, classes: Path | None, names_only: bool
) -> LabelledItems:
    """Their classes come from a split file, or else from their subfolders."""
    classes = classes or split_file
    if classes is None:
        raise InputError("Give --classes, a file of the classes.")
    if classes.suffix.casefold() == ".json" and split_in(read_text_or_literal(classes)):
        split_file, names_only = split_file or classes, True
    listed = read_classes(classes, names_only=names_only, with_vectors=not names_only)
    if split_file:
        return _photos_of_split(folder, split_file, listed)
    photos = photos_in(folder)
    return photos, _labels_from_folders(photos, listed), listed


def _labels_from_folders(photos: Photos, listed: ClassList) -> Indices:
    """A photo's class is named by its top folder or, as in SUN's "a/abbey", by all of them."""
    folders = [as_text(id_.rpartition("/")[0]) for id_ in photos.ids]
    tops = [folder.partition("/")[0] for folder in folders]
    tops = ["" if top.casefold() in UNLABELLED_FOLDERS else top for top in tops]
    found = listed.find([*tops, *folders])
    labels = [folder if folder in found else top for folder, top in zip(folders, tops, strict=True)]
    if listed.names_only and any(labels) and found.keys().isdisjoint(labels):
        log.warning(
            "No subfolder of %s is named after a class, so all images are unlabelled.",
            photos.source,
        )
        return np.full(len(labels), UNLABELLED, np.int64)

    def where(row: int) -> str:
        return f"{listed.where} has no class for the folder {photos.source / labels[row]}"

    return listed.match(labels, where)


def _photos_of_split(folder: Path, file: Path, listed: ClassList) -> LabelledItems:
    if not (split := split_in(read_text_or_literal(file))):
        raise InputError(
            f'{file} is not a split file, such as {{"test": [["owl/1.jpg", 0, "owl"], ...]}}.'
        )
    paths, numbers, names = zip(*split["test"], strict=True)
    ids = [path.replace("\\", "/") for path in paths]
    missing = [id_ for id_ in ids if not (folder / id_).exists()]
    if missing:
        raise InputError(
            f"{folder} lacks {len(missing):,} of the {len(ids):,} test photos of {file}: "
            f"{some(missing, 3)}. Give the folder in which these paths start."
        )
    # A name may stand for two classes, which only the split's own numbers tell apart.
    if listed.where == str(file):
        classes = match_labels(list(map(str, numbers)), listed.numbers, ids.__getitem__)
    else:
        classes = listed.match(list(map(as_text, names)), lambda row: f"{file}, {ids[row]}")
    return Photos(folder, ids, [folder / id_ for id_ in ids]), classes, listed


def labelled_texts(
    path: Path,
    column: str,
    label_column: str | None,
    classes: Path | None,
    names_only: bool,
    labels_from: int | None = None,
) -> LabelledItems:
    """One model encodes texts and names alike, so a plain list means names only."""
    texts = texts_in(path, column, label_column)
    if classes:
        names_only = names_only or read_list(classes) is not None
        listed = read_classes(classes, names_only=names_only, with_vectors=not names_only)
    elif any(texts.labels) and not are_whole_numbers(texts.labels):
        rarest_first = reversed(Counter(filter(None, texts.labels)).most_common())
        spellings = {caseless(label): label for label, _ in rarest_first}
        listed = ClassList.of(str(path), sorted(spellings.values()), names_only=True)
    else:
        raise InputError("Give --classes, or a --label-column that has the classes' names.")
    labels = listed.match_rows(Named(np.array(texts.labels), str(path)), labels_from)
    return texts, labels, listed


def texts_in(path: Path, column: str, label_column: str | None = None) -> TextRows:
    """Without an `id` column, a row's id is its number from 0."""
    required = [folded(as_text(name)) for name in filter(None, (column, label_column))]
    table = read_table(path, [*required, "id"], required=required, numbers=False)
    texts = table.texts[required[0]]
    labels = table.texts[required[1]] if label_column else [""] * len(texts)
    ids = table.texts.get("id") or list(map(str, range(len(texts))))
    kept = [row for row, text in enumerate(texts) if text]
    if "id" in table.texts:
        table.check_keys("id", ids, kept)
    if not kept:
        raise InputError(f"{path} has no text in the column {column!r}.")
    if len(kept) < len(texts):
        empty = [id_ for id_, text in zip(ids, texts, strict=True) if not text]
        log.warning("%s: rows with no text are left out. Their ids: %s.", path, some(empty))
    ids, texts, labels = ([cells[row] for row in kept] for cells in (ids, texts, labels))
    return TextRows(path, ids, texts, column, labels, "id" in table.texts)
