"""The xlsa17 archive, from its site, a mirror or a local file into the data root."""

import logging
import re
import shutil
import zipfile
import zlib
from pathlib import Path

import pooch
from filelock import FileLock

from zslbench.data.checks import check_archive, some
from zslbench.data.formats.opening import reading
from zslbench.data.formats.xlsa17 import read_xlsa17
from zslbench.data.formats.xlsa17.files import DEFAULT_FEATURES
from zslbench.data.standard import COUNTS, FINGERPRINTS, Counts
from zslbench.errors import InputError

log = logging.getLogger("zslbench")

TIMEOUT_SECONDS = 60
"""For connecting, and for each wait between bytes."""
# Both parts of a member's destination come from this pattern, so none can leave the data root.
EXPECTED = re.compile(
    rf"(?:.*/)?({'|'.join(FINGERPRINTS)})/"
    r"(res101\.mat|(?:att|binaryAtt|sent)_splits\.mat|(?:all|trainval|test|train|val)classes[123]?\.txt)"
)


def fetch(source: str, root: Path) -> dict[str, Path]:
    """The standard sets that are in `root` afterwards. Those already there are left alone."""
    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / ".fetch.lock"):
            missing = [name for name in FINGERPRINTS if not (root / name).exists()]
            faults = [
                f"{root / name} is not the standard set, so move it away: {fault}"
                for name in FINGERPRINTS
                if name not in missing and (fault := _fault_of(root / name))
            ]
            if missing:
                faults += _install(source, missing, root)
    except OSError as error:
        raise InputError(f"Cannot write to {root}: {error.strerror}.") from None
    if faults:
        raise InputError("\n".join([*faults, f"Any other set is ready, in {root}."]))
    return {name: root / name for name in FINGERPRINTS if (root / name).is_dir()}


def _install(source: str, names: list[str], root: Path) -> list[str]:
    """The faults of the sets that fail their check. Then a download is kept for another try."""
    scratch, faults = root / ".fetch", []
    is_url = source.casefold().startswith(("http://", "https://"))
    archive = _download(source, scratch) if is_url else Path(source).expanduser()
    try:
        with reading(archive):
            check_archive(archive)
            with zipfile.ZipFile(archive) as file:
                members = list(filter(None, map(EXPECTED.fullmatch, file.namelist())))
        if not members:
            raise InputError(f"{source} holds none of the sets {some(list(FINGERPRINTS))}.")
    except InputError:
        if is_url:
            archive.unlink()  # it is nothing worth keeping
        raise
    for name in names:
        own = {match[2]: match[0] for match in members if match[1] == name}
        if not own:
            log.warning("The archive does not have %s.", name)
        elif fault := _unpack(archive, own, scratch / name) or _fault_of(scratch / name):
            faults.append(f"{name} failed its check: {fault}")
        else:
            (scratch / name).rename(root / name)
        shutil.rmtree(scratch / name, ignore_errors=True)
    if faults and is_url:
        return [*faults, f"The archive is kept as {archive}. Delete it to download it again."]
    if is_url:
        shutil.rmtree(scratch, ignore_errors=True)
    return faults


def _download(url: str, folder: Path) -> Path:
    """Unless an earlier try has left it there."""
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=2**18, timeout=TIMEOUT_SECONDS)
    try:
        return Path(pooch.retrieve(url, known_hash=None, path=folder, downloader=downloader))
    except (OSError, ValueError) as error:  # which requests' errors are
        raise InputError(
            f"The download of {url} failed: {error}\n"
            "Try again, or give a mirror or a local zip with --from."
        ) from None


def _unpack(archive: Path, members: dict[str, str], folder: Path) -> str | None:
    """Each member under its file name. Says what is wrong, if anything is."""
    shutil.rmtree(folder, ignore_errors=True)  # what a killed command left
    folder.mkdir(parents=True)
    try:
        with zipfile.ZipFile(archive) as file:
            for name, member in members.items():
                with file.open(member) as packed, (folder / name).open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        return str(error)
    return None


def _fault_of(folder: Path) -> str | None:
    """No checksum is published, and the archive has changed under its URL: check the content."""
    name = folder.name
    try:
        data = read_xlsa17(folder, name, DEFAULT_FEATURES, "att")
    except InputError as error:
        return str(error)
    counts = Counts(*(len(getattr(data, part)) for part in Counts._fields))
    found, expected = (counts, data.origin.fingerprint), (COUNTS[name], FINGERPRINTS[name])
    return None if found == expected else f"its counts and fingerprint are {found}, not {expected}."
