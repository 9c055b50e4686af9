"""What a command may write over. Commands check before their slow work."""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_state_path

from zslbench.errors import InputError
from zslbench.support.files import replacing, write_text
from zslbench.support.hashes import text_hash

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger("zslbench")

RUN_FILES = ("record.json", "predictions.csv", "model.json", "model.safetensors")
DATA_SET_FILES = ("dataset.json", "arrays.npz")
WORKBOOK_ROWS = 2**20
UNWRITTEN = {".xls", ".xlsm", ".xlsb", ".ods", ".numbers", ".json", ".npy", ".npz", ".gz", ".zip"}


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


def check_answers(flag: str, output: Path | None, inputs: Iterable[Path], force: bool) -> None:
    """Also refuse a file that `write_answers` wrote, and that has been changed since."""
    from zslbench.labelling.items import IMAGE_SUFFIXES

    if output is None:
        return
    check_output(flag, output, inputs)
    suffix = Path(os.path.realpath(output)).suffix.casefold()
    if suffix in UNWRITTEN | IMAGE_SUFFIXES:  # so no photo is ever replaced
        raise InputError(f"{flag} cannot write {suffix}. A table is .csv, .tsv, .xlsx or .parquet.")
    written, content = _written_digests(output), _content(output)
    if written and content and not force and _digest(content) not in written:
        raise InputError(
            f"{output} has been changed since zslbench wrote it. Give another name to keep the "
            "changes, or add --force to replace it."
        )


def write_table(output: Path | None, table: "DataFrame", force: bool) -> None:
    """In the format that the suffix names, or else as CSV."""
    from zslbench.runner.model.predictions import as_csv

    if output is None:
        print(as_csv(table), end="")
    elif (suffix := output.suffix.casefold()) == ".xlsx":
        write_answers(output, _workbook(table), force)
    elif suffix == ".parquet":
        write_answers(output, table.to_parquet(index=False), force)
    else:
        write_answers(output, as_csv(table, "\t" if suffix == ".tsv" else ",").encode(), force)


def _workbook(table: "DataFrame") -> bytes:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from pandas import ExcelWriter

    if len(table) >= WORKBOOK_ROWS:
        raise InputError(f"A workbook cannot hold {len(table):,} rows. Use .csv or .parquet.")
    with ExcelWriter(content := BytesIO(), engine="openpyxl") as writer:
        table.replace(ILLEGAL_CHARACTERS_RE, " ", regex=True).to_excel(writer, index=False)
        for row in writer.book.active:
            for cell in row:
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # never a formula
    return content.getvalue()


def write_answers(output: Path, content: bytes, force: bool) -> None:
    """Write what people may correct by hand, and remember its digest.

    A file that was never written from this account, or that was changed during the work, may
    hold corrections too. Refusing it would stop scripts, so a copy of it is kept.
    """
    old, new = _content(output), _digest(content)
    written = _written_digests(output)
    if old and not force and _digest(old) not in (new, *written):
        copies = (output.with_name(f"{output.name}.{number}.bak") for number in count(1))
        copy = next(path for path in copies if not path.exists())
        with replacing(copy) as partial:
            partial.write_bytes(old)
        log.warning("%s may have been edited, so its old content is kept in %s.", output, copy)
    with replacing(output) as partial:
        partial.write_bytes(content)
    if output.is_file() and new not in written:
        with suppress(OSError):  # then the next command keeps a copy
            write_text(_digest_file(output), "\n".join([*written, new]))


def _content(file: Path) -> bytes:
    try:
        return file.read_bytes() if file.is_file() else b""
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from None


def _digest(content: bytes) -> str:
    return text_hash(content, 64)


def _digest_file(output: Path) -> Path:
    return user_state_path("zslbench") / "written" / _digest(os.fsencode(os.path.realpath(output)))


def _written_digests(output: Path) -> list[str]:
    try:
        return _digest_file(output).read_text("ascii").split()
    except OSError:
        return []
