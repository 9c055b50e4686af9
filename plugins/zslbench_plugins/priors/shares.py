import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import field_validator

import zslbench
from zslbench import ClassName, InputError, Prior, setting


class Shares(Prior):
    """Class shares or counts that you know, from a table: --set shares.table=FILE."""

    name = "shares"
    revision = 2
    tiny = {"table": {"13": 4, "14": 1, "15": 3, "16": 2}}

    class Settings(zslbench.Settings):
        table: dict[str, float] = setting(
            {}, 'A file with the columns label and share, or JSON such as {"cat": 3, "dog": 1}'
        )

        @field_validator("table", mode="before")
        @classmethod
        def read(cls, table: Any) -> Any:
            """A file is replaced by its content, so that the run records the content."""
            if isinstance(table, str) and table.startswith("{"):
                return json.loads(table)
            if isinstance(table, str | Path):
                return zslbench.read_class_values(table, ("share", "count"))
            return table

        @field_validator("table")
        @classmethod
        def check(cls, table: dict[str, float]) -> dict[str, float]:
            for label, share in table.items():
                if share < 0:
                    raise ValueError(f"the class {label!r} has a negative share, {share:g}")
            if table and not any(table.values()):
                raise ValueError("every share is 0")
            return dict(sorted(table.items()))

    def initial(self, classes: Sequence[ClassName]) -> list[float]:
        table = self.settings.table
        if not table:
            raise InputError("The prior shares needs a table: add --set shares.table=FILE.csv")
        positions = {c.name: at for at, c in enumerate(classes)}
        positions |= {c.label: at for at, c in enumerate(classes)}
        spellings = list(positions)
        where = f"shares.table must list the {len(classes)} classes of the pool, and no other"
        matches = zslbench.match_labels(list(table), spellings, lambda _: where)
        rows = [positions[spellings[match]] for match in matches]
        counts = Counter(rows)
        for at, (label, name) in enumerate(classes):
            if counts[at] != 1:
                called = repr(label) if name == label else f"{label!r} ({name})"
                raise InputError(f"shares.table has {counts[at]} rows for {called}; expected 1.")
        shares = dict(zip(rows, table.values(), strict=True))
        total = sum(table.values())
        return [shares[at] / total for at in range(len(classes))]
