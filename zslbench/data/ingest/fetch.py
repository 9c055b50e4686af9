"""The xlsa17 archive, from its site, a mirror or a local file into the data root."""

import logging
import re
import shutil
import zipfile
import zlib
from pathlib import Path

import requests
from filelock import FileLock
from rich.console import Console
from rich.progress import track

from zslbench.data.checks import some
from zslbench.data.formats.opening import reading
from zslbench.data.formats.xlsa17 import read_xlsa17
from zslbench.data.formats.xlsa17.files import DEFAULT_FEATURES
from zslbench.data.limits import check_unpacked
from zslbench.data.standard import COUNTS, FINGERPRINTS, Counts, standard_name
from zslbench.errors import InputError

log = logging.getLogger("zslbench")

TIMEOUT_SECONDS = 60
"""For connecting, and for each wait between bytes."""
CHUNK_BYTES = 2**18
# Both parts of a member's destination come from this pattern, so none can leave the data root.
EXPECTED = re.compile(
    rf"(?:.*/)?({'|'.join(FINGERPRINTS)})/"
    r"(res101\.mat|(?:att|binaryAtt|sent)_splits\.mat|(?:all|trainval|test|train|val)classes[123]?\.txt)"
)


def fetch(source: str, root: Path) -> dict[str, Path]:
    """The standard sets that are in `root` afterwards. Those already there are left alone."""
    if standard_name(root.absolute().name) and any(root.glob("*.mat")):
        raise InputError(f"{root} is one data set. Give the folder above it as --data-root.")
    scratch = root / ".fetch"
    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / ".fetch.lock"):
            missing = [name for name in FINGERPRINTS if not _is_there(root / name)]
            if missing:
                shutil.rmtree(scratch, ignore_errors=True)  # what a killed download left
                scratch.mkdir()
                try:
                    _install(source, missing, scratch, root)
                finally:
                    shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise InputError(f"Cannot write to {root}: {error.strerror}.") from None
    return {name: root / name for name in FINGERPRINTS if (root / name).is_dir()}


def _is_there(folder: Path) -> bool:
    if not folder.exists():
        return False
    try:
        _verify(folder)
    except InputError as error:
        raise InputError(
            f"{folder} exists, but is not the standard set. Move it away or choose another "
            f"--data-root.\n{error}"
        ) from None
    return True


def _install(source: str, names: list[str], scratch: Path, root: Path) -> None:
    is_url = source.casefold().startswith(("http://", "https://"))
    archive = _download(source, scratch) if is_url else Path(source).expanduser()
    if not archive.is_file():
        raise InputError(f"{source} is neither a file nor an http(s) URL.")
    try:
        unpacked = _unpack(archive, names, scratch)
        for name in unpacked:
            _verify(scratch / name)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, InputError) as error:
        reason = str(error).replace(str(scratch / "_")[:-1], "").splitlines()[0]
        raise InputError(
            f"{source} is not a sound xlsa17 archive, so nothing was kept: {reason}"
        ) from None
    for name in unpacked:
        (scratch / name).rename(root / name)
    absent = [name for name in names if name not in unpacked]
    if absent:
        log.warning("The archive does not have %s.", some(absent))


def _download(url: str, scratch: Path) -> Path:
    archive = scratch / "xlsa17.zip"
    try:
        with (
            requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response,
            archive.open("wb") as file,
        ):
            response.raise_for_status()
            size = int(response.headers.get("Content-Length", 0))
            chunks, count = response.iter_content(CHUNK_BYTES), size / CHUNK_BYTES or None
            for chunk in track(chunks, "Downloading", count, console=Console(stderr=True)):
                check_unpacked("The download", max(size, file.tell()))
                file.write(chunk)
    except (OSError, ValueError) as error:  # which requests' errors are
        raise InputError(
            f"The download of {url} failed, and nothing was kept: {error}\n"
            "Try again, or give a mirror or a local zip with --from."
        ) from None
    return archive


def _unpack(archive: Path, names: list[str], scratch: Path) -> list[str]:
    with reading(archive):
        file = zipfile.ZipFile(archive)
    with file:
        matches = filter(None, map(EXPECTED.fullmatch, file.namelist()))
        expected = {Path(*match.groups()): file.getinfo(match[0]) for match in matches}
        if not expected:
            raise InputError(f"it holds none of the sets {some(list(FINGERPRINTS))}.")
        members = {path: member for path, member in expected.items() if path.parts[0] in names}
        check_unpacked("it", sum(member.file_size for member in members.values()))
        for path, member in track(members.items(), "Unpacking", console=Console(stderr=True)):
            (scratch / path.parent).mkdir(exist_ok=True)
            with file.open(member) as packed, (scratch / path).open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
    return sorted({path.parts[0] for path in members})


def _verify(folder: Path) -> None:
    """No checksum is published, and the archive has changed under its URL: check the content."""
    name = folder.name
    data = read_xlsa17(folder, name, DEFAULT_FEATURES, "att")
    counts = Counts(*(len(getattr(data, part)) for part in Counts._fields))
    if (counts, data.origin.fingerprint) != (COUNTS[name], FINGERPRINTS[name]):
        raise InputError(
            f"{name} has {counts} and the fingerprint {data.origin.fingerprint}; "
            f"expected {COUNTS[name]} and {FINGERPRINTS[name]}."
        )
