"""From what `--dataset` says to a Dataset."""

import os
import shlex
from pathlib import Path

from zslbench.data.dataset import Dataset
from zslbench.data.formats.stored import MANIFEST, read_stored
from zslbench.data.labels import valid_text
from zslbench.data.standard import COUNTS, FLO_URL, data_folder, standard_name
from zslbench.errors import InputError, unknown

DEMO = "demo"


def load_dataset(
    spec: str | Path,
    *,
    data_root: str | Path | None = None,
    features: str | None = None,
    semantics: str = "att",
    on_disk: bool = False,
) -> Dataset:
    """`spec` is "demo", a folder, or the name of a folder under the data root in any letter case.

    `features` and `semantics` choose among the files of a folder in the xlsa17 format.
    With `on_disk`, the features of an imported data set are read only as they are indexed.
    """
    if isinstance(spec, str) and spec.casefold() == DEMO:
        from zslbench.data.demo import demo_dataset

        return _without_choices(demo_dataset(), features, semantics)
    folder = find_folder(spec, data_root)
    name = valid_text(_absolute(folder).name)
    if (folder / MANIFEST).is_file():
        return _without_choices(read_stored(folder, name, on_disk), features, semantics)

    from zslbench.data.formats.xlsa17 import read_xlsa17

    return read_xlsa17(folder, name, features, semantics)


def available_datasets(data_root: str | Path | None = None) -> dict[str, Path]:
    """The data sets under the data root, by name.

    The root may also hold the unpacked archive, or be the folder of one data set.
    """
    root = data_folder(data_root)
    parents = (root / "xlsa17" / "data", root / "data", root)
    folders = [_absolute(root), *(f for parent in parents for f in sorted(parent.glob("[!.]*")))]
    return {
        standard_name(folder.name) or folder.name: folder
        for folder in folders
        if _holds_data(folder)
    }


def _absolute(folder: Path) -> Path:
    # Not resolve(): a link named CUB stands for CUB, wherever it leads.
    return Path(os.path.normpath(folder.absolute()))


def _without_choices(dataset: Dataset, features: str | None, semantics: str) -> Dataset:
    """For a set with one kind of features and of class vectors: asking for another is an error."""
    origin = dataset.origin
    if features not in (None, origin.features):
        raise unknown(f"--features for {origin.name}", features, [origin.features])
    if semantics not in ("att", origin.semantics):
        raise unknown(f"--semantics for {origin.name}", semantics, [origin.semantics])
    return dataset


def _holds_data(folder: Path) -> bool:
    return any(folder.glob(MANIFEST)) or any(folder.glob("*.mat"))


def find_folder(spec: str | Path, data_root: str | Path | None) -> Path:
    path, name = Path(spec).expanduser(), str(spec)
    available = available_datasets(data_root)
    named = {known.casefold(): folder for known, folder in available.items()}.get(name.casefold())
    standard = standard_name(name)
    # A standard name means the data root's copy, even beside a folder of that name.
    if named and ((standard and isinstance(spec, str)) or not _holds_data(path)):
        return available.get(name, named)
    if path.is_dir():
        return path
    if path.exists():
        raise InputError(
            f"{path} is a file; a data set is a folder. Give the folder of the .mat files, "
            "or make one from tables with `zslbench data import`."
        )
    if standard == "FLO":
        advice = f"It is not in xlsa17: unpack it from {FLO_URL}"
    elif standard or path.name != name:
        option = f" --data-root {shlex.quote(str(data_root))}" if data_root else ""
        advice = f"Download the standard sets (about 2 GB) with:\n  zslbench data fetch{option}"
    else:
        advice = str(unknown("data set", name, {DEMO, *COUNTS, *available}))
    expected = data_folder(data_root) / (standard or name)
    raise InputError(f"{path.absolute()} does not exist, and {expected} holds no data.\n{advice}")
