"""Say why a run that seems finished is not skipped, as after an upgrade."""

import logging
from collections.abc import Sequence
from pathlib import Path

from zslbench.records import read_records
from zslbench.runner.planning.run import Run

log = logging.getLogger("zslbench")


def mention_other_code(runs: Sequence[Run], out: Path) -> None:
    """Looks for the same data, method, prior and seed, which are an id without its hash."""
    due = {run.id.rpartition("-")[0]: run for run in runs if not (out / run.id).exists()}
    for folder in sorted(out.glob("*-s*-*")):
        run = due.get(folder.name.rpartition("-")[0])
        if run is None:
            continue
        records, _ = read_records(folder)
        if any(record.source_hash != run.source_hash for record in records):
            log.info(
                "%s has runs from other code, such as %s: zslbench or a plugin has changed since. "
                "They are kept but not reused, and tables give them rows of their own.",
                out,
                folder.name,
            )
            return
