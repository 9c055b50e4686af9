"""Which of a folder's files `--features` and `--semantics` mean."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from zslbench.data.checks import some
from zslbench.data.formats.array_files import SUFFIXES
from zslbench.data.formats.mat import MatFile
from zslbench.data.formats.opening import cut_short
from zslbench.data.standard import XLSA17_URL
from zslbench.errors import InputError, unknown

DEFAULT_FEATURES = "res101"
SPLITS = "_splits"
STANDARD_SPLIT = f"att{SPLITS}.mat"
OTHER_FORMATS = {
    "data.mat": "the already split format (train_fea and attribute, with label.mat)",
    "*.hdf5": "an HDF5 file, which must be saved as .mat or imported",
    "*.p": "a pickle, which could run code when opened",
}


class Files(NamedTuple):
    features: MatFile
    labels: MatFile
    split: MatFile
    vectors: Path
    """The split file, or a bare matrix of class vectors."""

    def beside_split(self, name: str) -> Path:
        """A file such as a class list. A split in a subfolder may leave those with the features."""
        own = self.split.path.with_name(name)
        return own if own.exists() else self.features.path.with_name(name)


def find_files(folder: Path, features: str | None, semantics: str, warnings: list[str]) -> Files:
    vectors = _vectors_path(folder, semantics)
    split = _split_file(folder, vectors)
    feature_file = MatFile(_feature_path(folder, features, besides=vectors))
    if "train_fea" in feature_file:
        raise InputError(
            f"{feature_file.path} is in {OTHER_FORMATS['data.mat']}, which is not read."
        )
    feature_file.shape("features")
    label_file, usual = feature_file, feature_file.path.with_name(f"{DEFAULT_FEATURES}.mat")
    if "labels" not in feature_file and usual.is_file():
        label_file = MatFile(usual)  # fine-tuned files leave them out
    if not features and feature_file.path.parent != folder:
        warnings.append(f"{folder} has no features, so those of {feature_file.path} are read.")
    if split.is_cut:
        warnings.append(f"{cut_short(split.path)} Its last keys are missing.")
    return Files(feature_file, label_file, split, vectors)


def short_name(semantics: str) -> str:
    return Path(semantics).as_posix().removesuffix(".mat").removesuffix(SPLITS)


def split_files(folder: Path) -> list[Path]:
    return list(_mat_files(folder, f"[!.]*{SPLITS}.mat").values())


def _mat_files(folder: Path, pattern: str = "[!.]*.mat") -> dict[str, Path]:
    # Archives made on macOS leave a hidden "._NAME" beside each file.
    paths = sorted(folder.glob(pattern))
    return {path.relative_to(folder).as_posix().removesuffix(".mat"): path for path in paths}


def _vectors_path(folder: Path, semantics: str) -> Path:
    name = short_name(semantics)
    bare = [semantics] if Path(semantics).suffix.casefold() in SUFFIXES else []
    names = [*bare, f"{name}{SPLITS}.mat", *(name + suffix for suffix in SUFFIXES)]
    if name + ".mat" == semantics:  # "att.mat" has always meant att_splits.mat
        names.insert(0, f"{name}{SPLITS}.mat")
    for path in [*(folder / each for each in names), *map(Path, bare)]:
        if path.is_file() or path.is_symlink():
            return path
    files = _mat_files(folder) | _mat_files(folder, f"[!.]*/[!.]*{SPLITS}.mat")
    choices = [short_name(stem) for stem, path in files.items() if not _has(path, "features")]
    raise _missing(folder, f"{name}{SPLITS}.mat", files, unknown("--semantics", name, choices))


def _split_file(folder: Path, vectors: Path) -> MatFile:
    """The file of the vectors if it has row lists, else the folder's standard split."""
    if vectors.suffix.casefold() == ".mat":
        own = MatFile(vectors)
        if own.is_cut or vectors.name == STANDARD_SPLIT or any("_loc" in key for key in own.shapes):
            return own
    for place in (vectors.parent, folder) if folder in vectors.parents else (folder,):
        splits = [path for path in split_files(place) if path != vectors]
        if place / STANDARD_SPLIT in splits:
            return MatFile(place / STANDARD_SPLIT)
        if len(splits) == 1:
            return MatFile(splits[0])
    raise InputError(
        f"{vectors} has no row lists, such as 'trainval_loc', so it needs those of "
        f"{folder / STANDARD_SPLIT}, which does not exist."
    )


def _feature_path(folder: Path, features: str | None, besides: Path) -> Path:
    files = _feature_files(folder, besides)
    if not files and not features:  # the folder of one split, below that of the features
        files = _feature_files(folder.resolve().parent, besides, "features")
    if features is None and DEFAULT_FEATURES not in files:
        likely = [stem for stem, path in files.items() if len(files) == 1 or _has(path, "features")]
        features = likely[0] if len(likely) == 1 else None
    wanted = (features or DEFAULT_FEATURES).removesuffix(".mat")
    path = files.get(wanted, folder / f"{wanted}.mat")
    if path.is_file() or path.is_symlink():
        return path
    raise _missing(
        folder, f"{wanted}.mat", _mat_files(folder), unknown("--features", wanted, files)
    )


def _feature_files(folder: Path, besides: Path, key: str | None = None) -> dict[str, Path]:
    return {
        stem: path
        for stem, path in _mat_files(folder).items()
        if not stem.endswith(SPLITS) and path != besides and (not key or _has(path, key))
    }


def _has(path: Path, key: str) -> bool:
    with suppress(InputError):  # a flaw in a file that was not asked for
        return key in MatFile(path)
    return False


def _missing(folder: Path, name: str, stems: Iterable[str], choice: InputError) -> InputError:
    present = [f"{stem}.mat" for stem in stems]
    lines = [f"{folder / name} does not exist. The folder's .mat files: {some(present)}."]
    if present:
        lines.append(str(choice))
    lines += [
        f"{path.name} is not read: it is {description}."
        for pattern, description in OTHER_FORMATS.items()
        for path in sorted(folder.glob(pattern))[:1]
        if path.suffix != ".mat" or _has(path, "train_fea")
    ]
    lines.append(
        f"`zslbench data fetch` downloads the standard sets ({XLSA17_URL}); "
        "`zslbench data import` makes a data set from your own tables."
    )
    return InputError("\n".join(lines))
