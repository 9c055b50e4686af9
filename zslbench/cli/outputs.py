"""What a command may write over. Commands check before their slow work."""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from itertools import count
from pathlib import Path

from platformdirs import user_state_path

from zslbench.errors import InputError
from zslbench.support.files import replacing, write_text

log = logging.getLogger("zslbench")

RUN_FILES = ("record.json", "predictions.csv", "model.json", "model.safetensors")
DATA_SET_FILES = ("dataset.json", "arrays.npz")


def check_output(flag: str, output: Path | None, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse an input under any name, and a file of stored runs, a model or a data set."""
    if output is None:
        return
    with suppress(OSError):  # writing will say what is wrong
        if output.is_dir():
            raise InputError(f"Cannot write {output}: it is a folder.")
        if _is_stored(Path(os.path.realpath(output))):
            raise InputError(
                f"{flag} would overwrite {output}, which belongs to a stored run or data set. "
                "Give another name."
            )
    check_input_is_kept(flag, output, inputs)


def check_input_is_kept(flag: str, output: Path, inputs: Iterable[Path | None]) -> None:
    for file in filter(None, inputs):
        with suppress(OSError):  # one of them is not there
            if file.samefile(output):
                raise InputError(f"{flag} would overwrite the input, {file}.")


def _is_stored(file: Path) -> bool:
    from zslbench.records import is_pack

    name = file.name.casefold()
    if is_pack(name):
        return file.exists()
    if name in DATA_SET_FILES:
        return all(file.with_name(each).exists() for each in DATA_SET_FILES)
    if name not in RUN_FILES:
        return False
    record, _, card, weights = map(file.with_name, RUN_FILES)
    if card.exists() and weights.exists():
        return True
    # A table that was exported under this name is a JSON list, and may be exported again.
    return record.is_file() and not record.read_bytes().startswith(b"[")


def check_unedited(output: Path | None, force: bool) -> None:
    """Refuse a file that `write_answers` wrote, and that has been changed since."""
    if output is None or force:
        return
    written, content = _written_digests(output), _content(output)
    if written and content and _digest(content) not in written:
        raise InputError(
            f"{output} has been changed since zslbench wrote it. Give another name to keep the "
            "changes, or add --force to replace it."
        )


def write_answers(output: Path | None, text: str, force: bool) -> None:
    """Print a table that people may correct by hand, or write it and remember its digest.

    A file that was never written from this account, or that was changed during the work, may
    hold corrections too. Refusing it would stop scripts, so a copy of it is kept.
    """
    if output is None:
        print(text, end="")
        return
    old, new = _content(output), _digest(text.encode())
    written = _written_digests(output)
    if old and not force and _digest(old) not in (new, *written):
        copies = (output.with_name(f"{output.name}.{number}.bak") for number in count(1))
        copy = next(path for path in copies if not path.exists())
        with replacing(copy) as partial:
            partial.write_bytes(old)
        log.warning("%s may have been edited, so its old content is kept in %s.", output, copy)
    write_text(output, text)
    if output.is_file() and new not in written:
        with suppress(OSError):  # then the next command keeps a copy
            write_text(_digest_file(output), "\n".join([*written, new]))


def _content(file: Path) -> bytes:
    try:
        return file.read_bytes() if file.is_file() else b""
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from None


def _digest(content: bytes) -> str:
    """Line endings aside, which git may change."""
    return sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _digest_file(output: Path) -> Path:
    return user_state_path("zslbench") / "written" / _digest(os.fsencode(os.path.realpath(output)))


def _written_digests(output: Path) -> list[str]:
    try:
        return _digest_file(output).read_text("ascii").split()
    except OSError:
        return []
