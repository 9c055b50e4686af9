"""`zslbench pack`: many runs' records in one file, to commit or to send."""

import json
from collections.abc import Sequence
from pathlib import Path

from zslbench.errors import InputError
from zslbench.records import PACK_ENDING, PackHeader, is_pack, whole_records, with_checksum
from zslbench.support.files import write_text


def pack(sources: Sequence[Path], out: Path, split: str | None = None) -> tuple[int, int]:
    """Add the records of `sources` to a pack. Returns how many it held before, and holds now."""
    if not is_pack(out.name) or out.is_dir():
        raise InputError(
            f"--out {out} must be a file whose name ends in {PACK_ENDING}, so that the commands "
            "find it in its folder."
        )
    added = []
    for source in sources:
        found = [each for each in whole_records(source) if split in (None, each.record.split)]
        if not found:
            kind = f" with --split {split}" if split else ""
            raise InputError(f"There is no finished run{kind} in {source}.")
        added += found
    held = whole_records(out)
    # As in tables, a run that is found twice counts once, in its later copy.
    in_time_order = sorted(held + added, key=lambda each: each.record.updated)
    by_id = {each.record.id: each.values for each in in_time_order}
    lines = [PackHeader(records=len(by_id)).model_dump_json()]
    for run_id in sorted(by_id):
        values = with_checksum(by_id[run_id])  # which a record of format 1 lacks
        lines.append(json.dumps(values, ensure_ascii=False, separators=(",", ":")))
    write_text(out, "\n".join(lines) + "\n")
    return len(held), len(by_id)
