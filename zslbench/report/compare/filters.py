"""The flags of `table` and `report` that keep only some runs."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from zslbench.errors import unknown
from zslbench.records import Record
from zslbench.report.compare.groups import distinct
from zslbench.report.compare.protocol import run_flags


def filtered_by(run: Record) -> dict[str, Any]:
    """Its value for each filter. A pool with no limit has `all` its classes or rows."""
    values = {name: "all" if value is None else value for name, value in run_flags(run).items()}
    return values | {"calibrated": "yes" if values["calibrate"] else "no"}


def wanted_values(name: str, lists: Sequence[str], present: set[Any]) -> list[Any]:
    """The values that occur under these names, in any letter case; 10 and 10.0 are one skew."""
    wanted = []
    for listed in lists:
        # A data set's own name may hold a comma.
        for typed in [listed] if listed in present else listed.split(","):
            # `run` takes a data set's folder, so this does too.
            text = Path(typed.strip()).name if name == "dataset" else typed.strip()
            found = {value for value in present if _stands_for(text, value)}
            if text and not found:
                raise unknown(name.replace("seeds", "seed"), text, map(str, present))
            wanted += sorted(found, key=str)
    return distinct(wanted)


def _stands_for(text: str, value: Any) -> bool:
    if isinstance(value, str):
        return text.casefold() == value.casefold()
    ends = re.fullmatch(r"(\d+)-(\d+)", text)  # as in --seeds 0-4
    if ends:
        return int(ends[1]) <= value <= int(ends[2])
    with suppress(ValueError):
        return text == f"{value:g}" or float(text) == value
    return False
