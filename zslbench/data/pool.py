"""Which of a data set's rows a run pools and scores, apart from any seed."""

from dataclasses import dataclass, fields
from typing import Literal, Self

SplitName = Literal["test", "val"]
PoolName = Literal["unseen", "mixed"]


@dataclass(frozen=True)
class PoolShape:
    """The fields are named as `run`'s flags and a record's keys. The defaults are the papers'."""

    split: SplitName = "test"
    pool: PoolName = "unseen"
    skew: float = 1.0
    present: tuple[int, int] | None = None
    """The fewest and the most unseen classes that a drawn pool keeps."""
    pool_rows: int | None = None
    shots: int = 0
    """How many rows of each unseen class leave the pool with their labels, at most half of it."""
    draws: int = 1

    @classmethod
    def of(cls, source: object) -> Self:
        """From anything with these attributes, such as a record."""
        return cls(**{field.name: getattr(source, field.name) for field in fields(cls)})

    @property
    def is_drawn(self) -> bool:
        return bool(self.present or self.pool_rows)

    @property
    def classes_present(self) -> str:
        """As `--present` takes it: "5" or "1-4"."""
        return "-".join(map(str, dict.fromkeys(self.present or ())))

    def notes(self) -> list[str]:
        """How it differs from the papers' pool, in a few words each."""
        applies = {
            "val": self.split == "val",
            "mixed": self.pool == "mixed",
            f"skew {self.skew:g}": self.skew != 1,
            f"{self.classes_present} present": self.present,
            f"{self.pool_rows} rows": self.pool_rows,
            "1 shot" if self.shots == 1 else f"{self.shots} shots": self.shots,
            f"{self.draws} draws": self.draws > 1,
        }
        return [note for note in applies if applies[note]]
