"""Which of a folder's files `--features` and `--semantics` mean."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from zslbench.data.formats.array_files import LOADERS, ArrayFile
from zslbench.data.formats.tables import READERS
from zslbench.errors import InputError, unknown

DEFAULT_FEATURES = "res101"
SPLITS = "_splits"
STANDARD_SPLIT = f"att{SPLITS}.mat"
ANY_SPLIT = f"[!.]*{SPLITS}.mat"
"""Archives made on macOS leave a hidden "._NAME" beside each file."""
SUFFIXES = [*LOADERS, *READERS]


class Files(NamedTuple):
    features: ArrayFile
    labels: ArrayFile
    split: ArrayFile
    vectors: Path
    """The split file, or a bare matrix of class vectors."""

    def class_list(self, name: str = "allclasses.txt") -> list[str]:
        """An optional text file. A split in a subfolder may leave those with the features."""
        for neighbour in (self.split.path, self.features.path):
            with suppress(OSError):
                text = neighbour.with_name(name).read_text("utf-8-sig", errors="replace")
                return [line.strip() for line in text.splitlines() if line.strip()]
        return []


def find_files(folder: Path, features: str | None, semantics: str) -> Files:
    vectors = _vectors_path(folder, semantics)
    feature_file = ArrayFile(_feature_path(folder, features))
    label_file, usual = feature_file, folder / f"{DEFAULT_FEATURES}.mat"
    if "labels" not in feature_file.shapes and usual.is_file():
        label_file = ArrayFile(usual)  # fine-tuned files leave them out
    return Files(feature_file, label_file, ArrayFile(_split_path(folder, vectors)), vectors)


def short_name(semantics: str) -> str:
    return Path(semantics).as_posix().removesuffix(".mat").removesuffix(SPLITS)


def feature_files(folder: Path) -> list[Path]:
    paths = sorted(set(folder.glob("[!.]*.mat")) - set(folder.glob(ANY_SPLIT)))
    return [path for path in paths if "features" in ArrayFile(path).shapes]


def _vectors_path(folder: Path, semantics: str) -> Path:
    name = short_name(semantics)
    bare = [semantics] if Path(semantics).suffix.casefold() in SUFFIXES else []
    names = [*bare, f"{name}{SPLITS}.mat", *(name + suffix for suffix in SUFFIXES)]
    for path in [*(folder / each for each in names), *map(Path, bare)]:
        if path.is_file():
            return path
    splits = [*folder.glob(ANY_SPLIT), *folder.glob(f"*/{ANY_SPLIT}")]
    choices = [short_name(str(path.relative_to(folder))) for path in splits]
    raise unknown(f"--semantics for {folder}", name, choices)


def _split_path(folder: Path, vectors: Path) -> Path:
    """The file of the vectors if it has row lists, else the only split beside it or the usual."""
    if vectors.suffix == ".mat" and any("_loc" in key for key in ArrayFile(vectors).shapes):
        return vectors
    for place in (vectors.parent, folder) if folder in vectors.parents else (folder,):
        splits = set(place.glob(ANY_SPLIT)) - {vectors}
        if place / STANDARD_SPLIT in splits or len(splits) == 1:
            return splits.pop() if len(splits) == 1 else place / STANDARD_SPLIT
    return folder / STANDARD_SPLIT


def _feature_path(folder: Path, features: str | None) -> Path:
    """Unless one is named, the usual file or else the only one."""
    path = folder / f"{(features or DEFAULT_FEATURES).removesuffix('.mat')}.mat"
    if path.is_file():
        return path
    names = [each.stem for each in feature_files(folder)]
    if features or not names:
        raise unknown(f"--features for {folder}", path.stem, names)
    if len(names) > 1:
        raise InputError(
            f"{folder} has several files of features: {', '.join(names)}. "
            "Choose one with --features."
        )
    return path.with_stem(names[0])
