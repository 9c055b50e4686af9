"""`zslbench pack`: many runs' records in one file, to commit or to send."""

import json
from collections.abc import Sequence
from pathlib import Path

from zslbench.errors import InputError
from zslbench.records import (
    PACK_ENDING,
    PackHeader,
    Stored,
    is_pack,
    latest_copies,
    whole_records,
    with_checksum,
)
from zslbench.report.compare.choosing import chosen_rows
from zslbench.report.compare.groups import all_groups
from zslbench.support.files import locked, write_text


def pack(
    sources: Sequence[Path], out: Path, split: str | None = None, rows: Sequence[str] = ()
) -> tuple[int, int]:
    """Add the records of `sources` to a pack. Returns how many it held before, and holds now."""
    if not is_pack(out.name) or out.is_dir():
        raise InputError(
            f"--out {out} must be a file whose name ends in {PACK_ENDING}, so that the commands "
            "find it in its folder."
        )
    added = chosen_records(sources, split, rows)
    with locked(out):
        held = whole_records(out)
        whole = latest_copies(held + added)
        write_pack(out, whole)
    return len(held), len(whole)


def write_pack(out: Path, records: Sequence[Stored]) -> None:
    lines = [PackHeader(records=len(records)).model_dump_json()]
    for stored in sorted(records, key=lambda stored: stored.id):
        values = with_checksum(stored.written)  # which a record of format 1 lacks
        lines.append(json.dumps(values, ensure_ascii=False, separators=(",", ":")))
    write_text(out, "\n".join(lines) + "\n")


def chosen_records(
    sources: Sequence[Path], split: str | None = None, rows: Sequence[str] = ()
) -> list[Stored]:
    """Each run once. `rows` are the comma lists of `--method`."""
    found = []
    for source in sources:
        own = [s for s in whole_records(source, split == "val") if split in (None, s.split)]
        if not own:
            kind = f" with --split {split}" if split else ""
            raise InputError(f"There is no finished run{kind} in {source}.")
        found += own
    found = latest_copies(found)
    if not rows:
        return found
    ids = {run for _, own in chosen_rows(all_groups(found, oracle=False), rows) for run in own}
    return [run for run in found if run.id in ids]
