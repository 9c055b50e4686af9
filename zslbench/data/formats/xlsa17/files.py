"""Which of a folder's files `--features` and `--semantics` mean."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from zslbench.data.formats.array_files import SUFFIXES, ArrayFile
from zslbench.errors import InputError, unknown

DEFAULT_FEATURES = "res101"
SPLITS = "_splits"
STANDARD_SPLIT = f"att{SPLITS}.mat"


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
    feature_file = ArrayFile(_feature_path(folder, features, besides=vectors))
    label_file, usual = feature_file, folder / f"{DEFAULT_FEATURES}.mat"
    if "labels" not in feature_file.shapes and usual.is_file():
        label_file = ArrayFile(usual)  # fine-tuned files leave them out
    return Files(feature_file, label_file, ArrayFile(_split_path(folder, vectors)), vectors)


def short_name(semantics: str) -> str:
    return Path(semantics).as_posix().removesuffix(".mat").removesuffix(SPLITS)


def _mat_files(folder: Path, pattern: str = "[!.]*") -> dict[str, Path]:
    # Archives made on macOS leave a hidden "._NAME" beside each file.
    paths = sorted(folder.glob(f"{pattern}.mat"))
    return {path.relative_to(folder).as_posix().removesuffix(".mat"): path for path in paths}


def _vectors_path(folder: Path, semantics: str) -> Path:
    name = short_name(semantics)
    bare = [semantics] if Path(semantics).suffix.casefold() in SUFFIXES else []
    names = [*bare, f"{name}{SPLITS}.mat", *(name + suffix for suffix in SUFFIXES)]
    for path in [*(folder / each for each in names), *map(Path, bare)]:
        if path.is_file():
            return path
    files = _mat_files(folder) | _mat_files(folder, f"[!.]*/[!.]*{SPLITS}")
    choices = [short_name(stem) for stem, path in files.items() if not _has(path, "features")]
    raise _missing(folder / f"{name}{SPLITS}.mat", unknown("--semantics", name, choices))


def _split_path(folder: Path, vectors: Path) -> Path:
    """The file of the vectors if it has row lists, else the folder's standard or only split."""
    if vectors.suffix == ".mat" and any("_loc" in key for key in ArrayFile(vectors).shapes):
        return vectors
    for place in (vectors.parent, folder) if folder in vectors.parents else (folder,):
        splits = [path for path in _mat_files(place, f"[!.]*{SPLITS}").values() if path != vectors]
        if place / STANDARD_SPLIT in splits or len(splits) == 1:
            return splits[0] if len(splits) == 1 else place / STANDARD_SPLIT
    return folder / STANDARD_SPLIT


def _feature_path(folder: Path, features: str | None, besides: Path) -> Path:
    files = _mat_files(folder).items()
    stems = [stem for stem, path in files if not stem.endswith(SPLITS) and path != besides]
    if features is None and DEFAULT_FEATURES not in stems:
        likely = [each for each in stems if _has(folder / f"{each}.mat", "features")] or stems
        features = likely[0] if len(likely) == 1 else None
    wanted = (features or DEFAULT_FEATURES).removesuffix(".mat")
    path = folder / f"{wanted}.mat"
    if not path.is_file():
        raise _missing(path, unknown("--features", wanted, stems))
    return path


def _has(path: Path, key: str) -> bool:
    with suppress(InputError):  # a flaw in a file that was not asked for
        return key in ArrayFile(path).shapes
    return False


def _missing(path: Path, choices: InputError) -> InputError:
    return InputError(
        f"{path} does not exist. {choices}\n`zslbench data fetch` downloads the standard sets, "
        "and `zslbench data import` makes a data set from files in other formats."
    )
